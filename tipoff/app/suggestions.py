"""What to try next: suggestions, their filters, and the products marked as seen or wanted."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import TypeVar

from msgspec import Struct

from peer.errors import TipoffError, UsageError
from peer.storage.state import Mark
from tipoff.app.lookup import ProductInfo, ProductOrName
from tipoff.app.reasons import Suggestion, explained
from tipoff.app.service import Call, Service
from tipoff.files.exports import Facts, Matcher, Row, folded

# More than anyone reads, and few enough to rank without holding up the peer's answers.
SUGGESTIONS = 1000
# Of each filter, the commonest values are offered.
CHOICES = 40

Choice = TypeVar("Choice", str, int)


class Filters(Struct, frozen=True):
    """What the catalogue's products can be told apart by."""

    kinds: list[str]
    genres: list[str]
    decades: list[int]


class MarkListing(Struct, frozen=True):
    products: list[ProductInfo]  # Latest first.
    rows: list[Row]  # Those that the catalogue lacks.
    keys: list[str]  # One for each of the rows.


class Suggest(Call[list[Suggestion]], frozen=True):
    path = "ratings.suggest"
    count: int = 10
    kind: str = ""
    genre: str = ""
    decade: int | None = None

    async def run(self, service: Service) -> list[Suggestion]:
        if not 1 <= self.count <= SUGGESTIONS:
            raise UsageError(f"Cannot list {self.count} suggestions. Ask for 1 to {SUGGESTIONS:,}.")
        node = service.node
        await service.contributor.refresh()
        await service.unmatched.rematch()
        strategy = await node.survey()
        async with node.store.write_lock:
            with node.log.closing(await self.filtered_out(service)):
                ranked = strategy.rank(self.count)
        shelves = {member: shelf for member, shelf, _ in strategy.shelves()}
        return await explained(service, ranked, shelves, list(node.log.ratings))

    async def filtered_out(self, service: Service) -> set[int]:
        filtering = self.kind or self.genre or self.decade is not None
        return await service.lookup.run(self._filtered_out) if filtering else set()

    def _filtered_out(self, matcher: Matcher) -> set[int]:
        facts, products = matcher.facts, range(matcher.facts.catalogue.size)
        kind, genre = _singular(self.kind), folded(self.genre)
        passing = list(products)
        if kind:
            passing = [at for at in passing if _singular(facts.kind(at)) == kind]
            _require(passing, "kind", self.kind, facts)
        if genre:
            of_genre = {at for at in products if genre in map(folded, facts.genres(at))}
            _require(of_genre, "genre", self.genre, facts)
            passing = [at for at in passing if at in of_genre]
        if self.decade is not None:
            passing = [at for at in passing if _decade(facts, at) == self.decade]
        return set(products).difference(passing)


class ListFilters(Call[Filters], frozen=True):
    path = "ratings.filters"

    async def run(self, service: Service) -> Filters:
        return await service.lookup.run(lambda it: _filters(it.facts))


class SetMark(Call[ProductInfo], frozen=True):
    """What has been seen is never suggested. Members learn of that only under a name."""

    path = "marks.set"
    product: ProductOrName
    mark: Mark | None
    private: bool = False  # Not even under a name.

    async def run(self, service: Service) -> ProductInfo:
        store = service.node.store
        changes = store.state.get("changes")
        async with store.write_lock:
            log, index = await service.lookup.resolve(self.product)
            if self.mark and index in log.ratings:
                raise TipoffError(f"You have rated {log.catalogue.titles[index]!r} already.")
            if log is store.log:
                await store.mark({index: self.mark}, private=[index] * self.private)
            marked = service.lookup.describe(index, log)
        if changes != store.state.get("changes"):
            await service.deliver()
        return marked


class ListMarked(Call[MarkListing], frozen=True):
    """A product leaves the list once it is rated."""

    path = "marks.list"
    mark: Mark

    async def run(self, service: Service) -> MarkListing:
        store = service.node.store
        await service.unmatched.rematch()
        async with store.write_lock:
            rows = [it for it in await service.unmatched.rows(marked=True) if it.mark == self.mark]
            marked = [at for at, mark in store.marks.items() if mark == self.mark]
            products = [service.lookup.describe(at) for at in marked if at not in store.log.ratings]
        return MarkListing(products[::-1], rows[::-1], [row.key for row in reversed(rows)])


class DropMarkedRow(Call[None], frozen=True):
    path = "marks.drop"
    key: str

    async def run(self, service: Service) -> None:
        async with service.node.store.write_lock:
            rows = await service.unmatched.rows(marked=True)
            await service.unmatched.drop(row for row in rows if row.key == self.key)


def _filters(facts: Facts) -> Filters:
    catalogue = facts.catalogue
    products = [at for at in range(catalogue.size) if at not in catalogue.retired]
    kinds = Counter(filter(None, map(facts.kind, products)))
    genres = Counter(chain.from_iterable(map(facts.genres, products)))
    decades = Counter(it for at in products if (it := _decade(facts, at)) is not None)
    return Filters(_commonest(kinds), _commonest(genres), _commonest(decades)[::-1])


def _commonest(counts: Counter[Choice]) -> list[Choice]:
    return sorted(value for value, _ in counts.most_common(CHOICES))


def _require(products: Collection[int], what: str, asked: str, facts: Facts) -> None:
    if not products:
        known = ", ".join(getattr(_filters(facts), f"{what}s"))
        advice = f"Choose from {known}." if known else "This catalogue does not say."
        raise UsageError(f"No product has the {what} {asked!r}. {advice}")


def _decade(facts: Facts, product: int) -> int | None:
    year = facts.any_year(product)
    return None if year is None else year // 10 * 10


def _singular(kind: str) -> str:
    return folded(kind).removesuffix("s").replace("movie", "film")
