"""How counts, figures and names are written for people."""

import math
import re

# These can drive a terminal, or reorder what it shows.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def tenths(value: float) -> str:
    """The dashboard's format.js rounds as this and the next two do, to agree with them."""
    return f"{math.floor(value * 10 + 0.5) / 10:,.1f}"


def percent(share: float) -> str:
    """Rounded down, so that 100% means everyone."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


def size(count: float) -> str:
    return f"{tenths(count / 1e3)} kB" if count < 1e6 else f"{tenths(count / 1e6)} MB"
