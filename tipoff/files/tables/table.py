"""A table as people really save one."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from peer.errors import TipoffError
from tipoff.files.tables import limits
from tipoff.files.tables.archive import is_zip
from tipoff.files.tables.cells import column_name, number
from tipoff.files.tables.layout import Layout, is_comment, layout_of
from tipoff.files.tables.text import SPACES, WHOLE_LINE, Record, lines_of, split

# On equal evidence the earlier wins: titles have commas, and genres have bars.
_SEPARATORS = ("\t", "::", ";", ",", "|")
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_MOSTLY = 0.8


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str] | None  # Lower case, with underscores.
    width: int
    sample: list[list[str]]  # The first rows, stripped.
    # Can be read once. Empty rows are left out, short ones are not padded, cells are not stripped.
    rows: Iterator[Record]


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
) -> Table:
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
    return Table(name, header, layout.width, layout.sample, _body(records, layout))


def _from_workbook(
    data: bytes, name: str, known: Collection[str], most: int
) -> tuple[Layout, Iterable[Record]]:
    from tipoff.files.tables.workbook import sheets_of

    sheets = ((layout_of(enumerate(rows, 1), known), rows) for rows in sheets_of(data, name, most))
    layout, rows = max(
        sheets,
        key=lambda sheet: (bool(sheet[0].sample), min(sheet[0].known, 2), sheet[0].width > 1),
        default=(layout_of((), known), []),
    )
    return layout, enumerate(rows, 1)


def _from_text(
    lines: list[str], name: str, known: Collection[str], may_be_list: bool
) -> tuple[Layout, Iterable[Record]]:
    separators: Sequence[str] = _SEPARATORS if may_be_list else (*_SEPARATORS, SPACES)
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        lines[0], separators = "", [hint[1]]
    top = lines[: limits.SAMPLE_LINES]
    layouts = {each: layout_of(split(top, each, name), known) for each in separators}
    tables = [
        each
        for each, layout in layouts.items()
        if _is_table(layout) and not (may_be_list and _is_prose(layout, each, lines))
    ]
    best = max(tables, key=lambda each: _evidence(layouts[each], each), default=WHOLE_LINE)
    layout = layouts.get(best) or layout_of(split(lines, best, name), known)
    return layout, split(lines, best, name)


def _is_table(layout: Layout) -> bool:
    return layout.width > 1 and (layout.known > 0 or layout.regularity >= _MOSTLY)


def _evidence(layout: Layout, separator: str) -> tuple[bool, int, float]:
    # Spaces also split titles, and headers such as "Movie Title", so they are the last resort.
    return separator != SPACES, layout.known, round(layout.regularity, 1)


def _is_prose(layout: Layout, separator: str, lines: Sequence[str]) -> bool:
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


def _body(records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    first_line, header = layout.first_line, layout.header
    for record in records:
        line, cells = record
        if line < first_line or not cells or cells == header:  # Joined files repeat the header.
            continue
        if cells[0][:1].isalnum() or (any(map(str.strip, cells)) and not is_comment(cells)):
            yield record
