"""Reads a ratings file: user, product, rating."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from peer.errors import TipoffError
from tipoff.files.tables import Table, names, read_file, read_table
from tipoff.files.tables.cells import NOTHING, are_floated, number, quoted

_PRODUCT = names.ID[1:] + names.PRODUCT + names.ISBN + names.IMDB + names.TITLE
_KNOWN = frozenset((*names.USER, *_PRODUCT, *names.GRADE, "timestamp"))


def read_ratings(path: Path) -> Iterator[tuple[str, str, float]]:
    """A row with an empty rating is left out. Any other odd row is an error."""
    table = read_table(read_file(path), str(path), _KNOWN)
    user_at, product_at, grade_at = _places(table)
    grade_in = lru_cache(maxsize=1024)(number)
    floated = are_floated(row[product_at] for row in table.sample if len(row) > product_at)
    for line, cells in table.rows:
        if len(cells) != table.width:
            if any(map(str.strip, cells[table.width :])):
                raise TipoffError(
                    f"{path}, line {line} has {len(cells)} cells, and the table has {table.width} "
                    "columns. Put quotes around a cell that contains the separator."
                )
            if len(cells) <= max(user_at, product_at, grade_at):
                raise _incomplete(path, line)
        user, product = cells[user_at].strip(), cells[product_at].strip()
        if floated:
            user, product = user.removesuffix(".0"), product.removesuffix(".0")
        grade = grade_in(cells[grade_at])
        if not user or not product:
            raise _incomplete(path, line)
        if grade is not None:
            yield user, product, grade
        elif cells[grade_at].strip().lower() not in NOTHING:
            raise TipoffError(
                f"{path}, line {line}: the rating {quoted(cells[grade_at])} is not a number. "
                "Correct it, or name the columns user, product and rating."
            )


def _places(table: Table) -> list[int]:
    """Columns by name. Those with no known name are taken in order from what is left."""
    if table.width < 3:
        raise TipoffError(f"{table.name} needs three columns: user, product and rating.")
    header = table.header or []
    named = [names.place(header, each) for each in (names.USER, _PRODUCT, names.GRADE)]
    spare = [at for at in range(table.width) if at not in named]
    spare.sort(key=lambda at: bool(header) and header[at] in ("", "id", "timestamp"))
    return [spare.pop(0) if at is None else at for at in named]


def _incomplete(path: Path, line: int) -> TipoffError:
    return TipoffError(
        f"{path}, line {line} lacks a user, a product or a rating. Complete it, or remove it."
    )
