"""Bytes to lines, lines to cells, and what a cell means however it was typed."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from peer.errors import TipoffError
from tipoff.files.tables import limits

# A row's first line, counted from 1, and its cells.
NumberedRow = tuple[int, list[str]]

SPACES = " "
WHOLE_LINE = "\n"

_ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252", "cp1251")

_LINE = re.compile(r".*\n|.+")
_NUMBER = re.compile(r"[-+]?(?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][-+]?\d{1,2})?")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S+")
_YEAR = re.compile(r"(-?\d{1,4})(?:[.,]0+)?(?:\s*[-\u2013/].*)?|\d\d?[./-]\d\d?[./-](\d{4})")
_ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?)?")
_LOCAL_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.](\d{4})")
# RecBole gives each column its type in the header.
_TYPE = re.compile(r":(?:token|float)(?:_seq)?$")
_PUNCTUATION = re.compile(r"[\W_]+")

# How people and programs write that a cell has no value.
NOTHING = frozenset(("", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none"))
# What a spreadsheet calls a last row that sums up the others.
SUMMARIES = frozenset(
    ("total", "totals", "grandtotal", "sum", "average", "mean", "summe", "gesamt")
)


def lines_of(data: bytes, name: str) -> list[str]:
    from charset_normalizer import from_bytes

    # Tables are full of punctuation, which the default threshold takes for a wrong encoding.
    readings = from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=10, preemptive_behaviour=False
    )
    # Valid UTF-8 is never an accident, however odd its emoji look to the library.
    best = min(readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    text = "\0" if best is None else str(best)
    if "\0" in text:
        raise TipoffError(
            f"{name} has binary data or an unknown encoding. Save it as xlsx, or as CSV in UTF-8."
        )
    if max(text.count("\n"), text.count("\r")) > limits.LINES:
        raise TipoffError(f"{name} has more than {limits.LINES:,} lines. Use a part of it.")
    text = unicodedata.normalize("NFC", text.replace("\ufeff", "").rstrip("\x1a"))
    lines = _LINE.findall(text.replace("\r\n", "\n").replace("\r", "\n"))
    if max(map(len, lines), default=0) > limits.LINE_CHARS:
        raise TipoffError(
            f"{name} has a line of more than {limits.LINE_CHARS:,} characters. "
            "Save it as a table with one row a line."
        )
    return lines


def split(lines: Sequence[str], separator: str, name: str) -> Iterator[NumberedRow]:
    if separator == WHOLE_LINE:
        return enumerate(([_unquoted(line.strip())] for line in lines), 1)
    if separator == "::":
        return enumerate((line.split("::") for line in lines), 1)
    if separator == SPACES:
        lines = [line.strip() for line in lines]
    return _split_quoted(lines, separator, name)


def _split_quoted(lines: Sequence[str], separator: str, name: str) -> Iterator[NumberedRow]:
    """A stray quote spoils no line but its own, where a lax reader would swallow the rest."""
    done = reread = 0
    while done < len(lines):
        start = done
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield done + 1, cells
                done = start + reader.line_num
        except csv.Error:
            reread += start + reader.line_num - done - 1
            if reread > limits.SAMPLE_ROWS * len(lines):
                raise TipoffError(
                    f"{name}, line {done + 1}: too many quotes are never closed. Close them."
                ) from None
            cell = rf'[{separator}]( *"(?:[^"]|"")*+" *(?=[{separator}]|$)|[^{separator}]*)'
            cells = re.findall(cell, separator + lines[done].rstrip("\n"))
            done += 1
            yield done, [_unquoted(each.strip()) for each in cells]


def _unquoted(cell: str) -> str:
    inner = cell[1:-1]
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', ""):
        return inner.replace('""', '"')
    return cell


def number(cell: str) -> float | None:
    """A comma is a decimal mark, since grades and years are not written in thousands."""
    cell = cell.strip().replace("\u2212", "-").replace("\uff0e", ".")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def year_in(cell: str) -> int | None:
    found = _YEAR.fullmatch(cell.strip())
    return (int(found[1] or found[2]) or None) if found else None


def time_order(date: str) -> tuple[float, ...]:
    """Of 01/02/2024 only the year is sure, so within it the later row is the later rating."""
    date = date.strip()
    if found := _ISO_DATE.match(date) or _LOCAL_DATE.match(date):
        return tuple(map(int, filter(None, found.groups())))
    return (seconds,) if date and (seconds := number(date)) else ()


def are_floated(ids: Iterable[str]) -> bool:
    """Whether whole numbers were written as 12.0, as a data frame does."""
    return all(each.endswith(".0") and each[:-2].isdecimal() for each in ids if each)


def is_url(cell: str) -> bool:
    return _URL.fullmatch(cell) is not None


def column_name(cell: str) -> str:
    """Lower case with underscores, so that it can be a placeholder in a command."""
    return _PUNCTUATION.sub("_", _TYPE.sub("", cell.lower())).strip("_")


def squeezed(cell: str) -> str:
    """The form in which "Movie ID", "movieId", "movie_id" and "movie_id:token" are one name."""
    return _PUNCTUATION.sub("", _TYPE.sub("", cell.lower()))


def quoted(cell: str) -> str:
    """Short and free of control characters, for a one-line message."""
    return repr(cell if len(cell) <= 80 else cell[:77] + "...")
