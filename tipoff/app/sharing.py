"""Shares a shelf again, in two steps so that nothing is shared unseen.

That is needed after joining again, and in a home that was restored or that has been copied.
"""

import asyncio
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.protocol.statements import ShelfRecord
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog
from peer.shelf import Shelf
from tipoff.app.members import shown_under
from tipoff.app.ratings import LogEntry, entry_of
from tipoff.app.reconciling import shelf_after
from tipoff.app.service import Call, Delivery, Service


class SharePreview(Struct, frozen=True):
    shown: list[LogEntry]  # The whole shelf as it would be: likes, best first, and then misses.
    unapproved: int  # Ratings from before this member joined again.
    superseded: bool  # Another copy of this home has the shelf now.
    compared: bool  # A keeper had that copy's shelf, from which the next two come.
    added: list[LogEntry]  # It has rated these, and this log has not.
    hidden: list[LogEntry]  # It has taken these off the shelf, so here they become private.
    named: bool = False  # Either copy shows a name, which taking over takes off.
    under_name: str | None = None  # As in an import's preview.


@dataclass
class _Previewed:
    """It holds only while the log and the tracker's record are as they were."""

    revision: int | None = None
    record: ShelfRecord | None = None
    changes: dict[int, Rating] = field(default_factory=dict)
    waiting: dict[int, Rating] = field(default_factory=dict)


class PreviewShare(Call[SharePreview], frozen=True):
    """Stores and shares nothing."""

    path = "share.preview"

    async def run(self, service: Service) -> SharePreview:
        node, log, publisher = service.node, service.node.log, service.node.publisher
        if node.settings.serve:
            await node.announce()
        if problem := node.status().problem:
            raise TipoffError(problem)
        record, superseded = publisher.record, publisher.superseded
        theirs = await publisher.current_shelf() if superseded else None
        async with node.store.write_lock:
            revision, catalogue = log.revision, log.catalogue
            changes: dict[int, Rating] = {}
            waiting: dict[int, Rating] = {}
            for name in await node.store.unapproved():
                holder, product = service.lookup.locate(name)
                approved = replace(holder.ratings[product], private=False)
                (changes if holder is log else waiting)[product] = approved
            unapproved = len(changes) + len(waiting)
            added, hidden = {}, {}
            if theirs:
                ours, current = publisher.last_published.shelf(catalogue), theirs.shelf(catalogue)
                added = _added(log, current, node.store.state.get("forgotten", set()))
                hidden = _hidden(log.ratings | changes, ours, current)
                changes |= added | hidden
            held = log.ratings | changes
            public = {at for at, it in held.items() if not it.private} - catalogue.retired
            noted = len(public & log.notes.keys())
        shelf = await asyncio.to_thread(shelf_after, catalogue, held, {})
        last = service.state(_Previewed)
        last.revision, last.record, last.changes, last.waiting = revision, record, changes, waiting
        return SharePreview(
            shown=_entries(catalogue, {at: held[at] for at in shelf.products}),
            unapproved=unapproved,
            superseded=superseded,
            compared=theirs is not None,
            added=_entries(catalogue, added),
            hidden=_entries(catalogue, hidden),
            named=superseded and bool(log.name or node.profile.listed_name),
            under_name=None if superseded else shown_under(log.name, len(public), noted),
        )


class ApplyShare(Call[Delivery], frozen=True):
    path = "share.apply"

    async def run(self, service: Service) -> Delivery:
        node, last = service.node, service.state(_Previewed)
        async with node.store.write_lock:
            if last.revision != node.log.revision:
                raise TipoffError("Your log has changed meanwhile. Nothing was shared. Try again.")
            for log, ratings in ((node.store.waiting, last.waiting), (node.log, last.changes)):
                if ratings:
                    await node.record(ratings, log.catalogue)
            await node.store.save(unmatched_unapproved=False)
            last.revision, last.changes, last.waiting = node.log.revision, {}, {}
        if node.publisher.superseded:
            # Its name, notes and marks may have been withdrawn in the other copy.
            if node.log.name or node.profile.listed_name:
                await node.profile.set_name("")
            await node.publisher.take_over(last.record)
            await node.profile.publish_name()
        return await service.deliver()


def _added(log: RatingLog, theirs: Shelf, forgotten: set[str]) -> dict[int, Rating]:
    """A shelf has no grades. They count as imported, so importing that copy's export adds them."""
    verdicts = [(at, BAD) for at in theirs.misses.tolist()]
    verdicts[:0] = ((at, GOOD) for at in theirs.likes.tolist())
    return {
        product: replace(verdict, imported=True)
        for product, verdict in reversed(verdicts)
        if product not in log.ratings and log.catalogue.ids[product] not in forgotten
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
