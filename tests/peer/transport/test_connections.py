"""A listener outlasts a caller that resets, and leaves no caller waiting when it closes."""

import asyncio
import gc
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web

from peer.transport.addresses import Endpoint
from peer.transport.server import Listener, ServerLimits
from tests.bootstrap.checks import get
from tests.support.sockets import listening
from tests.support.waiting import DEADLINE
from tests.support.wire import Host
from tipoff.web.guard import serving


class ResetOnce(socket.socket):
    """Fails as Windows does when the first caller has reset its connection while in the queue."""

    failures = 1

    def accept(self):
        connection, address = super().accept()
        if self.failures:
            self.failures -= 1
            connection.close()
            raise OSError(22, "The specified network name is no longer available")
        return connection, address


async def test_on_windows_a_failed_accept_does_not_close_the_listener(monkeypatch, caplog):
    loop = asyncio.get_running_loop()
    monkeypatch.setattr("peer.transport.connections.BaseProactorEventLoop", type(loop))
    host, bound = Host(), ResetOnce()
    bound.bind(("127.0.0.1", 0))
    bound.listen()
    endpoint = Endpoint(*bound.getsockname())
    listener = Listener(host.gate.receive, host.reject, {}, ServerLimits())
    await listener.start(bound)
    try:
        socket.create_connection(endpoint).close()
        async with asyncio.timeout(DEADLINE):
            assert (await get(endpoint, "/"))[0] == 404
    finally:
        await listener.close()
    assert (bound.failures, bound.fileno(), caplog.records) == (0, -1, [])


@asynccontextmanager
async def public_port():
    async with listening() as host:
        yield host.endpoint


def loopback_api():
    return serving(web.Application(), Endpoint("127.0.0.1", 0))


@pytest.mark.parametrize("turns", range(6))
@pytest.mark.parametrize("server", [public_port, loopback_api])
async def test_a_caller_that_arrives_as_the_server_closes_is_hung_up_on(server, turns):
    gc.disable()  # Or it might close a socket that was forgotten.
    try:
        async with AsyncExitStack() as running:
            with socket.create_connection(await running.enter_async_context(server())) as caller:
                for _ in range(turns):
                    await asyncio.sleep(0)
                await running.aclose()
                assert await asyncio.to_thread(is_hung_up_on, caller)
    finally:
        gc.enable()


def is_hung_up_on(caller):
    caller.settimeout(DEADLINE)
    try:
        return caller.recv(1) == b""
    except ConnectionResetError:
        return True
