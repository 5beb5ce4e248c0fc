"""The formats of exports: recognises a service by its header, and says which column holds what.

Tipoff's own format is a CSV that loses nothing, and that no spreadsheet runs.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import TOP_GRADES, Rating, Scale
from tipoff.files.exports.facts import Facts
from tipoff.files.exports.rows import Kind, Row, grade_in
from tipoff.files.tables import NOTHING, ParsedTable, names, number, quoted, squeezed, year_in

_ABOUT = ("year", "author", "original_title", "imdb", "isbn", "goodreads", "kind", "genres", "mark")
_HEADER = ("id", "title", "grade", "scale", "good", "private", "imported", "expires", *_ABOUT)

# Where the list separator is ";" or a tab, a spreadsheet starts a cell after those too.
_CELL_START = r"(^|[;\t\r\n])"
# "#" and "`" are guarded too, or the reader would skip the row as a comment.
_FORMULA = re.compile(_CELL_START + r"""(?=[ "]*+[=+\-@#`'\t\r\n\uff1d\uff0b\uff0d\uff20])""")
_GUARD = re.compile(_CELL_START + "'")


@dataclass(frozen=True)
class ExportFormat:
    name: str
    scale: Scale | None = None
    kind: Kind = ""


PLAIN = ExportFormat("table")
OWN = ExportFormat("Tipoff")
GOODREADS = ExportFormat("Goodreads", "stars", "book")
_SERVICES = (
    OWN,
    GOODREADS,
    ExportFormat("StoryGraph", "stars", "book"),
    ExportFormat("BookWyrm", "stars", "book"),
    ExportFormat("IMDb", "ten", "film"),
    ExportFormat("Letterboxd", "stars", "film"),
)

_DATE = ("watcheddate", "daterated", "lastdateread", "dateread", "date", "timestamp")
# "good" is left out, or a first row of "Dune,good" would be taken for a header.
KNOWN = frozenset((*names.OF_PRODUCTS, *names.GRADE, *_DATE)) - {"good", "liked"}


@dataclass(frozen=True)
class ColumnPlaces:
    """Places in a row. No other column is ever read."""

    grade: int | None
    id: int | None = None
    title: int | None = None
    product: int | None = None  # An id or a title.
    original_title: int | None = None
    year: int | None = None
    author: int | None = None
    imdb: int | None = None
    goodreads: int | None = None
    isbns: Sequence[int] = ()
    kind: int | None = None
    date: int | None = None
    user: int | None = None
    private: int | None = None
    genres: int | None = None
    status: int | None = None  # Read, or to be read.
    deleted: int | None = None
    added: int | None = None  # The date that counts when there is no other.
    scale: Scale | None = None  # Where the name of the grade's column tells.


def source_of(table: ParsedTable) -> ExportFormat:
    header = table.header or ()
    marked = (each for each in _SERVICES if names.has_any(header, names.EXPORTS[each.name]))
    return next(marked, PLAIN)


def fields_of(table: ParsedTable, source: ExportFormat) -> ColumnPlaces:
    header = table.header or []

    def place(*wanted: str) -> int | None:
        return names.place(header, wanted)

    # A service's own ids mean nothing in the catalogue.
    own_ids = source in (PLAIN, OWN)
    grade = place(*names.GRADE)
    fields = ColumnPlaces(
        grade=grade,
        id=place(*names.ID) if own_ids else None,
        title=place(*names.TITLE),
        product=place(*names.PRODUCT, *names.ADDRESS) if own_ids else None,
        original_title=place(*names.ORIGINAL_TITLE),
        year=place(*names.YEAR),
        author=names.author_place(header),
        imdb=place(*names.IMDB),
        goodreads=place("bookid") if source is GOODREADS else place(*names.GOODREADS),
        isbns=names.places(header, names.ISBN),
        kind=place("kind" if source is OWN else "titletype"),
        date=place(*_DATE),
        user=place(*names.USER),
        private=place("private"),
        genres=place("genres", "genre"),
        status=place("mark", "exclusiveshelf", "readstatus", "shelf", "status"),
        deleted=place("deleted", "isdeleted", "removed", "trashed"),
        added=place("dateadded"),
        scale=None if grade is None else _scale_named(squeezed(header[grade])),
    )
    named = (fields.id, fields.title, fields.product, fields.imdb, fields.goodreads, *fields.isbns)
    if source is PLAIN and all(each is None for each in named):
        return _by_content(table, fields)
    if source is PLAIN and grade is None and table.width == 2 and _holds_grades(table, 1):
        return replace(fields, grade=1)
    return fields


def _scale_named(column: str) -> Scale | None:
    if column in ("stars", "starrating"):
        return "stars"
    if column in ("good", "liked", "verdict"):
        return "verdict"
    return "ten" if column == "rating10" else None


def _by_content(table: ParsedTable, named: ColumnPlaces) -> ColumnPlaces:
    """With no names to go by, there must be one reading: product, perhaps a year, grade."""
    used = [at for at in range(table.width) if _cells(table, at) and at != named.grade]
    grades = [at for at in used[1:] if _holds_grades(table, at)]
    if named.grade is not None:
        grades = [named.grade]
    years = [at for at in used[1:] if all((year_in(c) or 0) > 1000 for c in _cells(table, at))]
    if len(grades) == 1 and len(years) <= 1 and len({*used} - {*grades, *years}) == 1:
        return replace(named, grade=grades[0], product=used[0], year=next(iter(years), None))
    raise unknown_columns(table)


def _cells(table: ParsedTable, at: int) -> list[str]:
    rows = (row for row in table.sample if len(row) == table.width)
    return [row[at] for row in rows if row[at].lower() not in NOTHING]


def _holds_grades(table: ParsedTable, at: int) -> bool:
    grades = [grade_in(cell) for cell in _cells(table, at)]
    return 2 * sum(grade is not None and grade.value <= 100 for grade in grades) > len(grades)


def unknown_columns(table: ParsedTable) -> TipoffError:
    first = quoted(", ".join(table.header or table.sample[0]))
    return TipoffError(
        f"{table.name} starts with {first}, which does not name a product and a grade. Give the "
        "export that has your ratings, or head the columns title (or id) and grade."
    )


def write_export(
    catalogue: Catalogue,
    ratings: Mapping[int, Rating],
    unmatched: Iterable[Row],
    notes: Mapping[int, str] = {},
) -> bytes:
    facts = Facts(catalogue)
    text = io.StringIO()
    writer = csv.writer(text)
    rows = [(facts.row(at, rating), notes.get(at, "")) for at, rating in ratings.items()]
    rows += ((row, row.note) for row in unmatched)
    header = (*_HEADER, "note") if any(note for _, note in rows) else _HEADER
    writer.writerow(header)
    writer.writerows(_own_cells(row, note)[: len(header)] for row, note in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel takes a CSV without the mark for ANSI.


def _own_cells(row: Row, note: str) -> list[str]:
    rating = row.rating
    flags = ("yes" if flag else "no" for flag in (rating.good, rating.private, rating.imported))
    expires = "" if rating.expires is None else _exact(rating.expires)
    about = (str(getattr(row, name) or "") for name in _ABOUT)
    graded = (_exact(rating.grade), rating.scale, *flags, expires)
    ungraded = ("", "", "", "yes" * rating.private, "", "")
    cells = (row.id, row.title, *(ungraded if row.mark else graded), *about, note)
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
    if grade is None or not 0 <= grade <= TOP_GRADES[scale]:
        raise ValueError(f"{quoted(text)} is not a grade on the scale {scale}")
    good, imported = (flag_in(cells.get(name, ""), name) for name in ("good", "imported"))
    expires = number(cells.get("expires", ""))
    return Rating(good, grade, cast(Scale, scale), imported, expires=expires)
