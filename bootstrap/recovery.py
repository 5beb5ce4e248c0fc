"""Takes back from members what a restore has lost.

A tracker is not told when its files are put back from a backup, so it goes by evidence. It
believes only what it signed or tagged itself, and evidence that is shown again changes nothing.
"""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.admin import Admin
from bootstrap.evidence import MemberRecord
from bootstrap.register import Register
from bootstrap.roster import Roster
from bootstrap.store import Dump, Enrolment, Ticket, Versions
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
    def __init__(
        self, admin: Admin, roster: Roster, register: Register, clock: Callable[[], float]
    ) -> None:
        self._admin = admin
        self._store = admin.store
        self._roster = roster
        self._register = register
        self._clock = clock

    async def take_standing(self, key: bytes, signed: bytes) -> Enrolment:
        """Returns the caller as the store then has it."""
        admin = self._admin
        standing = admin.verifier.open(signed, admin.identity.key, AnnounceReply)
        membership = admin.verifier.open(standing.membership, admin.identity.key, Membership)
        if membership.member != key:
            raise ProtocolError(Cause.WRONG_IDENTITY, "the standing is another member's")
        record = admin.evidence.unseal(standing.record, key) if standing.record else None
        stored, lasting = await self._store.member(key), membership.until is None
        if stored and stored.revoked:
            raise RemoteRefusal(Cause.REVOKED)
        lost = _member_is_behind(stored, lasting, standing, record)
        record = record or MemberRecord("", b"", standing.now)
        await self._weigh(standing, record.epoch, lost or await self._catalogue_is_behind(standing))
        if stored is None:
            if not lasting:
                raise RemoteRefusal(Cause.NOT_A_MEMBER)
            stored = await self._readmit(key, record, standing.shelf or ShelfRecord())
        return stored

    async def take_revocations(self, part: RevocationPart) -> None:
        if not self._admin.evidence.is_genuine(part):
            raise ProtocolError(Cause.BAD_SIGNATURE)
        while True:
            await self._register.catch_up()
            versions = self._register.versions
            members, tickets = self._to_revoke(part), await self._to_close(part)
            if not members and not tickets:
                return
            if len(self._register.revoked) + len(members) > limits.REVOCATIONS:
                raise RemoteRefusal("too_many_revocations")
            # An ephemeral key drops off the list by itself, and may then join again.
            proof = part.kind != "ephemeral" or part.number > versions.revocations
            restored = proof and part.number >= versions.epoch_start
            new = versions.next_epoch(part.number) if restored else _past(versions, part.number)
            if await self._merge(Dump(new, tickets=tickets, members=members), versions):
                break
        for member in members:
            logger.warning("Recovered the revocation of %s", _label(member))
        for ticket in tickets:
            logger.warning("Closed the invite %s again", ticket.label)

    async def _catalogue_is_behind(self, standing: AnnounceReply) -> bool:
        version, signed = await self._admin.signed_contents()
        if standing.catalogue == version:
            return standing.catalogue_digest not in (b"", content_digest(signed))
        return standing.catalogue > version

    async def _weigh(self, standing: AnnounceReply, epoch: bytes, behind: bool) -> None:
        """Begin an epoch if the standing proves a restore that the store does not know of.

        Two revocation lists of one number prove nothing, since ephemeral keys drop off by
        themselves. If one names somebody who is lost, `take_revocations` will hear of it.
        """
        while True:
            versions = await self._store.versions()
            if versions.has_ended(epoch):
                if standing.revocations < versions.revocations:
                    return
                new = _past(versions, standing.revocations)
            elif behind or epoch != versions.epoch or standing.revocations > versions.revocations:
                new = versions.next_epoch(standing.revocations, lost=epoch)
            else:
                return
            if await self._merge(Dump(new), versions):
                return

    async def _merge(self, dump: Dump, versions: Versions) -> bool:
        if merged := await self._store.merge(dump, versions.epochs):
            if dump.versions.epochs != versions.epochs:
                logger.warning(RESTORED)
            await self._register.catch_up()
        return merged

    async def _readmit(self, key: bytes, record: MemberRecord, shelf: ShelfRecord) -> Enrolment:
        if len(self._roster.members) >= limits.MEMBERS:
            raise RemoteRefusal("swarm_full")
        shelf = replace(shelf, confirmed=False)  # This may not be its latest standing.
        member = Enrolment(key, record.name, record.ticket, record.joined, None, False, True, shelf)
        if (stored := await self._store.readmit(member)) == member:
            logger.warning("Recovered the member %s", _label(member))
        return stored

    def _to_revoke(self, part: RevocationPart) -> list[Enrolment]:
        members, revoked = self._roster.members, self._register.revoked
        keys = [key for key in part.listed() if key not in revoked]
        match part.kind:
            case "members":
                now = self._clock()
                found = [members.get(key) or Enrolment(key, "", b"", now, None) for key in keys]
            case "ephemeral":
                found = [it for key in keys if (it := members.get(key)) and it.until is not None]
            case "invites":
                found = []
        return [replace(it, revoked=True, recovered=True) for it in found]

    async def _to_close(self, part: RevocationPart) -> list[Ticket]:
        """Closed and not revoked: the invite may have been listed for one of several members."""
        if part.kind != "invites":
            return []
        listed = set(part.listed())
        return [
            replace(it, closed=True)
            for it in await self._store.tickets()
            if it.digest[:INVITE_BYTES] in listed
            if not (it.revoked or it.closed or it.uses_left == 0)
        ]


def _member_is_behind(
    stored: Enrolment | None, lasting: bool, standing: AnnounceReply, record: MemberRecord | None
) -> bool:
    if stored is None or (record and record.joined != stored.joined):
        return lasting  # An ephemeral member expires and joins anew with no restore.
    return standing.shelf is not None and standing.shelf.version > stored.shelf.version


def _past(versions: Versions, number: int) -> Versions:
    return replace(versions, revocations=number + 1)


def _label(member: Enrolment) -> str:
    return fingerprint(member.key) + (f" ({member.name})" if member.name else "")
