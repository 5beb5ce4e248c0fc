"""What a catalogue's columns say of each product. An index is built when it is first needed."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from peer.catalogue import Catalogue
from peer.rating import Rating
from tipoff.files.exports.codes import goodreads_id, imdb_id, isbn_13
from tipoff.files.exports.rows import Row
from tipoff.files.exports.titles import Title, parse_title, people
from tipoff.files.tables import names
from tipoff.files.tables.cells import squeezed, year_in

_PLAINLY_IMDB = re.compile(r"tt\d{7,8}|https?://[\w.]*imdb\.com/title/.*")


class Index:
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


def _both_titles(title: str, original_title: str) -> Title:
    parsed = parse_title(title)
    if original_title and original_title != title:
        parsed.aliases.extend(parse_title(original_title).names)
    return parsed


class Facts:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._years = self._columns(names.YEAR)
        self._authors = self._columns(names.AUTHOR)
        self._originals = self._columns(names.ORIGINAL_TITLE)
        self._imdb = self._columns(names.IMDB)
        self._isbns = self._columns(names.ISBN)
        self._goodreads = self._columns(names.GOODREADS)

    def work(self, product: int) -> Work:
        title, original = self._catalogue.titles[product], _first(self._originals, product)
        return work_of(title, original, self.year(product), self.author(product))

    def year(self, product: int) -> int | None:
        return year_in(_first(self._years, product))

    def author(self, product: int) -> str:
        return _first(self._authors, product)

    def imdb(self, product: int) -> str:
        product_id = self._catalogue.ids[product]
        plain = _PLAINLY_IMDB.fullmatch(product_id)
        return imdb_id(product_id) if plain else _first(self._imdb, product, imdb_id)

    def is_book(self, product: int) -> bool:
        return bool(_first(self._isbns, product) or _first(self._goodreads, product))

    def row(self, product: int, rating: Rating) -> Row:
        return Row(
            rating,
            id=self._catalogue.ids[product],
            title=self._catalogue.titles[product],
            year=self.year(product),
            author=self.author(product),
            imdb=self.imdb(product),
            isbn=_first(self._isbns, product, isbn_13),
            goodreads=_first(self._goodreads, product, goodreads_id),
        )

    @cached_property
    def ids_look_like_imdb(self) -> bool:
        """Mostly of seven or eight digits, and scattered, as serial numbers are not."""
        ids = self._catalogue.ids
        numbers = {int(each) for each in ids if len(each) in (7, 8) and each.isdecimal()}
        serial = sum(each + 1 in numbers for each in numbers)
        return 2 * len(numbers) > len(ids) and 2 * serial < len(numbers)

    @cached_property
    def by_title(self) -> Index:
        originals = self._originals[0] if self._originals else [""] * self._catalogue.size
        titles = enumerate(map(_both_titles, self._catalogue.titles, originals))
        return Index((key, at) for at, title in titles for key in title.names + title.aliases)

    @cached_property
    def by_imdb(self) -> Index:
        return Index((self.imdb(product), product) for product in range(self._catalogue.size))

    @cached_property
    def by_isbn(self) -> Index:
        # A shorter id is not padded, since one number in eleven would then pass for an ISBN.
        ids = [each if len(each) >= 10 else "" for each in self._catalogue.ids]
        return _index([*self._isbns, ids], isbn_13)

    @cached_property
    def by_goodreads(self) -> Index:
        return _index(self._goodreads, goodreads_id)

    def _columns(self, wanted: Sequence[str]) -> list[Sequence[str]]:
        columns = self._catalogue.columns
        return [columns[has] for name in wanted for has in columns if squeezed(has) == name]


def _first(columns: Sequence[Sequence[str]], product: int, read: Callable[[str], str] = str) -> str:
    for cells in columns:
        if cells[product] and (value := read(cells[product])):
            return value
    return ""


def _index(columns: Sequence[Sequence[str]], read: Callable[[str], str]) -> Index:
    return Index((read(cell), at) for cells in columns for at, cell in enumerate(cells) if cell)
