"""Puts a shelf back on show, in two steps so that nothing is shared unseen.

That is needed after joining again, and in a home that was restored or that has been copied.
"""

import asyncio
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.node import Node
from peer.protocol.statements import ShelfRecord
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog
from peer.shelf import Shelf
from tipoff.app.delivery import Delivery, deliver
from tipoff.app.lookup import Lookup
from tipoff.app.merge import shelf_after
from tipoff.app.ratings import LogEntry, entry_of


class SharePreview(Struct, frozen=True):
    shown: list[LogEntry]  # The whole shelf as it would be: likes, best first, and then misses.
    unapproved: int  # Ratings from before this member joined again.
    superseded: bool  # Another copy of this home has the shelf now.
    compared: bool  # A keeper had that copy's shelf, from which the next two come.
    added: list[LogEntry]  # It has rated these, and this log has not.
    hidden: list[LogEntry]  # It has taken these off the shelf, so here they become private.


@dataclass
class _Plan:
    """It holds only while the log and the tracker's record are as they were."""

    revision: int
    record: ShelfRecord | None
    changes: dict[int, Rating] = field(default_factory=dict)
    waiting: dict[int, Rating] = field(default_factory=dict)


class Sharing:
    def __init__(self, node: Node, lookup: Lookup) -> None:
        self._node = node
        self._lookup = lookup
        self._plan: _Plan | None = None

    async def preview(self) -> SharePreview:
        """Stores and shares nothing."""
        node, history = self._node, self._node.history
        if node.settings.serve:
            await node.presence.announce()
        if node.presence.problem:
            raise TipoffError(node.presence.problem)
        record, superseded = node.presence.shelf_record, node.publisher.superseded
        theirs = await node.publisher.current_shelf() if superseded else None
        async with node.log.editing:
            plan, catalogue = _Plan(history.revision, record), history.catalogue
            for name in await node.log.unapproved():
                log, product = self._lookup.locate(name)
                approved = replace(log.ratings[product], private=False)
                (plan.changes if log is history else plan.waiting)[product] = approved
            unapproved = len(plan.changes) + len(plan.waiting)
            added, hidden = {}, {}
            if theirs:
                ours, forgotten = node.publisher.last_published, node.log.state.get("forgotten", ())
                current, held = theirs.shelf(catalogue), history.ratings | plan.changes
                added = _added(history, current, set(forgotten))
                hidden = _hidden(held, ours.shelf(catalogue), current)
                plan.changes |= added | hidden
            held = history.ratings | plan.changes
        shelf = await asyncio.to_thread(shelf_after, catalogue, held, {})
        self._plan = plan
        return SharePreview(
            shown=_entries(catalogue, {at: held[at] for at in shelf.products}),
            unapproved=unapproved,
            superseded=superseded,
            compared=theirs is not None,
            added=_entries(catalogue, added),
            hidden=_entries(catalogue, hidden),
        )

    async def apply(self) -> Delivery:
        node = self._node
        async with node.log.editing:
            plan = self._plan
            if plan is None or plan.revision != node.history.revision:
                raise TipoffError("Your log has changed meanwhile. Run `tipoff share` again.")
            for log, ratings in ((node.log.waiting, plan.waiting), (node.history, plan.changes)):
                if ratings:
                    await node.record(ratings, log.catalogue)
            await node.log.save(unmatched_unapproved=False)
            plan.revision, plan.changes, plan.waiting = node.history.revision, {}, {}
        if node.publisher.superseded:
            await node.publisher.take_over(plan.record)
        return await deliver(node)


def _added(history: RatingLog, theirs: Shelf, forgotten: set[str]) -> dict[int, Rating]:
    """A shelf has no grades. They count as imported, so importing that copy's export adds them."""
    verdicts = [(at, BAD) for at in theirs.misses.tolist()]
    verdicts[:0] = ((at, GOOD) for at in theirs.likes.tolist())
    return {
        product: replace(verdict, imported=True)
        for product, verdict in reversed(verdicts)
        if product not in history.ratings and history.catalogue.ids[product] not in forgotten
    }


def _hidden(held: dict[int, Rating], ours: Shelf, theirs: Shelf) -> dict[int, Rating]:
    """What both copies once showed, and the other no longer shows in the same way."""
    gone = [
        product
        for part in ("likes", "misses")
        for product in {*getattr(ours, part).tolist()} - {*getattr(theirs, part).tolist()}
    ]
    return {
        product: replace(held[product], private=True)
        for product in sorted(gone)
        if product in held and not held[product].private
    }


def _entries(catalogue: Catalogue, ratings: dict[int, Rating]) -> list[LogEntry]:
    return [
        entry_of(catalogue, product, rating, "private" if rating.private else "shelf")
        for product, rating in ratings.items()
    ]
