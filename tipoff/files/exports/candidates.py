"""Which products a row could be: by id, then by title with year or author."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from peer.catalogue import Catalogue
from peer.rating import Rating
from tipoff.files.exports.rows import Row
from tipoff.files.exports.spelling import (
    ParsedTitle,
    goodreads_id,
    imdb_id,
    isbn_13,
    parse_title,
    people,
    share_a_person,
)
from tipoff.files.tables import limits, names, squeezed, year_in

_PLAINLY_IMDB = re.compile(r"tt\d{7,8}|https?://[\w.]*imdb\.com/title/.*")

# Unrelated films a year apart often share a short title, such as "Home" or "Hunger".
_DISTINCTIVE_LETTERS = 15


class _KeyIndex:
    """Key to products. A list for each key would cost more than all the rest of an import."""

    def __init__(self, pairs: Iterable[tuple[str, int]]) -> None:
        self._first: dict[str, int] = {}
        self._more: dict[str, set[int]] = {}
        for key, product in pairs:
            if key and self._first.setdefault(key, product) != product:
                self._more.setdefault(key, {self._first[key]}).add(product)

    def __getitem__(self, key: str) -> set[int]:
        return self._more.get(key) or ({self._first[key]} if key in self._first else set())


class Work(NamedTuple):
    """What a row and a product are compared by."""

    names: list[str]
    aliases: list[str]
    year: int | None
    volume: str
    people: list[tuple[str, str]]

    @property
    def is_bare(self) -> bool:
        return not (self.year or self.people)


def work_of(title: str, original_title: str, year: int | None, author: str) -> Work:
    own, aliases, its_year, volume = _both_titles(title, original_title)
    return Work(own, aliases, year or its_year, volume, people(author) if author else [])


def _both_titles(title: str, original_title: str) -> ParsedTitle:
    parsed = parse_title(title)
    if original_title and original_title != title:
        parsed.aliases.extend(parse_title(original_title).names)
    return parsed


class Facts:
    """What a catalogue's columns say of each product. An index is built when first needed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._years = self._columns(names.YEAR)
        self._authors = self._columns(names.AUTHOR)
        self._originals = self._columns(names.ORIGINAL_TITLE)
        self._imdb = self._columns(names.IMDB)
        self._isbns = self._columns(names.ISBN)
        self._goodreads = self._columns(names.GOODREADS)

    def work(self, product: int) -> Work:
        title, original = self.catalogue.titles[product], _first(self._originals, product)
        return work_of(title, original, self.year(product), self.author(product))

    def year(self, product: int) -> int | None:
        return year_in(_first(self._years, product))

    def author(self, product: int) -> str:
        return _first(self._authors, product)

    def imdb(self, product: int) -> str:
        product_id = self.catalogue.ids[product]
        plain = _PLAINLY_IMDB.fullmatch(product_id)
        return imdb_id(product_id) if plain else _first(self._imdb, product, imdb_id)

    def is_book(self, product: int) -> bool:
        return bool(_first(self._isbns, product) or _first(self._goodreads, product))

    def row(self, product: int, rating: Rating) -> Row:
        return Row(
            rating,
            id=self.catalogue.ids[product],
            title=self.catalogue.titles[product],
            year=self.year(product),
            author=self.author(product),
            imdb=self.imdb(product),
            isbn=_first(self._isbns, product, isbn_13),
            goodreads=_first(self._goodreads, product, goodreads_id),
        )

    @cached_property
    def ids_look_like_imdb(self) -> bool:
        """Mostly of seven or eight digits, and scattered, as serial numbers are not."""
        ids = self.catalogue.ids
        numbers = {int(each) for each in ids if len(each) in (7, 8) and each.isdecimal()}
        serial = sum(each + 1 in numbers for each in numbers)
        return 2 * len(numbers) > len(ids) and 2 * serial < len(numbers)

    @cached_property
    def by_title(self) -> _KeyIndex:
        originals = self._originals[0] if self._originals else [""] * self.catalogue.size
        titles = enumerate(map(_both_titles, self.catalogue.titles, originals))
        return _KeyIndex((key, at) for at, title in titles for key in title.names + title.aliases)

    @cached_property
    def by_imdb(self) -> _KeyIndex:
        return _KeyIndex((self.imdb(product), product) for product in range(self.catalogue.size))

    @cached_property
    def by_isbn(self) -> _KeyIndex:
        # A shorter id is not padded, since one number in eleven would then pass for an ISBN.
        ids = [each if len(each) >= 10 else "" for each in self.catalogue.ids]
        return _index([*self._isbns, ids], isbn_13)

    @cached_property
    def by_goodreads(self) -> _KeyIndex:
        return _index(self._goodreads, goodreads_id)

    def _columns(self, wanted: Sequence[str]) -> list[Sequence[str]]:
        columns = self.catalogue.columns
        return [columns[has] for name in wanted for has in columns if squeezed(has) == name]


def _first(columns: Sequence[Sequence[str]], product: int, read: Callable[[str], str] = str) -> str:
    for cells in columns:
        if cells[product] and (value := read(cells[product])):
            return value
    return ""


def _index(columns: Sequence[Sequence[str]], read: Callable[[str], str]) -> _KeyIndex:
    return _KeyIndex((read(cell), at) for cells in columns for at, cell in enumerate(cells) if cell)


class Fit(IntEnum):
    NONE = 0
    TITLE_ALONE = 1  # One side has no year and no author, as in a bare list.
    YEAR_APART = 2  # Services date a film by its festival or by its release.
    ALIAS = 3
    TITLE = 4
    ID = 5


class MatchRules:
    def __init__(self, facts: Facts) -> None:
        self._catalogue = facts.catalogue
        self._facts = facts

    def candidates(self, row: Row) -> tuple[Fit, list[int]]:
        """The products that fit best. A retired one counts only where no other fits as well."""
        work = work_of(row.title, row.original_title, row.year, row.author)
        fit, products = Fit.ID, self._by_id(row, work) or self._by_code(row, work)
        # In a column of ids and titles, "1984" may be one product's id and another's title.
        either = row.id == row.title and row.id.isdecimal()
        if not products or (
            either and all(self._catalogue.titles[at] != row.id for at in products)
        ):
            fit, titled = self._by_title(row, work)
            fit, products = Fit.ID if products else fit, products | titled
        elif len(products) > 1:
            products = products & self._by_title(row, work)[1] or products
        return fit, sorted(products - self._catalogue.retired or products)

    def _by_id(self, row: Row, work: Work) -> set[int]:
        product = self._catalogue.index.get(row.id) if row.id else None
        if product is None:
            return set()
        title = self._catalogue.titles[product]
        if row.title in ("", row.id) or title == row.id:
            return {product}
        # The id may come from another swarm's catalogue, so the rest of the row must agree.
        theirs = self._facts.work(product)
        agrees = _share_a_title(work, theirs) and _years_apart(work, theirs) in (None, 0, 1)
        return {product} if agrees else set()

    def _by_code(self, row: Row, work: Work) -> set[int]:
        products: set[int] = set()
        if row.goodreads:
            products |= self._facts.by_goodreads[row.goodreads]
        if row.isbn and not products:
            products |= self._facts.by_isbn[row.isbn]
        if row.imdb:
            products |= self._facts.by_imdb[row.imdb] or self._by_bare_imdb(row.imdb, work)
        return products

    def _by_bare_imdb(self, imdb: str, work: Work) -> set[int]:
        """MovieTweetings' ids are IMDb's without "tt". A number alone proves nothing, though."""
        product = self._catalogue.index.get(imdb.removeprefix("tt"))
        if product is None or self._facts.imdb(product) or not self._facts.ids_look_like_imdb:
            return set()
        theirs = self._facts.work(product)
        agrees = _share_a_title(work, theirs) or _years_apart(work, theirs) in (0, 1)
        return {product} if agrees or work.is_bare else set()

    def _by_title(self, row: Row, work: Work) -> tuple[Fit, set[int]]:
        # An episode often bears the name of a film.
        if not row.title or row.kind == "episode":
            return Fit.NONE, set()
        namesakes = [self._facts.by_title[key] for key in work.names + work.aliases]
        if any(len(each) > limits.NAMESAKES for each in namesakes):
            return Fit.NONE, set()
        fits = {each: self._fit(row, work, each) for each in set().union(*namesakes)}
        best = max(fits.values(), default=Fit.NONE)
        return best, {product for product, fit in fits.items() if fit and fit == best}

    def _fit(self, row: Row, ours: Work, product: int) -> Fit:
        theirs, imdb = self._facts.work(product), self._facts.imdb(product)
        if imdb and (row.imdb or row.kind == "book"):
            return Fit.NONE
        if row.kind in ("film", "series") and self._facts.is_book(product):
            return Fit.NONE
        if ours.volume and theirs.volume and ours.volume != theirs.volume:
            return Fit.NONE
        if not _share_a_title(ours, theirs):
            return Fit.NONE
        same_title = not set(ours.names).isdisjoint(theirs.names)
        confirmed = Fit.TITLE if same_title else Fit.ALIAS
        if ours.people and theirs.people:  # A book's year is often that of an edition.
            return confirmed if share_a_person(ours.people, theirs.people) else Fit.NONE
        if (apart := _years_apart(ours, theirs)) == 0:
            return confirmed
        distinctive = same_title and len(ours.names[0]) >= _DISTINCTIVE_LETTERS
        if apart == 1 and distinctive and row.kind in ("", "film"):
            return Fit.YEAR_APART
        # A service leaves out the year of a film that is not yet released: a remake, perhaps.
        bare = theirs.is_bare or (ours.is_bare and not row.kind)
        return Fit.TITLE_ALONE if same_title and bare else Fit.NONE


def _share_a_title(ours: Work, theirs: Work) -> bool:
    """Two aliases are not enough: "Saga: A Start" and "Saga: An End" share one."""
    return any(name in theirs.names or name in theirs.aliases for name in ours.names) or any(
        alias in theirs.names for alias in ours.aliases
    )


def _years_apart(ours: Work, theirs: Work) -> int | None:
    return abs(ours.year - theirs.year) if ours.year and theirs.year else None
