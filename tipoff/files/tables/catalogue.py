"""Makes a catalogue from a table, and gives ids to products that came without."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tipoff.files.tables import names, personal
from tipoff.files.tables.table import ParsedTable, read_file, read_table
from tipoff.files.tables.text import (
    SUMMARIES,
    are_floated,
    column_name,
    is_url,
    number,
    quoted,
    squeezed,
    year_in,
)

logger = logging.getLogger(__name__)

_KNOWN = frozenset(
    (*names.OF_PRODUCTS, "genre", "genres", "description", "category", "region", "port", "code")
)

Columns = dict[str, list[str]]


def read_catalogue(path: Path) -> Catalogue:
    """Only what describes the products. Whatever is left out is logged as a warning."""
    table = read_table(read_file(path), str(path), _KNOWN, may_be_list=True)
    columns, lines = _columns(table)
    withheld, private = personal.withheld_columns(columns), personal.private_rows(columns)
    if table.header is None:
        unnamed = (name for name in columns if name.startswith("column"))
        withheld += [name for name in unnamed if personal.headed_as_personal(columns[name][0])]
    named_personal = personal.personal_columns(columns)
    if len(named_personal) == len(columns) or len(private) == len(lines):
        raise TipoffError(
            f"All of {table.name} is personal or marked private, and members can read a "
            "catalogue. Give a file with the titles that they may see."
        )
    # Ids come from the whole table, so that leaving something out changes none of them.
    given = _complete(columns, not_titles=named_personal)
    if withheld:
        columns = {name: cells for name, cells in columns.items() if name not in withheld}
        logger.warning(
            "Left out columns of %s that may be personal, since members can read the catalogue: "
            "%s. To publish one, remove or rename the columns of grades, reviews and notes.",
            *(table.name, ", ".join(withheld)),
        )
    if private:
        public = [at for at in range(len(lines)) if at not in private]
        columns = _only(columns, public)
        given, lines = [given[at] for at in public], [lines[at] for at in public]
        logger.warning("Left out the rows of %s that are marked private: %d.", path, len(private))
    _check_sizes(columns, table.name, lines)
    if len(set(columns["id"])) < len(lines):
        columns = _without_repeats(columns, given, table.name, lines)
    return Catalogue(columns)


def catalogue_of(rows: Iterable[Mapping[str, str]]) -> Catalogue:
    """For proposed titles. Rows that name the same product become one."""
    products = [{column_name(name): cell.strip() for name, cell in row.items()} for row in rows]
    header = dict.fromkeys(name for product in products for name in product) or ("title",)
    columns = {name: [product.get(name, "") for product in products] for name in header}
    _complete(columns)
    _check_sizes(columns, "The proposal", range(1, len(products) + 1))
    ids = columns["id"]
    # A film proposed both with its IMDb id and without is kept once, with it.
    outdone = {each.rpartition(" [")[0] for each in ids if each.endswith("]")}
    first = {each: at for at, each in reversed(list(enumerate(ids))) if each not in outdone}
    return Catalogue(_only(columns, sorted(first.values())))


def derived_id(
    title: str, year: str = "", author: str = "", imdb: str = "", other: str = ""
) -> str:
    """Made of the product's own cells, so that no other row and no order can change it.

    `other` is an ISBN or an address, which identifies a product that has nothing else.
    """
    if other and not (year or author or imdb):
        return other
    released = year and year_in(year)
    if released and not title.endswith(f"({released})"):
        title += f" ({released})"
    if author:
        title += f" by {author}"
    return " ".join((f"{title} [{imdb}]" if imdb else title).split())


def _columns(table: ParsedTable) -> tuple[Columns, list[int]]:
    width = table.width if table.header else max(map(len, table.sample))
    used = max(at + 1 for row in (table.header or [], *table.sample) for at in _filled(row))
    if used > limits.COLUMNS:
        raise _too_many(table.name, f"{limits.COLUMNS} columns")
    width = min(width, limits.COLUMNS)
    flat: list[str] = []
    lines: list[int] = []
    for line, row in table.rows:
        if len(row) != width:
            table.check_width(line, row, width)
            row = row[:width] + [""] * (width - len(row))
        flat += row
        lines.append(line)
        if len(lines) > limits.PRODUCTS:
            raise _too_many(table.name, f"{limits.PRODUCTS:,} products")
    if not lines:
        raise TipoffError(f"{table.name} has a header and no products. Add one a line.")
    if len(lines) > 1 and _sums_up([cell.strip() for cell in flat[-width:]], flat[:width]):
        logger.warning("Left out line %d of %s, which sums up the table.", lines.pop(), table.name)
        del flat[-width:]
    cells = [list(map(str.strip, flat[at::width])) for at in range(width)]
    if table.header is None:
        cells = [column for column in cells if any(column)]
    columns: Columns = {}
    for name, column in zip(table.header or _guessed_header(cells), cells, strict=False):
        if name or any(column):
            name = name or f"column{len(columns) + 1}"
            while name in columns:
                name += "_2"
            columns[name] = column
    return columns, lines


def _sums_up(last: Sequence[str], first: Sequence[str]) -> bool:
    """It has only a label and figures. A film called "Total" has a year, or no cell but that."""
    label, *figures = [cell for cell in last if cell]
    if squeezed(label) not in SUMMARIES or any(number(cell) is None for cell in figures):
        return False
    has_gaps = any(cell.strip() and not own for own, cell in zip(last, first, strict=True))
    is_dated = any(len(cell) == 4 and "1000" < cell < "2200" for cell in figures)
    return not is_dated and (has_gaps or bool(figures))


def _filled(row: Sequence[str]) -> list[int]:
    return [0, *(at for at, cell in enumerate(row) if cell)]


def _guessed_header(columns: Sequence[Sequence[str]]) -> list[str]:
    header: list[str] = []
    for column in columns:
        cells = [cell for cell in column if cell]
        if all(map(is_url, cells)):
            name = "url"
        elif len(columns) == 1:
            name = "title"
        elif not header and all(_is_code(cell) for cell in cells):
            name = "id"
        elif "title" not in header and any(number(cell) is None for cell in cells):
            name = "title"
        elif all(len(cell) == 4 and "1000" < cell < "2200" and cell.isdigit() for cell in cells):
            name = "year"
        else:
            name = ""
        header.append("" if name in header else name)
    return header


def _is_code(cell: str) -> bool:
    return cell.isdigit() or (" " not in cell and (cell.islower() or any(map(str.isdigit, cell))))


def _complete(columns: Columns, not_titles: Collection[str] = ()) -> Sequence[str]:
    """Adds "id" and "title", and returns the ids that the table itself gave."""
    header = list(columns)
    cells = list(columns.values())
    blank = [""] * len(cells[0])

    def column(*wanted: str) -> list[str]:
        at = names.place(header, wanted)
        return blank if at is None else cells[at]

    given = column(*names.ID)
    if given is blank and (header[0].endswith("_id") or header[0] in ("code", "key")):
        given = cells[0]
    titles = column(*names.TITLE, *names.PRODUCT, *names.ADDRESS, "description")
    if titles is blank:
        usable = [each for name, each in columns.items() if name not in not_titles]
        words = (each for each in usable if each is not given and number(each[0]) is None)
        titles = next(words, usable[0])
    ids = [each[:-2] for each in given] if are_floated(given) else given
    if not all(given):
        facts = (names.YEAR, names.AUTHOR, names.IMDB, names.ISBN + names.ADDRESS)
        derived = map(derived_id, titles, *(column(*fact) for fact in facts))
        ids = [own or made for own, made in zip(ids, derived, strict=True)]
    if not all(titles):
        titles = [title or product_id for title, product_id in zip(titles, ids, strict=True)]
    if "url" not in columns and titles and all(map(is_url, titles)):
        columns["url"] = titles
    rest = {name: each for name, each in columns.items() if name not in ("id", "title")}
    columns.clear()
    columns.update({"id": ids, "title": titles, **rest})
    return given


def _check_sizes(columns: Columns, source: str, lines: Sequence[int]) -> None:
    if len(columns) > limits.COLUMNS:
        raise _too_many(source, f"{limits.COLUMNS} columns")
    if not all(columns["id"]):
        line = lines[columns["id"].index("")]
        raise TipoffError(f"{source}, line {line} has no id and no title. Add one, or remove it.")
    for name, cells in columns.items():
        if len(longest := max(cells, key=len, default="")) > limits.CELL_CHARS:
            raise TipoffError(
                f"{source}, line {lines[cells.index(longest)]}: the {quoted(name)} is longer than "
                f"{limits.CELL_CHARS:,} characters. Shorten it, or remove that column."
            )


def _without_repeats(
    columns: Columns, given: Sequence[str], source: str, lines: Sequence[int]
) -> Columns:
    """A line that a list has twice is one product. Any other repeat needs the owner's word."""
    first: dict[str, int] = {}
    for at, product_id in enumerate(columns["id"]):
        earlier = first.setdefault(product_id, at)
        if earlier != at and (given[at] or any(c[at] != c[earlier] for c in columns.values())):
            fix = "Give each its own id" if given[at] else "Add an id column that tells them apart"
            raise TipoffError(
                f"{source} has the id {quoted(product_id)} on lines {lines[earlier]} and "
                f"{lines[at]}. {fix}, or remove one."
            )
    return _only(columns, list(first.values()))


def _only(columns: Columns, rows: Sequence[int]) -> Columns:
    return {name: [cells[at] for at in rows] for name, cells in columns.items()}


def _too_many(source: str, limit: str) -> TipoffError:
    return TipoffError(f"{source} has more than {limit}, the most a catalogue holds. Remove some.")
