"""Imported ratings that have no product yet: listing, settling, proposing and dropping them."""

import time
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from peer.catalogue import ProductName
from peer.errors import TipoffError
from tipoff.app.contributing import is_titled
from tipoff.app.lookup import ProductInfo, ProductRef
from tipoff.app.reconciling import reconcile
from tipoff.app.service import Call, Count, Delivery, Service
from tipoff.files.exports import Matcher, Row, title_and_year

# Rows are looked through for candidates only this far, which takes a few seconds at the most.
LOOKED_AT = 5000


class DoubtfulRow(Struct, frozen=True):
    """A row that is like one product, or is several equally well."""

    key: str
    row: Row
    candidates: list[ProductInfo]


class UnmatchedListing(Struct, frozen=True):
    rows: list[Row]
    total: int
    doubts: list[DoubtfulRow]
    may_add: bool


class Proposed(Struct, frozen=True):
    proposed: int
    withheld: int = 0  # Private rows.
    ambiguous: int = 0  # The catalogue has a product, or several, that the row could be.
    untitled: int = 0  # With no title, or one too long to be a title.
    deferred: int = 0  # The owner has as many proposals waiting as the tracker holds.
    episodes: int = 0
    added: bool = False  # This is a club, so those proposed are in the catalogue.


class ListUnmatched(Call[UnmatchedListing], frozen=True):
    path = "unmatched.list"
    count: Count | None = None
    doubts: Count = 0  # How many to look for.

    async def run(self, service: Service) -> UnmatchedListing:
        await service.contributor.add_waiting()
        await service.unmatched.rematch()
        rows, lookup = await service.unmatched.rows(), service.lookup

        def with_candidates(matcher: Matcher) -> list[tuple[Row, list[int]]]:
            near = ((row, matcher.near(row)) for row in rows[:LOOKED_AT] if not row.distinct)
            return list(islice((each for each in near if each[1]), self.doubts))

        async with service.node.store.write_lock:
            doubts = [
                DoubtfulRow(row.key, row, list(map(lookup.describe, candidates)))
                for row, candidates in await lookup.run(with_candidates)
            ]
        return UnmatchedListing(rows[: self.count], len(rows), doubts, service.contributor.may_add)


class SettleRow(Call[Delivery | None], frozen=True):
    """Say which product a row is. If it is none, a public row is added or proposed."""

    path = "unmatched.settle"
    key: str
    product: ProductRef | None

    async def run(self, service: Service) -> Delivery | None:
        node, store, unmatched = service.node, service.node.store, service.unmatched
        shelf = node.log.shelf()
        async with store.write_lock:
            rows = [row for row in await unmatched.rows() if row.key == self.key]
            if not rows:  # It has been settled already.
                return None
            if self.product:
                await self._place(
                    service, rows[0], ProductName(self.product.id, self.product.title)
                )
            elif len(await service.lookup.run(lambda it: it.rules.candidates(rows[0])[1])) > 1:
                raise TipoffError("Those all have this title. Add yours with its year or author.")
            else:
                await unmatched.add(rows := [replace(rows[0], distinct=True)])
            unapproved = store.state.get("unmatched_unapproved")
        if not (self.product or rows[0].rating.private or unapproved):
            if not service.contributor.may_add:
                await service.contributor.propose(rows)
            elif problem := await service.contributor.add(rows):
                raise TipoffError(problem)
            await unmatched.rematch()
        return None if node.log.shelf() is shelf else await service.deliver()

    async def _place(self, service: Service, row: Row, name: ProductName) -> None:
        store = service.node.store
        log, product = service.lookup.locate(name)
        if changes := reconcile(log.ratings, {product: row.rating}, set()).changes:
            unapproved = store.state.get("unmatched_unapproved", False)
            await store.record(changes, time.time(), log.catalogue, unapproved)
            if row.note and product not in log.notes:
                await store.set_notes({product: row.note}, log.catalogue)
        await store.save(settled=store.state.get("settled", {}) | {row.key: name})
        await service.unmatched.drop([row])


class ProposeUnmatched(Call[Proposed], frozen=True):
    """The owner sees titles and no grades. Private rows are proposed only with `private`."""

    path = "products.propose_unmatched"
    private: bool = False

    async def run(self, service: Service) -> Proposed:
        contributor = service.contributor
        await service.unmatched.rematch()
        rows = await service.unmatched.rows()
        allowed = rows if self.private else await service.unmatched.shareable(rows)
        works = [row for row in allowed if row.kind != "episode"]
        titled = list(filter(is_titled, works))
        new = await service.lookup.run(
            lambda it: [row for row in titled if not it.rules.candidates(row)[1]]
        )
        if not contributor.may_add:
            sent = await contributor.propose(new)
        elif problem := await contributor.add(new):
            raise TipoffError(problem)
        else:
            sent = len(new)
            await service.unmatched.rematch()
        return Proposed(
            proposed=sent,
            withheld=len(rows) - len(allowed),
            ambiguous=len(titled) - len(new),
            untitled=len(works) - len(titled),
            deferred=len(new) - sent,
            episodes=len(allowed) - len(works),
            added=contributor.may_add,
        )


class ForgetUnmatched(Call[int], frozen=True):
    """Drop the rows with this title or id, or all. Returns how many there were."""

    path = "unmatched.forget"
    title: str | None = None

    async def run(self, service: Service) -> int:
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            rows = await service.unmatched.rows()
            if self.title is not None:
                rows += await service.unmatched.rows(marked=True)
                rows = [row for row in rows if _is_called(row, self.title)]
            await service.unmatched.drop(rows)
        return len(rows)


def _is_called(row: Row, text: str) -> bool:
    typed, name = text.strip().casefold(), (row.title or row.id).casefold()
    return typed == name or title_and_year(typed) == (name, row.year)
