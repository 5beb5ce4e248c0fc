"""Tipoff's own export: a CSV that loses nothing, and that no spreadsheet runs."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import cast, get_args

from peer.catalogue import Catalogue
from peer.rating import Rating, Scale
from tipoff.files.exports.facts import Facts
from tipoff.files.exports.grades import grade_in
from tipoff.files.exports.rows import Row
from tipoff.files.tables.cells import number, quoted

_ABOUT = ("year", "author", "original_title", "imdb", "isbn", "goodreads", "kind")
_HEADER = ("id", "title", "grade", "scale", "good", "private", "imported", "expires", *_ABOUT)

# Where the list separator is ";" or a tab, a spreadsheet starts a cell after those too.
_CELL_START = r"(^|[;\t\r\n])"
# "#" and "`" are guarded too, or the reader would skip the row as a comment.
_FORMULA = re.compile(_CELL_START + r"""(?=[ "]*+[=+\-@#`'\t\r\n\uff1d\uff0b\uff0d\uff20])""")
_GUARD = re.compile(_CELL_START + "'")


def write_export(
    catalogue: Catalogue, ratings: Mapping[int, Rating], unmatched: Iterable[Row]
) -> bytes:
    facts = Facts(catalogue)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    writer.writerows(_cells(facts.row(product, rating)) for product, rating in ratings.items())
    writer.writerows(map(_cells, unmatched))
    return text.getvalue().encode("utf-8-sig")  # Excel takes a CSV without the mark for ANSI.


def _cells(row: Row) -> list[str]:
    rating = row.rating
    flags = ("yes" if flag else "no" for flag in (rating.good, rating.private, rating.imported))
    expires = "" if rating.expires is None else _exact(rating.expires)
    about = (str(getattr(row, name) or "") for name in _ABOUT)
    cells = (row.id, row.title, _exact(rating.grade), rating.scale, *flags, expires, *about)
    return [_FORMULA.sub(r"\1'", cell) if cell else "" for cell in cells]


def _exact(value: float) -> str:
    return repr(value).removesuffix(".0")


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell


def flag_in(cell: str, column: str) -> bool:
    grade = grade_in(cell or "no")
    if grade is None or grade.value not in (0, 1):
        raise ValueError(f"{column} is {quoted(cell)}, not yes or no")
    return grade.value == 1


def own_rating(cells: Mapping[str, str]) -> Rating:
    """Raises ValueError, with the reason, for a row that has been edited into nonsense."""
    text, scale = cells.get("grade", ""), cells.get("scale", "").lower()
    grade = math.inf if text == "inf" else number(text)
    if scale not in get_args(Scale):
        raise ValueError(f"{quoted(scale)} is not a scale")
    top = {"stars": 5, "ten": 10, "cost": math.inf}.get(scale, 1)
    if grade is None or not 0 <= grade <= top:
        raise ValueError(f"{quoted(text)} is not a grade on the scale {scale}")
    good, imported = (flag_in(cells.get(name, ""), name) for name in ("good", "imported"))
    expires = number(cells.get("expires", ""))
    return Rating(good, grade, cast(Scale, scale), imported, expires=expires)
