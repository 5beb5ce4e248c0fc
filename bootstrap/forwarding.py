"""Takes a relayed envelope to the replica that holds its member's socket, and the answer back."""

import asyncio
from contextlib import suppress
from itertools import count

from msgspec import Struct, msgpack

from bootstrap.relay import Relay
from bootstrap.store import Bus
from peer import limits
from peer.errors import RemoteRefusal
from peer.storage.database import StorageError
from peer.tasks import Tasks

# The other replica gives up on a silent member first, and says so.
FORWARD_SECONDS = limits.RELAYED_ANSWER_SECONDS + 1


class Parcel(Struct, array_like=True, tag=True):
    sender: bytes
    number: int
    member: bytes
    envelope: bytes


class Receipt(Struct, array_like=True, tag=True):
    number: int
    envelope: bytes = b""
    refusal: str | None = None


class Forwarder:
    """Each replica listens on a channel that is named by its id."""

    def __init__(self, replica: bytes, relay: Relay, bus: Bus, tasks: Tasks) -> None:
        self._replica = replica
        self._relay = relay
        self._bus = bus
        self._tasks = tasks
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Receipt]] = {}
        self._decoder = msgpack.Decoder(Parcel | Receipt)

    async def forward(self, replica: bytes, member: bytes, envelope: bytes) -> bytes:
        number = next(self._numbers)
        answered = self._waiting[number] = asyncio.get_running_loop().create_future()
        parcel = msgpack.encode(Parcel(self._replica, number, member, envelope))
        # A failure between replicas must not be counted as the member's fault.
        receipt = Receipt(number, refusal="away")
        try:
            with suppress(StorageError, TimeoutError):
                async with asyncio.timeout(FORWARD_SECONDS):
                    if await self._bus.publish(replica, parcel):
                        receipt = await answered
        finally:
            del self._waiting[number]
        if receipt.refusal:
            raise RemoteRefusal(receipt.refusal)
        return receipt.envelope

    def hear(self, message: bytes) -> None:
        heard = self._decoder.decode(message)
        if isinstance(heard, Parcel):
            self._tasks.start(self._deliver(heard))
        elif (answered := self._waiting.get(heard.number)) and not answered.done():
            answered.set_result(heard)

    async def _deliver(self, parcel: Parcel) -> None:
        try:
            answer = await self._relay.deliver(parcel.member, parcel.envelope)
            receipt = Receipt(parcel.number, answer)
        except RemoteRefusal as refused:
            receipt = Receipt(parcel.number, refusal=refused.reason)
        with suppress(StorageError):
            await self._bus.publish(parcel.sender, msgpack.encode(receipt))
