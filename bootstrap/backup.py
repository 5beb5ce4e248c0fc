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
from bootstrap.catalogue import CLUB_SETTINGS, STARTUP_SETTINGS, lost_changes, some_of
from bootstrap.identity import TrackerIdentity
from bootstrap.names import NAMES, NameTable
from bootstrap.store import open_store, remember_swarm
from bootstrap.store.base import Dump, InviteRecord, MemberRecord, TooManyRevocations
from bootstrap.store.sqlite import set_aside_if_damaged
from peer.catalogue import Catalogue
from peer.errors import ProtocolError, TipoffError
from peer.protocol.catalogue import assemble
from peer.protocol.identity import fingerprint
from peer.protocol.statements import CatalogueManifest

KIND = "tipoff swarm"
FORMAT = 1


class BackupHeader(Struct, array_like=True):
    """What every format begins with."""

    kind: str
    format: int


class BackupFile(BackupHeader):
    checksum: bytes
    dump: bytes


class Backup(Struct, frozen=True):
    """A snapshot that has been read and checked."""

    dump: Dump
    swarm: bytes
    manifest: CatalogueManifest
    catalogue: Catalogue


class RestoredSwarm(Struct, frozen=True):
    swarm: str
    members: int
    products: int
    redo: list[str]  # What the owner must do again or check, a sentence or two each.


async def snapshot(admin: Admin) -> bytes:
    """It holds the swarm's private key."""
    dump = msgpack.encode(await admin.store.dump())
    data = msgpack.encode(BackupFile(KIND, FORMAT, sha256(dump).digest(), dump))
    try:
        await asyncio.to_thread(_read, data)
    except TipoffError:
        raise TipoffError(
            "The store's catalogue is damaged, so a backup of it could not be restored. "
            "Run `tipoff restore FILE` with an earlier backup."
        ) from None
    return data


async def restore(folder: Path, url: str | None, data: bytes) -> RestoredSwarm:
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
            elif (other := TrackerIdentity(seed).swarm) == backup.swarm:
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
    return RestoredSwarm(fingerprint(backup.swarm), members, products, redo + done)


def _read(data: bytes) -> Backup:
    try:
        header = msgpack.decode(data, type=BackupHeader)
        if header.kind != KIND:
            raise ValueError
        if header.format > FORMAT:
            raise TipoffError(
                f"This backup has format {header.format}, and this Tipoff reads up to {FORMAT}. "
                "Upgrade Tipoff."
            )
        whole = msgpack.decode(data, type=BackupFile)
        if sha256(whole.dump).digest() != whole.checksum:
            raise ValueError
        dump = msgpack.decode(whole.dump, type=Dump)
        identity = TrackerIdentity(dump.settings["seed"])
        manifest = identity.open_manifest(dump.settings.get("contents", b""))
        catalogue = assemble(manifest, [dump.pages[digest] for digest in manifest.pages])
    except (DecodeError, ValueError, KeyError, ProtocolError):
        raise TipoffError(
            "This is not a whole backup of a swarm, so nothing was changed. "
            "Give a file that `tipoff backup` wrote."
        ) from None
    return Backup(dump, identity.swarm, manifest, catalogue)


async def _fill(admin: Admin, backup: Backup, held: Dump) -> list[str] | None:
    """Into a store with no swarm, in one step."""
    dump = backup.dump
    # The owner could not tell it in the list, and the tracker would print it again.
    printed = digest_of(admin.identity.invite_secret(dump.settings.get(PRINTED, b"")))
    unused = [it for it in dump.invites if not it.refusal_reason(time.time())]
    closing = [replace(it, closed=True) for it in unused if it.digest == printed]
    invites = list({it.digest: it for it in (*dump.invites, *closing)}.values())
    new = replace(dump, versions=dump.versions.next_epoch(), invites=invites)
    if not await admin.store.merge(new, held.versions.epochs):
        return None
    closed = "The invite that the tracker had printed is closed. Send a new one if it was unused."
    return _advice_after_loss(invites) + [closed] * len(closing)


async def _merge(admin: Admin, backup: Backup, held: Dump) -> list[str] | None:
    """Over the same swarm. Who may take part stays as it is, and the catalogue goes back."""
    store, redo = admin.store, []
    invites, members = _missing_invites(backup.dump, held), _missing_members(backup.dump, held)
    if len({it.key for it in (*held.members, *members) if it.revoked}) > limits.REVOCATIONS:
        raise TooManyRevocations
    if invites or members:  # It is older than the backup, so may have lost later changes too.
        theirs = backup.dump.versions
        versions = held.versions.next_epoch(theirs.revocations, lost=theirs.epoch)
        seen = {it.key: last for it in members if (last := backup.dump.last_seen.get(it.key))}
        if not await store.merge(Dump(versions, {}, invites, members, seen), held.versions.epochs):
            return None
        table = NameTable.decode(backup.dump.settings.get(NAMES))
        lost = {it.key for it in members}, {it.digest for it in invites}
        await NameTable.update(store, lambda it: it.merge(table, *lost))
        redo = _advice_after_loss(await store.invites())
    for name in STARTUP_SETTINGS:
        await store.set_setting(name, backup.dump.settings.get(name, b""))
    names = (
        name for name in held.settings | backup.dump.settings if name.startswith(CLUB_SETTINGS)
    )
    additions = {name: backup.dump.settings.get(name, b"") for name in names}
    while True:
        version = max((await store.versions()).catalogue, backup.manifest.version) + 1
        try:
            _, before = await admin.catalogue()
        except (TipoffError, ProtocolError):  # A damaged catalogue is a reason to restore.
            before = backup.catalogue
        signed = admin.identity.sign(replace(backup.manifest, version=version))
        if await store.publish(version, signed, backup.dump.pages, additions):
            return await asyncio.to_thread(lost_changes, before, backup.catalogue) + redo


def _missing_invites(backup: Dump, held: Dump) -> list[InviteRecord]:
    invites = {it.digest: it for it in held.invites}
    return [
        it
        for it in backup.invites
        if (own := invites.get(it.digest)) is None
        or it.revoked > own.revoked
        or it.closed > own.closed
        or (it.uses_left or 0) < (own.uses_left or 0)
    ]


def _missing_members(backup: Dump, held: Dump) -> list[MemberRecord]:
    members, now = {it.key: it for it in held.members}, time.time()

    def is_missing(it: MemberRecord) -> bool:
        own = members.get(it.key)
        if it.until is not None and (own is None or own.joined != it.joined):
            return own is None and it.until > now  # If not, it has expired since.
        return own is None or it.revoked > own.revoked or it.shelf.version > own.shelf.version

    return list(filter(is_missing, backup.members))


def _advice_after_loss(invites: Sequence[InviteRecord]) -> list[str]:
    redo = [
        "Members who joined since the backup come back by themselves when they next announce. "
        "Check those marked recovered in `tipoff members`.",
        "Revocations made since come back from members who had heard of them. "
        "Check `tipoff members`, and revoke again anyone who should not be there.",
        "Invites made since no longer work. Make new ones for those who have yet to join.",
        "Catalogue changes and proposals made since are gone. Make the changes again: "
        "members' ratings of the missing products wait, and return with them.",
    ]
    if unused := [it.label for it in invites if not it.refusal_reason(time.time())]:
        redo.append(
            f"These invites are open, and may have been used or revoked since: {some_of(unused)}. "
            "`tipoff revoke --invite ID` closes one, and removes those whom it admitted."
        )
    return redo
