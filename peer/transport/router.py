"""Requests a member by key, and finds the route: its own address if it can, else the relay."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable
from peer.protocol.codec import Message
from peer.protocol.link import LinkClient
from peer.protocol.statements import Contact
from peer.transport.client import Dialer

# A failure is remembered, so that it costs one wait and not one for every ask. The first may be
# only a lost packet, so it is soon forgiven.
BACKOFF_SECONDS = (2, 10, 60)

Request = Callable[[Contact, Message], Awaitable[Message]]


class Backoff:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._held: LRU[bytes | str, tuple[int, float]] = LRU(2 * limits.CONTACTS)

    def __contains__(self, against: bytes | str) -> bool:
        return against in self._held and self._held[against][1] > self._clock()

    def add(self, against: bytes | str) -> None:
        earlier, _ = self._held.get(against, (0, 0))
        seconds = BACKOFF_SECONDS[min(earlier, len(BACKOFF_SECONDS) - 1)]
        self._held.put(against, (earlier + 1, self._clock() + seconds))

    def drop(self, against: bytes | str) -> None:
        self._held.pop(against, None)


class Router:
    def __init__(
        self,
        links: LinkClient,
        dialer: Dialer,
        relay: Callable[[bytes, bytes], Awaitable[bytes]],
        clock: Callable[[], float],
    ) -> None:
        self._links = links
        self._dialer = dialer
        self._relay = relay
        self._clock = clock
        self._relaying = asyncio.Semaphore(limits.RELAYS_AT_ONCE)
        self._grudges = Backoff(clock)  # Against silent members, and addresses that are dead.

    def reset_backoff(self) -> None:
        self._grudges = Backoff(self._clock)

    async def request(self, contact: Contact, question: Message) -> Message:
        if not contact.card or contact.key in self._grudges:
            raise Unreachable("offline, or silent a moment ago")
        try:
            reply = await self._dial(contact, question)
            if reply is None:
                async with self._relaying:
                    reply = await self._links.ask(
                        contact, question, lambda envelope, _: self._relay(contact.key, envelope)
                    )
        except ProtocolError as rejected:
            if rejected.cause is Cause.TIMEOUT:
                self._grudges.add(contact.key)
            raise
        self._grudges.drop(contact.key)
        return reply

    async def _dial(self, contact: Contact, question: Message) -> Message | None:
        """None if the member is not to be found at an address."""
        address = contact.address
        if address is None or address in self._grudges:
            return None
        try:
            reply = await self._links.ask(contact, question, partial(self._dialer.send, address))
        except Unreachable as error:
            # A bad seal means that another key has the address now.
            if isinstance(error, RemoteRefusal) and error.reason != Cause.BAD_SEAL:
                raise
            self._grudges.add(address)
            return None
        self._grudges.drop(address)
        return reply
