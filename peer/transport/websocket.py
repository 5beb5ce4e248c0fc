"""Many questions at once, in both directions, over one WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

from aiohttp import ClientWebSocketResponse, WebSocketError, WSCloseCode, WSMessage, WSMsgType

from peer import limits
from peer.errors import Cause, ProtocolError, Unreachable
from peer.protocol.gate import Handler, Origin
from peer.protocol.link import plain_error
from peer.tasks import StallTolerantTimeout, Tasks

if TYPE_CHECKING:  # A process that only asks need not import the server.
    from aiohttp.web import WebSocketResponse

# A frame is one of these bytes, a 4-byte number that pairs answer with question, and an envelope.
ASKING, ANSWERING = b"?", b"!"
HEADER_BYTES = 5
# Frames already buffered are read without yielding, so a flood would starve other sockets.
FRAMES_PER_YIELD = 32


def frame_limit(envelope_bytes: int) -> int:
    """aiohttp refuses a message that is as long as its `max_msg_size`."""
    return HEADER_BYTES + envelope_bytes + 1


class WebSocketMux:
    def __init__(
        self,
        socket: "ClientWebSocketResponse | WebSocketResponse",
        handler: Handler | None = None,
        address: str | None = None,
        before_write: Callable[[int], None] | None = None,
    ) -> None:
        self.closed = False
        self.fault: Cause | None = None  # How the other side broke the framing, if it did.
        self.requests = 0
        self._socket = socket
        self._handler = handler
        self._before_write = before_write
        self._origin = Origin(address, self)
        self._waiting: dict[bytes, asyncio.Future[bytes | Exception]] = {}
        self._answering = Tasks()
        self._on_close: Callable[[], None] | None = None
        self._loop = asyncio.get_running_loop()

    @property
    def held(self) -> bool:
        return self._on_close is not None

    def hold(self, on_close: Callable[[], None]) -> None:
        self._on_close = on_close
        if self.closed:
            on_close()

    def release(self) -> None:
        self._on_close = None

    async def request(self, envelope: bytes, seconds: float) -> bytes:
        self.requests += 1
        number = (self.requests % 2**32).to_bytes(4)
        answered: asyncio.Future[bytes | Exception] = self._loop.create_future()
        self._waiting[number] = answered
        try:
            if self.closed:
                raise ConnectionResetError
            with StallTolerantTimeout(seconds):
                await self._send(ASKING + number + envelope)
                answer = await answered
        except TimeoutError:
            raise ProtocolError(Cause.TIMEOUT) from None
        except ConnectionError:
            raise Unreachable("the connection closed") from None
        finally:
            del self._waiting[number]
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def run(self) -> None:
        """Read frames until the socket ends, or this task is cancelled."""
        try:
            for frames in count(1):
                message = await self._socket.receive()
                if message.type is WSMsgType.BINARY:
                    if reply := self._read(message.data):
                        await self._send(reply)
                elif message.type is WSMsgType.PING:
                    # aiohttp would answer these itself, but without ever yielding.
                    await self._socket.pong(message.data)
                elif message.type is not WSMsgType.PONG:
                    self.fault = _fault_in(message)
                    break
                if frames % FRAMES_PER_YIELD == 0:
                    await asyncio.sleep(0)
        except ProtocolError as rejected:
            self.fault = rejected.cause
        except (ConnectionError, TimeoutError):
            pass
        finally:
            await self._end()

    def _send(self, frame: bytes) -> Awaitable[None]:
        if self._before_write:
            self._before_write(len(frame))
        return self._socket.send_bytes(frame)

    def _read(self, frame: bytes) -> bytes | None:
        """The frame to send back at once, if there is one."""
        direction, number, envelope = frame[:1], frame[1:HEADER_BYTES], frame[HEADER_BYTES:]
        if len(frame) < HEADER_BYTES or direction not in (ASKING, ANSWERING):
            raise ProtocolError(Cause.MALFORMED)
        if direction == ANSWERING:
            waiting = self._waiting.get(number)
            if waiting and not waiting.done():
                waiting.set_result(envelope)
            return None
        if self._handler is None:
            raise ProtocolError(Cause.MALFORMED, "this socket carries questions the other way")
        if len(self._answering) >= limits.QUESTIONS_PER_SOCKET:
            return ANSWERING + number + plain_error(Cause.FLOOD)
        answer = self._handler(envelope, self._origin)
        if isinstance(answer, bytes):
            return ANSWERING + number + answer
        self._answering.start(self._answer_later(number, answer))
        return None

    async def _answer_later(self, number: bytes, answer: Awaitable[bytes]) -> None:
        with suppress(ConnectionError, TimeoutError), StallTolerantTimeout(limits.REQUEST_SECONDS):
            await self._send(ANSWERING + number + await answer)

    async def _end(self) -> None:
        self.closed = True
        ending = ProtocolError(self.fault) if self.fault else Unreachable("the connection closed")
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(ending)
        if self._on_close:
            self._on_close()
        try:
            await self._answering.close()
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(limits.DIAL_SECONDS):
                    await self._socket.close()


def _fault_in(message: WSMessage) -> Cause | None:
    if isinstance(message.data, WebSocketError):
        too_big = message.data.code == WSCloseCode.MESSAGE_TOO_BIG
        return Cause.OVERSIZED if too_big else Cause.MALFORMED
    return Cause.MALFORMED if message.type is WSMsgType.TEXT else None
