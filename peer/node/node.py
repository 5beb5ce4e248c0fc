"""Wires the parts of a peer together, and carries out its searches."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from random import Random
from typing import Self

import msgspec

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause
from peer.events import Asked, Observer, Probed, ProtocolErrorEvent, ignore
from peer.node.account import choose_settings, load_account
from peer.node.answer import RequestHandler
from peer.node.ask import PeerClient
from peer.node.directory import Directory
from peer.node.keeper import Keeper
from peer.node.memory import Memory
from peer.node.online import go_online
from peer.node.publisher import ShelfPublisher
from peer.node.resources import SharedResources
from peer.node.signer import Signer
from peer.node.strategies import Strategies
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.node.upkeep import Upkeep
from peer.protocol.gate import Gate, Handler, Origin
from peer.protocol.identity import Identity
from peer.protocol.invite import Invite
from peer.protocol.link import LinkClient
from peer.protocol.messages import PEER_QUESTIONS
from peer.rating import Rating
from peer.ratings import Honest
from peer.search import End, Search
from peer.shelf import Member
from peer.storage.rating_store import RatingStore
from peer.storage.state import Account, Settings
from peer.strategies import Answer, Ask, Probe, Strategy
from peer.transport.addresses import Endpoint
from peer.transport.client import Router

logger = logging.getLogger(__name__)


class Node:
    def __init__(
        self, store: RatingStore, account: Account, resources: SharedResources, settings: Settings
    ) -> None:
        self.log = store
        self.history = store.history
        self.account = account
        self.settings = settings
        self.resources = resources
        self.observer: Observer = ignore
        self.endpoint: Endpoint | None = None
        self.counts: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.rng = Random()
        self.identity = identity = Identity(account.seed, account.swarm)
        verifier, clock = resources.verifier(account.swarm), time.monotonic
        self.uplink = uplink = TrackerClient(identity, account.urls, resources)
        self.presence = presence = TrackerSync(
            identity, account, store, uplink, resources, self._on_news
        )
        self.directory = Directory(uplink, presence, self.rng, clock)
        self.links = LinkClient(identity, verifier)
        self.router = Router(self.links, resources.dialer, uplink.relay, clock)
        request = self.router.request
        self.asker = PeerClient(
            request, self.directory, presence, self.history, verifier, self.reject
        )
        self.keeper = None
        if settings.keeper:
            self.keeper = Keeper(store.database, verifier, presence, self.directory)
        self.signer = Signer(identity, self.history, Honest(self.history, self.rng))
        self.publisher = ShelfPublisher(
            identity.key, store, self.signer, presence, request, verifier, clock
        )
        self.answerer = RequestHandler(identity.swarm, self.publisher, presence, self.keeper)
        self.gate = Gate(
            identity, verifier, PEER_QUESTIONS, self.answerer.serve, self.reject, clock
        )
        self.handler: Handler = self.gate.receive
        self.strategies = Strategies(settings.strategy, self.history, self.rng)
        self.memory = Memory(store, self._checkpoints)
        self.upkeep = Upkeep()
        if self.keeper:
            self.upkeep.chores.append(self.keeper.purge)
        self.upkeep.chores += [self.expire, self.publisher.keep_up]
        store.on_change = self._on_change
        self._thinking = asyncio.Lock()
        self._population = (0, 0)
        self._catalogue = self.history.catalogue

    @property
    def strategy(self) -> Strategy:
        return self.strategies.get()

    @classmethod
    @asynccontextmanager
    async def running(
        cls,
        folder: Path,
        resources: SharedResources,
        settings: Settings,
        invite: Invite | None = None,
        prepare: Callable[[Self], None] | None = None,
        read_only: bool = False,
    ) -> AsyncIterator[Self]:
        """A member that has joined before starts even if the tracker is away.

        `prepare` may replace the observer, responder or handler before anyone can ask.
        """
        async with AsyncExitStack() as stack:
            store = await RatingStore.open(folder, in_memory=read_only)
            stack.push_async_callback(store.database.close)
            store.database.read_only = read_only
            account = await load_account(store, invite)
            settings = choose_settings(account, settings, invite is not None)
            node = cls(store, account, resources, settings)
            stack.push_async_callback(node.uplink.close)
            store.database.read_only = False  # A migration may have to finish, in memory.
            await node._restore()
            store.database.read_only = read_only
            stack.push_async_callback(node.memory.save)
            if prepare:
                prepare(node)
            if settings.serve:
                node.strategies.get()  # One that cannot be loaded must fail now.
            if settings.online:
                await go_online(node, invite, stack)
            yield node

    async def step(self, search: Search) -> Probe | End:
        """Carry out the search's asks until it names a product or ends."""
        async with self._thinking:
            await self.expire()
            while isinstance(action := search.next(), Ask):
                search.answered(await self._ask(action))
            return action

    async def probed(self, search: Search, probe: Probe, rating: Rating) -> None:
        await self.record({probe.product: rating})
        search.probed(probe.product, rating.good)
        self.counts["probes"] += 1
        self.observer(Probed(probe.product, rating, probe.adviser))

    async def survey(self) -> None:
        """Ask around, so that the strategy can rank."""
        async with self._thinking:
            await self.expire()
            strategy = self.strategy
            if ask := strategy.survey():
                strategy.answered(await self._ask(ask))
        await self.revalidate(strategy)

    async def revalidate(self, strategy: Strategy) -> None:
        """Replace the shelves that the strategy holds and their authors have since replaced."""

        async def outdated() -> list[Member]:
            return await self.asker.outdated({it[0]: it[1] for it in strategy.shelves()})

        async with self._thinking:
            if members := await outdated():
                for start in range(0, len(members), limits.ASKS_PER_STEP):
                    batch = tuple(members[start : start + limits.ASKS_PER_STEP])
                    strategy.answered(await self._ask(Ask("shelf", members=batch)))
                for member in await outdated():
                    strategy.drop(member)

    async def record(
        self, ratings: Mapping[int, Rating], catalogue: Catalogue | None = None
    ) -> None:
        await self.log.record(ratings, time.time(), catalogue)
        self.memory.touch()

    async def forget(self, products: list[int], catalogue: Catalogue | None = None) -> None:
        await self.log.forget(products, catalogue)

    async def expire(self) -> None:
        await self.log.expire(time.time())

    def receive(self, envelope: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        return self.handler(envelope, origin)

    def reject(self, cause: Cause) -> None:
        self.rejected[cause] += 1
        self.observer(ProtocolErrorEvent(cause))

    async def _ask(self, ask: Ask) -> list[Answer]:
        answers = await self.asker.ask(ask)
        answered = sum(it.tip is not None or it.shelf is not None for it in answers)
        self.counts.update(asks=len(answers), answers=answered)
        self.observer(Asked(len(answers), answered))
        self.memory.touch()
        return answers

    def _checkpoints(self) -> dict[str, bytes]:
        learned = {"contacts": self.directory.save(), "versions": self.asker.save()}
        return learned | self.strategies.checkpoints()

    async def _restore(self) -> None:
        await self.presence.restore()
        await self.expire()
        saved = self.strategies.saved = await self.log.checkpoints()
        for name, restore in ("contacts", self.directory.restore), ("versions", self.asker.restore):
            try:
                if name in saved:
                    restore(saved.pop(name))
            except msgspec.DecodeError as error:
                logger.warning("Cannot read the saved %s: %s", name, error)
        self._on_news()

    def _on_change(self) -> None:
        earlier, catalogue = self._catalogue, self.history.catalogue
        if catalogue is not earlier:
            self._catalogue = catalogue
            self.asker.forget_shelves()
            if not catalogue.begins_with(earlier.prefix()):  # The tracker has been restored.
                self.strategies.reset()
        self.upkeep.wake()

    def _on_news(self) -> None:
        if standing := self.presence.standing:
            self.links.present(standing.membership)
            if self._population != (standing.live, standing.members):
                self._population = standing.live, standing.members
                self.directory.refresh()
        self.strategies.revoke(self.presence.revoked)
        self.publisher.review()
        self.upkeep.wake()
