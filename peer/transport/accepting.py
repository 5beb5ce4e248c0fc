"""Accepts connections as `loop.create_server` does, without two faults of asyncio's own loops."""

import asyncio
import socket
from asyncio.proactor_events import BaseProactorEventLoop
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from peer.tasks import Tasks

BACKLOG = 1024
RESET = 64  # Windows's ERROR_NETNAME_DELETED, which Python does not count as a ConnectionError.
# An error that lasts, such as having no sockets left, must not take the whole core.
RETRY_SECONDS = 0.01

ProtocolFactory = Callable[[], asyncio.BaseProtocol]


@asynccontextmanager
async def accepting(bound: socket.socket, protocol: ProtocolFactory) -> AsyncIterator[None]:
    """Closes `bound` at the end. The caller closes the connections that were accepted."""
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
