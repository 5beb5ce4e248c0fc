"""Incoming HTTP for peers and the tracker: envelopes, WebSockets, `/healthz` and `/metrics`."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from ipaddress import ip_address, ip_network
from types import SimpleNamespace
from typing import Literal, NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from peer import limits
from peer.errors import Cause, UsageError
from peer.process import open_file_limit
from peer.protocol.gate import Handler, Origin
from peer.protocol.link import plain_error
from peer.tasks import StallTolerantTimeout
from peer.transport.client import ENVELOPE_PATH, SOCKET_PATH
from peer.transport.connections import ConnectionLimiter, accepting
from peer.transport.websocket import WebSocketMux, frame_limit

SCRAPERS = "TIPOFF_METRICS_FROM"

GetHandler = Callable[[web.BaseRequest], web.Response]
AddressOf = Callable[[web.BaseRequest], str | None]


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which would let anyone fill the log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


logger = logging.getLogger(__name__)
logger.addFilter(_is_our_fault)


def socket_address(request: web.BaseRequest) -> str | None:
    return _unmapped(request.remote)


def _unmapped(address: str | None) -> str | None:
    """A dual-stack socket shows IPv4 callers in IPv6 form."""
    return address.removeprefix("::ffff:") if address else None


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
        get_handlers: Mapping[str, GetHandler],
        capacity: ServerLimits,
        address_of: AddressOf = socket_address,
    ) -> None:
        super().__init__(
            self._route,
            handler_cancellation=True,
            access_log=None,
            logger=logger,
            auto_decompress=False,
            keepalive_timeout=limits.REQUEST_SECONDS,  # Also the deadline for the first headers.
            lingering_time=0,
            max_headers=limits.HEADERS,
            max_line_size=limits.HEADER_BYTES,
            max_field_size=limits.HEADER_BYTES,
        )
        self._handler = handler
        self._on_rejected = on_rejected
        self._get_handlers = get_handlers
        self._capacity = capacity
        self._address_of = address_of
        self.limiter = ConnectionLimiter(capacity.sockets)
        # aiohttp's handler has let go of its transport by the time that the connection is lost.
        self._transports: dict[web.RequestHandler, asyncio.Transport] = {}
        self._accepting = AsyncExitStack()

    async def start(self, bound: socket.socket) -> None:
        await self._accepting.enter_async_context(accepting(bound, self))

    async def close(self) -> None:
        await self._accepting.aclose()
        self.limiter.close()
        await self.shutdown(timeout=limits.DIAL_SECONDS)

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._transports[handler] = transport
        self.limiter.add(transport, _unmapped((transport.get_extra_info("peername") or [None])[0]))

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        self.limiter.remove(self._transports.pop(handler))
        super().connection_lost(handler, exc)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "POST" and request.path == ENVELOPE_PATH:
            answer = await self._post(request)
            if request.transport:
                self.limiter.before_write(request.transport, len(answer))
            return web.Response(body=answer)
        if request.method == "GET" and request.path == SOCKET_PATH:
            return await self._upgrade(request)
        if request.method in ("GET", "HEAD") and request.path in self._get_handlers:
            return self._get_handlers[request.path](request)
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
        before_write = partial(self.limiter.before_write, transport)
        mux = WebSocketMux(websocket, self._handler, self._address_of(request), before_write)
        self.limiter.upgrade(transport, mux)
        try:
            await mux.run()
        finally:
            transport.abort()  # A graceful close never ends if the caller has stopped reading.
            if mux.fault:
                self._on_rejected(mux.fault)
        return websocket


class Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge"]
    help: str
    value: float | Mapping[str, float]
    label: str = ""  # What the keys of `value` are.


def monitoring_handlers(
    measure: Callable[[], Iterable[Metric]], address_of: AddressOf = socket_address
) -> dict[str, GetHandler]:
    # For where a private address proves nothing: Docker shows some callers as its gateway.
    listed = os.environ.get(SCRAPERS, "").replace(",", " ").split()
    try:
        scrapers = [ip_network(each, strict=False) for each in listed]
    except ValueError as error:
        raise UsageError(f"{SCRAPERS}: {error}. Write it like 127.0.0.1,10.0.0.0/8.") from None

    def may_scrape(address: str) -> bool:
        # Even counts say when a person is busy, so they are not for the whole Internet.
        caller = ip_address(address)
        return any(caller in each for each in scrapers) if scrapers else not caller.is_global

    def metrics(request: web.BaseRequest) -> web.Response:
        address = address_of(request)
        if address is None or not may_scrape(address):
            refusal = f"Metrics are not served to this address. The operator can set {SCRAPERS}.\n"
            return web.Response(status=403, text=refusal)
        return web.Response(body=_render(measure()), content_type="text/plain", charset="utf-8")

    return {"/healthz": lambda _: web.Response(text="ok\n"), "/metrics": metrics}


def _render(metrics: Iterable[Metric]) -> bytes:
    # Imported here, so that only a scraped process pays for it.
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    families = []
    for name, kind, description, value, label in metrics:
        family_type = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
        family = family_type(f"tipoff_{name}", description, labels=[label] if label else [])
        for key, count in value.items() if isinstance(value, Mapping) else [("", value)]:
            family.add_metric([str(key)] if label else [], count)
        families.append(family)
    return generate_latest(SimpleNamespace(collect=lambda: families))
