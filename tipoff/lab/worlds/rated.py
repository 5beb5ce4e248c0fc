"""A world of real tastes, from a file of user, product and rating."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tipoff.files.tables import (
    NOTHING,
    ParsedTable,
    are_floated,
    names,
    number,
    quoted,
    read_file,
    read_table,
)
from tipoff.lab.worlds.world import World

_PRODUCT = names.ID[1:] + names.PRODUCT + names.ISBN + names.IMDB + names.TITLE
_KNOWN = frozenset((*names.USER, *_PRODUCT, *names.GRADE, "timestamp"))


def rated_world(
    path: Path,
    good_from: float,
    min_likes: int,
    users: int | None,
    rng: Random,
    *,
    graded: bool = False,
    described: Catalogue | None = None,
) -> World:
    """Real tastes. The catalogue is every product in the file, and unrated counts as bad."""
    index: dict[str, int] = {}
    grades: dict[str, dict[int, float]] = {}
    for user, product, grade in read_ratings(path):
        grades.setdefault(user, {})[index.setdefault(product, len(index))] = grade
    rows = [
        rated
        for rated in grades.values()
        if sum(grade >= good_from for grade in rated.values()) >= min_likes
    ]
    if len(rows) < (users or 1):
        raise TipoffError(
            f"{path} has {len(rows)} users with {min_likes} or more ratings of {good_from:g} or "
            "above. Lower --min-likes, --good-from or --peers."
        )
    if users is not None:
        rows = rng.sample(rows, users)
    ids = list(index)
    return World(
        Catalogue.of(ids) if described is None else _described(ids, described),
        [frozenset(each for each, grade in rated.items() if grade >= good_from) for rated in rows],
        about=f"{len(rows):,} users of {path.name} and its {len(ids):,} products. "
        f"A rating of {good_from:g} or more is good, and unrated is bad.",
        grade=_scaled(rows) if graded else None,
    )


def _scaled(rows: Sequence[dict[int, float]]) -> Callable[[int, int], float]:
    """Grades from 0 to 1, where an unrated product has the lowest."""
    lowest = min(0, *(min(rated.values()) for rated in rows))
    span = max(max(rated.values()) for rated in rows) - lowest or 1
    return lambda user, product: (rows[user].get(product, lowest) - lowest) / span


def _described(ids: list[str], described: Catalogue) -> Catalogue:
    """The products `ids`, with the columns that `described` has for them."""
    places = [described.index.get(product) for product in ids]
    if all(place is None for place in places):
        raise TipoffError(
            f"--catalog has none of the rated products, such as {ids[0]!r}. "
            "Give the catalogue that goes with --ratings."
        )
    return Catalogue(
        {
            name: [
                cells[place] if place is not None else product if name in ("id", "title") else ""
                for product, place in zip(ids, places, strict=True)
            ]
            for name, cells in described.columns.items()
        }
    )


def read_ratings(path: Path) -> Iterator[tuple[str, str, float]]:
    """A row with an empty rating is left out. Any other odd row is an error."""
    table = read_table(read_file(path), str(path), _KNOWN)
    user_at, product_at, grade_at = _places(table)
    grade_in = lru_cache(maxsize=1024)(number)
    floated = are_floated(row[product_at] for row in table.sample if len(row) > product_at)
    for line, cells in table.rows:
        if len(cells) != table.width:
            table.check_width(line, cells, table.width)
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


def _places(table: ParsedTable) -> list[int]:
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
