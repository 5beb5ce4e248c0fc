"""Bytes to lines, and lines to cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence

from peer.errors import TipoffError
from tipoff.files.tables import limits

# A row's first line, counted from 1, and its cells.
Record = tuple[int, list[str]]

SPACES = " "
WHOLE_LINE = "\n"

_ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252", "cp1251")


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
    lines = io.StringIO(text, newline=None).readlines()
    if max(map(len, lines), default=0) > limits.LINE_CHARS:
        raise TipoffError(
            f"{name} has a line of more than {limits.LINE_CHARS:,} characters. "
            "Save it as a table with one row a line."
        )
    return lines


def split(lines: Sequence[str], separator: str, name: str) -> Iterator[Record]:
    if separator == WHOLE_LINE:
        return enumerate(([_unquoted(line.strip())] for line in lines), 1)
    if separator == "::":
        return enumerate((line.split("::") for line in lines), 1)
    if separator == SPACES:
        lines = [line.strip() for line in lines]
    return _split_quoted(lines, separator, name)


def _split_quoted(lines: Sequence[str], separator: str, name: str) -> Iterator[Record]:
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
