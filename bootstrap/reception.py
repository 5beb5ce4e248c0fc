"""Finds out how each member that announces to this tracker can be reached."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bootstrap import limits
from bootstrap.addresses import AddressPolicy, private_network
from bootstrap.deadlines import Deadlines
from bootstrap.roster import HERE, Roster, Seat
from bootstrap.store import Sighting
from peer.bounded import RateLimiter
from peer.errors import ProtocolError, RemoteRefusal, Unreachable
from peer.protocol.gate import Caller, Socket
from peer.protocol.identity import fingerprint
from peer.protocol.link import LinkClient
from peer.protocol.messages import Ping
from peer.protocol.statements import Announcement, Contact
from peer.transport.addresses import Endpoint
from peer.transport.client import Dialer

logger = logging.getLogger(__name__)

UNSEEN = "the tracker cannot see its address from behind a proxy"


@dataclass(slots=True)
class Visit:
    """What is known of a member for as long as it keeps announcing."""

    card: bytes
    keeper: bool = False
    deadline: float = 0
    tried: Endpoint | None = None
    tried_at: float = 0
    failure: str | None = UNSEEN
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


class Reception:
    def __init__(
        self,
        roster: Roster,
        policy: AddressPolicy,
        links: LinkClient,
        dialer: Dialer,
        clock: Callable[[], float],
        on_change: Callable[[bytes], None],
    ) -> None:
        self.visits: dict[bytes, Visit] = {}
        self.sightings: dict[bytes, Sighting] = {}  # Not yet written to the store.
        self.dials = RateLimiter(limits.DIAL_BACK_RATE)
        self._roster = roster
        self._policy = policy
        self._links = links
        self._dialer = dialer
        self._clock = clock
        self._on_change = on_change
        self._deadlines = Deadlines()

    def network_of(self, key: bytes, source: str | None) -> str | None:
        """A member that cannot be dialled is behind NAT, so not really on its source's network."""
        visit = self.visits.get(key)
        return None if visit and visit.failure else private_network(source)

    async def receive(
        self, caller: Caller, announcement: Announcement, source: str | None, patience: float
    ) -> Visit:
        key, now = caller.key, self._clock()
        visit = self._welcome(caller, patience)
        visit.keeper = announcement.keeper and self._roster.members[key].until is None
        endpoint = await self._policy.candidate(announcement, source)
        due = visit.failure and now > visit.tried_at + limits.REDIAL_SECONDS
        if endpoint is None:
            visit.tried, visit.failure = None, UNSEEN
        elif endpoint != visit.tried or due:
            await self._dial_back(key, visit, endpoint)
        self._seat(key)
        return visit

    def attach(self, caller: Caller, socket: Socket | None, patience: float) -> None:
        """Behind a load balancer, the announcement may have gone to another replica."""
        if socket is None:
            raise RemoteRefusal("websocket_only")
        visit = self.visits.get(caller.key) or self._welcome(caller, patience)
        if visit.socket is not socket:
            if visit.socket:
                visit.socket.release()  # One held socket for each member.
            visit.socket = socket
            socket.hold(partial(self._detach, caller.key, socket))
        self._seat(caller.key)

    def note_seen(self, key: bytes) -> None:
        """A member that only asks has no seat, and the owner still wants to know that it came."""
        if key not in self._roster.seats:
            now = self._clock()
            self.sightings[key] = Sighting(now, now, "none", False)

    def doubt(self, key: bytes) -> None:
        """Its address has stopped answering, so dial it again when it next announces."""
        if visit := self.visits.get(key):
            visit.tried_at, visit.failure = -math.inf, "it stopped answering at its address"

    def dismiss(self, key: bytes) -> None:
        self._deadlines.discard(key)
        if (visit := self.visits.pop(key, None)) is not None:
            if visit.socket:
                visit.socket.release()
            self._unseat(key, visit)

    def dismiss_overdue(self) -> None:
        for key in self._deadlines.take_overdue(self._clock()):
            if (seat := self._roster.seats.get(key)) and seat.replica == HERE:
                logger.info("%s stopped announcing", fingerprint(key))
            self.dismiss(key)

    def _welcome(self, caller: Caller, patience: float) -> Visit:
        visit = self.visits.get(caller.key)
        if visit is None:
            visit = self.visits[caller.key] = Visit(caller.card)
        visit.card, visit.deadline = caller.card, self._clock() + patience
        self._deadlines.set(caller.key, visit.deadline)
        return visit

    async def _dial_back(self, key: bytes, visit: Visit, endpoint: Endpoint) -> None:
        """An address is handed out only once the member's own key has answered there."""
        if not self.dials.allows(key):
            visit.tried, visit.failure = None, "it has changed its address too often"
            return
        # Members are told little, lest they use this to scan ports.
        visit.failure = f"it did not answer the tracker at {endpoint.url}"
        visit.tried, visit.tried_at = endpoint, self._clock()
        route = partial(self._dialer.send, endpoint.url)
        try:
            await self._links.ask(Contact(key, visit.card), Ping(), route)
        except (ProtocolError, Unreachable):
            return
        finally:
            self._links.forget(key)
        # It may have named another address meanwhile, for which this answer proves nothing.
        if visit.tried == endpoint:
            visit.failure = None

    def _seat(self, key: bytes) -> None:
        visit = self.visits.get(key)
        if visit is None:
            return
        direct = None if visit.failure else visit.tried
        if not (direct or visit.socket):
            self._unseat(key, visit)
            return
        contact = Contact(key, visit.card, direct.url if direct else None)
        network = private_network(direct.host) if direct else None
        now, held = self._clock(), self._roster.seats.get(key)
        # Later than the seat that it replaces, even if another replica's clock is ahead.
        turn = max(now, math.nextafter(held.turn, math.inf)) if held else now
        self._roster.arrive(Seat(contact, network, visit.keeper, turn))
        self.sightings[key] = Sighting(now, visit.deadline, visit.route, visit.keeper)
        self._on_change(key)

    def _unseat(self, key: bytes, visit: Visit) -> None:
        seat = self._roster.seats.get(key)
        if seat and seat.replica == HERE:
            self._roster.depart(key)
            now = self._clock()
            self.sightings[key] = Sighting(now, now, visit.route, visit.keeper)
            self._on_change(key)

    def _detach(self, key: bytes, socket: Socket) -> None:
        visit = self.visits.get(key)
        if visit and visit.socket is socket:
            visit.socket = None
            if visit.failure:
                self.dismiss(key)
