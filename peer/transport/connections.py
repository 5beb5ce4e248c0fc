"""Accepts a server's connections, and drops some when sockets or memory run short."""

import asyncio
import socket
from asyncio.proactor_events import BaseProactorEventLoop
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from peer import limits
from peer.bounded import rate_limit_key
from peer.tasks import Tasks
from peer.transport.addresses import BACKLOG
from peer.transport.websocket import WebSocketMux

RESET = 64  # Windows's ERROR_NETNAME_DELETED, which Python does not count as a ConnectionError.
# An error that lasts, such as having no sockets left, must not take the whole core.
RETRY_SECONDS = 0.01
# Less than this, the kernel usually takes at once.
SMALL_WRITE_BYTES = 64 * 1024

ProtocolFactory = Callable[[], asyncio.BaseProtocol]


@asynccontextmanager
async def accepting(bound: socket.socket, protocol: ProtocolFactory) -> AsyncIterator[None]:
    """As `loop.create_server`, without two faults of asyncio's own loops.

    Closes `bound` at the end. The caller closes the connections that were accepted.
    """
    loop = asyncio.get_running_loop()
    if isinstance(loop, BaseProactorEventLoop):
        tasks = Tasks()
        with bound:
            bound.setblocking(False)
            tasks.start(_accept_forever(bound, protocol))
            try:
                yield
            finally:
                await tasks.close()
        return
    server = await loop.create_server(protocol, sock=bound, backlog=BACKLOG)
    try:
        yield
    finally:
        try:
            if isinstance(loop, asyncio.SelectorEventLoop):
                # This loop sets a connection up one turn after accepting it. If the server closes
                # in between, the caller is left with an open socket that nobody reads.
                loop.remove_reader(bound)
                await asyncio.sleep(0)
        finally:
            server.close()


async def _accept_forever(bound: socket.socket, protocol: ProtocolFactory) -> None:
    """Windows's loop closes a server when one caller resets before its turn (cpython 93821)."""
    loop = asyncio.get_running_loop()
    while True:
        try:
            connection, _ = await loop.sock_accept(bound)
            await loop.connect_accepted_socket(protocol, connection)
        except OSError as error:
            reset = isinstance(error, ConnectionError) or getattr(error, "winerror", 0) == RESET
            await asyncio.sleep(0 if reset else RETRY_SECONDS)


class ConnectionLimiter:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._hosts: dict[asyncio.Transport, str | None] = {}
        self._by_host: dict[str | None, dict[asyncio.Transport, WebSocketMux | None]] = {}
        self._backlogged: dict[asyncio.Transport, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._hosts)

    def add(self, transport: asyncio.Transport, address: str | None) -> None:
        self._hosts[transport] = host = rate_limit_key(address)
        self._by_host.setdefault(host, {})[transport] = None
        if len(self._hosts) > self._capacity:
            self._make_room()

    def upgrade(self, transport: asyncio.Transport, websocket: WebSocketMux) -> None:
        if transport in self._hosts:
            self._by_host[self._hosts[transport]][transport] = websocket

    def remove(self, transport: asyncio.Transport) -> None:
        if transport in self._hosts:
            host = self._hosts.pop(transport)
            del self._by_host[host][transport]
            if not self._by_host[host]:
                del self._by_host[host]
            self._cancel_deadline(transport)

    def close(self) -> None:
        self._capacity = 0  # A socket that has been accepted may have yet to be added.
        for transport in list(self._hosts):
            self._drop(transport)

    def before_write(self, transport: asyncio.Transport, size: int) -> None:
        """A caller can ask for much and read nothing, which would fill this process's memory."""
        unsent = transport.get_write_buffer_size()
        if not unsent and self._backlogged:
            self._cancel_deadline(transport)
        if unsent + size < SMALL_WRITE_BYTES or transport not in self._hosts:
            return
        sizes = {each: each.get_write_buffer_size() for each in self._backlogged}
        for each in [each for each, left in sizes.items() if not left]:
            self._cancel_deadline(each)
        if transport not in self._backlogged:
            self._backlogged[transport] = asyncio.get_running_loop().call_later(
                limits.UNSENT_SECONDS, self._overdue, transport
            )
        sizes[transport] = unsent + size
        while sum(sizes.values()) > limits.UNSENT_BYTES:
            worst = max(sizes, key=sizes.__getitem__)
            del sizes[worst]
            self._drop(worst)

    def _overdue(self, transport: asyncio.Transport) -> None:
        self._cancel_deadline(transport)
        if transport.get_write_buffer_size():
            self._drop(transport)

    def _cancel_deadline(self, transport: asyncio.Transport) -> None:
        if deadline := self._backlogged.pop(transport, None):
            deadline.cancel()

    def _make_room(self) -> None:
        """Drop the oldest socket of the host that has most, so that no host locks others out."""
        for sockets in sorted(self._by_host.values(), key=len, reverse=True):
            for transport, websocket in sockets.items():
                if not (websocket and websocket.held):
                    self._drop(transport)
                    return

    def _drop(self, transport: asyncio.Transport) -> None:
        self.remove(transport)
        transport.abort()
