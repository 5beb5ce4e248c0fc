"""A new socket's first bytes: a member's own POST is answered here, and aiohttp gets the rest."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, cast

from peer import limits
from peer.errors import Cause
from peer.protocol.gate import Handler, Origin
from peer.protocol.link import plain_error
from peer.tasks import StallTolerantTimeout, Tasks
from peer.transport.crowd import ConnectionLimiter
from peer.transport.post import envelope_in, response_with


class House(NamedTuple):
    """What the sockets of one listener share."""

    crowd: ConnectionLimiter
    tasks: Tasks
    http: Callable[[], asyncio.Protocol]
    handler: Handler | None  # None if every request must go through `http`.


def unmapped(address: str | None) -> str | None:
    """A dual-stack socket shows IPv4 callers in IPv6 form."""
    return address.removeprefix("::ffff:") if address else None


class Doorstep(asyncio.Protocol):
    def __init__(self, house: House) -> None:
        self._house = house
        self._answering: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._address = unmapped((transport.get_extra_info("peername") or [None])[0])
        loop = asyncio.get_running_loop()
        self._deadline = loop.call_later(limits.REQUEST_SECONDS, self._transport.abort)
        self._house.crowd.enter(self._transport, self._address)

    def data_received(self, data: bytes) -> None:
        if self._answering:
            self._transport.abort()  # It said that this request was its last.
            return
        self._deadline.cancel()
        handler = self._house.handler
        if handler and (envelope := envelope_in(data)) is not None:
            answer = handler(envelope, Origin(self._address))
            if isinstance(answer, bytes):
                self._reply(answer)
            else:
                self._answering = self._house.tasks.start(self._reply_later(answer))
        else:
            http = self._house.http()
            self._transport.set_protocol(http)
            http.connection_made(self._transport)
            http.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self._house.crowd.leave(self._transport)
        if self._answering:
            # Only once it has begun, or it would drop the answer without awaiting it.
            self._answering.get_loop().call_soon(self._answering.cancel)

    def _reply(self, envelope: bytes) -> None:
        self._house.crowd.before_write(self._transport, len(envelope))
        if not self._transport.is_closing():
            self._transport.write(response_with(envelope))
            self._transport.close()

    async def _reply_later(self, answer: Awaitable[bytes]) -> None:
        try:
            with StallTolerantTimeout(limits.REQUEST_SECONDS):
                self._reply(await answer)
        except TimeoutError:
            self._reply(plain_error(Cause.TIMEOUT))
        finally:
            self._transport.close()
