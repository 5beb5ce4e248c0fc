"""Sends the tracker what the catalogue lacks: to be added at once in a club, or else proposed.

Only the description of a product goes, and only if the member's rating of it is public.
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from peer import limits
from peer.errors import RemoteRefusal, TipoffError, Unreachable
from peer.node import MembershipState, Node, explain
from peer.protocol.messages import Add, Propose
from tipoff.app.lookup import Lookup
from tipoff.app.reconciling import UnmatchedRows
from tipoff.files.exports import Matcher, Row, title_and_year
from tipoff.files.tables.limits import TITLE_CHARS

# The rest of a question is left for its envelope and, on a new link, the member's credentials.
BATCH_BYTES = limits.QUESTION_BYTES - 4096
# A person is waiting, and can do without the newest products.
REFRESH_SECONDS = 1.0

Cells = list[tuple[str, str]]


class Contributor:
    def __init__(self, node: Node, lookup: Lookup, unmatched: UnmatchedRows) -> None:
        self._node = node
        self._lookup = lookup
        self._unmatched = unmatched
        self._tried: bytes | None = None  # The catalogue to which waiting rows were last offered.

    @property
    def may_add(self) -> bool:
        """As the tracker last said. An outdated copy of a home shares nothing."""
        status = self._node.status()
        active = status.membership is MembershipState.ACTIVE and not self._node.publisher.superseded
        return active and bool(status.last_reply and status.last_reply.may_add)

    async def refresh(self, in_any_swarm: bool = False) -> None:
        """Another member may have added products a moment ago. Do not hold the `write_lock`."""
        node = self._node
        if (self.may_add or in_any_swarm) and node.settings.serve and not node.status().problem:
            with suppress(TimeoutError):
                async with asyncio.timeout(REFRESH_SECONDS):
                    await node.announce()

    async def add(self, rows: Sequence[Row]) -> str | None:
        """Returns why not all were added, if so. Do not hold the `write_lock`."""
        problem = None
        try:
            for batch in _batches(rows):
                await self._node.ask_tracker(Add(batch))
        except Unreachable as error:
            problem, self._tried = explain(error), None
            if not isinstance(error, RemoteRefusal):
                return problem
        if rows:
            await self._node.announce()
        return problem or self._node.status().problem

    async def add_waiting(self) -> None:
        """Rows that were imported while no club's tracker was there, and what a restore lost."""
        store, digest = self._node.store, self._unmatched.catalogue_digest()
        if not self.may_add or self._node.status().problem or digest == self._tried:
            return
        if store.read_only or store.state.get("unmatched_unapproved"):
            return
        rows = [*await self._move_lost_ratings(), *await self._unmatched.rows()]
        if rows := await self._unmatched.shareable(rows):
            new = await self._lookup.run(lambda it: [row for row in rows if is_new(it, row)])
            if await self.add(new) and self._node.status().problem:
                return
        self._tried = digest

    async def _move_lost_ratings(self) -> list[Row]:
        """Returns the rest. A product that a restore lost may be back under another source's id.

        Only an id that was made from the title is known to name the same work as that title.
        """
        store, rest = self._node.store, []
        async with store.write_lock:
            lost = self._unmatched.lost()
            lost = {at: row for at, row in lost.items() if row.id in row.derived_ids()}
            waiting, moved, ratings = store.waiting.catalogue, [], {}
            found = await self._lookup.run(lambda it: list(map(it.match, lost.values())))
            for (at, row), product in zip(lost.items(), found, strict=True):
                if product is None:
                    rest.append(row)
                elif product not in store.log.ratings and product not in ratings:
                    moved.append(at)
                    ratings[product] = row.rating
            if moved:
                await self._node.record(ratings)
                await store.forget(moved, waiting)
        return rest

    async def propose(self, rows: Sequence[Row]) -> int:
        """Returns how many the tracker had room for."""
        sent = 0
        try:
            for batch in _batches(rows):
                await self._node.ask_tracker(Propose(batch))
                sent += len(batch)
        except Unreachable as error:
            if not (isinstance(error, RemoteRefusal) and error.reason == "too_many_proposals"):
                raise TipoffError(f"Proposed {sent} of {len(rows)}. {explain(error)}") from None
        return sent


def is_titled(row: Row) -> bool:
    return 0 < len(row.title) <= TITLE_CHARS and len(row.author) <= TITLE_CHARS


def is_new(matcher: Matcher, row: Row) -> bool:
    """Whether a club gets a product for this row unasked.

    With a year, an author or a code it does, even if it is like another: the owner can merge two.
    A bare title that is like another is more often a slip, so the member is asked.
    """
    if row.rating.private or row.kind == "episode" or not is_titled(row):
        return False
    if matcher.rules.candidates(row)[1]:
        return False
    identified = row.year or row.author or row.imdb or row.isbn or row.goodreads or row.distinct
    return bool(identified or title_and_year(row.title)[1]) or not matcher.near(row)


def _batches(rows: Iterable[Row]) -> Iterator[list[Cells]]:
    batch: list[Cells] = []
    room = BATCH_BYTES
    for row in rows:
        cells = [(name, cell[:TITLE_CHARS]) for name, cell in row.proposal().items()]
        size = len(msgspec.msgpack.encode(cells))
        if size > room:
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(cells)
        room -= size
    if batch:
        yield batch
