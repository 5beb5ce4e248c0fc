"""What many commands share: their options, and the way to a peer or a tracker."""

import functools
import re
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from peer.errors import UsageError
from peer.storage.home import Home

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home",
        envvar="TIPOFF_HOME",
        metavar="DIR",
        help="Where state lives. By default, the platform's data folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
StrategyOption = Annotated[
    str,
    typer.Option(
        envvar="TIPOFF_STRATEGY", metavar="NAME", help="trust, paper, solo or module:Class."
    ),
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        envvar="TIPOFF_STORE",
        metavar="URL",
        help="redis://... to share the swarm among trackers. By default, SQLite in the home.",
    ),
]

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def seconds(text: str, option: str) -> float:
    """A length of time such as 90, 1.5s, 10m, 12h or 7d."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+) ?([smhdw]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise UsageError(f"{option} is {text!r}. Give a length of time, such as 30s, 12h or 7d.")
    return float(found[1]) * UNITS[found[2] or "s"]


if TYPE_CHECKING:
    from bootstrap.admin import Admin
    from tipoff.app import ServiceClient

Parameters = ParamSpec("Parameters")


def blocking(
    command: Callable[Parameters, Coroutine[Any, Any, None]],
) -> Callable[Parameters, None]:
    @functools.wraps(command)
    def run_command(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        from peer.process import run

        run(command(*args, **kwargs))

    return run_command


def service_at(
    home: Path | None, *, online: bool = True, control: bool = False
) -> AbstractAsyncContextManager["ServiceClient"]:
    """The running peer if there is one, else a peer that only asks.

    A command that waits for a person needs `control`, so that others can call it meanwhile.
    """
    from peer.node import Settings
    from tipoff.app import open_service

    return open_service(Home.at(home), Settings(online=online, serve=False), control=control)


def admin_at(
    home: Path | None, store_url: str | None, *, create: bool = False
) -> AbstractAsyncContextManager["Admin"]:
    from bootstrap.admin import open_admin

    return open_admin(Home.at(home).tracker, store_url, create=create)
