"""Answers members' questions about the swarm."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from random import Random

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.addresses import AddressPolicy
from bootstrap.admin import Admin, digest_of
from bootstrap.health import Health
from bootstrap.reception import Reception, Visit
from bootstrap.recovery import Recovery
from bootstrap.register import Register
from bootstrap.relay import Relay
from bootstrap.roster import Roster
from bootstrap.store import Enrolment
from peer.bounded import ConcurrencyLimit, RateLimiter, rate_limit_key
from peer.errors import Cause, ProtocolError, RemoteRefusal, TipoffError
from peer.protocol import messages as said
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Gate, Origin, Reply
from peer.protocol.identity import fingerprint
from peer.protocol.link import LinkClient
from peer.protocol.messages import Data, Done
from peer.protocol.statements import (
    UNKNOWN_VERSION,
    Announcement,
    AnnounceReply,
    Membership,
    Sample,
    ShelfRecord,
    Statement,
)
from peer.storage.database import StorageError
from peer.transport.client import Dialer

logger = logging.getLogger(__name__)


class Tracker:
    def __init__(self, admin: Admin, policy: AddressPolicy, dialer: Dialer) -> None:
        self.admin = admin
        self.store = admin.store
        self.clock = time.time
        self.announce_seconds: tuple[float, float] = limits.ANNOUNCE_SECONDS
        self.ephemeral_seconds = limits.EPHEMERAL_SECONDS
        self.questions: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.store_trouble: str | None = None
        self.health = Health()
        # Told of each member whose seat or enrolment this tracker changes.
        self.watchers: list[Callable[[bytes], None]] = []
        self.roster = Roster(Random())
        identity, verifier = admin.identity, admin.verifier
        links = LinkClient(identity, verifier)
        self.reception = Reception(
            self.roster, policy, links, dialer, lambda: self.clock(), self._changed
        )
        self.register = Register(admin, self.roster, self.reception.dismiss)
        self.recovery = Recovery(admin, self.roster, self.register, lambda: self.clock())
        self.relay = Relay(self.roster, self.reception, dialer)
        self.gate = Gate(
            *(identity, verifier, said.TRACKER_QUESTIONS, self.serve, self.reject),
            clock=time.monotonic,
            links=limits.LINKS,
        )
        self.strangers = RateLimiter(limits.JOIN_RATE)
        self.costly = RateLimiter(limits.COSTLY_RATE)
        self._waiting = ConcurrencyLimit(limits.WAITING_AT_ONCE)
        self._claiming = ConcurrencyLimit(limits.CLAIMS_AT_ONCE)

    @property
    def interval(self) -> float:
        """Seconds from one of a member's announcements to the next."""
        shortest, longest = self.announce_seconds
        return min(longest, max(shortest, len(self.roster.seats) / limits.ANNOUNCEMENTS_PER_SECOND))

    @property
    def patience(self) -> float:
        return self.interval * limits.MISSED_ANNOUNCEMENTS

    async def catch_up(self) -> None:
        await self.register.catch_up()

    async def tidy(self) -> None:
        self.reception.dismiss_overdue()
        # Sightings that cannot be written are not kept: each announcement brings a fresh one.
        sightings, self.reception.sightings = self.reception.sightings, {}
        if sightings:
            await self.store.record_sightings(sightings)
        for key in await self.store.expire(self.clock()):
            self.register.remove(key, "expired")
            self._changed(key)

    def reject(self, cause: Cause) -> None:
        self.rejected[cause] += 1

    def note_store(self, error: StorageError | None) -> None:
        """Log the start and the end of trouble, and not each question that it spoils."""
        if error and not self.store_trouble:
            logger.error("%s", error)
        elif self.store_trouble and not error:
            logger.info("The store answers again")
        self.store_trouble = str(error) if error else None

    def serve(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        self.questions[type(question).__name__] += 1
        if isinstance(question, said.Ping):
            return Done()
        if caller.key in self.roster.members:
            return self._serve_member(caller, question, origin)
        return self._serve_stranger(caller, question, origin)

    def _serve_member(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        key, roster = caller.key, self.roster
        match question:
            case said.AskSample(count=count, offline_too=offline_too):
                network = self.reception.network_of(key, origin.address)
                drawn = roster.sample(count, key, network, offline_too)
                return Data(self.admin.identity.sign_sample(*drawn))
            case said.Announce():
                return self._announce(caller, question, origin)
            case said.Relay(to=member, envelope=envelope):
                return self._carry(key, member, envelope)
            case said.Locate(members=members):
                network = self.reception.network_of(key, origin.address)
                return self._signed(Sample(len(members), roster.contacts(members, network)))
            case said.AskContents():
                return self.register.contents.reply
            case said.AskRevocations():
                self.costly.charge(key)
                return self.register.revocations.reply
            case said.Attach():
                self.reception.attach(caller, origin.socket, self.patience)
            case said.Goodbye():
                self.reception.dismiss(key)
            case said.AskPage() | said.Propose() | said.Leave():
                return self._serve_from_store(key, question)
            case said.Recover() | said.RecoverRevocations():
                self.costly.charge(key)
                return self._serve_from_store(key, question)
        return Done()

    async def _serve_stranger(self, caller: Caller, question: Message, origin: Origin) -> Message:
        """It is joining, or it joined at another replica a moment ago, or it is turned away."""
        key = caller.key
        self.strangers.charge(rate_limit_key(origin.address))
        if isinstance(question, said.Recover):
            self.costly.charge(key)
            return await self._serve_from_store(key, question)
        enrolment: Enrolment | None
        try:
            if isinstance(question, said.Join):
                if len(self.roster.members) >= limits.MEMBERS:
                    raise RemoteRefusal("swarm_full")
                digest, now = digest_of(question.secret), self.clock()
                enrolment = await self.store.admit(digest, key, now, self.ephemeral_seconds)
            elif (enrolment := await self.store.member(key)) is None:
                raise RemoteRefusal(
                    Cause.NOT_A_MEMBER
                )  # Routine: a peer announces before it joins.
        except StorageError as error:
            raise self._store_failed(error) from None
        if not self.register.enrol(enrolment):
            raise ProtocolError(Cause.REVOKED)
        if isinstance(question, said.Join):
            logger.info("%s joined", fingerprint(key))
            self._changed(key)
        reply = self._serve_member(caller, question, origin)
        return reply if isinstance(reply, Message) else await reply

    async def _serve_from_store(self, key: bytes, question: Message) -> Message:
        try:
            with self._waiting.turn(key):
                match question:
                    case said.AskPage(digest=digest):
                        if (page := await self.store.page(digest)) is None:
                            raise RemoteRefusal("no_such_page")
                        return Data(page)
                    case said.Propose(products=products):
                        self.costly.charge(key)
                        await self._propose(key, [dict(pairs) for pairs in products])
                    case said.Leave():
                        if len(self.register.revoked) >= limits.REVOCATIONS_FOR_LEAVING:
                            raise RemoteRefusal("too_many_revocations")
                        await self.store.revoke([key])
                        await self.catch_up()
                    case said.Recover(standing=signed):
                        before = self.roster.members.get(key)
                        self._adopt(key, await self.recovery.take_standing(key, signed), before)
                    case said.RecoverRevocations(part=part):
                        await self.recovery.take_revocations(part)
        except StorageError as error:
            raise self._store_failed(error) from None
        return Done()

    async def _carry(self, sender: bytes, member: bytes, envelope: bytes) -> Data:
        return Data(await self.relay.carry(sender, member, envelope))

    async def _announce(self, caller: Caller, question: said.Announce, origin: Origin) -> Data:
        key, roster, register, signed = (
            caller.key,
            self.roster,
            self.register,
            question.announcement,
        )
        interval, earlier, visit = self.interval, self.reception.visits.get(key), None
        if earlier and earlier.announced and earlier.announced[0] == signed:
            asked = earlier.announced[1]
        else:
            asked = self.admin.verifier.open(signed, key, Announcement)
        # Before it is seated, so that it is not handed out with the version that it replaces.
        claimed = await self._claim(key, question.claim) if question.claim else None
        enrolment, now = self._current(key), int(self.clock())
        if asked.port is not None:
            visit = await self.reception.receive(caller, asked, origin.address, self.patience)
            visit.announced = signed, asked
        self.reception.note_seen(key)
        ending = enrolment.until is not None and enrolment.until - now < self.ephemeral_seconds / 2
        if ending and not self.store_trouble:
            with suppress(StorageError):  # There are hours left in which to try again.
                await self.store.renew(key, until := now + self.ephemeral_seconds)
                register.enrol(replace(self._current(key), until=until))
        enrolment = self._current(key)
        membership, record = self._credentials(enrolment, visit)
        standing = AnnounceReply(
            now=now,
            interval=interval,
            membership=membership,
            route=visit.route if visit else "none",
            detail=visit.detail if visit else "it is not listening",
            catalogue=register.contents.number,
            revocations=register.revocations.number,
            live=len(roster.seats),
            members=len(roster.members),
            keepers=roster.keepers(self.reception.network_of(key, origin.address)),
            catalogue_digest=register.contents.digest,
            revocations_digest=register.revocations.digest,
            shelf=claimed or enrolment.shelf,
            record=record,
        )
        return self._signed(standing)

    async def _claim(self, key: bytes, claim: said.ShelfClaim) -> ShelfRecord | None:
        """The record as the store then has it, or None if the store is down."""
        before = self._current(key)
        try:
            with self._claiming.turn(key):
                if claim.version < UNKNOWN_VERSION:
                    stored = await self.store.claim(key, claim)
                else:
                    stored = await self.store.member(key)
        except StorageError as error:
            self.note_store(error)
            return None
        return self._adopt(key, stored, before).shelf

    def _adopt(self, key: bytes, stored: Enrolment | None, before: Enrolment | None) -> Enrolment:
        """Bring memory, here and at other replicas, to what the store has just said."""
        if stored is None:
            self.register.remove(key, "is no longer a member")
            raise RemoteRefusal(Cause.NOT_A_MEMBER)
        if not self.register.enrol(stored, before):
            raise RemoteRefusal(Cause.REVOKED)
        self._changed(key)
        return stored

    def _current(self, key: bytes) -> Enrolment:
        """A member can be removed while its question waits."""
        if (enrolment := self.roster.members.get(key)) is None:
            raise RemoteRefusal(
                Cause.REVOKED if key in self.register.revoked else Cause.NOT_A_MEMBER
            )
        return enrolment

    def _credentials(self, enrolment: Enrolment, visit: Visit | None) -> tuple[bytes, bytes]:
        """The signed membership and the sealed record."""
        epoch = self.register.versions.epoch
        facts = enrolment.until, enrolment.joined, epoch
        if visit and visit.credentials and visit.credentials[0] == facts:
            return visit.credentials[1:]
        membership = self.admin.identity.sign(Membership(enrolment.key, enrolment.until))
        record = self.admin.evidence.seal(enrolment, epoch)
        if visit:
            visit.credentials = facts, membership, record
        return membership, record

    async def _propose(self, key: bytes, rows: list[dict[str, str]]) -> None:
        from tipoff.files.tables import catalogue_of  # Few trackers ever need the table reader.

        try:
            products = catalogue_of(rows)
        except TipoffError:
            raise ProtocolError(Cause.MALFORMED) from None
        by_id = {products.ids[each]: products.row(each) for each in range(products.size)}
        if not await self.store.propose(key, by_id):
            raise RemoteRefusal("too_many_proposals")

    def _store_failed(self, error: StorageError) -> RemoteRefusal:
        self.note_store(error)
        return RemoteRefusal("storage")

    def _changed(self, key: bytes) -> None:
        for watcher in self.watchers:
            watcher(key)

    def _signed(self, statement: Statement) -> Data:
        return Data(self.admin.identity.sign(statement))
