"""Our listener and mock servers on loopback, under each event loop that users get."""

import asyncio
import functools
import socket
import sys
from contextlib import asynccontextmanager, suppress

from peer.transport.addresses import Endpoint, bind
from peer.transport.client import Dialer
from peer.transport.server import Listener, ServerLimits
from tests.support.waiting import DEADLINE
from tests.support.wire import Host

UPGRADE = (
    b"GET /v1/socket HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def on_both_loops(test):
    factories = [asyncio.new_event_loop]
    if sys.platform != "win32":
        import uvloop

        factories.append(uvloop.new_event_loop)

    @functools.wraps(test)
    def run(**fixtures):
        for factory in factories:
            with asyncio.Runner(loop_factory=factory) as runner:
                runner.run(asyncio.wait_for(test(**fixtures), DEADLINE))

    return run


@asynccontextmanager
async def listening(capacity=None):
    host, bound = Host(), bind(Endpoint("127.0.0.1", 0))
    host.endpoint = Endpoint(*bound.getsockname())
    host.url = host.endpoint.url
    host.handler = host.gate.receive
    host.listener = Listener(
        lambda *it: host.handler(*it), host.reject, {}, capacity or ServerLimits()
    )
    await host.listener.start(bound)
    try:
        async with dialling() as host.dialer:
            yield host
    finally:
        await host.listener.close()


@asynccontextmanager
async def dialling(**options):
    dialer = Dialer(**options)
    try:
        yield dialer
    finally:
        await dialer.close()


@asynccontextmanager
async def mock_server(behave):
    """Yields its URL. `behave(reader, writer)` is cancelled if it outlasts the block."""
    running = []

    async def serve(reader, writer):
        running.append(asyncio.current_task())
        with suppress(OSError, EOFError, asyncio.CancelledError):
            await behave(reader, writer)
        writer.transport.abort()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield Endpoint(*server.sockets[0].getsockname()).url
    finally:
        server.close()
        for task in running:
            task.cancel()
        await asyncio.gather(*running)


class Wire:
    """A bare client socket, which reads only when told to."""

    def __init__(self, host, source="127.0.0.1"):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        self._socket.bind((source, 0))
        self._socket.connect(host.endpoint)
        self._socket.setblocking(False)
        self._loop = asyncio.get_running_loop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    async def send(self, data):
        """Says whether the other side is still taking bytes."""
        try:
            await self._loop.sock_sendall(self._socket, data)
        except OSError:
            return False
        await asyncio.sleep(0)
        return True

    async def some(self):
        with suppress(ConnectionError):
            return await self._loop.sock_recv(self._socket, 65536)
        return b""

    async def rest(self):
        """Everything until the other side hangs up."""
        received = b""
        while chunk := await self.some():
            received += chunk
        return received

    async def upgrade(self):
        await self.send(UPGRADE + b"\r\n")
        assert (await self.some()).startswith(b"HTTP/1.1 101")


def frame(payload, first=0x82, length=None):
    """A client's WebSocket frame, masked with zeros."""
    length = len(payload) if length is None else length
    size = bytes([0x80 | length]) if length < 126 else b"\xff" + length.to_bytes(8)
    return bytes([first]) + size + bytes(4) + payload


def request(headers, body=b""):
    return b"POST /v1/envelope HTTP/1.1\r\nHost: x\r\nConnection: close\r\n%b\r\n\r\n%b" % (
        headers,
        body,
    )
