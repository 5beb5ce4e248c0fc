"""Members that speak the protocol one question at a time, and do nothing unasked."""

import socket
import time
from contextlib import AsyncExitStack

import aiohttp
import pytest

from peer.protocol.gate import Gate
from peer.protocol.identity import Identity, Verifier, new_seed
from peer.protocol.link import LinkClient, data_of
from peer.protocol.messages import (
    PEER_QUESTIONS,
    Announce,
    AskRevocations,
    AskSample,
    AskTip,
    Attach,
    Data,
    Join,
    Locate,
    RecoverRevocations,
    Relay,
    ShelfClaim,
)
from peer.protocol.statements import Announcement, AnnounceReply, Contact, Revocations, Sample
from peer.tasks import Tasks
from peer.transport.client import ENVELOPE_PATH, Dialer
from peer.transport.server import Listener, ServerLimits

PATIENT = 60


class Guests(AsyncExitStack):
    def __init__(self, swarm):
        super().__init__()
        self.swarm = swarm
        self.dialer, self.tasks = Dialer(), Tasks()
        self.all = []
        self.push_async_callback(self.dialer.close)
        self.push_async_callback(self.tasks.close)

    def bind(self, host="127.0.0.1", port=0):
        """A port of the test's own. Until something listens there, a dial to it is refused."""
        bound = self.enter_context(socket.socket())
        try:
            bound.bind((host, port))
        except OSError as error:
            pytest.skip(f"cannot bind {host}: {error}")
        return bound

    async def stranger(self, at=None):
        if self.swarm.tracker is None:
            await self.swarm.start_tracker()
        guest = Guest(self)
        await guest.connect(at or self.swarm.endpoint)
        self.all.append(guest)
        return guest

    async def member(self, at=None, **terms):
        guest = await self.stranger(at)
        await guest.join(await self.swarm.admin.invite(**terms))
        return guest

    async def direct(self, at=None):
        guest = await self.member(at)
        assert (await guest.announce(await guest.listen())).route == "direct"
        return guest

    async def relayed(self, at=None):
        guest = await self.member(at)
        assert (await guest.announce(self.bind().getsockname()[1])).route == "relay"
        await guest.ask(Attach())
        return guest


class Guest:
    """Its tip, whoever asks, is the bytes in `says`."""

    def __init__(self, guests):
        self._guests = guests
        tracker = guests.swarm.admin.identity
        self.tracker = Contact(tracker.key, tracker.certificate)
        self.identity = Identity(new_seed(), tracker.key)
        self.key, self.port = self.identity.key, None
        self.contact = Contact(self.key, self.identity.certificate)
        self.verifier = Verifier(tracker.key)
        self.links = LinkClient(self.identity, self.verifier)
        self.says = b"a tip from " + self.key
        self.headers = None  # If set, it POSTs with these, as a proxy would.
        self.rejected = []
        self.gate = Gate(
            *(self.identity, self.verifier, PEER_QUESTIONS, lambda *_: Data(self.says)),
            *(self.rejected.append, time.monotonic),
        )
        self.handler = self.gate.receive

    async def connect(self, endpoint):
        self.url = endpoint.url
        guests = self._guests
        self.channel = await guests.dialer.own_socket(self.url, self._receive, guests.tasks)

    async def listen(self, host="127.0.0.1"):
        bound = self._guests.bind(host)
        self.listener = Listener(self._receive, self.rejected.append, {}, ServerLimits())
        self._guests.push_async_callback(self.listener.close)
        port = bound.getsockname()[1]
        await self.listener.start(socket.socket(fileno=bound.detach()))
        return port

    async def ask(self, question):
        return await self.links.ask(self.tracker, question, self._route)

    async def statement(self, question, kind):
        return self.verifier.open(data_of(await self.ask(question)), self.tracker.key, kind)

    async def join(self, invite):
        await self.ask(Join(invite.secret))

    async def announce(self, port=None, claim=None, **fields):
        self.port = port or self.port
        signed = self.identity.sign(Announcement(self.port, **fields))
        self.signed_reply = data_of(await self.ask(Announce(signed, claim)))
        return self.verifier.open(self.signed_reply, self.tracker.key, AnnounceReply)

    async def claim(self, version, token=b"token", replaces=b""):
        return (await self.announce(claim=ShelfClaim(version, token, replaces))).shelf

    async def revocations(self):
        return await self.statement(AskRevocations(), Revocations)

    async def hand_back(self, revocations):
        for part in revocations.parts():
            await self.ask(RecoverRevocations(part))

    async def sample(self, count=256, offline_too=False):
        sample = await self.statement(AskSample(count, offline_too), Sample)
        return [contact.key for contact in sample.contacts]

    async def address_of(self, other):
        return (await self.contact_of(other)).address

    async def version_of(self, other):
        return (await self.contact_of(other)).version

    async def contact_of(self, other):
        """A look-up and a sample must tell the same."""
        (located,) = (await self.statement(Locate([other.key]), Sample)).contacts
        assert located in (await self.statement(AskSample(256, True), Sample)).contacts
        return located

    async def tip_by_relay(self, other):
        async def route(envelope, _):
            return data_of(await self.ask(Relay(other.key, envelope)))

        return data_of(await self.links.ask(other.contact, AskTip(), route))

    def _receive(self, envelope, origin):
        return self.handler(envelope, origin)

    async def _route(self, envelope, _):
        if self.headers is None:
            return await self.channel.request(envelope, PATIENT)
        url = self.url + ENVELOPE_PATH
        async with aiohttp.request("POST", url, data=envelope, headers=self.headers) as response:
            return await response.read()
