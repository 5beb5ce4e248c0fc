"""Answers members' questions about the swarm."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.addresses import AddressPolicy
from bootstrap.admin import Admin, digest_of
from bootstrap.catalogue import ProposalReader
from bootstrap.club import Club, EditorFactory
from bootstrap.members import MemberTable
from bootstrap.names import NameTable
from bootstrap.reachability import Reachability, Session
from bootstrap.recovery import Recovery
from bootstrap.relay import RelayServer
from bootstrap.store.base import MemberRecord
from peer.bounded import ConcurrencyLimit, RateLimiter, rate_limit_key
from peer.errors import Cause, ProtocolError, RemoteRefusal, TipoffError
from peer.protocol import messages, statements
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Gate, Origin, Reply
from peer.protocol.identity import fingerprint
from peer.protocol.link import LinkClient
from peer.protocol.messages import Data, Done, ShelfClaim
from peer.storage.database import StorageError
from peer.transport.client import Dialer
from peer.transport.server import Metric

logger = logging.getLogger(__name__)


class Health:
    """Keeps background work going through failures that nobody foresaw, and tells of them."""

    def __init__(self) -> None:
        self.failing: set[str] = set()
        self.store_down = False
        self._log_rate = RateLimiter(limits.LOG_RATE)

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """One round of a loop. If it fails, the tracker is unhealthy until a round succeeds."""
        try:
            yield
            self.failing.discard(work)
        except Exception:
            self.failing.add(work)
            if self._log_rate.allows(work):
                logger.exception("A failure in %s. It will be tried again.", work)

    def report(self, work: str, *, working: bool) -> None:
        (self.failing.discard if working else self.failing.add)(work)

    def report_store(self, error: StorageError | None) -> None:
        """Log the start and the end of an outage, and not each question that it spoils."""
        if error and not self.store_down:
            logger.error("%s", error)
        elif self.store_down and not error:
            logger.info("The store answers again")
        self.store_down = error is not None


class Tracker:
    def __init__(
        self,
        admin: Admin,
        policy: AddressPolicy,
        dialer: Dialer,
        read_proposals: ProposalReader,
        club: EditorFactory | None = None,
    ) -> None:
        self.admin = admin
        self.store = admin.store
        self.identity = identity = admin.identity
        self.clock = time.time
        self.announce_seconds: tuple[float, float] = limits.ANNOUNCE_SECONDS
        self.questions: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.other_metrics: Callable[[], list[Metric]] = list  # Those of a keeper in this process.
        self.health = Health()
        self.members = MemberTable(admin)
        links = LinkClient(identity, identity.verifier)
        self.reachability = Reachability(self.members, policy, links, dialer, lambda: self.clock())
        self.recovery = Recovery(admin, self.members, lambda: self.clock())
        self.relay = RelayServer(self.members, self.reachability, dialer, admin.store.bus)
        self.gate = Gate(
            *(identity, identity.verifier, messages.TRACKER_QUESTIONS, self.serve, self.reject),
            clock=time.monotonic,
            links=limits.LINKS,
        )
        self.strangers = RateLimiter(limits.JOIN_RATE)
        self.costly = RateLimiter(limits.COSTLY_RATE)
        self._naming = RateLimiter(limits.NAMING_RATE)
        self._waiting = ConcurrencyLimit(limits.WAITING_AT_ONCE)
        self._claiming = ConcurrencyLimit(limits.CLAIMS_AT_ONCE)
        self._read_proposals = read_proposals
        self._club = Club(admin, club) if club else None

    @property
    def interval(self) -> float:
        """Seconds from one of a member's announcements to the next."""
        shortest, longest = self.announce_seconds
        return min(longest, max(shortest, len(self.members.live) / limits.ANNOUNCEMENTS_PER_SECOND))

    @property
    def session_ttl(self) -> float:
        return self.interval * limits.MISSED_ANNOUNCEMENTS

    async def catch_up(self) -> None:
        await self.members.catch_up()

    async def clean_up(self) -> None:
        self.reachability.end_expired()
        # What cannot be written is not kept: each announcement brings a fresh record.
        seen, self.reachability.last_seen = self.reachability.last_seen, {}
        if seen:
            await self.store.record_last_seen(seen)
        for key in await self.store.expire(self.clock()):
            self.members.remove(key, "expired")
            self.members.notify(key)
        if any(it.until <= self.clock() for it in self.members.names.replacements):
            await self._change_names(lambda names: names.expire(self.clock()))

    def reject(self, cause: Cause) -> None:
        self.rejected[cause] += 1

    def serve(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        self.questions[type(question).__name__] += 1
        if isinstance(question, messages.Ping):
            return Done()
        if caller.key in self.members.records:
            return self._serve_member(caller, question, origin)
        return self._serve_stranger(caller, question, origin)

    def _serve_member(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        """What memory can answer is answered at once, with no task."""
        key = caller.key
        match question:
            case messages.AskSample(count, offline_too, latest):
                network = self.reachability.network_of(key, origin.address)
                if latest:
                    contacts = self.members.latest(count, key, network)
                    return Data(self.identity.sign(statements.Sample(len(contacts), contacts)))
                drawn = self.members.sample(count, key, network, offline_too)
                return Data(self.identity.sign_sample(*drawn))
            case messages.Announce():
                return self._announce(caller, question, origin)
            case messages.Have():
                self.reachability.set_latest(key, question)
            case messages.Relay(member, envelope):
                return self._relay(key, member, envelope)
            case messages.Locate(keys, brief):
                network = self.reachability.network_of(key, origin.address)
                contacts = [self.members.contact(each, network) for each in keys]
                if brief:
                    contacts = [statements.Contact(it.key, version=it.version) for it in contacts]
                return Data(self.identity.sign(statements.Sample(len(keys), contacts)))
            case messages.AskManifest():
                return Data(self.members.manifest.signed)
            case messages.AskRevocations():
                self.costly.charge(key)
                return Data(self.members.revocations.signed)
            case messages.AskNames(have) if have != self.members.signed_names.digest:
                self.costly.charge(key)
                return Data(self.members.signed_names.signed)
            case messages.SetName() | messages.Succeeded():
                self._naming.charge(key)
                return self._serve_from_store(key, question)
            case messages.Attach():
                self.reachability.attach(caller, origin.socket, self.session_ttl)
            case messages.Goodbye():
                self.reachability.end_session(key)
            case messages.AskPage() | messages.Leave():
                return self._serve_from_store(key, question)
            case (
                messages.Propose()
                | messages.Add()
                | messages.Recover()
                | messages.RecoverRevocations()
            ):
                self.costly.charge(key)
                return self._serve_from_store(key, question)
        return Done()

    async def _serve_stranger(self, caller: Caller, question: Message, origin: Origin) -> Message:
        """It is joining, or it joined at another replica a moment ago, or it is turned away."""
        key = caller.key
        self.strangers.charge(rate_limit_key(origin.address))
        if isinstance(question, messages.Join):
            await self._join(key, question.secret)
        elif not isinstance(question, messages.Recover):
            with self._using_store():
                member = await self.store.member(key)
            if member is None:  # Routine: a peer announces before it joins.
                raise RemoteRefusal(Cause.NOT_A_MEMBER)
            if not self.members.put(member):
                raise ProtocolError(Cause.REVOKED)
        reply = self._serve_member(caller, question, origin)
        return reply if isinstance(reply, Message) else await reply

    async def _serve_from_store(self, key: bytes, question: Message) -> Message:
        with self._using_store(), self._waiting.slot(key):
            match question:
                case messages.AskPage(digest):
                    if (page := await self.store.page(digest)) is None:
                        raise RemoteRefusal("no_such_page")
                    return Data(page)
                case messages.Propose(products):
                    await self._propose(key, [dict(pairs) for pairs in products])
                case messages.Add(products):
                    if not (self._club and self._may_add(self._current(key))):
                        raise RemoteRefusal("not_a_club")
                    try:
                        await self._club.add(key, [dict(pairs) for pairs in products])
                    finally:
                        await self.catch_up()
                case messages.Leave():
                    if len(self.members.revoked) >= limits.REVOCATIONS_FOR_LEAVING:
                        raise RemoteRefusal("too_many_revocations")
                    await self.store.revoke([key])
                    await self.catch_up()
                case messages.Recover(signed):
                    before = self.members.records.get(key)
                    self._adopt(key, await self.recovery.recover_member(key, signed), before)
                case messages.RecoverRevocations(part):
                    await self.recovery.recover_revocations(part)
                case messages.SetName(name):
                    await self.catch_up()
                    member, revoked = self._current(key), self.members.revoked
                    await self._change_names(lambda names: names.set_name(member, name, revoked))
                case messages.Succeeded(former):
                    member = self._current(key)
                    await self._change_names(lambda names: names.end_replacing(member, former))
        return Done()

    async def _change_names(self, change: Callable[[NameTable], None]) -> None:
        await NameTable.update(self.store, change)
        await self.catch_up()

    async def _succession(self, member: MemberRecord) -> bytes:
        """Signed, if the member replaces a lost key. Its first announcement moves the name."""
        if not (awaiting := self.members.names.awaiting(member)):
            return b""
        if any(it.name for it in awaiting):
            try:
                await self._change_names(lambda names: names.take_over(member))
            except StorageError:
                return b""
        lost = awaiting[-1]
        return self.identity.sign(statements.Succession(member.key, lost.former, lost.version))

    async def _join(self, key: bytes, secret: bytes) -> None:
        if len(self.members.records) >= limits.MEMBERS:
            raise RemoteRefusal("swarm_full")
        with self._using_store():
            digest = digest_of(secret)
            member = await self.store.admit(digest, key, self.clock(), limits.EPHEMERAL_SECONDS)
            if member.until is None:  # It may replace a key that was revoked a moment ago.
                await self.catch_up()
        if not self.members.put(member):
            raise ProtocolError(Cause.REVOKED)
        logger.info("%s joined", fingerprint(key))
        self.members.notify(key)

    async def _relay(self, sender: bytes, member: bytes, envelope: bytes) -> Data:
        return Data(await self.relay.relay(sender, member, envelope))

    async def _announce(self, caller: Caller, question: messages.Announce, origin: Origin) -> Data:
        key, signed, members = caller.key, question.announcement, self.members
        interval, earlier, session = self.interval, self.reachability.sessions.get(key), None
        if earlier and earlier.announced and earlier.announced[0] == signed:
            asked = earlier.announced[1]
        else:
            asked = self.identity.verifier.open(signed, key, statements.Announcement)
        # Before it is online, so that it is not handed out with the version that it replaces.
        claimed = await self._claim(key, question.claim) if question.claim else None
        until, now = self._current(key).until, int(self.clock())
        if asked.port is not None:
            ttl = self.session_ttl
            session = await self.reachability.announce(caller, asked, origin.address, ttl)
            session.announced = signed, asked
        self.reachability.note_seen(key)
        ending = until is not None and until - now < limits.EPHEMERAL_SECONDS / 2
        if ending and not self.health.store_down:
            with suppress(StorageError):  # There are hours left in which to try again.
                await self.store.renew(key, until := now + limits.EPHEMERAL_SECONDS)
                members.put(replace(self._current(key), until=until))
        succession = await self._succession(self._current(key))
        member = self._current(key)
        membership, record = self._credentials(member, session)
        now, milliseconds = divmod(int(self.clock() * 1000), 1000)
        network = self.reachability.network_of(key, origin.address)
        reply = statements.AnnounceReply(
            now=now,
            interval=interval,
            membership=membership,
            route=session.route if session else "none",
            detail=session.detail if session else "it is not listening",
            catalogue=members.manifest.number,
            revocations=members.revocations.number,
            live=len(members.live),
            members=len(members.records),
            keepers=members.keepers(network),
            catalogue_digest=members.manifest.digest,
            revocations_digest=members.revocations.digest,
            shelf=(claimed or member).shelf,
            record=record,
            may_add=self._may_add(member),
            own_keepers=members.own_keepers,
            name=members.names.names.get(key, ""),
            succession=succession,
            slices=members.slices,
            carriers=tuple(members.carriers(network)),
            latest=session.have.version if session else 0,
            milliseconds=milliseconds,
        )
        return Data(self.identity.sign(reply))

    async def _claim(self, key: bytes, claim: ShelfClaim) -> MemberRecord | None:
        """The member as the store then has it, or None if the store is down."""
        before = self._current(key)
        try:
            with self._claiming.slot(key):
                if claim.version < statements.UNKNOWN_VERSION:
                    stored = await self.store.claim(key, claim)
                else:
                    stored = await self.store.member(key)
        except StorageError as error:
            self.health.report_store(error)
            return None
        self._adopt(key, stored, before)
        return stored

    def _adopt(self, key: bytes, stored: MemberRecord | None, before: MemberRecord | None) -> None:
        """Bring memory, here and at other replicas, to what the store has just said."""
        if stored is None:
            self.members.remove(key)
            raise RemoteRefusal(Cause.NOT_A_MEMBER)
        if not self.members.put(stored, before):
            raise RemoteRefusal(Cause.REVOKED)
        self.members.notify(key)

    def _may_add(self, member: MemberRecord) -> bool:
        """Never a machine: whoever can read a pipeline's invite could then write to the fleet."""
        return self._club is not None and member.until is None

    def _current(self, key: bytes) -> MemberRecord:
        """A member can be removed while its question waits."""
        if member := self.members.records.get(key):
            return member
        raise RemoteRefusal(Cause.REVOKED if key in self.members.revoked else Cause.NOT_A_MEMBER)

    def _credentials(self, member: MemberRecord, session: Session | None) -> tuple[bytes, bytes]:
        """The signed membership and the sealed record."""
        epoch = self.members.versions.epoch
        facts = member.until, member.joined, epoch
        if session and session.credentials and session.credentials[0] == facts:
            return session.credentials[1:]
        membership = self.identity.sign(statements.Membership(member.key, member.until))
        record = self.identity.seal(member, epoch)
        if session:
            session.credentials = facts, membership, record
        return membership, record

    async def _propose(self, key: bytes, rows: list[dict[str, str]]) -> None:
        try:
            products = self._read_proposals(rows)
        except TipoffError:
            raise ProtocolError(Cause.MALFORMED) from None
        by_id = {products.ids[each]: products.row(each) for each in range(products.size)}
        if not await self.store.propose(key, by_id):
            raise RemoteRefusal("too_many_proposals")

    @contextmanager
    def _using_store(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self.health.report_store(error)
            raise RemoteRefusal("storage") from None
