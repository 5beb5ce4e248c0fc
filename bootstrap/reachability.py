"""Finds out how each member that announces to this tracker can be reached, and when it goes."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from typing import Literal

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.addresses import AddressPolicy, private_network
from bootstrap.members import THIS_REPLICA, LiveEntry, MemberTable
from bootstrap.store.base import LastSeen
from peer.bounded import RateLimiter
from peer.errors import ProtocolError, RemoteRefusal, Unreachable
from peer.protocol.gate import Caller, Socket
from peer.protocol.identity import fingerprint
from peer.protocol.link import LinkClient
from peer.protocol.messages import Have, Ping
from peer.protocol.statements import Announcement, Contact
from peer.transport.addresses import Endpoint
from peer.transport.client import Dialer

logger = logging.getLogger(__name__)

ADDRESS_HIDDEN = "the tracker cannot see its address from behind a proxy"
NO_VERSION = Have(0)


@dataclass(slots=True)
class Session:
    """What is known of a member for as long as it keeps announcing."""

    certificate: bytes
    keeper: bool = False
    carrier: bool = False
    started: bytes = b""  # The `run` that it last announced.
    have: Have = NO_VERSION
    expires: float = 0
    tried: Endpoint | None = None
    tried_at: float = 0
    failure: str | None = ADDRESS_HIDDEN
    socket: Socket | None = None
    # Signatures would be most of an announcement's cost, and these two seldom change.
    announced: tuple[bytes, Announcement] | None = None
    credentials: tuple[object, bytes, bytes] | None = None  # What they say, membership, record.

    @property
    def route(self) -> Literal["direct", "relay"]:
        return "relay" if self.failure else "direct"

    @property
    def detail(self) -> str:
        return self.failure or str(self.tried.url if self.tried else "")


class ExpiryQueue:
    """Postponing a key adds nothing to the heap, so frequent announcers cannot grow it."""

    def __init__(self) -> None:
        self._due: dict[bytes, float] = {}
        self._queued: dict[bytes, float] = {}  # The earliest that each key stands in the heap.
        self._heap: list[tuple[float, bytes]] = []

    def set(self, key: bytes, due: float) -> None:
        self._due[key] = due
        if due < self._queued.get(key, float("inf")):
            self._queued[key] = due
            heappush(self._heap, (due, key))

    def discard(self, key: bytes) -> None:
        self._due.pop(key, None)

    def pop_expired(self, now: float) -> list[bytes]:
        expired = []
        while self._heap and self._heap[0][0] <= now:
            queued, key = heappop(self._heap)
            if self._queued.get(key) != queued:
                continue
            del self._queued[key]
            if (due := self._due.pop(key, None)) is not None:
                if due <= now:
                    expired.append(key)
                else:
                    self.set(key, due)
        return expired


class Reachability:
    def __init__(
        self,
        members: MemberTable,
        policy: AddressPolicy,
        links: LinkClient,
        dialer: Dialer,
        clock: Callable[[], float],
    ) -> None:
        self.sessions: dict[bytes, Session] = {}
        self.last_seen: dict[bytes, LastSeen] = {}  # Not yet written to the store.
        self.dials = RateLimiter(limits.DIAL_BACK_RATE)
        self._members = members
        self._policy = policy
        self._links = links
        self._dialer = dialer
        self._clock = clock
        self._expiry = ExpiryQueue()
        members.on_remove = self.end_session

    def network_of(self, key: bytes, source: str | None) -> str | None:
        """A member that cannot be dialled is behind NAT, so not really on its source's network."""
        session = self.sessions.get(key)
        return None if session and session.failure else private_network(source)

    async def announce(
        self, caller: Caller, announcement: Announcement, source: str | None, ttl: float
    ) -> Session:
        key, now = caller.key, self._clock()
        session = self._renew(caller, ttl)
        lasting = self._members.records[key].until is None
        if announcement.run != session.started:
            session.started, session.have = announcement.run, NO_VERSION
        session.keeper = announcement.keeper and lasting
        session.carrier = bool(announcement.run) and lasting
        endpoint = await self._policy.candidate(announcement, source)
        due = session.failure and now > session.tried_at + limits.REDIAL_SECONDS
        if endpoint is None:
            session.tried, session.failure = None, ADDRESS_HIDDEN
        elif endpoint != session.tried or due:
            await self._dial_back(key, session, endpoint)
        self._update_entry(key)
        return session

    def attach(self, caller: Caller, socket: Socket | None, ttl: float) -> None:
        """Behind a load balancer, the announcement may have gone to another replica."""
        if socket is None:
            raise RemoteRefusal("websocket_only")
        session = self.sessions.get(caller.key) or self._renew(caller, ttl)
        if session.socket is not socket:
            if session.socket:
                session.socket.release()  # One held socket for each member.
            session.socket = socket
            socket.hold(partial(self._detach, caller.key, socket))
        self._update_entry(caller.key)

    def set_latest(self, key: bytes, have: Have) -> None:
        """It is never stored: a member says it again to a tracker that has forgotten."""
        if session := self.sessions.get(key):
            session.have = have
            if entry := self._members.entry_at(key, THIS_REPLICA):
                contact = replace(entry.contact, latest=have.version, empty=have.empty)
                self._members.set_online(replace(entry, contact=contact))
                self._members.notify(key)

    def note_seen(self, key: bytes) -> None:
        """A member that only asks is never online, and the owner still wants to know it came."""
        if key not in self._members.live:
            now = self._clock()
            self.last_seen[key] = LastSeen(now, now, "none", False)

    def mark_unreachable(self, key: bytes) -> None:
        """Its address has stopped answering, so dial it again when it next announces."""
        if session := self.sessions.get(key):
            session.tried_at, session.failure = -math.inf, "it stopped answering at its address"

    def end_session(self, key: bytes) -> None:
        self._expiry.discard(key)
        if (session := self.sessions.pop(key, None)) is not None:
            if session.socket:
                session.socket.release()
            self._set_offline(key, session)

    def end_expired(self) -> None:
        for key in self._expiry.pop_expired(self._clock()):
            if self._members.entry_at(key, THIS_REPLICA):
                logger.info("%s stopped announcing", fingerprint(key))
            self.end_session(key)

    def _renew(self, caller: Caller, ttl: float) -> Session:
        session = self.sessions.setdefault(caller.key, Session(caller.certificate))
        session.certificate, session.expires = caller.certificate, self._clock() + ttl
        self._expiry.set(caller.key, session.expires)
        return session

    async def _dial_back(self, key: bytes, session: Session, endpoint: Endpoint) -> None:
        """An address is handed out only once the member's own key has answered there."""
        if not self.dials.allows(key):
            session.tried, session.failure = None, "it has changed its address too often"
            return
        # Members are told little, lest they use this to scan ports.
        session.failure = f"it did not answer the tracker at {endpoint.url}"
        session.tried, session.tried_at = endpoint, self._clock()
        route = partial(self._dialer.send, endpoint.url)
        try:
            await self._links.ask(Contact(key, session.certificate), Ping(), route)
        except (ProtocolError, Unreachable):
            return
        finally:
            self._links.forget(key)
        # It may have named another address meanwhile, for which this answer proves nothing.
        if session.tried == endpoint:
            session.failure = None

    def _update_entry(self, key: bytes) -> None:
        session = self.sessions.get(key)
        if session is None:
            return
        direct = None if session.failure else session.tried
        if not (direct or session.socket):
            self._set_offline(key, session)
            return
        address, have = direct.url if direct else None, session.have
        contact = Contact(key, session.certificate, address, 0, have.version, have.empty)
        network = private_network(direct.host) if direct else None
        now, held = self._clock(), self._members.live.get(key)
        # Later than the entry that it replaces, even if another replica's clock is ahead.
        timestamp = max(now, math.nextafter(held.timestamp, math.inf)) if held else now
        run = session.started if session.carrier else b""
        self._members.set_online(LiveEntry(contact, network, session.keeper, timestamp, run=run))
        self.last_seen[key] = LastSeen(now, session.expires, session.route, session.keeper)
        self._members.notify(key)

    def _set_offline(self, key: bytes, session: Session) -> None:
        if self._members.entry_at(key, THIS_REPLICA):
            self._members.set_offline(key, THIS_REPLICA)
            now = self._clock()
            self.last_seen[key] = LastSeen(now, now, session.route, session.keeper)
            self._members.notify(key)

    def _detach(self, key: bytes, socket: Socket) -> None:
        session = self.sessions.get(key)
        if session and session.socket is socket:
            session.socket = None
            if session.failure:
                self.end_session(key)
