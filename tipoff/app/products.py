"""The catalogue as a member uses it: searching it, and adding what it lacks."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.rating import GOOD
from peer.storage.state import Mark
from tipoff.app.contributing import is_titled
from tipoff.app.lookup import ProductInfo, ProductOrName, ProductRef
from tipoff.app.ratings import Rate, RatingChange
from tipoff.app.service import Call, Service
from tipoff.app.suggestions import SetMark
from tipoff.files.exports import Row, Unclear, parse_grade, title_and_year
from tipoff.files.tables import quoted
from tipoff.files.tables.limits import TITLE_CHARS

# A screenful many times over.
RESULTS = 200

Year = Annotated[int, Meta(ge=1, le=9999)]


class Identified(Struct, frozen=True):
    product: ProductInfo | None
    candidates: list[ProductInfo] = []  # If it is no one product, those that may be meant.
    problem: str = ""
    is_known: bool = True  # The text names each of the candidates, and is not just like them.
    may_add: bool = False


class Added(Struct, frozen=True):
    """ "known": the catalogue had it. "waiting": its rating or mark is kept until it does."""

    outcome: Literal["added", "known", "proposed", "waiting"]
    row: Row
    product: ProductInfo | None = None
    change: RatingChange | None = None
    problem: str | None = None


class FindProducts(Call[list[ProductInfo]], frozen=True):
    """By id, or by the first letters of words of the title, author and year."""

    path = "products.search"
    query: str
    count: int = 20

    async def run(self, service: Service) -> list[ProductInfo]:
        async with service.node.store.write_lock:
            count = min(self.count, RESULTS)
            found = await service.lookup.run(lambda it: it.find(self.query, count))
            return list(map(service.lookup.describe, found))


class GetProduct(Call[ProductInfo], frozen=True):
    path = "products.resolve"
    product: ProductOrName

    async def run(self, service: Service) -> ProductInfo:
        async with service.node.store.write_lock:
            log, index = await service.lookup.resolve(self.product)
            return service.lookup.describe(index, log)


class Identify(Call[Identified], frozen=True):
    """As `GetProduct`, for a caller that can ask which of the candidates is meant."""

    path = "products.identify"
    text: str
    year: Year | None = None
    author: str = ""

    async def run(self, service: Service) -> Identified:
        lookup, may_add = service.lookup, service.contributor.may_add
        await service.contributor.refresh()
        async with service.node.store.write_lock:
            try:
                if self.year or self.author:
                    row = Row(GOOD, self.text.strip(), self.year, self.author.strip())
                    return Identified(
                        lookup.describe(await lookup.run(lambda it: it.identify(row)))
                    )
                log, index = await lookup.resolve(self.text)
                return Identified(lookup.describe(index, log))
            except Unclear as unclear:
                candidates = list(map(lookup.describe, unclear.candidates))
                return Identified(None, candidates, str(unclear), unclear.is_known, may_add)


class AddProduct(Call[Added], frozen=True):
    """A club has it at once, and any other swarm's owner is asked. A grade waits for it if need be.

    With a private grade or a mark, the tracker is told nothing.
    """

    path = "products.add"
    title: str
    year: Year | None = None
    author: str = ""
    kind: Literal["", "book", "film", "series"] = ""
    distinct: bool = False  # It is none of the products that it resembles.
    grade: str | None = None
    private: bool | None = None
    mark: Mark | None = None
    note: str | None = None  # It goes with the grade, unless that has to wait.

    async def run(self, service: Service) -> Added:
        contributor, row = service.contributor, await self._row(service)
        await contributor.refresh()
        if product := await _product_of(service, row):
            return await self._with(service, Added("known", row, product))
        added, shared = Added("waiting", row), not (row.rating.private or row.mark)
        if shared and contributor.may_add:
            problem = await contributor.add([row])
            if product := await _product_of(service, row):
                return await self._with(service, Added("added", row, product))
            if not self.grade:
                raise TipoffError(problem or f"The tracker did not add {quoted(row.title)}.")
            added = replace(added, problem=problem)
        elif shared:
            if not await contributor.propose([row]):
                raise TipoffError(
                    "Too many proposals are waiting. Ask the owner to go through them."
                )
            added = replace(added, outcome="proposed")
        if self.grade or row.mark:
            async with service.node.store.write_lock:
                await service.unmatched.drop([row])
                await service.unmatched.add([row])
                await service.node.store.save(matched=b"")
        return added

    async def _row(self, service: Service) -> Row:
        title, year = (self.title.strip(), self.year) if self.year else title_and_year(self.title)
        rating = parse_grade(self.grade) if self.grade else GOOD
        row = Row(rating, title, year, self.author.strip(), kind=self.kind, mark=self.mark)
        if not is_titled(row):
            raise UsageError(f"Give a title, and an author if any, of up to {TITLE_CHARS} letters.")
        private = self.private
        if private is None:  # A new grade is as private as the one it replaces.
            private = not await service.unmatched.shareable([row])
        return replace(row, rating=replace(rating, private=private), distinct=self.distinct)

    async def _with(self, service: Service, added: Added) -> Added:
        assert added.product
        shown = ProductRef(added.product.id, added.product.title)
        if self.mark:
            marking = SetMark(shown, self.mark, added.row.rating.private)
            return replace(added, product=await marking.run(service))
        if self.grade:
            private = added.row.rating.private or self.private
            change = await Rate(shown, self.grade, private, self.note).run(service)
            return replace(added, product=change.product, change=change)
        return added


async def _product_of(service: Service, row: Row) -> ProductInfo | None:
    async with service.node.store.write_lock:
        product = await service.lookup.run(lambda it: it.existing(row))
        return None if product is None else service.lookup.describe(product)
