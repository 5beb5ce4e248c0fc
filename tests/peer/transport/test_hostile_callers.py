"""Our listener, on real sockets, against callers that break every rule."""

import asyncio
import gzip
import sys
from contextlib import ExitStack
from functools import partial
from random import Random

import pytest

from peer import limits
from peer.errors import Cause, RemoteRefusal
from peer.protocol.link import ANSWER, HELLO, WELCOME, plain_error
from peer.protocol.messages import Done, Ping
from peer.tasks import Tasks
from peer.transport.server import ServerLimits
from peer.transport.websocket import FRAMES_PER_YIELD
from tests.support.sockets import UPGRADE, Wire, frame, listening, on_both_loops, request
from tests.support.waiting import eventually
from tests.support.wire import ALICE, MALLORY, PING, hello, links_of

MEGABYTE = bytes(2**20)
ASKING = b"?\0\0\0\1"


async def still_serves(host):
    route = partial(host.dialer.send, host.url)
    return await links_of(ALICE).ask(host.contact, Ping(), route) == Done()


async def emptied(host):
    await eventually(lambda: not len(host.listener.limiter))


@pytest.fixture(autouse=True)
def patient_dialer(monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 100)


@pytest.mark.parametrize("cut", [0, 10, -10])
@on_both_loops
async def test_a_post_is_answered_however_it_is_split(cut):
    envelope = HELLO + hello().message
    whole = request(b"Content-Length: %d" % len(envelope), envelope)
    async with listening() as host:
        with Wire(host) as wire:
            await eventually(lambda: len(host.listener.limiter))
            await wire.send(whole[:cut])
            await asyncio.sleep(0)
            await wire.send(whole[cut:])
            assert (await wire.rest()).split(b"\r\n\r\n", 1)[1].startswith(WELCOME)
        await emptied(host)


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (request(b"Content-Length: 1000000000000"), MEGABYTE),
        (request(b"Transfer-Encoding: chunked"), b"100000\r\n" + MEGABYTE + b"\r\n"),
        (b"GET /", b"a" * 2**20),
        (b"GET / HTTP/1.1\r\n", b"A: b\r\n" * 2**17),
        (b"GET / HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000000000\r\n\r\n", MEGABYTE),
    ],
    ids=["huge", "chunked", "endless line", "endless headers", "body for a page"],
)
@on_both_loops
async def test_an_endless_request_is_cut_off(start, more):
    async with listening() as host:
        with Wire(host) as wire:
            await wire.send(start)
            assert not all([await wire.send(more) for _ in range(32)])
        assert not host.served
        assert await still_serves(host)


@on_both_loops
async def test_a_compressed_body_is_not_inflated():
    bomb = gzip.compress(MEGABYTE)
    async with listening() as host:
        sizes = []
        host.handler = lambda envelope, origin: sizes.append(len(envelope)) or b""
        with Wire(host) as wire:
            headers = b"Content-Encoding: gzip\r\nContent-Length: %d" % len(bomb)
            await wire.send(request(headers, bomb))
            await wire.rest()
        assert sizes == [len(bomb)]


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"POST /v1/env",
        b"GET / HTTP/1.1\r\nHost: x\r\n\r\n",
        request(b"Content-Length: 9", b"1"),
    ],
    ids=["silent", "slow headers", "idle after a request", "slow body"],
)
@on_both_loops
async def test_a_caller_that_stalls_is_dropped(start, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
    async with listening() as host:
        with Wire(host) as wire:
            await wire.send(start)
            await wire.rest()
            await emptied(host)


@pytest.mark.parametrize("start", [b"GET / HTTP/1.1\r\nA: ", request(b"Content-Length: 30000")])
@on_both_loops
async def test_dripping_bytes_buys_no_more_time(start, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
    async with listening() as host:
        with Wire(host) as wire:
            await wire.send(start)
            drips = 0
            while await wire.send(b"a"):
                drips += 1
                assert drips < 2000
                await asyncio.sleep(0.005)


@on_both_loops
async def test_a_websocket_that_answers_no_ping_is_dropped(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SOCKET_SECONDS", 0.05)
    async with listening() as host:
        with Wire(host) as wire:
            await wire.upgrade()
            await emptied(host)


@pytest.mark.parametrize(
    "junk",
    [
        b"\x16\x03\x01\x02\x00\x01" + bytes(99),
        b"GET http://[ HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET http://x:y/ HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET //\xff%ff HTTP/1.1\r\nHost: \xff:x\r\nConnection: close\r\n\r\n",
        b"CONNECT x:99999999 HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET /v1/socket HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
        request(b"Content-Length: -1"),
        request(b"Content-Length: 1\r\nContent-Length: 2", b"ab"),
        request(b"Transfer-Encoding: chunked", b"zz\r\n"),
        UPGRADE + b"Sec-WebSocket-Protocol: chat\r\n\r\n",
        UPGRADE.replace(b"AAAA", b"\xff\xfe") + b"\r\n",
    ],
)
@on_both_loops
async def test_bad_http_leaves_nothing_in_the_log(junk, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.2)
    async with listening() as host:
        with Wire(host) as wire:
            await wire.send(junk)
            assert not (await wire.rest()).startswith((b"HTTP/1.1 5", b"HTTP/1.0 5"))
        await emptied(host)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (frame(b"", length=2**40), Cause.OVERSIZED),
        (frame(bytes(30000), first=0x02) + frame(bytes(30000), first=0x00), Cause.OVERSIZED),
        (frame(b"squeezed", first=0xC2), Cause.MALFORMED),
        (frame(b"text", first=0x81), Cause.MALFORMED),
        (frame(b"?"), Cause.MALFORMED),
        (frame(b"*1234"), Cause.MALFORMED),
    ],
    ids=["huge", "fragments", "compressed", "text", "short", "no direction"],
)
@on_both_loops
async def test_a_bad_frame_ends_the_socket_and_is_counted(frames, cause, monkeypatch):
    monkeypatch.setattr(limits, "DIAL_SECONDS", 0.02)
    async with listening() as host:
        with Wire(host) as wire:
            await wire.upgrade()
            await wire.send(frames)
            await wire.rest()
            assert await eventually(lambda: host.rejected) == {cause: 1}


@on_both_loops
async def test_an_envelope_of_exactly_the_limit_reaches_the_gate_by_either_route():
    async with listening() as host:
        largest, verdict = bytes(limits.QUESTION_BYTES), plain_error(Cause.MALFORMED)
        channel = await host.dialer.shared_socket(host.url)
        assert await channel.request(largest, 100) == verdict
        assert await host.dialer.send(host.url, largest) == verdict


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
@on_both_loops
async def test_a_hoarder_of_sockets_loses_its_own_and_locks_nobody_out():
    async with listening(ServerLimits(sockets=8)) as host:
        channel = await host.dialer.shared_socket(host.url)
        with ExitStack() as stack:
            hoard = [stack.enter_context(Wire(host, "127.0.0.2")) for _ in range(50)]
            for wire in hoard[:-7]:
                await wire.rest()
            assert len(host.listener.limiter) == 8
            assert await still_serves(host)
            assert (await channel.request(HELLO + hello().message, 100)).startswith(WELCOME)


@on_both_loops
async def test_a_socket_held_for_the_relay_outlasts_a_hoarder_on_its_own_host():
    async with listening(ServerLimits(sockets=4)) as host:
        host.handler = lambda envelope, origin: origin.socket.hold(lambda: None) or b"held"
        channel = await host.dialer.shared_socket(host.url)
        await channel.request(b"", 100)
        with ExitStack() as stack:
            for wire in [stack.enter_context(Wire(host)) for _ in range(20)][:-3]:
                await wire.rest()
            assert await channel.request(b"", 100) == b"held"


@on_both_loops
async def test_answers_that_are_never_read_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(limits, "UNSENT_BYTES", 4 * 2**20)
    piled = []

    async def answer(origin):
        transports = filter(None, (each.transport for each in host.listener.connections))
        piled.append(sum(each.get_write_buffer_size() for each in transports))
        return MEGABYTE

    async with listening() as host:
        host.handler = lambda envelope, origin: answer(origin)
        with Wire(host) as wire:
            await wire.upgrade()
            await wire.send(frame(ASKING) * 200)
            await emptied(host)
        assert 2**20 <= max(piled) <= limits.UNSENT_BYTES


@on_both_loops
async def test_a_caller_that_never_reads_its_answer_is_dropped(monkeypatch):
    monkeypatch.setattr(limits, "UNSENT_SECONDS", 0.05)
    async with listening() as host:
        host.handler = lambda envelope, origin: host.served.append(envelope) or MEGABYTE * 12
        with Wire(host) as wire:
            await wire.send(request(b"Content-Length: 1", b"x"))
            await eventually(lambda: host.served)
            await emptied(host)


@on_both_loops
async def test_one_socket_has_only_so_many_questions_in_hand(monkeypatch):
    monkeypatch.setattr(limits, "QUESTIONS_PER_SOCKET", 5)
    async with listening() as host:
        host.handler = lambda envelope, origin: asyncio.Event().wait()
        channel, waiting = await host.dialer.shared_socket(host.url), Tasks()
        asks = [waiting.start(channel.request(b"", 100)) for _ in range(6)]
        assert await asks[-1] == plain_error(Cause.FLOOD)
        assert not any(ask.done() for ask in asks[:-1])
        await waiting.close()


@on_both_loops
async def test_a_caller_who_hangs_up_cancels_the_work_it_asked_for():
    async def answer():
        try:
            host.served.append("begun")
            await asyncio.Event().wait()
        finally:
            host.served.append("ended")

    async with listening() as host:
        host.handler = lambda envelope, origin: answer()
        with Wire(host) as wire:
            await wire.send(request(b"Content-Length: 1", b"x"))
            await eventually(lambda: host.served)
        await eventually(lambda: host.served == ["begun", "ended"])


@on_both_loops
async def test_a_flooding_member_takes_turns_with_the_others():
    async with listening() as host:
        host.gate.member_rate = (1, 50)
        flooder, link = host.link(MALLORY), host.link(ALICE)
        channel = await host.dialer.shared_socket(host.url)
        flood = b"".join(frame(ASKING + flooder.seal(PING)[1]) for _ in range(1500))
        with Wire(host) as wire:
            await wire.upgrade()
            await wire.send(flood)
            assert (await channel.request(link.seal(PING)[1], 100)).startswith(ANSWER)
            assert host.rejected[Cause.FLOOD] < 20 * FRAMES_PER_YIELD
            await eventually(lambda: host.rejected[Cause.FLOOD] == 1500 - 49)


@on_both_loops
async def test_a_flood_of_hellos_is_turned_away_before_any_key_exchange():
    async with listening() as host:
        host.gate.hellos.rate = (1, 10)
        rng = Random(1)
        junk = [host.dialer.send(host.url, HELLO + rng.randbytes(200)) for _ in range(100)]
        await asyncio.gather(*junk)
        assert host.rejected == {Cause.BAD_SEAL: 10, Cause.FLOOD: 90}
        with pytest.raises(RemoteRefusal, match="flood"):
            await still_serves(host)
        host.now += 1
        assert await still_serves(host)
