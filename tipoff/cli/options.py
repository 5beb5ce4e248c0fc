"""Options that many commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from peer.errors import UsageError

Home = Annotated[
    Path | None,
    typer.Option(
        "--home",
        envvar="TIPOFF_HOME",
        metavar="DIR",
        help="Where state lives. By default, the platform's data folder.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Strategy = Annotated[
    str,
    typer.Option(
        envvar="TIPOFF_STRATEGY", metavar="NAME", help="trust, paper, solo or module:Class."
    ),
]
Store = Annotated[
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
