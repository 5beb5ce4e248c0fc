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
from peer.rating import Rating, Scale
from tipoff.app.merging import Merge, forgotten_products, match, merge, shelf_after
from tipoff.app.ratings import Count, LogEntry, entry_of
from tipoff.app.service import Call, Delivery, Service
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


class ImportPreview(Struct, frozen=True):
    id: str
    summary: ImportSummary
    shown: list[LogEntry]  # What the import puts on the shelf: likes, best first, and then misses.


class Imported(Struct, frozen=True):
    summary: ImportSummary
    delivery: Delivery | None  # None if the shelf is as it was.


class UnmatchedListing(Struct, frozen=True):
    rows: list[Row]
    total: int


@dataclass
class _Upload:
    export: Export
    restore_forgotten: bool
    # The rows as matched against this catalogue.
    catalogue: Catalogue | None = None
    matched: tuple[dict[int, Rating], list[Row]] = ({}, [])


class _Uploads(LRU[str, _Upload]):
    def __init__(self) -> None:
        super().__init__(PREVIEWS)


class PreviewImport(Call[ImportPreview], frozen=True):
    """Stores and shares nothing."""

    path = "import.preview"
    data: bytes
    name: str
    private: bool = False
    scale: Scale | None = None
    good_from: float | None = None
    restore_forgotten: bool = False

    async def run(self, service: Service) -> ImportPreview:
        upload = _Upload(await asyncio.to_thread(self._read), self.restore_forgotten)
        log = service.node.log
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            merged = await _merge(service, upload)
            catalogue, held, changes = log.catalogue, dict(log.ratings), merged.changes
        shelved = (await asyncio.to_thread(shelf_after, catalogue, held, changes)).products
        shown = [entry_of(catalogue, at, changes[at], "shelf") for at in shelved if at in changes]
        service.state(_Uploads).put(preview := secrets.token_hex(8), upload)
        return ImportPreview(preview, _summary(upload, merged), shown)

    def _read(self) -> Export:
        """A verdict that has run out since it was exported counts as unrated."""
        export, now = read_export(self.data, self.name, self.scale, self.good_from), time.time()
        rows = [it for it in export.rows if it.rating.expires is None or it.rating.expires > now]
        if self.private:
            rows = [replace(row, rating=replace(row.rating, private=True)) for row in rows]
        return replace(export, rows=rows, unrated=export.unrated + len(export.rows) - len(rows))


class ApplyImport(Call[Imported], frozen=True):
    """Whatever the member has rated, hidden or forgotten since the preview still stands."""

    path = "import.apply"
    preview: str

    async def run(self, service: Service) -> Imported:
        if (upload := service.state(_Uploads).use(self.preview)) is None:
            raise TipoffError("That preview has lapsed, and nothing was imported. Import again.")
        node = service.node
        # Taken first, so that a catalogue which arrives meanwhile is still tried afterwards.
        digest = service.unmatched.catalogue_digest()
        await service.unmatched.rematch()
        async with node.store.write_lock:
            shelf = node.log.shelf()
            merged = await _merge(service, upload)
            await service.unmatched.add(upload.matched[1])
            if merged.changes:
                await node.record(merged.changes)
            await node.store.save(matched=digest)
        delivery = None if node.log.shelf() is shelf else await service.deliver()
        return Imported(_summary(upload, merged), delivery)


class ExportLog(Call[bytes], frozen=True):
    """The whole log as CSV, with private ratings and unmatched rows."""

    path = "export"

    async def run(self, service: Service) -> bytes:
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            rows = await service.unmatched.rows()
            logs = service.lookup.snapshot()
        return await asyncio.to_thread(_export, logs, rows)


class ListUnmatched(Call[UnmatchedListing], frozen=True):
    path = "unmatched.list"
    count: Count | None = None

    async def run(self, service: Service) -> UnmatchedListing:
        await service.unmatched.rematch()
        rows = await service.unmatched.rows()
        return UnmatchedListing(rows[: self.count], len(rows))


class ForgetUnmatched(Call[int], frozen=True):
    """Drop the rows with this title or id, or all. Returns how many there were."""

    path = "unmatched.forget"
    title: str | None = None

    async def run(self, service: Service) -> int:
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            rows = await service.unmatched.rows()
            if self.title is not None:
                wanted = self.title.strip().casefold()
                rows = [it for it in rows if wanted == (it.title or it.id).casefold()]
            await service.unmatched.drop(rows)
        return len(rows)


async def _merge(service: Service, upload: _Upload) -> Merge:
    service.lookup.require_ratings()
    store = service.node.store
    if upload.catalogue is not (catalogue := store.log.catalogue):
        upload.matched = await service.lookup.run(lambda it: match(it, upload.export.rows))
        upload.catalogue = catalogue
    forgotten = set() if upload.restore_forgotten else forgotten_products(store)
    return await asyncio.to_thread(merge, dict(store.log.ratings), upload.matched[0], forgotten)


def _export(logs: list[tuple[Catalogue, dict[int, Rating]]], unmatched: list[Row]) -> bytes:
    present, (catalogue, waiting) = logs
    facts = Facts(catalogue)
    return write_export(*present, [*(facts.row(*it) for it in waiting.items()), *unmatched])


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
