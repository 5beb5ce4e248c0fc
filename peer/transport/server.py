"""Incoming HTTP for peers and the tracker: envelopes, WebSockets and a few plain pages."""

import logging
import socket
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from peer import limits
from peer.errors import Cause
from peer.process import open_file_limit
from peer.protocol.gate import Handler, Origin
from peer.protocol.link import plain_error
from peer.tasks import StallTolerantTimeout, Tasks
from peer.transport.accepting import accepting
from peer.transport.client import SOCKET_PATH
from peer.transport.crowd import ConnectionLimiter
from peer.transport.doorstep import Doorstep, House, unmapped
from peer.transport.post import ENVELOPE_PATH
from peer.transport.websocket import WebSocketMux, frame_limit

PlainPage = Callable[[web.BaseRequest], web.Response]


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which would let anyone fill the log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


_http_log = logging.getLogger(f"{__name__}.http")
_http_log.addFilter(_is_our_fault)


def socket_address(request: web.BaseRequest) -> str | None:
    return unmapped(request.remote)


class ServerLimits(NamedTuple):
    sockets: int = limits.INBOUND_SOCKETS
    frame_bytes: int = limits.QUESTION_BYTES

    @classmethod
    def of_process(cls, frame_bytes: int = limits.QUESTION_BYTES) -> "ServerLimits":
        """For a server that has its process to itself: three quarters of the open files."""
        return cls(max(limits.INBOUND_SOCKETS, open_file_limit() * 3 // 4 - 64), frame_bytes)


class Listener(web.Server):
    def __init__(
        self,
        handler: Handler,
        on_rejected: Callable[[Cause], None],
        pages: Mapping[str, PlainPage],
        capacity: ServerLimits,
        address_of: Callable[[web.BaseRequest], str | None] = socket_address,
    ) -> None:
        super().__init__(
            self._route,
            handler_cancellation=True,
            access_log=None,
            logger=_http_log,
            auto_decompress=False,
            keepalive_timeout=limits.REQUEST_SECONDS,  # Also the deadline for the first headers.
            lingering_time=0,
            max_headers=limits.HEADERS,
            max_line_size=limits.HEADER_BYTES,
            max_field_size=limits.HEADER_BYTES,
        )
        self._handler = handler
        self._on_rejected = on_rejected
        self._pages = pages
        self._capacity = capacity
        self._address_of = address_of
        self.crowd = ConnectionLimiter(capacity.sockets)
        self._tasks = Tasks()
        self._accepting = AsyncExitStack()

    async def start(self, bound: socket.socket) -> None:
        # A listener that may be behind a proxy has to see each request's headers.
        shortcut = self._handler if self._address_of is socket_address else None
        doorstep = partial(Doorstep, House(self.crowd, self._tasks, self, shortcut))
        await self._accepting.enter_async_context(accepting(bound, doorstep))

    async def close(self) -> None:
        await self._accepting.aclose()
        self.crowd.close()
        await self._tasks.close()
        await self.shutdown(timeout=limits.DIAL_SECONDS)

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        if transport := self._connections.get(handler):
            self.crowd.leave(transport)
        super().connection_lost(handler, exc)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "POST" and request.path == ENVELOPE_PATH:
            answer = await self._post(request)
            if request.transport:
                self.crowd.before_write(request.transport, len(answer))
            return web.Response(body=answer)
        if request.method == "GET" and request.path == SOCKET_PATH:
            return await self._upgrade(request)
        page = self._pages.get(request.path)
        if page and request.method in ("GET", "HEAD"):
            return page(request)
        return web.Response(status=404, text="This is a Tipoff port. Join with `tipoff join`.\n")

    async def _post(self, request: web.BaseRequest) -> bytes:
        length = request.content_length
        cause = Cause.OVERSIZED
        if length is not None and length <= limits.QUESTION_BYTES:
            try:
                with StallTolerantTimeout(limits.REQUEST_SECONDS):
                    answer = self._handler(await request.read(), Origin(self._address_of(request)))
                    return answer if isinstance(answer, bytes) else await answer
            except TimeoutError:
                cause = Cause.TIMEOUT
        self._on_rejected(cause)
        return plain_error(cause)

    async def _upgrade(self, request: web.BaseRequest) -> web.StreamResponse:
        transport = request.transport
        # aiohttp logs each caller that offers a subprotocol, or a key that is not ASCII.
        key = request.headers.get("Sec-WebSocket-Key", "")
        if transport is None or "Sec-WebSocket-Protocol" in request.headers or not key.isascii():
            return web.Response(status=400, text="That is not a Tipoff WebSocket.\n")
        websocket = web.WebSocketResponse(
            timeout=limits.DIAL_SECONDS,
            autoping=False,
            compress=False,
            max_msg_size=frame_limit(self._capacity.frame_bytes),
            heartbeat=limits.IDLE_SOCKET_SECONDS,
        )
        await websocket.prepare(request)
        before_write = partial(self.crowd.before_write, transport)
        channel = WebSocketMux(websocket, self._handler, self._address_of(request), before_write)
        self.crowd.upgrade(transport, channel)
        try:
            await channel.run()
        finally:
            transport.abort()  # A gentle close never ends if the caller has stopped reading.
            if channel.fault:
                self._on_rejected(channel.fault)
        return websocket
