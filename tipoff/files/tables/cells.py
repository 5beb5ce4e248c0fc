"""What a cell means, however it was typed."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"[-+]?(?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][-+]?\d{1,2})?")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S+")
_YEAR = re.compile(r"(-?\d{1,4})(?:[.,]0+)?(?:\s*[-\u2013/].*)?|\d\d?[./-]\d\d?[./-](\d{4})")
_PUNCTUATION = re.compile(r"[\W_]+")

# How people and programs write that a cell has no value.
NOTHING = frozenset(("", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none"))


def number(cell: str) -> float | None:
    """A comma is a decimal mark, since grades and years are not written in thousands."""
    cell = cell.strip().replace("\u2212", "-").replace("\uff0e", ".")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def year_in(cell: str) -> int | None:
    found = _YEAR.fullmatch(cell.strip())
    return (int(found[1] or found[2]) or None) if found else None


def are_floated(ids: Iterable[str]) -> bool:
    """Whether whole numbers were written as 12.0, as a data frame does."""
    return all(each.endswith(".0") and each[:-2].isdecimal() for each in ids if each)


def is_url(cell: str) -> bool:
    return _URL.fullmatch(cell) is not None


def column_name(cell: str) -> str:
    """Lower case with underscores, so that it can be a placeholder in a command."""
    return _PUNCTUATION.sub("_", cell.lower()).strip("_")


def squeezed(cell: str) -> str:
    """The form in which "Movie ID", "movieId" and "movie_id" are one name."""
    return _PUNCTUATION.sub("", cell.lower())


def quoted(cell: str) -> str:
    """Short and free of control characters, for a one-line message."""
    return repr(cell if len(cell) <= 80 else cell[:77] + "...")
