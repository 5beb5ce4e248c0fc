"""How the lab's figures are rounded. dashboard/format.js does the same sums, to agree with it."""

import math


def tenths(value: float) -> str:
    return f"{math.floor(value * 10 + 0.5) / 10:,.1f}"


def percent(share: float) -> str:
    """Rounded down, so that 100% means everyone."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


def size(count: float) -> str:
    return f"{tenths(count / 1e3)} kB" if count < 1e6 else f"{tenths(count / 1e6)} MB"
