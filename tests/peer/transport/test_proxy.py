"""Joining from behind a forward proxy, which alone knows where the tracker's name leads."""

import asyncio
import os
import re
from base64 import b64encode
from contextlib import asynccontextmanager, closing

import pytest

from peer.errors import Unreachable
from peer.transport.client import proxy_for
from tests.support.sockets import dialling, mock_server

TRACKER = "http://tracker.invalid:7465"


@pytest.fixture(autouse=True)
def no_proxy_of_the_machines(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@asynccontextmanager
async def forward_proxy(target, *, tunnels=True, upgrades=False):
    """Yields its URL, the requests that it got, and the bytes that it passed on to `target`."""
    requests, passed_on = [], bytearray()

    async def pipe(reader, writer, record):
        with closing(writer):
            while data := await reader.read(65536):
                record += data
                writer.write(data)

    async def serve(reader, writer):
        requests.append(head := await reader.readuntil(b"\r\n\r\n"))
        if head.startswith(b"CONNECT") and not tunnels:
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        answers, onward = await asyncio.open_connection(*target)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            dropped = rb"Proxy-Authorization" + (b"" if upgrades else b"|Upgrade")
            onward.write(re.sub(rb"(?m)^(%b):.*\n|http://[^/]+" % dropped, b"", head))
        await asyncio.gather(pipe(reader, onward, passed_on), pipe(answers, writer, bytearray()))

    async with mock_server(serve) as url:
        yield url, requests, passed_on


@pytest.mark.parametrize("options", [{}, {"tunnels": False, "upgrades": True}])
async def test_a_member_joins_through_the_proxy(swarm, monkeypatch, tmp_path, options):
    (tmp_path / "netrc").write_text("default login me password SECRET\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    await swarm.start_tracker(public_urls=[TRACKER])
    async with forward_proxy(swarm.endpoint, **options) as (url, requests, passed_on):
        monkeypatch.setenv("HTTP_PROXY", url.replace("//", "//ann:p%40ss@"))
        node = await swarm.join("ann")
        assert node.log.catalogue.size == 1000
        await swarm.stop(node)
    password = b64encode(b"ann:p@ss")
    assert requests[0].startswith(b"GET http://tracker.invalid:7465/v1/card ")
    assert requests[1].startswith(b"CONNECT tracker.invalid:7465 ")
    for request in requests:
        assert b"\r\nUser-Agent: Tipoff\r\n" in request
        assert b"\r\nProxy-Authorization: Basic %b\r\n" % password in request
        assert b"\r\nAuthorization" not in request
    assert b"Authorization" not in passed_on


async def test_a_refusal_names_the_proxy_but_not_its_password(monkeypatch):
    async with forward_proxy(None, tunnels=False) as (url, requests, _), dialling() as dialer:
        address = url.removeprefix("http://")
        monkeypatch.setenv("HTTPS_PROXY", f"ann:SECRET@{address}")
        with pytest.raises(Unreachable) as raised:
            await dialer.certificate("https://tracker.invalid")
        assert requests[0].startswith(b"CONNECT tracker.invalid:443 ")
        assert str(raised.value) == (
            f"through the proxy {address}: HTTP 403; "
            "check HTTPS_PROXY, or add tracker.invalid to NO_PROXY"
        )
        monkeypatch.setenv("HTTPS_PROXY", f"socks5://ann:SECRET@{address}")
        with pytest.raises(Unreachable, match=r"^HTTPS_PROXY is not a URL like \S+$"):
            await dialer.shared_socket("https://tracker.invalid")


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        (TRACKER, True),
        ("http://192.0.2.1:7465", True),
        ("https://tracker.invalid", False),
        ("http://127.0.0.1:7465", False),
        ("http://[::1]:7465", False),
        ("http://localhost:7465", False),
        ("http://a.inside.invalid:7465", False),
        ("http://10.1.2.3:7465", False),
    ],
)
def test_loopback_and_no_proxy_are_dialled_directly(monkeypatch, url, proxied):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid, 10.0.0.0/8")
    with proxy_for(url) as proxy:
        assert proxy == ("http://proxy.invalid:3128" if proxied else None)


async def test_a_direct_request_has_a_user_agent():
    async def echo(reader, writer):
        agent = re.search(rb"User-Agent: (.*)\r", await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + (agent[1] if agent else b""))
        writer.close()
        await writer.wait_closed()

    async with mock_server(echo) as url, dialling() as dialer:
        assert await dialer.certificate(url) == b"Tipoff"
