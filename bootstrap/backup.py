"""A whole swarm in one file, which either store can write and either can take back."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from hashlib import sha256
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from bootstrap import limits
from bootstrap.admin import PRINTED, Admin, digest_of
from bootstrap.damage import set_aside_if_damaged
from bootstrap.startup_file import SETTINGS as STARTUP_FILE_SETTINGS
from bootstrap.store import Dump, Enrolment, Ticket, TooManyRevocations
from bootstrap.stores import open_store, remember_swarm
from bootstrap.wording import some_of
from peer.catalogue import Catalogue
from peer.errors import ProtocolError, TipoffError
from peer.protocol.catalogue import assemble
from peer.protocol.identity import Identity, Verifier, fingerprint
from peer.protocol.statements import CatalogueManifest

KIND = "tipoff swarm"
FORMAT = 1


class Heading(Struct, array_like=True):
    """What every format begins with."""

    kind: str
    format: int


class Snapshot(Heading):
    checksum: bytes
    dump: bytes


class Backup(Struct, frozen=True):
    """A snapshot that has been read and checked."""

    dump: Dump
    swarm: bytes
    contents: CatalogueManifest
    catalogue: Catalogue


class Restored(Struct, frozen=True):
    swarm: str
    members: int
    products: int
    redo: list[str]  # What the owner must do again or check, a sentence or two each.


async def snapshot(admin: Admin) -> bytes:
    """It holds the swarm's private key."""
    dump = msgpack.encode(await admin.store.dump())
    data = msgpack.encode(Snapshot(KIND, FORMAT, sha256(dump).digest(), dump))
    try:
        await asyncio.to_thread(_read, data)
    except TipoffError:
        raise TipoffError(
            "The store's catalogue is damaged, so a backup of it could not be restored. "
            "Run `tipoff restore FILE` with an earlier backup."
        ) from None
    return data


async def restore(folder: Path, url: str | None, data: bytes) -> Restored:
    """`folder` is the tracker's part of a home. Trackers may be running meanwhile."""
    backup, redo = await asyncio.to_thread(_read, data), []
    if not url and (damaged := await asyncio.to_thread(set_aside_if_damaged, folder)):
        redo.append(f"The damaged store is now {damaged}. Delete it once all is well.")
    async with AsyncExitStack() as stack:
        store = await open_store(folder, url, create=True, seconds=limits.RESTORE_SECONDS)
        stack.push_async_callback(store.close)
        admin, done = Admin(store, backup.dump.settings["seed"]), None
        while done is None:  # A tracker may get in between the reading and the writing.
            held = await store.dump()
            if (seed := held.settings.get("seed")) is None:
                done = await _fill(admin, backup, held)
            elif (other := Identity(seed).swarm) == backup.swarm:
                done = await _merge(admin, backup, held)
            else:
                fix = "an empty database in --store" if url else "another --home"
                raise TipoffError(
                    f"This store holds the swarm {fingerprint(other)}, and the backup is of "
                    f"{fingerprint(backup.swarm)}. Restore with {fix}, or stop the tracker and "
                    f"{'flush this database' if url else f'move {folder} aside'} first."
                )
        members = sum(not member.revoked for member in await store.members())
    remember_swarm(folder, url, backup.swarm)
    products = backup.catalogue.size - len(backup.catalogue.retired)
    return Restored(fingerprint(backup.swarm), members, products, redo + done)


def _read(data: bytes) -> Backup:
    try:
        heading = msgpack.decode(data, type=Heading)
        if heading.kind != KIND:
            raise ValueError
        if heading.format > FORMAT:
            raise TipoffError(
                f"This backup has format {heading.format}, and this Tipoff reads up to {FORMAT}. "
                "Upgrade Tipoff."
            )
        whole = msgpack.decode(data, type=Snapshot)
        if sha256(whole.dump).digest() != whole.checksum:
            raise ValueError
        dump = msgpack.decode(whole.dump, type=Dump)
        swarm = Identity(dump.settings["seed"]).swarm
        contents = CatalogueManifest(0, ["id", "title"], [])
        if signed := dump.settings.get("contents"):
            contents = Verifier(swarm).open(signed, swarm, CatalogueManifest)
        catalogue = assemble(contents, [dump.pages[digest] for digest in contents.pages])
    except (DecodeError, ValueError, KeyError, ProtocolError):
        raise TipoffError(
            "This is not a whole backup of a swarm, so nothing was changed. "
            "Give a file that `tipoff backup` wrote."
        ) from None
    return Backup(dump, swarm, contents, catalogue)


async def _fill(admin: Admin, backup: Backup, held: Dump) -> list[str] | None:
    """Into a store with no swarm, in one step."""
    dump = backup.dump
    # The owner could not tell it in the list, and the tracker would print it again.
    printed = digest_of(admin.printed_secret(dump.settings.get(PRINTED, b"")))
    unused = [it for it in dump.tickets if not it.flaw(time.time())]
    closing = [replace(it, closed=True) for it in unused if it.digest == printed]
    tickets = list({it.digest: it for it in (*dump.tickets, *closing)}.values())
    new = replace(dump, versions=dump.versions.next_epoch(), tickets=tickets)
    if not await admin.store.merge(new, held.versions.epochs):
        return None
    closed = "The invite that the tracker had printed is closed. Send a new one if it was unused."
    return _after_a_loss(tickets) + [closed] * len(closing)


async def _merge(admin: Admin, backup: Backup, held: Dump) -> list[str] | None:
    """Over the same swarm. Who may take part stays as it is, and the catalogue goes back."""
    store, redo = admin.store, []
    tickets, members = _missing_tickets(backup.dump, held), _missing_members(backup.dump, held)
    if len({it.key for it in (*held.members, *members) if it.revoked}) > limits.REVOCATIONS:
        raise TooManyRevocations
    if tickets or members:  # The store is older than the backup, so may have lost later news too.
        theirs = backup.dump.versions
        versions = held.versions.next_epoch(theirs.revocations, lost=theirs.epoch)
        sightings = backup.dump.sightings
        seen = {it.key: sightings[it.key] for it in members if it.key in sightings}
        if not await store.merge(Dump(versions, {}, tickets, members, seen), held.versions.epochs):
            return None
        redo = _after_a_loss(await store.tickets())
    for name in STARTUP_FILE_SETTINGS:
        await store.set_setting(name, backup.dump.settings.get(name, b""))
    while True:
        version = max((await store.versions()).catalogue, backup.contents.version) + 1
        try:
            _, before = await admin.catalogue()
        except (TipoffError, ProtocolError):  # A damaged catalogue is a reason to restore.
            before = backup.catalogue
        signed = admin.identity.sign(replace(backup.contents, version=version))
        if await store.publish(version, signed, backup.dump.pages):
            return await asyncio.to_thread(_undone, before, backup.catalogue) + redo


def _missing_tickets(backup: Dump, held: Dump) -> list[Ticket]:
    tickets = {it.digest: it for it in held.tickets}
    return [
        it
        for it in backup.tickets
        if (own := tickets.get(it.digest)) is None
        or it.revoked > own.revoked
        or it.closed > own.closed
        or (it.uses_left or 0) < (own.uses_left or 0)
    ]


def _missing_members(backup: Dump, held: Dump) -> list[Enrolment]:
    members, now = {it.key: it for it in held.members}, time.time()

    def is_missing(it: Enrolment) -> bool:
        own = members.get(it.key)
        if it.until is not None and (own is None or own.joined != it.joined):
            return own is None and it.until > now  # If not, it has expired since.
        return own is None or it.revoked > own.revoked or it.shelf.version > own.shelf.version

    return list(filter(is_missing, backup.members))


def _after_a_loss(tickets: Sequence[Ticket]) -> list[str]:
    redo = [
        "Members who joined since the backup come back by themselves when they next announce. "
        "Check those marked recovered in `tipoff members`.",
        "Revocations made since come back from members who had heard of them. "
        "Check `tipoff members`, and revoke again anyone who should not be there.",
        "Invites made since no longer work. Make new ones for those who have yet to join.",
        "Catalogue changes and proposals made since are gone. Make the changes again: "
        "members' ratings of the missing products wait, and return with them.",
    ]
    if unused := [it.label for it in tickets if not it.flaw(time.time())]:
        redo.append(
            f"These invites are open, and may have been used or revoked since: {some_of(unused)}. "
            "`tipoff revoke --invite ID` closes one, and removes those whom it admitted."
        )
    return redo


def _undone(before: Catalogue, after: Catalogue) -> list[str]:
    gone, offered, edited = [], [], []
    for product in range(before.size):
        place, was_offered = after.find(before.name(product)), product not in before.retired
        if place is None or place in after.retired:
            gone += [product] * was_offered
        elif not was_offered:
            offered.append(product)
        elif any(
            cells[product] != (after.columns[name][place] if name in after.columns else "")
            for name, cells in before.columns.items()
        ):
            edited.append(product)
    advice = (
        (gone, "These products are no longer offered: {}. `tipoff catalog add` brings them back."),
        (offered, "These products are offered again: {}. `tipoff catalog retire` takes them away."),
        (edited, "These products have lost later edits: {}. `tipoff catalog add` redoes them."),
    )
    return [
        line.format(some_of([f"{before.titles[at]} ({before.ids[at]})" for at in products]))
        for products, line in advice
        if products
    ]
