"""What a catalogue's columns say of each product, and the indexes that find one by it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, cast, get_args

from peer.catalogue import LARGE, Catalogue
from peer.rating import Rating
from tipoff.files.exports.rows import Kind, Row
from tipoff.files.exports.spelling import (
    ParsedTitle,
    folded,
    goodreads_id,
    imdb_id,
    isbn_13,
    parse_title,
    people,
    shortenings,
)
from tipoff.files.exports.words import WordSums
from tipoff.files.tables import names, squeezed, year_in

# The names that a catalogue may have for each column that describes a product.
COLUMNS = {
    "year": names.YEAR,
    "author": names.AUTHOR,
    "isbn": names.ISBN,
    "imdb": names.IMDB,
    "goodreads": names.GOODREADS,
    "original_title": names.ORIGINAL_TITLE,
    "kind": names.KIND,
    "genres": names.GENRES,
}
# The year of a product that a member added without one. Such a title could be any namesake.
UNKNOWN_YEAR = "?"

_PLAINLY_IMDB = re.compile(r"tt\d{7,8}|https?://[\w.]*imdb\.com/title/.*")
_BETWEEN_GENRES = re.compile(r"\s*[|,;]\s*")
_YEAR_IN_TITLE = re.compile(r"\(((?:18|19|20)\d\d)\)\s*$")

# A year, the start of a surname, or None for the works that have neither.
Group = int | str | None


class KeyIndex:
    """Key to products. A list for each key would cost more than all the rest of an import."""

    def __init__(self, pairs: Iterable[tuple[str, int]] = ()) -> None:
        self._first: dict[str, int] = {}
        self._more: dict[str, set[int]] = {}
        for key, product in pairs:
            self.add(key, product)

    def add(self, key: str, product: int) -> None:
        if key and self._first.setdefault(key, product) != product:
            self._more.setdefault(key, {self._first[key]}).add(product)

    def __getitem__(self, key: str) -> set[int]:
        return self._more.get(key) or ({self._first[key]} if key in self._first else set())


class Work(NamedTuple):
    """What a row and a product are compared by."""

    title: ParsedTitle
    year: int | None
    people: list[tuple[str, str]]

    @classmethod
    def of(cls, title: str, original_title: str, year: int | None, author: str) -> "Work":
        parsed = parse_title(title, original_title)
        return cls(parsed, year or parsed.year, people(author) if author else [])

    @property
    def is_bare(self) -> bool:
        return not (self.year or self.people)

    @property
    def keys(self) -> list[str]:
        return [*self.title.names, *self.title.aliases, *shortenings(self.title.stem)]

    @property
    def groups(self) -> list[Group]:
        """A misspelled title is looked for among the works of its year or its author."""
        surnames = [surname[:4] for surname, _ in self.people[:2]]
        return [*surnames, self.year] if self.year or not surnames else [*surnames]


class TitleIndex:
    def __init__(self, works: Iterable[tuple[Work, int]]) -> None:
        self.by_key = KeyIndex()
        # For each of `Work.groups`, the spellings in it and whose they are.
        self.groups: dict[Group, tuple[list[str], list[int]]] = {}
        for work, product in works:
            self.add(work, product)

    def add(self, work: Work, product: int) -> None:
        for key in work.keys:
            self.by_key.add(key, product)
        for group in work.groups:
            spellings, products = self.groups.setdefault(group, ([], []))
            spellings += work.title.spellings
            products += [product] * len(work.title.spellings)


class Facts:
    """An index is built when first needed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        columns = catalogue.columns
        self.names = {
            fact: [has for name in wanted for has in columns if squeezed(has) == name]
            for fact, wanted in COLUMNS.items()
        }
        self._cells = {fact: [columns[it] for it in each] for fact, each in self.names.items()}

    def cell(self, fact: str, product: int, read: Callable[[str], str] = str) -> str:
        for cells in self._cells[fact]:
            if cells[product] and (value := read(cells[product])):
                return value
        return ""

    def work(self, product: int) -> Work:
        title, original = self.catalogue.titles[product], self.cell("original_title", product)
        return Work.of(title, original, self.year(product), self.author(product))

    def year(self, product: int) -> int | None:
        return year_in(cell) if (cell := self.cell("year", product)) else None

    def any_year(self, product: int) -> int | None:
        """From its column, or else from the end of the title."""
        if year := self.year(product):
            return year
        found = _YEAR_IN_TITLE.search(self.catalogue.titles[product])
        return int(found[1]) if found else None

    def author(self, product: int) -> str:
        return self.cell("author", product)

    def imdb(self, product: int) -> str:
        product_id = self.catalogue.ids[product]
        plain = _PLAINLY_IMDB.fullmatch(product_id)
        return imdb_id(product_id) if plain else self.cell("imdb", product, imdb_id)

    def kind(self, product: int) -> str:
        """As the catalogue has it, or as the product's codes show."""
        if kind := self.cell("kind", product).lower():
            return "film" if kind == "movie" else kind
        return "book" if self.is_book(product) else ""

    def is_book(self, product: int) -> bool:
        coded = self.cell("isbn", product) or self.cell("goodreads", product)
        return bool(coded) or self.cell("kind", product).lower() == "book"

    def genres(self, product: int) -> list[str]:
        genres = _BETWEEN_GENRES.split(self.cell("genres", product))
        return [it for it in genres if it and not it.startswith("(")]  # "(no genres listed)"

    def details(self, product: int) -> str:
        """Author, year and genres, as far as the catalogue has them and the title does not."""
        facts = self.author(product), str(self.year(product) or ""), ", ".join(self.genres(product))
        return " · ".join(
            it for it in facts if it and f"({it})" not in self.catalogue.titles[product]
        )

    def row(self, product: int, rating: Rating) -> Row:
        kind = self.cell("kind", product)
        return Row(
            rating,
            id=self.catalogue.ids[product],
            title=self.catalogue.titles[product],
            year=self.year(product),
            author=self.author(product),
            imdb=self.imdb(product),
            isbn=self.cell("isbn", product, isbn_13),
            goodreads=self.cell("goodreads", product, goodreads_id),
            kind=cast(Kind, kind) if kind in get_args(Kind) else "",
        )

    def lacking(self, product: int, row: Row) -> dict[str, str]:
        """What a row that names this product knows of it, and the catalogue does not."""
        if self.catalogue.with_its_duplicates(product)[1:]:
            return {}  # The row may describe either, and the merge may be undone.
        cells = {name: cell for name, cell in row.proposal().items() if name in COLUMNS}
        own = self.work(product)
        cells.pop("original_title", None)
        for title in filter(None, (row.original_title, row.title)):
            if {*parse_title(title).names}.isdisjoint(own.keys):
                cells.setdefault("original_title", title)
        if own.year:
            cells.pop("year", None)
        return {it: cell for it, cell in cells.items() if self.cell(it, product) in UNKNOWN_YEAR}

    def index(self, product: int) -> None:
        """Take in a product that has been appended to the columns, or has gained cells."""
        self.titles.add(self.work(product), product)
        self.by_imdb.add(self.imdb(product), product)
        self.by_isbn.add(self.cell("isbn", product, isbn_13), product)
        self.by_goodreads.add(self.cell("goodreads", product, goodreads_id), product)

    @cached_property
    def ids_look_like_imdb(self) -> bool:
        """Mostly of seven or eight digits, and scattered, as serial numbers are not."""
        ids = self.catalogue.ids
        numbers = {int(each) for each in ids if len(each) in (7, 8) and each.isdecimal()}
        serial = sum(each + 1 in numbers for each in numbers)
        return 2 * len(numbers) > len(ids) and 2 * serial < len(numbers)

    @cached_property
    def titles(self) -> TitleIndex:
        return TitleIndex((self.work(at), at) for at in range(len(self.catalogue.ids)))

    def titles_with(self, keys: Sequence[str] = (), groups: Sequence[Group] = ()) -> TitleIndex:
        """Complete for these keys and groups. Its cost is a small part of that of `titles`."""
        years = [group for group in groups if isinstance(group, int)]
        by_words = len(years) == len(groups) and all(key == folded(key) for key in keys)
        if not by_words or "titles" in vars(self) or self.catalogue.size < LARGE:
            return self.titles
        products: set[int] = set()
        for key in filter(None, {*keys, *map(str, years)}):
            products.update(*(column.covering(key) for column in self._words))
        for cells in self._cells["year"] if years else ():
            dates = {cell for cell in set(cells) if year_in(cell) in years}
            products.update(at for at, cell in enumerate(cells) if cell in dates)
        return TitleIndex((self.work(at), at) for at in sorted(products))

    @cached_property
    def _words(self) -> list[WordSums]:
        return list(map(WordSums, (self.catalogue.titles, *self._cells["original_title"])))

    @cached_property
    def by_imdb(self) -> KeyIndex:
        return KeyIndex((self.imdb(at), at) for at in range(len(self.catalogue.ids)))

    @cached_property
    def by_isbn(self) -> KeyIndex:
        # A shorter id is not padded, since one number in eleven would then pass for an ISBN.
        ids = [each if 10 <= len(each) <= 20 else "" for each in self.catalogue.ids]
        return _index([*self._cells["isbn"], ids], isbn_13)

    @cached_property
    def by_goodreads(self) -> KeyIndex:
        return _index(self._cells["goodreads"], goodreads_id)


def _index(columns: Sequence[Sequence[str]], read: Callable[[str], str]) -> KeyIndex:
    return KeyIndex((read(cell), at) for cells in columns for at, cell in enumerate(cells) if cell)
