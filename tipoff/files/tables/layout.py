"""Finds where a table starts, and which way of splitting its lines is the right one."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from tipoff.files.tables import limits
from tipoff.files.tables.cells import NOTHING, is_url, number, squeezed
from tipoff.files.tables.text import Record

_GRADE = re.compile(r"[\d★]|(?:good|bad|yes|no)$", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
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


def layout_of(records: Iterable[Record], known: Collection[str]) -> Layout:
    stripped = (
        (line, [cell.strip() for cell in cells[: limits.SAMPLE_CELLS]])
        for line, cells in islice(records, limits.SAMPLE_LINES)
    )
    filled = (record for record in stripped if any(record[1]) and not is_comment(record[1]))
    top = list(islice(filled, limits.SAMPLE_ROWS))
    if not top:
        return Layout(None, 1, [], 0)
    rows = [cells for _, cells in top]
    counts = [sum(map(bool, row)) for row in rows]
    # What stands alone above rows of several cells is the table's title.
    start = 0 if _usual(counts[::-1]) == 1 else [count > 1 for count in counts].index(True)
    scores = [_known_names(row, known) for row in rows]
    best = scores.index(max(scores))
    if scores[best] > 1 or (scores[best] and _may_head(top, counts, best, start)):
        start = best
    elif scores[start] == 0 and not _differs(rows[start], rows[start + 1 :]):
        return Layout(None, top[start][0], rows[start:], 0)
    return Layout(rows[start], top[start][0] + 1, rows[start + 1 :], scores[start])


def is_comment(cells: Sequence[str]) -> bool:
    """A space must follow the mark, for there are films called "#Alive"."""
    return cells[0].startswith(("# ", "```"))


def _known_names(row: Sequence[str], known: Collection[str]) -> int:
    if any(number(cell) is not None for cell in row):
        return 0
    return len({name for name in map(squeezed, row) if name in known})


def _may_head(top: Sequence[Record], counts: Sequence[int], at: int, start: int) -> bool:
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
