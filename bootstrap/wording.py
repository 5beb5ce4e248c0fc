"""Lists in the lines that the owner reads."""

from collections.abc import Sequence

MOST_NAMED = 50


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return " ".join(", ".join(names[:MOST_NAMED]).split()) + more
