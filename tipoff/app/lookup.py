"""Finds products by what a person types, off the event loop, and describes them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct

from peer.catalogue import Catalogue, ProductName
from peer.errors import TipoffError
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.storage.rating_store import RatingStore
from tipoff.files.exports import Matcher
from tipoff.files.tables import names, quoted, squeezed

Result = TypeVar("Result")


class Shown(Struct, frozen=True):
    """A product as it was shown to a person. The catalogue may have changed since."""

    id: str
    title: str


# A string is an id or title as a person would type it.
Naming = Shown | str

_DETAILS = (names.AUTHOR, names.YEAR, ("genre", "genres", "category"))


class ProductInfo(Struct, frozen=True):
    id: str
    title: str
    details: str  # Author, year and genre, as far as the catalogue has them.
    rating: Rating | None  # This member's own.


class ProductGone(TipoffError):
    """A product that was shown has since gone from the catalogue."""


class Lookup:
    def __init__(self, store: RatingStore) -> None:
        self._store = store
        self._indexed: tuple[Catalogue, Matcher] | None = None
        self._lock = asyncio.Lock()  # Or each keystroke of a search would build the same index.

    async def run(self, work: Callable[[Matcher], Result]) -> Result:
        async with self._lock:
            catalogue = self._store.log.catalogue
            if self._indexed is None or self._indexed[0] is not catalogue:
                self._indexed = catalogue, Matcher(catalogue)
            return await asyncio.to_thread(work, self._indexed[1])

    async def resolve(self, product: Naming) -> tuple[RatingLog, int]:
        """The product's index, in the log or among the waiting ratings.

        Hold the store's `write_lock` for as long as the index is in use.
        """
        self.require_ratings()
        if isinstance(product, Shown):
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
            return self._store.log, product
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
        log = log or self._store.log
        row = log.catalogue.row(product)
        cells = {squeezed(name): cell for name, cell in row.items() if cell}
        facts = (next((cells[it] for it in wanted if it in cells), "") for wanted in _DETAILS)
        details = (fact.removesuffix(".0").replace("|", ", ") for fact in facts)
        shown = " · ".join(it for it in details if it and f"({it})" not in row["title"])
        return ProductInfo(row["id"], row["title"], shown, log.ratings.get(product))
