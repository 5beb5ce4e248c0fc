"""Our dialer, on real sockets, against mock servers that break every rule."""

import asyncio
import base64
import gzip
import hashlib
import re
import socket
import sys
import time
from contextlib import suppress

import pytest

from peer import limits
from peer.errors import Cause, ProtocolError, Unreachable
from peer.tasks import StallTolerantTimeout, Tasks
from peer.transport.addresses import Endpoint
from tests.support.sockets import dialling, listening, mock_server, on_both_loops
from tests.support.waiting import eventually

OK = b"HTTP/1.1 200 OK\r\n"
CALLS = {
    "post": lambda dialer, url: dialer.send(url, b"question"),
    "certificate": lambda dialer, url: dialer.certificate(url),
    "socket": lambda dialer, url: dialer.shared_socket(url),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture(autouse=True)
def patient_dialer(monkeypatch):
    for name in ("DIAL_SECONDS", "ANSWER_SECONDS", "TRACKER_DIAL_SECONDS"):
        monkeypatch.setattr(limits, name, 100)


def saying(response):
    async def behave(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(response)
        await reader.read()

    return mock_server(behave)


async def accept_websocket(reader, writer):
    key = re.search(rb"Sec-WebSocket-Key: (\S+)", await reader.readuntil(b"\r\n\r\n"))[1]
    proof = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
    writer.write(
        b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
        b"Sec-WebSocket-Accept: %b\r\n\r\n" % base64.b64encode(proof)
    )


async def kept_socket(dialer, url):
    await dialer.send(url, b"question", often=True)
    return await eventually(lambda: dialer._sockets.get(url))


@every_call
@pytest.mark.parametrize(
    ("start", "more"),
    [
        (OK + b"Content-Length: 999999999\r\n\r\n", bytes(65536)),
        (OK + b"\r\n", bytes(65536)),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"10000\r\n" + bytes(65536) + b"\r\n"),
        (OK, b"A: b\r\n" * 10000),
    ],
    ids=["huge", "no length", "chunked", "headers"],
)
@on_both_loops
async def test_an_endless_answer_is_cut_off(call, start, more):
    sent, ended = 0, asyncio.Event()

    async def pour(reader, writer):
        nonlocal sent
        await reader.readuntil(b"\r\n\r\n")
        writer.write(start)
        try:
            while sent < 2**26 and not writer.is_closing():
                writer.write(more)
                sent += len(more)
                await writer.drain()
                await asyncio.sleep(0)
        finally:
            ended.set()

    async with mock_server(pour) as url, dialling() as dialer:
        with pytest.raises((ProtocolError, Unreachable)):
            await call(dialer, url)
        await ended.wait()
    assert sent < 2**24


@pytest.mark.parametrize("call", [CALLS["post"], CALLS["certificate"]], ids=["post", "certificate"])
@on_both_loops
async def test_a_compressed_answer_is_not_inflated(call):
    bomb = gzip.compress(bytes(100_000))
    head = OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(bomb)
    async with saying(head + bomb) as url, dialling() as dialer:
        assert await call(dialer, url) == bomb


@every_call
@pytest.mark.parametrize("status", [302, 307])
@on_both_loops
async def test_a_redirect_is_not_followed(call, status):
    visits = []

    async def target(reader, writer):
        visits.append(await reader.read(100))

    async with mock_server(target) as elsewhere, dialling() as dialer:
        redirect = f"HTTP/1.1 {status} Go\r\nLocation: {elsewhere}\r\nContent-Length: 0\r\n\r\n"
        async with saying(redirect.encode()) as url:
            with pytest.raises(Unreachable, match=f"redirect|{status}"):
                await call(dialer, url)
    assert not visits


@every_call
@on_both_loops
async def test_a_cookie_is_neither_sent_back_nor_logged(call):
    requests = []

    async def set_cookies(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 404 No\r\nSet-Cookie: a=b\r\nSet-Cookie: [,]=c\r\n\r\n")
        await reader.read()

    async with mock_server(set_cookies) as url, dialling() as dialer:
        for _ in range(2):
            with pytest.raises(Unreachable, match="404"):
                await call(dialer, url)
    assert b"cookie" not in requests[1].lower()


@pytest.mark.parametrize("start", [OK + b"A: b\r\n", OK + b"Content-Length: 9\r\n\r\nab"])
@on_both_loops
async def test_an_answer_that_is_cut_short_is_no_answer(start):
    async def hang_up(reader, writer):
        await reader.readuntil(b"question")
        writer.write(start)
        writer.close()
        await writer.wait_closed()

    async with mock_server(hang_up) as url, dialling() as dialer:
        with pytest.raises(Unreachable, match=r"^the connection closed$"):
            await dialer.send(url, b"question")


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse a dial when the queue is full")
@on_both_loops
async def test_a_dial_that_hangs_counts_against_the_address_and_not_the_member(monkeypatch):
    monkeypatch.setattr(limits, "DIAL_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        endpoint = Endpoint(*full.getsockname())
        with socket.create_connection(endpoint), pytest.raises(Unreachable, match="to the dial"):
            async with dialling() as dialer:
                await dialer.send(endpoint.url, b"")


@on_both_loops
async def test_a_socket_is_closed_though_the_server_has_stopped_reading(monkeypatch):
    monkeypatch.setattr(limits, "DIAL_SECONDS", 0.02)

    async def stop_reading(reader, writer):
        await accept_websocket(reader, writer)
        await asyncio.Event().wait()

    async with mock_server(stop_reading) as url, dialling() as dialer:
        tasks = Tasks()
        mux = await dialer.own_socket(url, None, tasks)
        ours = mux._socket.get_extra_info("socket")
        with pytest.raises(ProtocolError, match=Cause.TIMEOUT):
            await mux.request(bytes(2**24), 0.05)
        await tasks.close()
        await eventually(lambda: ours.fileno() == -1)


@every_call
@on_both_loops
async def test_what_a_strange_server_says_is_not_repeated_to_the_user(call):
    async with saying(b"SSH-2.0-\x1b[2J\r\n\r\n") as url, dialling() as dialer:
        with pytest.raises(Unreachable, match=r"^it does not speak HTTP$"):
            await call(dialer, url)


@pytest.mark.parametrize("tail", ["/\r\nX: y", "/path", "99999", "@127.0.0.1:1"])
async def test_a_member_is_dialled_only_at_a_bare_literal_address(tail):
    async with listening() as host:
        for address in (host.url + tail, host.url.replace("127.0.0.1", "localhost")):
            with pytest.raises(Unreachable, match="not a literal address"):
                await host.dialer.send(address, b"")


@pytest.mark.parametrize("start", [OK + b"A: ", OK + b"Content-Length: 99999\r\n\r\n"])
@on_both_loops
async def test_a_dripping_answer_runs_out_of_time(start, monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 0.05)

    async def drip(reader, writer):
        writer.write(start)
        while not writer.is_closing():
            writer.write(b"a")
            await asyncio.sleep(0.005)

    async with mock_server(drip) as url, dialling() as dialer:
        with pytest.raises(ProtocolError, match=Cause.TIMEOUT):
            await dialer.send(url, b"question")


@on_both_loops
async def test_the_largest_answer_comes_whole_by_either_route():
    largest = bytes(range(256)) * (limits.ANSWER_BYTES // 256)
    async with listening() as host:
        host.handler = lambda envelope, origin: largest
        assert await host.dialer.send(host.url, b"") == largest
        assert await (await kept_socket(host.dialer, host.url)).request(b"", 100) == largest


@on_both_loops
async def test_an_endless_frame_is_refused_at_its_header():
    async def behave(reader, writer):
        await accept_websocket(reader, writer)
        await reader.read(1)
        writer.write(b"\x82\x7f" + (2**40).to_bytes(8))
        await reader.read(1000)
        await reader.read(1000)

    async with mock_server(behave) as url, dialling() as dialer:
        with pytest.raises(ProtocolError, match=Cause.OVERSIZED):
            await (await dialer.shared_socket(url)).request(b"question", 100)


@on_both_loops
async def test_a_kept_socket_that_has_gone_stale_costs_no_answer():
    async with listening() as host:
        host.handler = lambda envelope, origin: b"by socket" if origin.socket else b"by post"
        await kept_socket(host.dialer, host.url)
        assert await host.dialer.send(host.url, b"") == b"by socket"
        for connection in host.listener.connections:
            connection.transport.abort()
        assert await host.dialer.send(host.url, b"") == b"by post"


@on_both_loops
async def test_a_kept_socket_that_falls_silent_is_given_up(monkeypatch):
    async with listening() as host:
        host.handler = lambda envelope, origin: asyncio.Event().wait() if origin.socket else b"post"
        await kept_socket(host.dialer, host.url)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "ANSWER_SECONDS", 0.02)
            with pytest.raises(ProtocolError, match=Cause.TIMEOUT):
                await host.dialer.send(host.url, b"")
        assert await host.dialer.send(host.url, b"") == b"post"


@on_both_loops
async def test_waiting_for_a_dial_slot_does_not_count_against_a_member(monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 0.1)
    async with (
        saying(b"") as silent,
        saying(OK + b"Content-Length: 3\r\n\r\ntip") as prompt,
        dialling(at_once=1) as dialer,
    ):
        asks = [dialer.send(url, b"") for url in (silent, silent, silent, prompt)]
        *timeouts, answer = await asyncio.gather(*asks, return_exceptions=True)
    assert [each.cause for each in timeouts] == [Cause.TIMEOUT] * 3
    assert answer == b"tip"


@on_both_loops
async def test_our_own_overload_does_not_count_against_a_member(monkeypatch):
    async def hog():
        while True:
            time.sleep(0.02)  # noqa: ASYNC251
            await asyncio.sleep(0)

    async with listening() as host:
        host.handler = lambda envelope, origin: b"tip"
        channel = await host.dialer.shared_socket(host.url)
        hogging = asyncio.create_task(hog())
        with monkeypatch.context() as patch:
            for name in ("DIAL_SECONDS", "ANSWER_SECONDS"):
                patch.setattr(limits, name, 0.019)  # Less than one turn of the loop.
            assert await host.dialer.send(host.url, b"") == b"tip"
            assert await channel.request(b"", 0.019) == b"tip"
        hogging.cancel()


@on_both_loops
async def test_timeouts_of_one_length_each_last_their_own_time():
    async def wait():
        with suppress(TimeoutError), StallTolerantTimeout(0.032):
            await asyncio.Event().wait()

    first = asyncio.create_task(wait())
    await asyncio.sleep(0.01)
    second = asyncio.create_task(wait())
    await first
    assert not second.done()
    await second
    await asyncio.sleep(0.01)  # The shared timer has stopped, and must start again.
    await wait()


async def test_a_timeout_does_not_swallow_a_cancellation():
    async def wait():
        with StallTolerantTimeout(100):
            await asyncio.Event().wait()

    task = asyncio.create_task(wait())
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
