"""The `tipoff` command. Commands import what they need when they run, to keep start-up short."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from peer.errors import TipoffError, UsageError
from tipoff.cli.common import HomeOption
from tipoff.cli.terminal import prepare_streams, say

# Each module has a Typer called `commands`. Help lists them in this order.
MODULES = (
    *("member", "search", "ratings", "names", "import_export", "narrow"),
    *("tracker", "admin", "health", "catalog", "backup", "cluster", "compose", "simulate"),
    *("experiment", "trace"),
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"tipoff {version('tipoff')}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
]


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    @app.callback()
    def tipoff(home: HomeOption = None, _version: Version = False) -> None:
        """Find something good by word of mouth, even when most members lie."""
        if home is not None:
            os.environ["TIPOFF_HOME"] = str(home)

    for module in MODULES:
        app.add_typer(import_module(f"tipoff.cli.{module}").commands)
    return app


def main() -> None:
    # The matrices here are small, and BLAS threads would only fight the worker processes.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Looking for cycles among all that is imported, at the start and again at exit, would take a
    # quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    prepare_streams()
    try:
        build()(prog_name="tipoff")
    except TipoffError as error:
        print(f"tipoff: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        with suppress(OSError):  # Or Python would try to write it again on its way out.
            sys.stdout.close()
        sys.exit("tipoff: The disk is full, so the output is incomplete. Make room, and try again.")
