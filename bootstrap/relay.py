"""Carries envelopes to members who cannot be dialled by whoever asks them."""

from collections.abc import Awaitable, Callable

from bootstrap import limits
from bootstrap.addresses import LOOPBACK
from bootstrap.reception import Reception
from bootstrap.roster import HERE, Roster
from peer import limits as wire
from peer.bounded import ConcurrencyLimit, RateLimiter
from peer.errors import ProtocolError, RemoteRefusal, Unreachable
from peer.protocol.link import QUESTION
from peer.transport.client import Dialer

# Has this replica deliver to this member this envelope.
Forward = Callable[[bytes, bytes, bytes], Awaitable[bytes]]


class Relay:
    """An envelope is sealed for its member, so the tracker can neither read nor alter it."""

    def __init__(self, roster: Roster, reception: Reception, dialer: Dialer) -> None:
        self.forward: Forward | None = None
        self.handshakes = RateLimiter(limits.RELAYED_HANDSHAKE_RATE)
        self._roster = roster
        self._reception = reception
        self._dialer = dialer
        self._carrying = ConcurrencyLimit(wire.RELAYS_AT_ONCE)

    async def carry(self, sender: bytes, member: bytes, envelope: bytes) -> bytes:
        if not envelope.startswith(QUESTION):
            self.handshakes.charge((sender, member))
        with self._carrying.turn(sender):
            seat = self._roster.seats.get(member)
            # Any replica can dial an address, unless it is on another replica's own loopback.
            tied = seat and (seat.contact.address is None or seat.network == LOOPBACK)
            if seat and tied and seat.replica != HERE and self.forward:
                return await self.forward(seat.replica, member, envelope)
            return await self.deliver(member, envelope)

    async def deliver(self, member: bytes, envelope: bytes) -> bytes:
        """A failure is `RemoteRefusal`, since it is the member's fault and not the sender's."""
        try:
            return await self._deliver(member, envelope)
        except ProtocolError as rejected:
            raise RemoteRefusal(rejected.cause) from None
        except Unreachable:
            raise RemoteRefusal("away") from None

    async def _deliver(self, member: bytes, envelope: bytes) -> bytes:
        seat, visit = self._roster.seats.get(member), self._reception.visits.get(member)
        if seat and seat.contact.address:
            try:
                return await self._dialer.send(seat.contact.address, envelope, often=True)
            except Unreachable:
                self._reception.doubt(member)
                raise
        if visit and visit.socket:
            return await visit.socket.request(envelope, wire.RELAYED_ANSWER_SECONDS)
        raise Unreachable
