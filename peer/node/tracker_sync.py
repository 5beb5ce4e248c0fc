"""Announces this peer, and follows the tracker's catalogue, revocations and keepers."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from random import Random

from msgspec.structs import replace

from peer import limits
from peer.errors import Cause, ProtocolError, RemoteRefusal, TipoffError, Unreachable
from peer.node.resources import SharedResources
from peer.node.tracker_client import TrackerClient
from peer.protocol.gate import Handler
from peer.protocol.identity import Identity
from peer.protocol.messages import (
    Announce,
    AskManifest,
    AskPage,
    AskRevocations,
    Join,
    Recover,
    RecoverRevocations,
    ShelfClaim,
)
from peer.protocol.statements import (
    Announcement,
    AnnounceReply,
    Carrier,
    CatalogueManifest,
    Contact,
    Membership,
    RevocationPart,
    Revocations,
    ShelfRecord,
    content_digest,
    slice_of,
)
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore
from peer.storage.state import Account, PeerState
from peer.tasks import wait_for_event

logger = logging.getLogger(__name__)

LONGEST_RETRY_SECONDS = 30
CATALOGUE_ATTEMPTS = 16


class MembershipState(StrEnum):
    ACTIVE = "active"
    REFUSED = "refused"  # The tracker does not know this key, or will not take its invite.
    ENDED = "ended"  # It has left or been revoked, so the key is spent.


class RevocationList:
    def __init__(self) -> None:
        self.members: frozenset[bytes] = frozenset()
        self.gone: frozenset[bytes] = frozenset()  # All but those who await a successor.
        self.lost: list[RevocationPart] = []  # Of earlier lists, naming some that the latest lacks.
        self.reported = False  # The tracker has been handed all of `lost`.
        self._latest = Revocations(0, b"")

    @property
    def number(self) -> int:
        return self._latest.number

    def adopt(self, latest: Revocations) -> None:
        """Ephemeral members and invites drop off in any case, so those are reported only once."""
        earlier = [it for it in self.lost if it.kind == "members" or not self.reported]
        listed = {item for part in latest.parts() for item in part.listed()}
        parts = dict.fromkeys([*earlier, *self._latest.parts()])
        self.lost = [part for part in parts if not listed.issuperset(part.listed())]
        lost_keys = (part.listed() for part in self.lost if part.kind != "invites")
        self.members = latest.members.union(*lost_keys)
        self.gone = self.members.difference(latest.replaced) if latest.replaced else self.members
        self._latest, self.reported = latest, False


ASK_AGAIN = "Ask the swarm's owner for a new invite"
REFUSALS = {
    "invite_unknown": f"The tracker does not know this invite. {ASK_AGAIN}.",
    "invite_used": f"This invite has been used up. {ASK_AGAIN}.",
    "invite_expired": f"This invite has expired. {ASK_AGAIN}.",
    "invite_revoked": f"This invite has been revoked. {ASK_AGAIN}.",
    "swarm_full": "The swarm has as many members as it can hold. Tell its owner.",
    "not_a_club": "This swarm's owner approves what joins the catalogue. Propose it instead.",
    "quota_reached": "You have added as many products as one member may. Tell the swarm's owner.",
    "catalogue_full": "The catalogue is as large as it can be. Tell the swarm's owner.",
    "name_taken": "Another member has that name, or one that looks like it. Choose another.",
    "not_a_name": "The tracker does not take that as a name. Choose another.",
    "too_many_names": "The swarm has as many names as it can list. Tell its owner.",
    "ephemeral": "A member that expires by itself cannot have a name. Ask for an ordinary invite.",
    "storage": "The tracker cannot write to its store. Tell the swarm's owner, then try again.",
    Cause.REVOKED: f"This member has left the swarm or been revoked. {ASK_AGAIN} and join with it.",
    Cause.NOT_A_MEMBER: "This membership has expired. Run `tipoff join INVITE` again.",
    Cause.VERSION: "The tracker speaks another version of the protocol. Upgrade the older side.",
    Cause.FLOOD: "The tracker is turning away a flood of requests. Try again in a minute.",
}
UNCERTAIN = (
    "This log is from Tipoff 0.1 and has lost its catalogue files, and the catalogue has changed "
    "since. If the tracker was restored meanwhile, ratings may be on the wrong products. Check "
    "them with `tipoff history --all`."
)


def explain(error: Unreachable) -> str:
    if isinstance(error, RemoteRefusal):
        return REFUSALS.get(error.reason, f"The tracker {error}. Tell the swarm's owner.")
    return f"Cannot reach the tracker ({error}). Check that it is running and can be dialled."


def retry_delay(failures: int, rng: Random) -> float:
    """It is random, so that a swarm does not stampede a tracker that comes back."""
    return rng.uniform(0.25, 1) * min(1 << min(failures, 10), LONGEST_RETRY_SECONDS)


class TrackerSync:
    def __init__(
        self,
        identity: Identity,
        account: Account,
        store: RatingStore,
        tracker: TrackerClient,
        resources: SharedResources,
        on_reply: Callable[[], None],
    ) -> None:
        self.last_reply: AnnounceReply | None = None
        self.shelf_record: ShelfRecord | None = None  # As the tracker has had it during this run.
        self.latest = 0  # The version in this member's last `Have`, as far as the tracker knows.
        self.problem: str | None = "The tracker has not been asked yet."
        self.refused = False  # The tracker has said no, rather than nothing.
        self.secret: bytes | None = None  # An invite's, to join with if need be.
        self.announcement = Announcement(None)
        self.online = False
        self.superseded = False  # Another machine answers for this key, so claim no address for it.
        self.handler: Handler | None = None
        self._identity = identity
        self._account = account
        self._store = store
        self._tracker = tracker
        self._resources = resources
        self._on_reply = on_reply
        self._revocations = RevocationList()
        self._catalogue_version = 0
        self._in_force = PeerState()  # The tracker's statements, as it signed them.
        self._signed: tuple[Announcement, bytes] | None = None
        self._unsaved = PeerState()  # News that is in force, and not yet on disk.
        self._disk_failed = False
        self._outage = (0.0, 0)  # When its effects must be over, and how many were live before it.
        self._clock_offset = time.time() - time.monotonic()  # A guess, until the tracker is heard.
        self._running = False  # Until then, whoever starts the peer reports any problem.
        self._lock = asyncio.Lock()

    @property
    def revoked(self) -> frozenset[bytes]:
        return self._revocations.members

    @property
    def gone(self) -> frozenset[bytes]:
        """The revoked members whose shelves a keeper is to delete."""
        return self._revocations.gone

    @property
    def has_catalogue(self) -> bool:
        return "contents" in self._in_force

    @property
    def keepers(self) -> list[Contact]:
        return self.last_reply.keepers if self.last_reply else []

    @property
    def is_listening(self) -> bool:
        return self.announcement.port is not None and not self.superseded

    @property
    def slices(self) -> int:
        return max(1, self.last_reply.slices) if self.last_reply else 1

    @property
    def is_carrier(self) -> bool:
        me = self._identity.key
        return any(it.contact.key == me for it in self.carriers_of(me))

    def carriers_of(self, member: bytes) -> list[Carrier]:
        slices, named = self.slices, self.last_reply.carriers if self.last_reply else ()
        own = slice_of(member, slices)
        return [it for it in named if slice_of(it.contact.key, slices) == own][: limits.CARRIERS]

    @property
    def state(self) -> MembershipState:
        if self._account.ended:
            return MembershipState.ENDED
        return MembershipState.REFUSED if self.refused else MembershipState.ACTIVE

    @property
    def is_member(self) -> bool:
        """If not, this peer shows its shelf to nobody."""
        return not (self._account.ended or self.refused)

    @property
    def now(self) -> int:
        """The tracker's clock when last heard, to compare with the tracker's own times."""
        return self.last_reply.now if self.last_reply else 0

    def clock(self) -> float:
        """The tracker's clock at this moment. Members date their measurements by it."""
        return time.monotonic() + self._clock_offset

    @property
    def tracker_recovering(self) -> bool:
        """The tracker may have restarted, and most members have yet to announce again."""
        until, live_before = self._outage
        return (
            self.now < until
            and self.last_reply is not None
            and self.last_reply.live <= live_before / 2
        )

    async def restore(self) -> None:
        saved = self._store.state
        if signed := saved.get("standing"):
            reply = self._tracker.open(signed, AnnounceReply)
            if self._tracker.open(reply.membership, Membership).member == self._identity.key:
                self.last_reply, self._in_force["standing"] = reply, signed
        self._revocations.lost = saved.get("lost_revocations", [])
        if signed := saved.get("revocations"):
            self._adopt_revocations(signed)
        if signed := saved.get("contents"):
            with suppress(Unreachable):  # Pages were lost from the cache, and will be fetched.
                await self._adopt_catalogue(signed)
        if not self.has_catalogue:
            await self._store.adopt(None)

    async def end_membership(self) -> None:
        self._account.ended = True
        with suppress(StorageError):  # The tracker says so again at the next announcement.
            await self._store.save(account=self._account)

    async def announce(self, claim: ShelfClaim | None = None) -> bool:
        """Says whether it worked. If not, `problem` says why."""
        async with self._lock:
            try:
                await self._announce(claim)
            except Unreachable as error:
                reason = error.reason if isinstance(error, RemoteRefusal) else ""
                self.refused = reason.startswith(("invite_", Cause.REVOKED, Cause.NOT_A_MEMBER))
                if reason == Cause.REVOKED:
                    await self.end_membership()
                self._report(explain(error))
            else:
                self.refused = False
                self._report(None)
        return self.problem is None

    async def run(self, rng: Random) -> None:
        failures, self._running = 0, True
        while not self._account.ended:
            if self.problem is None and self.last_reply:
                failures = 0
                if await wait_for_event(
                    self._tracker.needs_reconnect, self.last_reply.interval * rng.uniform(0.8, 1.1)
                ):
                    await asyncio.sleep(rng.uniform(0.1, 1))
            else:
                failures += 1
                await asyncio.sleep(retry_delay(failures, rng))
            self._tracker.needs_reconnect.clear()
            try:
                await self.announce()
            except TipoffError as error:
                self._report(str(error))
            except Exception as error:  # A peer that stopped announcing would never be found again.
                logger.exception("An announcement failed")
                self._report(f"An announcement failed ({error!r}). It will be tried again.")

    async def _announce(self, claim: ShelfClaim | None) -> None:
        before = None if self._tracker.connected or not self._running else self.last_reply
        await self._tracker.connect()
        announce = Announce(self._signed_announcement(), claim)
        signed = await self._announce_as_member(announce)
        reply, earlier = self._tracker.open(signed, AnnounceReply), self.last_reply
        if earlier and _has_gone_back(earlier, reply) and await self._recover():
            signed = await self._tracker.fetch(announce)
            reply = self._tracker.open(signed, AnnounceReply)
        self.last_reply, self.shelf_record, self.latest = reply, reply.shelf, reply.latest
        self._clock_offset = reply.now + reply.milliseconds / 1000 - time.monotonic()
        self._in_force["standing"] = signed
        if before and not self.tracker_recovering:
            self._outage = reply.now + before.interval + LONGEST_RETRY_SECONDS, before.live
        if not earlier or _lasting_part(earlier) != _lasting_part(reply):
            self._unsaved["standing"] = signed
        self._on_reply()  # A renewed membership must be the one shown from now on.
        try:
            await self._follow(reply)
        finally:
            self._on_reply()
            await self._save()

    def _signed_announcement(self) -> bytes:
        announcement = Announcement(None) if self.superseded else self.announcement
        if self._signed is None or self._signed[0] != announcement:
            self._signed = announcement, self._identity.sign(announcement)
        return self._signed[1]

    async def _announce_as_member(self, announce: Announce) -> bytes:
        try:
            return await self._tracker.fetch(announce)
        except RemoteRefusal as refused:
            if refused.reason != Cause.NOT_A_MEMBER:
                raise
            if not await self._recover():
                if self.secret is None:
                    raise
                await self._tracker.ask(Join(self.secret))
        return await self._tracker.fetch(announce)

    async def _recover(self) -> bool:
        """Show the tracker what it signed before it was restored. Says whether it took that in."""
        if "standing" not in self._in_force:
            return False
        try:
            await self._tracker.ask(Recover(self._in_force["standing"]))
        except RemoteRefusal as refused:
            if refused.reason in (Cause.REVOKED, Cause.FLOOD, "storage"):
                raise
            return False
        return True

    async def _follow(self, reply: AnnounceReply) -> None:
        """Whatever is fetched stays in force, even if the next thing cannot be."""
        if not self._account.joined:
            self._account.joined = True
            await self._store.save(account=self._account)
        held, revocations = self._in_force, self._revocations
        later = reply.revocations > revocations.number
        if _is_news(held.get("revocations"), reply.revocations_digest, later):
            self._adopt_revocations(signed := await self._tracker.fetch(AskRevocations()))
            self._unsaved |= PeerState(revocations=signed, lost_revocations=revocations.lost)
        if not revocations.reported:
            with suppress(RemoteRefusal):  # They stay in force here, and are sent again next time.
                for part in revocations.lost:
                    if part.tag:
                        await self._tracker.ask(RecoverRevocations(part))
                revocations.reported = True
        if reply.route == "relay" and self.handler and not self.superseded:
            await self._tracker.attach(self.handler)
        later = reply.catalogue > self._catalogue_version
        if _is_news(held.get("contents"), reply.catalogue_digest, later):
            self._unsaved["contents"] = await self._fetch_catalogue()

    async def _fetch_catalogue(self) -> bytes:
        """While members are adding products, a page can be replaced before it is asked for."""
        for attempts_left in reversed(range(CATALOGUE_ATTEMPTS)):
            try:
                await self._adopt_catalogue(signed := await self._tracker.fetch(AskManifest()))
                break
            except RemoteRefusal as refused:
                if refused.reason != "no_such_page" or not attempts_left:
                    raise
        return signed

    async def _save(self) -> None:
        if not (news := self._unsaved):
            return
        try:
            await self._store.save(**news)
        except StorageError as error:
            # Each announcement tries again, and one warning is enough.
            if not (self._disk_failed or self._store.read_only):
                logger.warning("%s", error)
            self._disk_failed = True
            return
        self._unsaved, self._disk_failed = PeerState(), False
        if "contents" in news:
            contents = self._tracker.open(news["contents"], CatalogueManifest)
            await asyncio.to_thread(self._resources.cache.prune, contents)

    def _adopt_revocations(self, signed: bytes) -> None:
        self._revocations.adopt(self._tracker.open(signed, Revocations))
        self._in_force["revocations"] = signed

    async def _adopt_catalogue(self, signed: bytes) -> None:
        contents = self._tracker.open(signed, CatalogueManifest)
        try:
            catalogue = await self._resources.catalogue(
                contents, lambda digest: self._tracker.fetch(AskPage(digest))
            )
        except ProtocolError as rejected:
            raise Unreachable(f"its catalogue is damaged: {rejected}") from None
        saved = self._store.state.get("contents", signed)
        unchanged = self._tracker.open(saved, CatalogueManifest).pages == contents.pages
        if self._store.incomplete and not unchanged:
            logger.warning(UNCERTAIN)
        await self._store.adopt(catalogue, unchanged)
        self._catalogue_version, self._in_force["contents"] = contents.version, signed

    def _report(self, problem: str | None) -> None:
        if problem != self.problem and self._running:
            logger.info("%s", problem or f"In touch with the tracker at {self._tracker.url}")
        self.problem = problem


def _is_news(held: bytes | None, digest: bytes, later: bool) -> bool:
    """The digest decides, if the tracker gives one, since a restore sets its numbers back."""
    return later if not digest else held is None or content_digest(held) != digest


def _has_gone_back(earlier: AnnounceReply, reply: AnnounceReply) -> bool:
    shelves = [it.shelf.version if it.shelf else 0 for it in (earlier, reply)]
    other_catalogue = earlier.catalogue_digest not in (b"", reply.catalogue_digest)
    return (
        shelves[1] < shelves[0]
        or reply.revocations < earlier.revocations
        or reply.catalogue < earlier.catalogue + other_catalogue
    )


def _lasting_part(reply: AnnounceReply) -> AnnounceReply:
    """Without what changes at every announcement, and is not worth a write."""
    timeless = replace(reply, now=0, milliseconds=0, interval=1, latest=0)
    return replace(timeless, route="none", detail="", live=0, members=0)
