"""Brings a history in, in two steps so that nothing is shared unseen, and takes it out again."""

import asyncio
import secrets
import time
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from peer.bounded import LRU
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.node import Node
from peer.rating import Rating, Scale
from tipoff.app.backlog import Backlog
from tipoff.app.delivery import Delivery, deliver
from tipoff.app.lookup import Lookup
from tipoff.app.merge import Merge, match, merge, shelf_after
from tipoff.app.ratings import Count, LogEntry, entry_of
from tipoff.files.exports import Export, Facts, OddRow, Row, read_export, write_export

# Previews awaiting a yes: one from the page and one from a terminal. Each can hold 100 MB.
PREVIEWS = 2
# Of unmatched and of odd rows. The counts are always whole.
EXAMPLES = 20


class ImportSummary(Struct, frozen=True):
    source: str
    imported: int  # Products that the log rates as the file does, whether or not it did before.
    changed: int  # Of those, the ones that are new or different.
    private: int  # Of the changed.
    unrated: int
    unmatched: int
    unmatched_private: int
    overruled: int  # Left out, because the member has given a different verdict first-hand.
    forgotten: int  # Left out, because the member had them forgotten.
    unreadable: int
    odd: list[OddRow]
    unmatched_rows: list[Row]


class Preview(Struct, frozen=True):
    ticket: str
    summary: ImportSummary
    shown: list[LogEntry]  # What the import puts on the shelf: likes, best first, and then misses.


class Imported(Struct, frozen=True):
    summary: ImportSummary
    delivery: Delivery | None  # None if the shelf is as it was.


class Waiting(Struct, frozen=True):
    rows: list[Row]
    total: int


@dataclass
class _Upload:
    export: Export
    restore_forgotten: bool
    # The rows as matched against this catalogue.
    catalogue: Catalogue | None = None
    matched: tuple[dict[int, Rating], list[Row]] = ({}, [])


class Transfer:
    def __init__(self, node: Node, lookup: Lookup, backlog: Backlog) -> None:
        self._node = node
        self._lookup = lookup
        self._backlog = backlog
        self._uploads: LRU[str, _Upload] = LRU(PREVIEWS)

    async def preview(
        self,
        data: bytes,
        name: str,
        private: bool = False,
        scale: Scale | None = None,
        good_from: float | None = None,
        restore_forgotten: bool = False,
    ) -> Preview:
        """Stores and shares nothing. `apply` takes the ticket."""
        export = await asyncio.to_thread(
            lambda: _prepared(read_export(data, name, scale, good_from), private, time.time())
        )
        upload, history = _Upload(export, restore_forgotten), self._node.history
        await self._backlog.settle()
        async with self._node.log.editing:
            merged = await self._merge(upload)
            catalogue, held, changes = history.catalogue, dict(history.ratings), merged.changes
        shelved = (await asyncio.to_thread(shelf_after, catalogue, held, changes)).products
        shown = [entry_of(catalogue, at, changes[at], "shelf") for at in shelved if at in changes]
        self._uploads.put(ticket := secrets.token_hex(8), upload)
        return Preview(ticket, _summary(upload, merged), shown)

    async def apply(self, ticket: str) -> Imported:
        """Whatever the member has rated, hidden or forgotten since the preview still stands."""
        if (upload := self._uploads.use(ticket)) is None:
            raise TipoffError("That preview has lapsed, and nothing was imported. Import again.")
        node = self._node
        # Taken first, so that a catalogue which arrives meanwhile is still tried afterwards.
        mark = self._backlog.mark()
        await self._backlog.settle()
        async with node.log.editing:
            shelf = node.history.shelf()
            merged = await self._merge(upload)
            await self._backlog.keep(upload.matched[1])
            if merged.changes:
                await node.record(merged.changes)
            await node.log.save(matched=mark)
        delivery = None if node.history.shelf() is shelf else await deliver(node)
        return Imported(_summary(upload, merged), delivery)

    async def export(self) -> bytes:
        """The whole log as CSV, with private ratings and unmatched rows."""
        await self._backlog.settle()
        async with self._node.log.editing:
            rows = await self._backlog.rows()
            logs = self._lookup.snapshot()
        return await asyncio.to_thread(_export, logs, rows)

    async def unmatched(self, count: Count | None = None) -> Waiting:
        await self._backlog.settle()
        rows = await self._backlog.rows()
        return Waiting(rows[:count], len(rows))

    async def forget_unmatched(self, title: str | None = None) -> int:
        """Drop the waiting rows with this title or id, or all. Returns how many there were."""
        await self._backlog.settle()
        async with self._node.log.editing:
            rows = await self._backlog.rows()
            if title is not None:
                wanted = title.strip().casefold()
                rows = [it for it in rows if wanted == (it.title or it.id).casefold()]
            await self._backlog.drop(rows)
        return len(rows)

    async def _merge(self, upload: _Upload) -> Merge:
        self._lookup.require_ratings()
        history = self._node.history
        if upload.catalogue is not (catalogue := history.catalogue):
            upload.matched = await self._lookup.run(lambda it: match(it, upload.export.rows))
            upload.catalogue = catalogue
        forgotten = set() if upload.restore_forgotten else self._backlog.forgotten()
        return await asyncio.to_thread(merge, dict(history.ratings), upload.matched[0], forgotten)


def _export(logs: list[tuple[Catalogue, dict[int, Rating]]], unmatched: list[Row]) -> bytes:
    present, (catalogue, waiting) = logs
    facts = Facts(catalogue)
    return write_export(*present, [*(facts.row(*it) for it in waiting.items()), *unmatched])


def _prepared(export: Export, private: bool, now: float) -> Export:
    """A verdict that has run out since it was exported counts as unrated."""
    rows = [it for it in export.rows if it.rating.expires is None or it.rating.expires > now]
    if private:
        rows = [replace(row, rating=replace(row.rating, private=True)) for row in rows]
    return replace(export, rows=rows, unrated=export.unrated + len(export.rows) - len(rows))


def _summary(upload: _Upload, merged: Merge) -> ImportSummary:
    export, unmatched = upload.export, upload.matched[1]
    return ImportSummary(
        source=export.source,
        imported=len(merged.changes) + merged.unchanged,
        changed=len(merged.changes),
        private=sum(rating.private for rating in merged.changes.values()),
        unrated=export.unrated,
        unmatched=len(unmatched),
        unmatched_private=sum(row.rating.private for row in unmatched),
        overruled=merged.overruled,
        forgotten=merged.forgotten,
        unreadable=len(export.odd),
        odd=export.odd[:EXAMPLES],
        unmatched_rows=unmatched[:EXAMPLES],
    )
