"""Publishes this member's name to the tracker, and its profile to keepers and whoever asks.

A change to either counts as a change to the shelf, and a profile carries the shelf's recorded
version. So the claim that withdraws an old shelf withdraws the old profile with it.
"""

import asyncio

from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable
from peer.node.profile_keeper import ProfileKeeper
from peer.node.publisher import ShelfPublisher
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.protocol.codec import Message
from peer.protocol.identity import Identity
from peer.protocol.messages import AskFormer, AskProfiles, DepositProfile, KeptShelves, SetName
from peer.protocol.profile import SignedProfile
from peer.protocol.statements import Contact, Membership, content_digest
from peer.shelf import Member
from peer.storage.rating_store import RatingStore
from peer.transport.client import Request

# A name that the tracker has lost, and then refused, is asked for again this much later.
RETRY_SECONDS = 60


class ProfilePublisher:
    def __init__(
        self,
        identity: Identity,
        store: RatingStore,
        shelf: ShelfPublisher,
        sync: TrackerSync,
        tracker: TrackerClient,
        request: Request,
        keeper: ProfileKeeper | None,
    ) -> None:
        self._identity = identity
        self._store = store
        self._shelf = shelf
        self._sync = sync
        self._tracker = tracker
        self._request = request
        self._keeper = keeper
        self._signed: tuple[tuple[int, ...], bytes] = (), b""  # With what it was made from.
        self._deposited: dict[Member, DepositProfile] = {}
        self._refused = "", 0  # A name, and when.
        self._lock = asyncio.Lock()
        shelf.deposit_profile = self._deposit

    @property
    def listed_name(self) -> str:
        """As the tracker had it when last heard."""
        return (self._sync.last_reply and self._sync.last_reply.name) or ""

    async def set_name(self, name: str) -> None:
        """Raises `Unreachable` unless the tracker grants it. An empty name needs no tracker."""
        async with self._lock:
            if name:
                await self._tracker.connect()
                await self._tracker.ask(SetName(name))
            async with self._store.write_lock:
                await self._store.set_name(name)
            if name:
                await self._sync.announce()

    async def publish_name(self) -> None:
        """The log has the member's choice, and the tracker may have missed it or been restored."""
        async with self._lock:
            reply, name = self._sync.last_reply, self._store.log.name
            if not reply or self.listed_name == name or self._sync.problem or self._shelf.withheld:
                return
            if reply.succession and self._store.state.get("name") is None:
                return  # It has yet to take the name over.
            if name and self._refused[0] == name and reply.now < self._refused[1] + RETRY_SECONDS:
                return
            try:
                await self._tracker.ask(SetName(name))
            except Unreachable as error:
                self._refused = name * isinstance(error, RemoteRefusal), reply.now
            else:
                await self._sync.announce()

    async def _deposit(self, keeper: Contact, leaving: bool) -> str | None:
        """None if the keeper has the profile as it now stands, and otherwise why not."""
        if self._store.state.get("name") is None:
            return None
        deposit = DepositProfile(self._shelf.version, None if leaving else self._sign())
        if self._deposited.get(keeper.key) != deposit:
            try:
                await self._request(keeper, deposit)
            except RemoteRefusal as refused:
                if refused.reason != Cause.MALFORMED:  # From a release that keeps no profiles.
                    return refused.reason
            except (ProtocolError, Unreachable):
                return "away"
            self._deposited[keeper.key] = deposit
        return None

    async def serve(self, membership: Membership, question: Message) -> Message:
        match question, self._keeper:
            case AskProfiles(wanted), keeper:
                members = [member for member, _ in wanted]
                held = await keeper.fetch(members) if keeper else [None] * len(members)
                found = dict(zip(members, held, strict=True))
                if self._identity.key in found:
                    found[self._identity.key] = None if self._shelf.withheld else self._sign()
                return KeptShelves([_unless_held(found[member], have) for member, have in wanted])
            case DepositProfile() as deposit, ProfileKeeper() as keeper:
                return await keeper.deposit(membership, deposit)
            case AskFormer(succession), ProfileKeeper() as keeper:
                return await keeper.hand_over(membership.member, succession)
        raise RemoteRefusal("not_a_keeper")

    def _sign(self) -> bytes | None:
        log = self._store.log
        if (profile := log.profile()) is None:
            return None
        age = self._shelf.version, self._store.state.get("changes", 0)
        if self._signed[0] != (inputs := (*age, log.revision)):
            signed = self._identity.sign(SignedProfile.of(*age, profile, log.catalogue))
            self._signed = inputs, signed
        return self._signed[1]


def _unless_held(signed: bytes | None, have: bytes) -> bytes | None:
    return None if signed is None or content_digest(signed) == have else signed
