"""Recognises a service by its header, and says which column holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from peer.errors import TipoffError
from peer.rating import Scale
from tipoff.files.exports.grades import grade_in
from tipoff.files.exports.rows import Kind
from tipoff.files.tables import Table, names
from tipoff.files.tables.cells import NOTHING, quoted, squeezed, year_in


@dataclass(frozen=True)
class Source:
    name: str
    scale: Scale | None = None
    kind: Kind = ""


PLAIN = Source("table")
OWN = Source("Tipoff")
GOODREADS = Source("Goodreads", "stars", "book")
_SERVICES = (
    OWN,
    GOODREADS,
    Source("StoryGraph", "stars", "book"),
    Source("BookWyrm", "stars", "book"),
    Source("IMDb", "ten", "film"),
    Source("Letterboxd", "stars", "film"),
)

_DATE = ("watcheddate", "daterated", "lastdateread", "dateread", "date", "timestamp")
# "good" is left out, or a first row of "Dune,good" would be taken for a header.
KNOWN = frozenset(
    chain(
        names.ID,
        names.TITLE,
        names.PRODUCT,
        names.ADDRESS,
        names.YEAR,
        names.AUTHOR,
        names.ISBN,
        names.IMDB,
        names.GRADE,
        _DATE,
    )
) - {"good", "liked"}


@dataclass(frozen=True)
class Fields:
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
    scale: Scale | None = None  # Where the name of the grade's column tells.


def source_of(table: Table) -> Source:
    header = table.header or ()
    marked = (each for each in _SERVICES if names.has_any(header, names.EXPORTS[each.name]))
    return next(marked, PLAIN)


def fields_of(table: Table, source: Source) -> Fields:
    header = table.header or []

    def place(*wanted: str) -> int | None:
        return names.place(header, wanted)

    # A service's own ids mean nothing in the catalogue.
    own_ids = source in (PLAIN, OWN)
    grade = place(*names.GRADE)
    fields = Fields(
        grade=grade,
        id=place(*names.ID) if own_ids else None,
        title=place(*names.TITLE),
        product=place(*names.PRODUCT, *names.ADDRESS) if own_ids else None,
        original_title=place(*names.ORIGINAL_TITLE),
        year=place(*names.YEAR),
        author=place(*names.AUTHOR),
        imdb=place(*names.IMDB),
        goodreads=place("bookid") if source is GOODREADS else place(*names.GOODREADS),
        isbns=names.places(header, names.ISBN),
        kind=place("kind" if source is OWN else "titletype"),
        date=place(*_DATE),
        user=place(*names.USER),
        private=place("private"),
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


def _by_content(table: Table, named: Fields) -> Fields:
    """With no names to go by, there must be one reading: product, perhaps a year, grade."""
    used = [at for at in range(table.width) if _cells(table, at) and at != named.grade]
    grades = [at for at in used[1:] if _holds_grades(table, at)]
    if named.grade is not None:
        grades = [named.grade]
    years = [at for at in used[1:] if all((year_in(c) or 0) > 1000 for c in _cells(table, at))]
    if len(grades) == 1 and len(years) <= 1 and len({*used} - {*grades, *years}) == 1:
        return replace(named, grade=grades[0], product=used[0], year=next(iter(years), None))
    raise unknown_columns(table)


def _cells(table: Table, at: int) -> list[str]:
    rows = (row for row in table.sample if len(row) == table.width)
    return [row[at] for row in rows if row[at].lower() not in NOTHING]


def _holds_grades(table: Table, at: int) -> bool:
    grades = [grade_in(cell) for cell in _cells(table, at)]
    return 2 * sum(grade is not None and grade.value <= 100 for grade in grades) > len(grades)


def unknown_columns(table: Table) -> TipoffError:
    first = quoted(", ".join(table.header or table.sample[0]))
    return TipoffError(
        f"{table.name} starts with {first}, which does not name a product and a grade. Give the "
        "export that has your ratings, or head the columns title (or id) and grade."
    )
