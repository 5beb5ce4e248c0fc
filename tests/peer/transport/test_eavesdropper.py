"""Real peers and a real tracker, with every byte between them passing through a recording proxy."""

import asyncio
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.errors import Cause, TipoffError
from peer.protocol import identity, noise
from peer.protocol.codec import pack
from peer.protocol.link import plain_error
from peer.protocol.statements import KeyCertificate
from peer.rating import BAD, GOOD
from peer.transport.websocket import WebSocketMux
from tests.support.sockets import mock_server

LIKES, MISSES = [700, 811, 922], [333, 444, 555]
TITLES = [f"A Private Passion, part {number}" for number in range(1000)]


class Tap(AsyncExitStack):
    def __init__(self):
        super().__init__()
        self.streams = []

    async def before(self, url):
        async def copy(reader, writer):
            self.streams.append(stream := bytearray())
            while data := await reader.read(65536):
                stream += data
                writer.write(data)
            writer.close()

        async def forward(reader, writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
            try:
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
            finally:
                far_writer.transport.abort()

        return await self.enter_async_context(mock_server(forward))

    def captured(self):
        return b"".join(bytes(stream) + unmasked(stream) for stream in self.streams)


def unmasked(stream):
    """A WebSocket client masks its frames, which hides nothing from anyone who looks."""
    if not stream.startswith(b"GET /v1/socket"):
        return b""
    place, plain = stream.index(b"\r\n\r\n") + 4, bytearray()
    while place < len(stream):
        length, place = stream[place + 1] & 127, place + 2
        if length == 126:
            length, place = int.from_bytes(stream[place : place + 2]), place + 2
        mask, payload = stream[place : place + 4], stream[place + 4 : place + 4 + length]
        plain += bytes(byte ^ mask[offset % 4] for offset, byte in enumerate(payload))
        place += 4 + length
    return bytes(plain)


async def overheard(swarm, route):
    """Which secrets show in the bytes of two joins and an exchange of tips and shelves."""
    await swarm.start_tracker(Catalogue.of(list(map(str, range(1000))), TITLES))
    async with Tap() as tap:
        urls = [await tap.before(swarm.endpoint.url)]
        invites = [replace(await swarm.admin.invite(""), urls=urls) for _ in range(2)]
        asker, member = [await swarm.join(invite=invite) for invite in invites]
        member.intercept()  # With no version announced, its shelf can come only past the tap.
        await member.record(dict.fromkeys(LIKES, GOOD) | dict.fromkeys(MISSES, BAD))
        await member.publisher.publish(redial=False)
        [contact] = await asker._directory.locate([member.identity.key])
        address = await tap.before(contact.address) if route == "direct" else None
        for _ in range(4):
            tip = (await asker._client.ask_one(replace(contact, address=address), "tip")).tip
            shelf = (await asker._client.ask_one(replace(contact, address=address), "shelf")).shelf
        assert (sorted(shelf.likes), sorted(shelf.misses)) == (LIKES, MISSES)
        for node in (asker, member):
            await swarm.stop(node)
    secrets = {
        "invite": invites[0].secret,
        "title": b"Private Passion",
        "tip": pack("tip") + pack(tip),
        "likes": shelf.likes.astype("<i4").tobytes(),
        "misses": shelf.misses.astype("<i4").tobytes(),
        "member": member.identity.key,
    }
    return {name for name, secret in secrets.items() if secret in tap.captured()}


@pytest.mark.parametrize("route", ["direct", "relay"])
async def test_no_rating_title_invite_or_member_shows_in_captured_bytes(swarm, route):
    assert await overheard(swarm, route) == set()


@pytest.mark.parametrize("route", ["direct", "relay"])
async def test_with_the_cipher_taken_out_the_same_eavesdropper_sees_all(swarm, route, monkeypatch):
    monkeypatch.setattr(noise, "encrypt", lambda key, counter, text, bound=b"": text + bytes(16))
    monkeypatch.setattr(noise, "decrypt", lambda key, counter, text, bound=b"": text[:-16])
    assert await overheard(swarm, route) == {"invite", "title", "tip", "likes", "misses", "member"}


async def test_someone_on_the_path_cannot_end_a_membership(swarm, monkeypatch):
    node = await swarm.join()

    async def forged(channel, envelope, seconds):
        return plain_error(Cause.REVOKED)

    with monkeypatch.context() as patch:
        patch.setattr(WebSocketMux, "request", forged)
        assert not await node._sync.announce()
    assert not node._account.ended
    assert await node._sync.announce()


async def test_joining_a_newer_tracker_says_that_the_version_differs(swarm, monkeypatch):

    await swarm.start_tracker()
    tracker = swarm.admin.identity
    with monkeypatch.context() as patch:
        patch.setattr(identity, "VERSION", 2)
        patch.setattr(tracker, "context", identity.context(tracker.key))
        certificate = tracker.sign(KeyCertificate(bytes(32)))
    monkeypatch.setattr(tracker, "certificate", certificate)
    with pytest.raises(TipoffError, match="another version"):
        await swarm.join()


async def test_a_tracker_that_refuses_our_version_makes_join_say_upgrade(swarm, monkeypatch):
    await swarm.start_tracker()
    monkeypatch.setattr("peer.protocol.link.HELLO", b"\2\1")
    with pytest.raises(TipoffError, match="Upgrade the older side"):
        await swarm.join()
