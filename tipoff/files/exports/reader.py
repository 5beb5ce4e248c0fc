"""Reads an export, whichever service made it. An odd row is noted, and the rest go on."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import cast, get_args
from zipfile import ZipFile

from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.limits import CELL_CHARS, NOTE_CHARS
from peer.profile import one_line
from peer.rating import BAD, Rating, Scale
from peer.storage.state import Mark
from tipoff.files.exports.formats import (
    KNOWN,
    OWN,
    PLAIN,
    ColumnPlaces,
    ExportFormat,
    fields_of,
    flag_in,
    own_rating,
    source_of,
    unguarded,
    unknown_columns,
)
from tipoff.files.exports.rows import (
    SCALE_OPTION,
    Export,
    Kind,
    OddRow,
    Row,
    grade_in,
    rating_of,
    scale_of,
    top_of,
)
from tipoff.files.exports.spelling import goodreads_id, imdb_id, isbn_13
from tipoff.files.tables import (
    NOTHING,
    SUMMARIES,
    NumberedRow,
    ParsedTable,
    are_floated,
    is_zip,
    limits,
    quoted,
    read_file,
    read_table,
    squeezed,
    time_order,
    too_large,
    unpack,
    year_in,
)

# A later file overrules an earlier: ratings.csv has each film's rating as it stands today.
_LETTERBOXD = ("watchlist.csv", "watched.csv", "diary.csv", "ratings.csv")
_SET_ASIDE = re.compile(r"(?:^|/)(?:deleted|orphaned|likes|lists|__MACOSX)/")

# IMDb translates its title types.
_EPISODE = re.compile(r"[eé]pis[oó]d|folge|aflevering|avsnitt|odcinek|эпизод|エピソード", re.I)
_SERIES = re.compile(r"s[eé]ri[ea]|game|spiel|jeu|juego|gioco", re.IGNORECASE)
_WANTED = re.compile(r"toread|towatch|totry|forlater|wish|want|plan|watchlist")
_SEEN = re.compile(
    r"(?:read|finished|watched|seen|completed|done|dnf|abandoned|unfinished)$"
    r"|(?:currently)?reading|inprogress|didnotfinish|stoppedreading"
)


@dataclass
class _FileRatings:
    source: str
    has_grades: bool
    rated: dict[str, Row] = field(default_factory=dict)
    unrated: set[str] = field(default_factory=set)
    odd: list[OddRow] = field(default_factory=list)
    marked: dict[str, Row] = field(default_factory=dict)


def read_history(path: Path) -> bytes:
    """A folder is zipped again, since Safari unpacks the zip that Letterboxd sends."""
    if not path.is_dir():
        return read_file(path, limits.EXPORT_BYTES)
    tables = [it for depth in ("*", "*/*") for it in path.glob(f"{depth}.[ct]sv") if it.is_file()]
    tables = [it for it in tables if it.name in _LETTERBOXD] or tables
    tables = [it for it in tables if not _SET_ASIDE.search(it.relative_to(path).as_posix())]
    known = len({it.parent for it in tables}) == 1 and tables[0].name in _LETTERBOXD
    if not known and len(tables) != 1:
        raise TipoffError(
            f"The folder {path} is not a Letterboxd export, and holds {len(tables)} CSV files. "
            "Give the file that has your ratings."
        )
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for table in tables:
            archive.writestr(table.name, read_file(table, limits.EXPORT_BYTES))
    return packed.getvalue()


def read_export(
    data: bytes, name: str, scale: Scale | None = None, good_from: float | None = None
) -> Export:
    """`scale` is for the bare numbers of a plain table, and `good_from` is on the file's scale."""
    if len(data) > limits.EXPORT_BYTES:
        raise too_large(name, limits.EXPORT_BYTES)
    files = _files_in(data, name) if is_zip(data) else {name: data}
    tables = [read_table(each, at, KNOWN, most=limits.EXPORT_BYTES) for at, each in files.items()]
    ratings = [_read_ratings(table, scale, good_from) for table in tables]
    if not any(each.has_grades or each.marked for each in ratings):
        raise unknown_columns(tables[-1])
    return _joined(ratings)


def _files_in(data: bytes, name: str) -> dict[str, bytes]:
    def is_table(path: str) -> bool:
        return path.lower().endswith((".csv", ".tsv")) and not _SET_ASIDE.search(path)

    members = unpack(data, name, is_table, limits.EXPORT_BYTES)
    if not members and b"xl/workbook.xml" in data:
        return {name: data}
    paths = [
        path for each in _LETTERBOXD for path in members if PurePosixPath(path).name == each
    ] or list(members)
    if len({PurePosixPath(path).parent for path in paths}) != 1 or (
        len(paths) > 1 and PurePosixPath(paths[0]).name not in _LETTERBOXD
    ):
        raise TipoffError(
            f"{name} is not a Letterboxd export or an xlsx workbook, and holds {len(members)} CSV "
            "files. Unpack it, and give the file that has your ratings."
        )
    return {f"{quoted(path)} in {name}": members[path] for path in paths}


def _joined(files: list[_FileRatings]) -> Export:
    rows: dict[str, Row] = {}
    marked: dict[str, Row] = {}
    for file in files:
        rows.update(file.rated)
        marked.update(file.marked)
    unrated = set().union(*(file.unrated for file in files)).difference(rows)
    odd = [row for file in files for row in sorted(file.odd, key=lambda row: row.line)]
    marks = [row for key, row in marked.items() if key not in rows]
    return Export(files[-1].source, list(rows.values()), len(unrated), odd, marks)


def _read_ratings(table: ParsedTable, scale: Scale | None, good_from: float | None) -> _FileRatings:
    source = source_of(table)
    fields = fields_of(table, source)
    records = list(islice(table.rows, limits.EXPORT_ROWS + 1))
    if len(records) > limits.EXPORT_ROWS:
        raise TipoffError(f"{table.name} has more than {limits.EXPORT_ROWS:,} rows. Split it.")
    if len(users := _distinct(records, fields.user)) > 1:
        raise TipoffError(
            f"{table.name} has the ratings of {len(users)} users. Keep only your own rows."
        )
    ratings = _FileRatings(source.name, has_grades=fields.grade is not None)
    # Left in, a sum of 9 would turn a column of stars into grades out of ten.
    if source is PLAIN and records and squeezed(_cell(records[-1][1], 0)) in SUMMARIES:
        ratings.odd.append(OddRow(records.pop()[0], "it sums up the table"))
    reader = _RowReader(table, records, source, fields, scale, good_from)
    dates: dict[str, tuple[float, ...]] = {}
    for line, cells in records:
        try:
            row, is_rated = reader.read(cells)
        except ValueError as reason:
            ratings.odd.append(OddRow(line, str(reason)))
            continue
        key = row.key
        date = time_order(_cell(cells, fields.date) or _cell(cells, fields.added))
        if not is_rated:
            if mark := _mark(table, source, _cell(cells, fields.status)):
                ratings.marked[key] = replace(row, mark=mark)
            if fields.grade is not None or mark != "wanted":
                ratings.unrated.add(key)
        elif not date or date >= dates.get(key, ()):
            ratings.rated[key], dates[key] = row, date
    # Two editions of a book have two keys, and only the catalogue will show that they are one.
    ratings.rated = dict(sorted(ratings.rated.items(), key=lambda item: dates[item[0]]))
    return ratings


def _mark(table: ParsedTable, source: ExportFormat, status: str) -> Mark | None:
    """What a row with no grade says of its product."""
    if status := squeezed(status):
        return "wanted" if _WANTED.search(status) else "seen" if _SEEN.match(status) else None
    # Letterboxd's watchlist and its list of films watched differ only by the file's name.
    name = squeezed(re.split(r"[/\\]", table.name.partition("' in ")[0])[-1])
    if _WANTED.search(name) or (source.name == "IMDb" and "position" in (table.header or ())):
        return "wanted"
    is_log = "watched" in name or "rating" in (table.header or ())
    return "seen" if source.name == "Letterboxd" and is_log else None


class _RowReader:
    def __init__(
        self,
        table: ParsedTable,
        records: Sequence[NumberedRow],
        source: ExportFormat,
        fields: ColumnPlaces,
        scale: Scale | None,
        good_from: float | None,
    ) -> None:
        self._table, self._source, self._fields = table, source, fields
        self._grade_in = cache(grade_in)
        header = table.header or []
        self._note = header.index("note") if source is OWN and "note" in header else None
        # A column of nothing but numbers holds ids, even if a film is called "300".
        products = _distinct(records, fields.product)
        self._products_are_ids = all(map(str.isdecimal, products)) or are_floated(products)
        self._floated = source is PLAIN and are_floated(_distinct(records, fields.id) or products)
        if scale is not None:
            top_of(scale)
        self._scale = source.scale or scale or fields.scale or self._evident_scale(records)
        self._good_share = None if good_from is None else good_from / top_of(self._scale)
        if self._good_share is not None and not 0 < self._good_share <= 1:
            raise UsageError(
                f"--good-from {good_from:g} is off the scale of {table.name}. "
                f"Give a grade above 0 and up to {top_of(self._scale)}."
            )

    def _evident_scale(self, records: Sequence[NumberedRow]) -> Scale:
        if self._source is OWN:
            return "stars"
        cells = (_cell(cells, self._fields.grade) for _, cells in records)
        grades = [grade for grade in map(self._grade_in, cells) if grade]
        bare = [grade.value for grade in grades if grade.scale is None]
        if not any(grade.scale == "ten" for grade in grades):
            return scale_of(bare, self._table.name)
        if bare and max(bare) <= 5:
            raise TipoffError(
                f"{self._table.name} mixes grades out of ten with bare numbers up to 5. "
                f"Say what those are {SCALE_OPTION} stars or ten."
            )
        return "ten"

    def read(self, cells: list[str]) -> tuple[Row, bool]:
        """The row, and whether it is rated. Raises ValueError with the reason if it is odd."""
        width = self._table.width
        if any(map(str.strip, cells[width:])) or len(cells) <= (self._fields.grade or 0):
            raise ValueError(f"it has {len(cells)} cells, and the table has {width} columns")
        if self._source is OWN:
            cells = [unguarded(cell.strip()) for cell in cells]
        if flag_in(_cell(cells, self._fields.deleted), "deleted"):
            raise ValueError("it is marked as deleted")
        rating = self._rating(cells)
        private = flag_in(_cell(cells, self._fields.private), "private")
        row = self._row(cells, replace(rating or BAD, private=True) if private else rating or BAD)
        if not (row.id or row.title or row.imdb or row.isbn or row.goodreads):
            raise ValueError("it names no product")
        if max(map(len, (row.id, row.title, row.author, row.original_title))) > CELL_CHARS:
            raise ValueError(f"it has a cell of more than {CELL_CHARS:,} characters")
        if rating and (note := _cell(cells, self._note)):
            row = replace(row, note=one_line(note[:CELL_CHARS])[:NOTE_CHARS])
        return row, rating is not None

    def _rating(self, cells: list[str]) -> Rating | None:
        text = _cell(cells, self._fields.grade)
        if text.lower() in NOTHING:
            return None
        if self._source is OWN:
            return own_rating(dict(zip(self._table.header or (), cells, strict=False)))
        if (grade := self._grade_in(text)) is None:
            raise ValueError(f"{quoted(text)} is not a grade")
        scale = grade.scale or self._scale
        if grade == (0, None) and scale != "verdict":
            return None
        if rating := rating_of(grade.value, scale, self._good_share, imported=True):
            return rating
        raise ValueError(f"the grade {quoted(text)} is not from 0 to {top_of(scale)}")

    def _row(self, cells: list[str], rating: Rating) -> Row:
        fields = self._fields
        product_id, title = _cell(cells, fields.id), _cell(cells, fields.title)
        if product := _cell(cells, fields.product):
            product_id = product_id or product
            title = title or ("" if self._products_are_ids else product)
        if self._floated:
            product_id = product_id.removesuffix(".0")
        isbns = (isbn_13(_cell(cells, at)) for at in fields.isbns)
        return Row(
            rating,
            title,
            year_in(_cell(cells, fields.year)),
            _cell(cells, fields.author),
            _cell(cells, fields.original_title),
            product_id,
            imdb_id(_cell(cells, fields.imdb)),
            next(filter(None, isbns), ""),
            goodreads_id(_cell(cells, fields.goodreads)),
            self._kind(_cell(cells, fields.kind)),
            _cell(cells, fields.genres)[: limits.TITLE_CHARS],
        )

    def _kind(self, cell: str) -> Kind:
        if cell and cell in get_args(Kind):
            return cast(Kind, cell)
        if _EPISODE.search(cell):
            return "episode"
        return "series" if _SERIES.search(cell) else self._source.kind


def _cell(cells: Sequence[str], at: int | None) -> str:
    return "" if at is None or at >= len(cells) else cells[at].strip()


def _distinct(records: Sequence[NumberedRow], at: int | None) -> set[str]:
    return set() if at is None else {_cell(cells, at) for _, cells in records} - {""}
