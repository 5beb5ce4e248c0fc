"""Brings a history in, in two steps so that nothing is shared unseen, and takes it out again."""

import asyncio
import secrets
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from peer.bounded import LRU
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import GOOD, Rating, Scale
from tipoff.app.contributing import is_new, is_titled
from tipoff.app.members import shown_under
from tipoff.app.ratings import LogEntry, entry_of
from tipoff.app.reconciling import (
    Reconciliation,
    add_marks,
    add_notes,
    as_settled,
    forgotten_products,
    match,
    match_marks,
    reconcile,
    shelf_after,
)
from tipoff.app.service import Call, Delivery, Service
from tipoff.files.exports import (
    Export,
    Facts,
    Matcher,
    OddRow,
    Row,
    read_export,
    told_apart,
    write_export,
)
from tipoff.files.tables import derived_id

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
    added: int = 0  # Of the imported, those whose products a club's catalogue gains.
    episodes: int = 0  # Left out, because a club's catalogue takes none.
    seen: int = 0  # With no grade. They are never suggested.
    wanted: int = 0


class ImportPreview(Struct, frozen=True):
    id: str
    summary: ImportSummary
    shown: list[LogEntry]  # What the import puts on the shelf: likes, best first, and then misses.
    # If the member shows a name, a sentence on what else the others will see under it.
    under_name: str | None = None


class Imported(Struct, frozen=True):
    summary: ImportSummary
    delivery: Delivery | None  # None if the shelf is as it was.
    problem: str | None = None  # Why a club's catalogue has not gained all that it should.


@dataclass
class _Upload:
    export: Export
    restore_forgotten: bool
    # The rows as matched against this catalogue, which a preview must not keep in memory.
    catalogue: Callable[[], Catalogue | None] = lambda: None
    matched: tuple[dict[int, Rating], list[Row]] = ({}, [])


class Uploads(LRU[str, _Upload]):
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
        club = service.contributor.may_add
        upload = _Upload(await asyncio.to_thread(self._read, club), self.restore_forgotten)
        log = service.node.log
        await service.contributor.refresh()
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            reconciled = await _reconcile(service, upload)
            new = await _new_rows(service, upload)
            catalogue, held = log.catalogue, dict(log.ratings)
        shown = await asyncio.to_thread(_shelved, catalogue, held, reconciled.changes, new)
        service.state(Uploads).put(preview := secrets.token_hex(8), upload)
        summary = _foreseen(_summary(upload, reconciled, club), upload, new)
        return ImportPreview(preview, summary, shown, _under_name(log.name, summary, upload.export))

    def _read(self, club: bool) -> Export:
        """A verdict that has run out since it was exported counts as unrated."""
        export, now = read_export(self.data, self.name, self.scale, self.good_from), time.time()
        rows = [it for it in export.rows if it.rating.expires is None or it.rating.expires > now]
        if self.private:
            rows = list(map(_as_private, rows))
            export = replace(export, marked=list(map(_as_private, export.marked)))
        unrated = export.unrated + len(export.rows) - len(rows)
        return replace(export, rows=told_apart(rows) if club else rows, unrated=unrated)


class ApplyImport(Call[Imported], frozen=True):
    """Whatever the member has rated, hidden or forgotten since the preview still stands."""

    path = "import.apply"
    preview: str

    async def run(self, service: Service) -> Imported:
        if (upload := service.state(Uploads).use(self.preview)) is None:
            raise TipoffError("That preview has lapsed, and nothing was imported. Import again.")
        node, club, problem, added = service.node, service.contributor.may_add, None, 0
        shown = node.log.shelf(), node.log.profile()
        if club:
            async with node.store.write_lock:
                await _reconcile(service, upload)
                new = await _new_rows(service, upload)
                informative = await _informative_rows(service, upload)
            problem, added = await service.contributor.add(new + informative), len(new)
        # Taken first, so that a catalogue which arrives meanwhile is still tried afterwards.
        digest = service.unmatched.catalogue_digest()
        await service.unmatched.rematch()
        async with node.store.write_lock:
            reconciled = await _reconcile(service, upload)
            marked = upload.export.marked
            marks, unmarked = await service.lookup.run(lambda it: match_marks(it, marked))
            await service.unmatched.add([*_waiting(upload, club), *unmarked])
            if reconciled.changes:
                await node.record(reconciled.changes)
                rows = as_settled(upload.export.rows, node.store)
                await add_notes(node.store, service.lookup, rows, reconciled.changes)
            await add_marks(node.store, marks)
            await node.store.save(matched=digest)
        if problem:
            added -= len(set(new).intersection(upload.matched[1]))
        unchanged = shown == (node.log.shelf(), node.log.profile())
        delivery = None if unchanged else await service.deliver()
        return Imported(replace(_summary(upload, reconciled, club), added=added), delivery, problem)


class ExportLog(Call[bytes], frozen=True):
    """The whole log as CSV, with private ratings, unmatched rows and marks."""

    path = "export"

    async def run(self, service: Service) -> bytes:
        await service.unmatched.rematch()
        async with service.node.store.write_lock:
            rows = await service.unmatched.rows()
            logs, facts = service.lookup.snapshot(), service.lookup.matcher.facts
            log = service.node.log
            shared, notes = set(log.seen), log.notes
            rows += (
                replace(
                    facts.row(at, replace(GOOD, private=it == "seen" and at not in shared)), mark=it
                )
                for at, it in service.node.store.marks.items()
                if at not in logs[0][1]
            )
            rows += await service.unmatched.rows(marked=True)
        return await asyncio.to_thread(_export, logs, rows, notes)


def _under_name(name: str, summary: ImportSummary, export: Export) -> str | None:
    rated = summary.changed - summary.private
    seen = sum(row.mark == "seen" and not row.rating.private for row in export.marked)
    noted = sum(bool(row.note) and not row.rating.private for row in export.rows)
    return shown_under(name, rated, min(noted, rated), seen)


def _as_private(row: Row) -> Row:
    return replace(row, rating=replace(row.rating, private=True))


async def _reconcile(service: Service, upload: _Upload) -> Reconciliation:
    service.lookup.require_ratings()
    store = service.node.store
    if upload.catalogue() is not (catalogue := store.log.catalogue):
        rows = as_settled(upload.export.rows, store)
        upload.matched = await service.lookup.run(lambda it: match(it, rows))
        upload.catalogue = weakref.ref(catalogue)
    forgotten = set() if upload.restore_forgotten else forgotten_products(store)
    return await asyncio.to_thread(reconcile, dict(store.log.ratings), upload.matched[0], forgotten)


async def _new_rows(service: Service, upload: _Upload) -> list[Row]:
    """Those for which a club's catalogue gains a product."""
    if not service.contributor.may_add:
        return []
    rows = await service.unmatched.shareable(upload.matched[1])
    return await service.lookup.run(lambda it: [row for row in rows if is_new(it, row)])


async def _informative_rows(service: Service, upload: _Upload) -> list[Row]:
    """Public rows that can fill in their products, or may reinstate them."""
    log = service.node.log
    hidden = {at for it in (log.ratings, upload.matched[0]) for at in it if it[at].private}
    hidden |= forgotten_products(service.node.store)

    def informs(matcher: Matcher, row: Row) -> bool:
        if (product := matcher.match(row)) is None or product in hidden or not is_titled(row):
            return False
        return product in log.catalogue.retired or bool(matcher.facts.lacking(product, row))

    left = set(upload.matched[1])
    rows = [row for row in upload.export.rows if not (row.rating.private or row in left)]
    return await service.lookup.run(lambda it: [row for row in rows if informs(it, row)])


def _waiting(upload: _Upload, club: bool) -> list[Row]:
    return [row for row in upload.matched[1] if not (club and row.kind == "episode")]


def _shelved(
    catalogue: Catalogue, held: dict[int, Rating], changes: dict[int, Rating], new: list[Row]
) -> list[LogEntry]:
    """What the shelf would gain, with a product appended for each of the new rows."""
    if new:
        titles = [derived_id(row.title, str(row.year or "")) for row in new]
        changes = changes | {at: row.rating for at, row in enumerate(new, catalogue.size)}
        columns = {"id": [*catalogue.ids, *titles], "title": [*catalogue.titles, *titles]}
        catalogue = Catalogue(columns, catalogue.retired)
    shelved = shelf_after(catalogue, held, changes).products
    return [entry_of(catalogue, at, changes[at], "shelf") for at in shelved if at in changes]


def _export(
    logs: list[tuple[Catalogue, dict[int, Rating]]], unmatched: list[Row], notes: Mapping[int, str]
) -> bytes:
    present, (catalogue, waiting) = logs
    facts = Facts(catalogue)
    return write_export(*present, [*(facts.row(*it) for it in waiting.items()), *unmatched], notes)


def _foreseen(summary: ImportSummary, upload: _Upload, new: list[Row]) -> ImportSummary:
    """As it will be once the catalogue has gained the new rows."""
    if not (gained := set(new)):
        return summary
    return replace(
        summary,
        imported=summary.imported + len(new),
        changed=summary.changed + len(new),
        added=len(new),
        unmatched=summary.unmatched - len(new),
        unmatched_rows=[row for row in _waiting(upload, True) if row not in gained][:EXAMPLES],
    )


def _summary(upload: _Upload, reconciled: Reconciliation, club: bool) -> ImportSummary:
    export, unmatched = upload.export, _waiting(upload, club)
    return ImportSummary(
        source=export.source,
        imported=len(reconciled.changes) + reconciled.unchanged,
        changed=len(reconciled.changes),
        private=sum(rating.private for rating in reconciled.changes.values()),
        unrated=export.unrated,
        unmatched=len(unmatched),
        unmatched_private=sum(row.rating.private for row in unmatched),
        overruled=reconciled.overruled,
        forgotten=reconciled.forgotten,
        unreadable=len(export.odd),
        odd=export.odd[:EXAMPLES],
        unmatched_rows=unmatched[:EXAMPLES],
        episodes=len(upload.matched[1]) - len(unmatched),
        seen=sum(row.mark == "seen" for row in export.marked),
        wanted=sum(row.mark == "wanted" for row in export.marked),
    )
