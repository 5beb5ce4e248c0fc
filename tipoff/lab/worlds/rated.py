"""A world of real tastes, from a file of user, product and rating."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from random import Random

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import Rating, Scale
from tipoff.files.tables import (
    NOTHING,
    NumberedRow,
    ParsedTable,
    are_floated,
    names,
    number,
    quoted,
    read_catalogue,
    read_file,
    read_table,
    time_order,
)
from tipoff.lab.worlds.world import World

_PRODUCT = names.ID[1:] + names.PRODUCT + names.ISBN + names.IMDB + names.TITLE
# Where MovieLens and MovieTweetings describe their films.
_DESCRIPTIONS = ("movies.csv", "movies.dat")
_YEAR = re.compile(r"\((\d{4})\)$")
_TIME = ("timestamp", "time", "date", "datetime", "createdat", "unixreviewtime")
_KNOWN = frozenset((*names.USER, *_PRODUCT, *names.GRADE, *_TIME))
# In 1973. No rating is as large.
_LEAST_UNIX_TIME = 10**8


def rated_world(
    path: Path,
    good_from: float,
    min_likes: int,
    users: int | None,
    rng: Random | None,
    *,
    graded: bool = False,
    described: Catalogue | None = None,
) -> World:
    """Real tastes. The catalogue is every product in the file, and unrated counts as bad.

    There must be `users` users. With `rng`, only so many are kept.
    """
    index: dict[str, int] = {}
    grades: dict[str, dict[int, float]] = {}
    for user, product, grade in read_ratings(path, good_from):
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
    if users is not None and rng is not None:
        rows = rng.sample(rows, users)
    ids = list(index)
    return World(
        Catalogue.of(ids) if described is None else _described(ids, described),
        [frozenset(each for each, grade in rated.items() if grade >= good_from) for rated in rows],
        about=f"{len(rows):,} users of {path.name} and its {len(ids):,} products. "
        f"A rating of {good_from:g} or more is good, and unrated is bad.",
        grade=_scaled(rows) if graded else None,
        rated=_imported(rows, good_from),
    )


def catalogue_beside(ratings: Path, bare: Catalogue) -> Catalogue:
    """`bare`, with the columns of the data set's own file of products, if it has one.

    Nobody asked for that file, so one that is unreadable or about other products is passed over.
    """
    for path in filter(Path.is_file, map(ratings.with_name, _DESCRIPTIONS)):
        with suppress(TipoffError):
            found = read_catalogue(path)
            if 2 * sum(product in found.index for product in bare.ids) > bare.size:
                columns = dict(_described(list(bare.ids), found).columns)
                if path.suffix == ".dat" and "column3" in columns:  # It has no header.
                    columns["genres"] = columns.pop("column3")
                years = [year[1] if (year := _YEAR.search(it)) else "" for it in columns["title"]]
                if any(years):
                    columns.setdefault("year", years)
                return Catalogue(columns)
    return bare


def _imported(rows: Sequence[dict[int, float]], good_from: float) -> list[dict[int, Rating]]:
    """Stars or grades out of ten, as the file has them. Any other range becomes a score."""
    grades = {grade for rated in rows for grade in rated.values()}
    lowest, highest = min(0, *grades), max(grades)
    scale: Scale = "score" if lowest < 0 or not 1 < highest <= 10 else "ten"
    if scale == "ten" and highest <= 5:
        scale = "stars"
    span = (highest - lowest or 1) if scale == "score" else 1
    ratings = {
        grade: Rating(grade >= good_from, (grade - lowest) / span, scale, imported=True)
        for grade in grades
    }
    return [{product: ratings[grade] for product, grade in rated.items()} for rated in rows]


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


def read_ratings(path: Path, like: float = 1) -> Iterator[tuple[str, str, float]]:
    """A repeat is later than what it repeats. With no ratings, each row has the grade `like`.

    A row with an empty rating is left out. Any other odd row is an error.
    """
    table = read_table(read_file(path), str(path), _KNOWN)
    user_at, product_at, grade_at, time_at = _places(table)
    grade_in = lru_cache(maxsize=1024)(number)
    floated = are_floated(row[product_at] for row in table.sample if len(row) > product_at)
    rows: Iterable[NumberedRow] = table.rows
    if time_at is not None:
        rows = _repeats_by_time(rows, itemgetter(user_at, product_at), time_at, table.width)
    for line, cells in rows:
        if len(cells) != table.width:
            table.check_width(line, cells, table.width)
            if len(cells) <= max(user_at, product_at, grade_at or 0):
                raise _incomplete(path, line)
        user, product = cells[user_at].strip(), cells[product_at].strip()
        if floated:
            user, product = user.removesuffix(".0"), product.removesuffix(".0")
        if not user or not product:
            raise _incomplete(path, line)
        if grade_at is None:
            yield user, product, like
        elif (grade := grade_in(cells[grade_at])) is not None:
            yield user, product, grade
        elif cells[grade_at].strip().lower() not in NOTHING:
            raise TipoffError(
                f"{path}, line {line}: the rating {quoted(cells[grade_at])} is not a number. "
                "Correct it, or name the columns user, product and rating."
            )


def _repeats_by_time(
    rows: Iterable[NumberedRow], key: Callable[[list[str]], object], time_at: int, width: int
) -> Iterator[NumberedRow]:
    """Leaves out a rating if an earlier line has a later one, by that user of that product."""
    times: dict[object, str] = {}
    for row in rows:
        if len(cells := row[1]) == width:
            pair, time = key(cells), cells[time_at]
            if pair in times and time_order(time) < time_order(times[pair]):
                continue
            times[pair] = time
        yield row


def _places(table: ParsedTable) -> tuple[int, int, int | None, int | None]:
    """Of user, product, rating and time. Those with no known name are taken in order."""
    header = table.header or []
    user, product, grade, time = (
        names.place(header, each) for each in (names.USER, _PRODUCT, names.GRADE, _TIME)
    )
    spare = [at for at in range(table.width) if at not in (user, product, grade, time)]
    spare.sort(key=lambda at: bool(header) and header[at] in ("", "id"))
    if len(spare) < (user is None) + (product is None):
        raise TipoffError(f"{table.name} needs columns for user and product, and perhaps rating.")
    user, product = (spare.pop(0) if at is None else at for at in (user, product))
    if time is None:
        time = next((at for at in spare if _holds_times(table, at)), None)
    if grade is None:
        spare = [at for at in spare if not (header and header[at] in ("", "id"))]
        grade = next((at for at in spare if at != time), None)
    return user, product, grade, time


def _holds_times(table: ParsedTable, at: int) -> bool:
    times = [time_order(row[at]) for row in table.sample if len(row) > at]
    return all(len(time) > 1 or time > (_LEAST_UNIX_TIME,) for time in times)


def _incomplete(path: Path, line: int) -> TipoffError:
    return TipoffError(
        f"{path}, line {line} lacks a user, a product or a rating. Complete it, or remove it."
    )
