"""Takes back from members what a restore has lost.

A tracker is not told when its files are put back from a backup, so it infers that from what
members hand back. It believes only what it signed or tagged itself, and a repeat changes nothing.
"""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.admin import Admin
from bootstrap.identity import SealedRecord
from bootstrap.members import MemberTable
from bootstrap.store.base import Dump, InviteRecord, MemberRecord, Versions
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.protocol.identity import fingerprint
from peer.protocol.statements import (
    INVITE_BYTES,
    AnnounceReply,
    Membership,
    RevocationPart,
    ShelfRecord,
    content_digest,
)

logger = logging.getLogger(__name__)

RESTORED = (
    "The store has gone back to an earlier state, as after a restore. Members and revocations "
    "come back from peers as they announce: check those marked recovered in `tipoff members`. "
    "Redo what else you did since the backup: catalogue changes, invites, and revocations that "
    "no member had heard of yet. An invite that was used since may be open again: see "
    "`tipoff invites`."
)


class Recovery:
    def __init__(self, admin: Admin, members: MemberTable, clock: Callable[[], float]) -> None:
        self._admin = admin
        self._store = admin.store
        self._members = members
        self._clock = clock

    async def recover_member(self, key: bytes, signed: bytes) -> MemberRecord:
        """From the last announce reply that it was given. Returns it as the store then has it."""
        identity = self._admin.identity
        reply = identity.verifier.open(signed, identity.key, AnnounceReply)
        membership = identity.verifier.open(reply.membership, identity.key, Membership)
        if membership.member != key:
            raise ProtocolError(Cause.WRONG_IDENTITY, "the announce reply is another member's")
        record = identity.unseal(reply.record, key) if reply.record else None
        stored, lasting = await self._store.member(key), membership.until is None
        if stored and stored.revoked:
            raise RemoteRefusal(Cause.REVOKED)
        lost = _member_is_behind(stored, lasting, reply, record)
        record = record or SealedRecord("", b"", reply.now)
        behind = lost or await self._catalogue_is_behind(reply)
        await self._detect_restore(reply, record.epoch, behind)
        if stored is None:
            if not lasting:
                raise RemoteRefusal(Cause.NOT_A_MEMBER)
            stored = await self._readmit(key, record, reply.shelf or ShelfRecord())
        return stored

    async def recover_revocations(self, part: RevocationPart) -> None:
        if not self._admin.identity.is_genuine(part):
            raise ProtocolError(Cause.BAD_SIGNATURE)
        while True:
            await self._members.catch_up()
            versions = self._members.versions
            members, invites = self._to_revoke(part), await self._to_close(part)
            if not members and not invites:
                return
            if len(self._members.revoked) + len(members) > limits.REVOCATIONS:
                raise RemoteRefusal("too_many_revocations")
            # An ephemeral key drops off the list by itself, and may then join again.
            proof = part.kind != "ephemeral" or part.number > versions.revocations
            restored = proof and part.number >= versions.epoch_start
            new = versions.next_epoch(part.number) if restored else _above(versions, part.number)
            if await self._merge(Dump(new, invites=invites, members=members), versions):
                break
        for member in members:
            logger.warning("Recovered the revocation of %s", _label(member))
        for invite in invites:
            logger.warning("Closed the invite %s again", invite.label)

    async def _catalogue_is_behind(self, reply: AnnounceReply) -> bool:
        manifest, signed = await self._admin.manifest()
        if reply.catalogue == manifest.version:
            return reply.catalogue_digest not in (b"", content_digest(signed))
        return reply.catalogue > manifest.version

    async def _detect_restore(self, reply: AnnounceReply, epoch: bytes, behind: bool) -> None:
        """Begin an epoch if the reply proves a restore that the store does not know of.

        Two revocation lists of one number prove nothing, since ephemeral keys drop off by
        themselves. If one names somebody who is lost, `recover_revocations` will be told.
        """
        while True:
            versions = await self._store.versions()
            if versions.has_ended(epoch):
                if reply.revocations < versions.revocations:
                    return
                new = _above(versions, reply.revocations)
            elif behind or epoch != versions.epoch or reply.revocations > versions.revocations:
                new = versions.next_epoch(reply.revocations, lost=epoch)
            else:
                return
            if await self._merge(Dump(new), versions):
                return

    async def _merge(self, dump: Dump, versions: Versions) -> bool:
        if merged := await self._store.merge(dump, versions.epochs):
            if dump.versions.epochs != versions.epochs:
                logger.warning(RESTORED)
            await self._members.catch_up()
        return merged

    async def _readmit(self, key: bytes, record: SealedRecord, shelf: ShelfRecord) -> MemberRecord:
        if len(self._members.records) >= limits.MEMBERS:
            raise RemoteRefusal("swarm_full")
        shelf = replace(shelf, confirmed=False)  # This may not be its latest reply.
        member = MemberRecord(
            key, record.name, record.invite, record.joined, None, False, True, shelf
        )
        if (stored := await self._store.readmit(member)) == member:
            logger.warning("Recovered the member %s", _label(member))
        return stored

    def _to_revoke(self, part: RevocationPart) -> list[MemberRecord]:
        members, revoked = self._members.records, self._members.revoked
        keys = [key for key in part.listed() if key not in revoked]
        match part.kind:
            case "members":
                now = self._clock()
                found = [members.get(key) or MemberRecord(key, "", b"", now, None) for key in keys]
            case "ephemeral":
                found = [it for key in keys if (it := members.get(key)) and it.until is not None]
            case "invites":
                found = []
        return [replace(it, revoked=True, recovered=True) for it in found]

    async def _to_close(self, part: RevocationPart) -> list[InviteRecord]:
        """Closed and not revoked: the invite may have been listed for one of several members."""
        if part.kind != "invites":
            return []
        listed = set(part.listed())
        return [
            replace(it, closed=True)
            for it in await self._store.invites()
            if it.digest[:INVITE_BYTES] in listed
            if not (it.revoked or it.closed or it.uses_left == 0)
        ]


def _member_is_behind(
    stored: MemberRecord | None, lasting: bool, reply: AnnounceReply, record: SealedRecord | None
) -> bool:
    if stored is None or (record and record.joined != stored.joined):
        return lasting  # An ephemeral member expires and joins anew with no restore.
    return reply.shelf is not None and reply.shelf.version > stored.shelf.version


def _above(versions: Versions, number: int) -> Versions:
    return replace(versions, revocations=number + 1)


def _label(member: MemberRecord) -> str:
    return fingerprint(member.key) + (f" ({member.name})" if member.name else "")
