"""Finds products by what a person types, off the event loop, and describes them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from peer.catalogue import Catalogue, ProductName
from peer.errors import TipoffError
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.storage.rating_store import RatingStore
from peer.storage.state import Mark
from tipoff.files.exports import Facts, Matcher, readable, spaced
from tipoff.files.tables import quoted
from tipoff.files.tables.limits import TITLE_CHARS

Result = TypeVar("Result")
# A matcher's indexes are several times the size of its catalogue, so hosted peers share them.
MatcherCache = Callable[[Catalogue], Matcher]


class ProductRef(Struct, frozen=True):
    """A product as it was shown to a person. The catalogue may have changed since."""

    id: str
    title: str


# A string is an id or title as a person would type it.
ProductOrName = ProductRef | str


class ProductInfo(Struct, frozen=True):
    id: str
    title: str
    label: str  # The title as people say it.
    details: str  # Author, year and genre, as far as the catalogue has them.
    rating: Rating | None  # This member's own.
    mark: Mark | None = None
    skipped: bool = False
    note: str = ""  # This member's own, on its rating.


class ProductGone(TipoffError):
    """A product that was shown has since gone from the catalogue."""


class Lookup:
    def __init__(self, store: RatingStore, matchers: MatcherCache | None = None) -> None:
        self._store = store
        self._matchers = matchers or lru_cache(1)(Matcher)
        self._lock = asyncio.Lock()  # Or each keystroke of a search would build the same index.

    @property
    def matcher(self) -> Matcher:
        """Of the present catalogue. Whatever needs its indexes belongs in `run`."""
        return self._matchers(self._store.log.catalogue)

    async def run(self, work: Callable[[Matcher], Result]) -> Result:
        async with self._lock:
            return await asyncio.to_thread(work, self.matcher)

    async def resolve(self, product: ProductOrName) -> tuple[RatingLog, int]:
        """The product's index, in the log or among the waiting ratings.

        Hold the store's `write_lock` for as long as the index is in use.
        """
        self.require_ratings()
        if isinstance(product, ProductRef):
            return self.locate(ProductName(product.id, product.title))
        waiting = self._store.waiting
        try:
            return self._store.log, await self.run(lambda matcher: matcher.resolve(product))
        except TipoffError:
            with suppress(TipoffError):
                if (at := Matcher(waiting.catalogue).resolve(product)) in waiting.ratings:
                    return waiting, at
            raise

    def locate(self, name: ProductName) -> tuple[RatingLog, int]:
        if (product := self._store.log.catalogue.find(name)) is not None:
            return self._store.log, self._store.log.catalogue.canonical(product)
        waiting = self._store.waiting
        for product in waiting.ratings:
            if waiting.catalogue.is_named(product, name):
                return waiting, product
        raise ProductGone(f"The catalogue no longer has {quoted(name.title)}. Search for it again.")

    def snapshot(self) -> list[tuple[Catalogue, dict[int, Rating]]]:
        """The log and the waiting ratings, for a thread to read while they go on changing."""
        self.require_ratings()
        return [(it.catalogue, dict(it.ratings)) for it in (self._store.log, self._store.waiting)]

    def require_ratings(self) -> None:
        if self._store.incomplete:
            raise TipoffError(
                "This log is from an earlier Tipoff, which needs the catalogue's files to read "
                "it, and they are missing. `tipoff status` fetches them from the tracker."
            )

    def describe(self, product: int, log: RatingLog | None = None) -> ProductInfo:
        present = log in (None, self._store.log)
        log = log or self._store.log
        facts = self.matcher.facts if present else Facts(log.catalogue)
        title, mark = log.catalogue.titles[product], self._store.marks.get(product)
        about = readable(title), facts.details(product), log.ratings.get(product)
        own = mark if present else None, product in log.skipped, log.notes.get(product, "")
        return ProductInfo(log.catalogue.ids[product], title, *about, *own)


def title_filter(typed: str) -> Callable[[str], bool]:
    """Whether a title has each of these words. As in a search, a title's length of them counts."""
    words = set(spaced(typed[:TITLE_CHARS]).split())
    return lambda title: not words or all(map(spaced(title).__contains__, words))
