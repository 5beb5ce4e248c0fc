"""How the test sees what members are given. Nothing else here uses Tipoff's own classes."""

import json
from contextlib import asynccontextmanager
from typing import NamedTuple

from peer.errors import ProtocolError, RemoteRefusal, Unreachable
from peer.node import Settings, SharedResources
from peer.node.tracker_client import TrackerClient
from peer.protocol.identity import Identity, fingerprint, new_seed
from peer.protocol.invite import Invite
from peer.protocol.link import LinkClient
from peer.protocol.messages import (
    Announce,
    AskKeptShelves,
    AskSample,
    AskShelf,
    AskTip,
    Join,
    Leave,
)
from peer.protocol.statements import Announcement, AnnounceReply, Contact, Sample
from peer.search import Search
from peer.storage.home import Home
from peer.strategies import Ask, Probe, load_strategy
from tipoff.app import open_service
from tipoff.app.searching import NextProbe
from tipoff.app.suggestions import Suggest

WITNESS = f"{__name__}:Witness"


class Offer(NamedTuple):
    member: str | None  # A suggestion does not say whose it is.
    id: str
    title: str
    how: str


class Witness(load_strategy("trust")):
    """It suggests as the default does. In a search it asks everyone, and says what it heard."""

    def __init__(self, log, rng):
        super().__init__(log, rng)
        self._met, self._asks, self._offers = set(), None, []

    def next(self):
        if self._asks is None:
            # By name first, while the contacts are still those that the peer remembers.
            named = [Ask(it, members=tuple(self._met)) for it in ("shelf", "tip") if self._met]
            self._asks = [*named, Ask("shelf", strangers=64), Ask("tip", strangers=64)]
            self._offers = []
        if self._asks:
            return self._asks.pop(0)
        self._asks = None
        return Probe(0, json.dumps(self._offers))

    def answered(self, answers):
        if self._asks is None:
            return super().answered(answers)
        catalogue = self.log.catalogue
        for answer in answers:
            how, products = "tip", [] if answer.tip is None else [answer.tip]
            if shelf := answer.shelf:
                how, products = "shelf", [*shelf.likes, *shelf.misses]
            for at in products:
                self._met.add(answer.member)
                name = catalogue.ids[at], catalogue.titles[at]
                self._offers.append((fingerprint(answer.member), *name, how))
        return None


def service_of(home):
    """The running peer's loopback API or, with none running, a peer in this process."""
    return open_service(Home(home), Settings(serve=False, strategy=WITNESS))


async def asked(service):
    # As in the middle of a search: one that is starting would first check its contacts.
    step = await service.call(NextProbe(Search(asks=1)))
    return [Offer(*it) for it in json.loads(step.probe.why)]


async def suggested(service):
    found = await service.call(Suggest(100))
    return [Offer(None, it.product.id, it.product.title, "suggest") for it in found]


class Guest:
    """A member that does nothing unasked, so it goes on asking after it has been revoked."""

    def __init__(self, invite, folder):
        self._invite, self._folder = Invite.decode(invite), folder
        self._identity = Identity(new_seed(), self._invite.swarm)
        self._membership = None
        self.id = fingerprint(self._identity.key)

    async def join(self):
        async with self._tracker() as tracker:
            await tracker.ask(Join(self._invite.secret))
        self._membership = (await self._announce()).membership

    async def leave(self):
        async with self._tracker() as tracker:
            await tracker.ask(Leave())

    async def versions(self):
        """Of the catalogue and the revocations that the tracker is serving."""
        reply = await self._announce()
        return {"catalogue": reply.catalogue, "revocations": reply.revocations}

    async def certificates(self):
        async with self._tracker() as tracker:
            sample = await tracker.statement(AskSample(64, False), Sample)
        return {fingerprint(it.key): (it.key, it.certificate) for it in sample.contacts}

    async def answers(self, certificate, address):
        """The questions that the member at this address answers."""
        contact, resources, answered = (
            Contact(*certificate, address),
            SharedResources(self._folder),
            [],
        )
        links = LinkClient(self._identity, resources.verifier(self._invite.swarm))
        links.present(self._membership)
        try:
            for question in (AskShelf(0), AskTip(), AskKeptShelves([(contact.key, 0)])):
                try:
                    await links.ask(
                        contact, question, lambda *it: resources.dialer.send(address, *it)
                    )
                except (RemoteRefusal, ProtocolError, Unreachable):
                    continue
                answered.append(type(question).__name__)
        finally:
            await resources.close()
        return answered

    async def _announce(self):
        async with self._tracker() as tracker:
            announce = Announce(self._identity.sign(Announcement(None)))
            return await tracker.statement(announce, AnnounceReply)

    @asynccontextmanager
    async def _tracker(self):
        resources = SharedResources(self._folder)
        tracker = TrackerClient(self._identity, self._invite.urls, resources)
        try:
            await tracker.connect()
            yield tracker
        finally:
            await tracker.close()
            await resources.close()
