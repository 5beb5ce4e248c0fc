"""A table as people really save one: finds its separator, its header and its first row."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from peer.errors import TipoffError
from tipoff.files.tables import limits
from tipoff.files.tables.mirrors import mirror_table
from tipoff.files.tables.text import (
    NOTHING,
    SPACES,
    WHOLE_LINE,
    NumberedRow,
    column_name,
    is_url,
    lines_of,
    number,
    split,
    squeezed,
)
from tipoff.files.tables.workbook import is_zip, sheets_of

# On equal evidence the earlier wins: titles have commas, and genres have bars.
_SEPARATORS = ("\t", "::", ";", ",", "|")
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_MOSTLY = 0.8

# A space must follow the mark, for there are films called "#Alive", unless it turns off an address.
_COMMENT = re.compile(r"# |##+(?: |$)|#.*://|```")
_GRADE = re.compile(r"[\d★]|(?:good|bad|yes|no)$", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedTable:
    name: str
    header: list[str] | None  # Lower case, with underscores.
    width: int
    sample: list[list[str]]  # The first rows, stripped.
    # Can be read once. Empty rows are left out, short ones are not padded, cells are not stripped.
    rows: Iterator[NumberedRow]

    def check_width(self, line: int, cells: Sequence[str], width: int) -> None:
        if any(map(str.strip, cells[width:])):
            raise TipoffError(
                f"{self.name}, line {line} has {len(cells)} cells, and the table has {width} "
                "columns. Put quotes around a cell that contains the separator."
            )


@dataclass(frozen=True)
class _Layout:
    header: list[str] | None
    first_line: int  # Of the rows, below any title and header.
    sample: list[list[str]]
    known: int  # How many of the header's names the caller knows.

    @property
    def width(self) -> int:
        return len(self.header) if self.header else _usual(map(len, self.sample))

    @property
    def regularity(self) -> float:
        """The share of rows that were split into more than one cell."""
        return sum(len(row) > 1 for row in self.sample) / len(self.sample) if self.sample else 0


def read_file(path: Path, most: int = limits.FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for, so the read is bounded too.
            if path.stat().st_size <= most and len(data := file.read(most + 1)) <= most:
                return data
    except OSError as error:
        raise TipoffError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    raise too_large(str(path), most)


def too_large(name: str, most: int) -> TipoffError:
    return TipoffError(f"{name} is larger than {most // 2**20} MB. Split it into smaller files.")


def read_table(
    data: bytes,
    name: str,
    known: Collection[str],
    *,
    may_be_list: bool = False,
    most: int = limits.FILE_BYTES,
) -> ParsedTable:
    """`known` has the squeezed names that mark a header, and `most` caps an unpacked workbook.

    With `may_be_list`, lines stay whole unless they are clearly columns.
    """
    if is_zip(data):
        layout, records = _from_workbook(data, name, known, most)
    else:
        layout, records = _from_text(lines_of(data, name), name, known, may_be_list)
    if not layout.sample and not layout.header:
        raise TipoffError(f"{name} is empty. Check that it is the right file.")
    header = layout.header and [column_name(cell) for cell in layout.header]
    return ParsedTable(name, header, layout.width, layout.sample, _body(records, layout))


def _from_workbook(
    data: bytes, name: str, known: Collection[str], most: int
) -> tuple[_Layout, Iterable[NumberedRow]]:
    sheets = ((_layout_of(enumerate(rows, 1), known), rows) for rows in sheets_of(data, name, most))
    layout, rows = max(
        sheets,
        key=lambda sheet: (bool(sheet[0].sample), min(sheet[0].known, 2), sheet[0].width > 1),
        default=(_layout_of((), known), []),
    )
    return layout, enumerate(rows, 1)


def _from_text(
    lines: list[str], name: str, known: Collection[str], may_be_list: bool
) -> tuple[_Layout, Iterable[NumberedRow]]:
    if may_be_list and (mirrors := mirror_table(lines, name)):
        header, rows = mirrors
        return _Layout(header, 1, [cells for _, cells in rows[: limits.SAMPLE_ROWS]], 1), rows
    separators: Sequence[str] = _SEPARATORS if may_be_list else (*_SEPARATORS, SPACES)
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        lines[0], separators = "", [hint[1]]
    top = lines[: limits.SAMPLE_LINES]
    layouts = {each: _layout_of(split(top, each, name), known) for each in separators}
    tables = [
        each
        for each, layout in layouts.items()
        if _is_table(layout) and not (may_be_list and _is_prose(layout, each, lines))
    ]
    best = max(tables, key=lambda each: _evidence(layouts[each], each), default=WHOLE_LINE)
    layout = layouts.get(best) or _layout_of(split(lines, best, name), known)
    if layout.width > 1 and layout.known and _are_wrapped(layout, best, name):
        raise TipoffError(
            f"Each row of {name} is one quoted cell, as when a spreadsheet has opened a file with "
            "the wrong separator and saved it. Use the file as it was downloaded."
        )
    return layout, split(lines, best, name)


def _are_wrapped(layout: _Layout, separator: str, name: str) -> bool:
    alone = [row[0] for row in layout.sample if not any(row[1:])]
    whole = sum(len(cells) == layout.width for _, cells in split(alone, separator, name))
    return layout.width > 2 and 2 * whole > len(layout.sample)


def _is_table(layout: _Layout) -> bool:
    return layout.width > 1 and (layout.known > 0 or layout.regularity >= _MOSTLY)


def _evidence(layout: _Layout, separator: str) -> tuple[bool, int, float]:
    # Spaces also split titles, and headers such as "Movie Title", so they are the last resort.
    return separator != SPACES, layout.known, round(layout.regularity, 1)


def _is_prose(layout: _Layout, separator: str, lines: Sequence[str]) -> bool:
    """Whether the separator is only punctuation, as in "Matrix, The" or in a URL's query."""
    if layout.known or separator in ("\t", "::"):
        return False
    if all("://" in row[0] and "?" in row[0] for row in layout.sample):
        return True
    columns = zip(*(row for row in layout.sample if len(row) > 1), strict=False)
    if any(all(number(cell) is not None or "://" in cell for cell in cells) for cells in columns):
        return False
    start = layout.first_line - 1
    top = "".join(lines[start : start + limits.SAMPLE_ROWS])
    return separator != "|" and top.count(separator + " ") == top.count(separator)


def _body(records: Iterable[NumberedRow], layout: _Layout) -> Iterator[NumberedRow]:
    first_line, header = layout.first_line, layout.header
    for record in records:
        line, cells = record
        if line < first_line or not cells or cells == header:  # Joined files repeat the header.
            continue
        if cells[0][:1].isalnum() or (any(map(str.strip, cells)) and not _is_comment(cells)):
            yield record


def _layout_of(records: Iterable[NumberedRow], known: Collection[str]) -> _Layout:
    stripped = (
        (line, [cell.strip() for cell in cells[: limits.SAMPLE_CELLS]])
        for line, cells in islice(records, limits.SAMPLE_LINES)
    )
    filled = (record for record in stripped if any(record[1]) and not _is_comment(record[1]))
    top = list(islice(filled, limits.SAMPLE_ROWS))
    if not top:
        return _Layout(None, 1, [], 0)
    rows = [cells for _, cells in top]
    counts = [sum(map(bool, row)) for row in rows]
    # What stands alone above rows of several cells is the table's title.
    start = 0 if _usual(counts[::-1]) == 1 else [count > 1 for count in counts].index(True)
    scores = [_known_names(row, known) for row in rows]
    best = scores.index(max(scores))
    if scores[best] > 1 or (scores[best] and _may_head(top, counts, best, start)):
        start = best
    elif scores[start] == 0 and not _differs(rows[start], rows[start + 1 :]):
        return _Layout(None, top[start][0], rows[start:], 0)
    return _Layout(rows[start], top[start][0] + 1, rows[start + 1 :], scores[start])


def _is_comment(cells: Sequence[str]) -> bool:
    return bool(_COMMENT.match(cells[0]))


def _known_names(row: Sequence[str], known: Collection[str]) -> int:
    if any(number(cell) is not None for cell in row):
        return 0
    return len({name for name in map(squeezed, row) if name in known})


def _may_head(top: Sequence[NumberedRow], counts: Sequence[int], at: int, start: int) -> bool:
    """One known name is weak evidence, since a product may be called "Film"."""
    if at <= start:
        return at == start
    after_gap = top[at][0] > top[at - 1][0] + 1
    plain = squeezed("".join(top[at][1])) in ("title", "url", "id", "name")
    return at <= 3 and (after_gap or plain or counts[at] > max(counts[:at]))


def _differs(first: Sequence[str], rest: Sequence[Sequence[str]]) -> bool:
    """A header in unknown words: all text, above a column of numbers or of URLs."""

    def is_value(cell: str) -> bool:
        return number(cell) is not None or is_url(cell)

    if len(first) < 2 or not rest or any(map(is_value, first)):
        return False
    if any(cell and (cell.lower() in NOTHING or _GRADE.match(cell)) for cell in first[1:]):
        return False
    columns = zip(first, *rest, strict=False)
    return any(name and all(map(is_value, cells)) for name, *cells in columns)


def _usual(values: Iterable[int]) -> int:
    return next((value for value, _ in Counter(values).most_common(1)), 0)
