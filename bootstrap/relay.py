"""Carries envelopes to members who cannot be dialled by whoever asks them.

An envelope is sealed for its member, so the tracker can neither read nor alter it. If another
replica holds the member's socket, the envelope is forwarded on that replica's channel.
"""

import asyncio
import secrets
from contextlib import suppress
from itertools import count

from msgspec import Struct, msgpack

from bootstrap import limits
from bootstrap.addresses import LOOPBACK
from bootstrap.members import THIS_REPLICA, MemberTable
from bootstrap.reachability import Reachability
from bootstrap.store.base import Bus
from peer import limits as wire
from peer.bounded import ConcurrencyLimit, RateLimiter
from peer.errors import ProtocolError, RemoteRefusal, Unreachable
from peer.protocol.link import QUESTION
from peer.storage.database import StorageError
from peer.tasks import Tasks
from peer.transport.client import Dialer

# The other replica gives up on a silent member first, and says so.
FORWARD_SECONDS = wire.RELAYED_ANSWER_SECONDS + 1


class ForwardRequest(Struct, array_like=True, tag="Parcel"):
    sender: bytes
    number: int
    member: bytes
    envelope: bytes


class ForwardReply(Struct, array_like=True, tag="Receipt"):
    number: int
    envelope: bytes = b""
    refusal: str | None = None


class RelayServer:
    def __init__(
        self, members: MemberTable, reachability: Reachability, dialer: Dialer, bus: Bus | None
    ) -> None:
        self.replica_id = secrets.token_bytes(8)  # It also names the channel for forwarding here.
        self.handshakes = RateLimiter(limits.RELAYED_HANDSHAKE_RATE)
        self._members = members
        self._reachability = reachability
        self._dialer = dialer
        self._bus = bus
        self._in_flight = ConcurrencyLimit(wire.RELAYS_AT_ONCE)
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[ForwardReply]] = {}
        self._decoder = msgpack.Decoder(ForwardRequest | ForwardReply)

    async def relay(self, sender: bytes, member: bytes, envelope: bytes) -> bytes:
        if not envelope.startswith(QUESTION):
            self.handshakes.charge((sender, member))
        with self._in_flight.slot(sender):
            entry = self._members.live.get(member)
            # Any replica can dial an address, unless it is on another replica's own loopback.
            dialable = entry and entry.contact.address is not None and entry.network != LOOPBACK
            if entry and entry.replica != THIS_REPLICA and not dialable:
                return await self._forward(entry.replica, member, envelope)
            return await self.deliver(member, envelope)

    async def deliver(self, member: bytes, envelope: bytes) -> bytes:
        """A failure is `RemoteRefusal`, since it is the member's fault and not the sender's."""
        entry, session = self._members.live.get(member), self._reachability.sessions.get(member)
        address = entry.contact.address if entry else None
        try:
            if address:
                return await self._dialer.send(address, envelope, often=True)
            if session and session.socket:
                return await session.socket.request(envelope, wire.RELAYED_ANSWER_SECONDS)
        except ProtocolError as rejected:
            raise RemoteRefusal(rejected.cause) from None
        except Unreachable:
            if address:
                self._reachability.mark_unreachable(member)
        raise RemoteRefusal("away")

    def on_message(self, tasks: Tasks, packed: bytes) -> None:
        """From another replica, on this one's channel."""
        message = self._decoder.decode(packed)
        if isinstance(message, ForwardRequest):
            tasks.start(self._answer(message))
        elif (answered := self._waiting.get(message.number)) and not answered.done():
            answered.set_result(message)

    async def _forward(self, replica: bytes, member: bytes, envelope: bytes) -> bytes:
        number = next(self._numbers)
        answered = self._waiting[number] = asyncio.get_running_loop().create_future()
        request = ForwardRequest(self.replica_id, number, member, envelope)
        # A failure between replicas must not be counted as the member's fault.
        reply = ForwardReply(number, refusal="away")
        try:
            with suppress(StorageError, TimeoutError):
                async with asyncio.timeout(FORWARD_SECONDS):
                    if await self._publish(replica, request):
                        reply = await answered
        finally:
            del self._waiting[number]
        if reply.refusal:
            raise RemoteRefusal(reply.refusal)
        return reply.envelope

    async def _answer(self, request: ForwardRequest) -> None:
        reply = ForwardReply(request.number)
        try:
            reply.envelope = await self.deliver(request.member, request.envelope)
        except RemoteRefusal as refused:
            reply.refusal = refused.reason
        with suppress(StorageError):
            await self._publish(request.sender, reply)

    async def _publish(self, replica: bytes, message: Struct) -> int:
        return await self._bus.publish(replica, msgpack.encode(message)) if self._bus else 0
