"""The catalogue as a member uses it: searching it, and proposing what it lacks."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct

from peer import limits
from peer.errors import RemoteRefusal, TipoffError, Unreachable, UsageError
from peer.node import Node, explain
from peer.protocol.messages import Propose
from peer.rating import GOOD
from tipoff.app.lookup import Naming, ProductInfo
from tipoff.app.service import Call, Service
from tipoff.files.exports import Row, namesakes
from tipoff.files.tables import quoted
from tipoff.files.tables.limits import TITLE_CHARS

# A screenful many times over.
RESULTS = 200
# The rest of a question is left for its envelope and, on a new link, the member's credentials.
BATCH_BYTES = limits.QUESTION_BYTES - 4096

Cells = list[tuple[str, str]]


class Proposed(Struct, frozen=True):
    proposed: int
    withheld: int = 0  # Private rows.
    ambiguous: int = 0  # The catalogue has a product, or several, that the row could be.
    untitled: int = 0  # With no title, or one too long to be a title.
    deferred: int = 0  # The owner has as many proposals waiting as the tracker holds.


class FindProducts(Call[list[ProductInfo]], frozen=True):
    """By id, or by the first letters of words of the title and author."""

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
    product: Naming

    async def run(self, service: Service) -> ProductInfo:
        async with service.node.store.write_lock:
            log, index = await service.lookup.resolve(self.product)
            return service.lookup.describe(index, log)


class ProposeTitle(Call[Proposed], frozen=True):
    path = "products.propose"
    title: str
    year: int | None = None
    author: str = ""

    async def run(self, service: Service) -> Proposed:
        row = Row(GOOD, self.title.strip(), self.year, self.author.strip())
        if not _is_titled(row):
            raise UsageError(f"Give a title, and an author if any, of up to {TITLE_CHARS} letters.")
        catalogue = service.node.log.catalogue
        if known := (await asyncio.to_thread(namesakes, catalogue, [row]))[0]:
            has = "has retired" if known[0] in catalogue.retired else "already has"
            raise TipoffError(
                f"The catalogue {has} {quoted(catalogue.titles[known[0]])}. "
                "If you mean another, give its year or author."
            )
        if not await _send(service.node, [row]):
            raise TipoffError("Too many proposals are waiting. Ask the owner to go through them.")
        return Proposed(1)


class ProposeUnmatched(Call[Proposed], frozen=True):
    """The owner sees titles and no grades. Private rows are proposed only with `private`."""

    path = "products.propose_unmatched"
    private: bool = False

    async def run(self, service: Service) -> Proposed:
        await service.unmatched.rematch()
        rows = await service.unmatched.rows()
        allowed = [row for row in rows if self.private or not row.rating.private]
        titled = list(filter(_is_titled, allowed))
        known = await asyncio.to_thread(namesakes, service.node.log.catalogue, titled)
        new = [row for row, products in zip(titled, known, strict=True) if not products]
        sent = await _send(service.node, new)
        return Proposed(
            proposed=sent,
            withheld=len(rows) - len(allowed),
            ambiguous=len(titled) - len(new),
            untitled=len(allowed) - len(titled),
            deferred=len(new) - sent,
        )


async def _send(node: Node, rows: Sequence[Row]) -> int:
    """Returns how many the tracker had room for."""
    sent = 0
    try:
        for batch in _batches(list(row.proposal().items()) for row in rows):
            await node.ask_tracker(Propose(batch))
            sent += len(batch)
    except Unreachable as error:
        if not (isinstance(error, RemoteRefusal) and error.reason == "too_many_proposals"):
            raise TipoffError(f"Proposed {sent} of {len(rows)}. {explain(error)}") from None
    return sent


def _is_titled(row: Row) -> bool:
    return 0 < len(row.title) <= TITLE_CHARS and len(row.author) <= TITLE_CHARS


def _batches(products: Iterable[Cells]) -> Iterator[list[Cells]]:
    batch: list[Cells] = []
    room = BATCH_BYTES
    for cells in products:
        size = len(msgspec.msgpack.encode(cells))
        if size > room:
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(cells)
        room -= size
    if batch:
        yield batch
