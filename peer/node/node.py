"""Wires the parts of a peer together, and is all that the application and the lab see of them."""

import asyncio
import logging
import secrets
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

import msgspec

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, RemoteRefusal, TipoffError, Unreachable
from peer.events import Asked, Event, Observer, ProtocolErrorEvent, ignore
from peer.health import gauges_of, health_of
from peer.node.account import NotAdmitted, choose_settings, load_account
from peer.node.answer import RequestHandler, Signer
from peer.node.ask import PeerClient
from peer.node.carriers import CarrierClient
from peer.node.directory import BATCH, Directory
from peer.node.maintenance import Checkpointer, Job, Maintenance
from peer.node.profile_keeper import ProfileKeeper
from peer.node.profile_publisher import ProfilePublisher
from peer.node.profile_reader import ProfileReader
from peer.node.publisher import ShelfPublisher
from peer.node.resources import SharedResources
from peer.node.shelf_store import ShelfStore
from peer.node.strategies import Strategies
from peer.node.successor import Successor
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import REFUSALS, MembershipState, TrackerSync
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Gate, Handler, Origin, Reply
from peer.protocol.identity import Identity
from peer.protocol.invite import Invite
from peer.protocol.link import LinkClient
from peer.protocol.messages import PEER_QUESTIONS, Goodbye, Leave
from peer.protocol.statements import Announcement, AnnounceReply, Contact
from peer.rating import Rating
from peer.ratings import Honest, Responder
from peer.search import End, Search
from peer.shelf import Member, Shelf
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore
from peer.storage.state import Account, Settings
from peer.strategies import Answer, Ask, Probe, Strategy
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint, bind, is_loopback
from peer.transport.client import Router

if TYPE_CHECKING:
    from peer.transport.server import Metric

logger = logging.getLogger(__name__)

Serve = Callable[[Caller, Message, Origin], Reply]


class NodeStatus(msgspec.Struct, frozen=True):
    membership: MembershipState
    tracker: str  # Its URL.
    tracker_reachable: bool
    problem: str | None  # Why the last announcement failed, if it did.
    last_reply: AnnounceReply | None  # It may be from an earlier run.
    keepers: int  # Those online.
    counts: Counter[str]  # Since it started: "probes", "asks", "answers" and "answered".
    rejected: Counter[str]  # Messages, by cause.


class Node:
    def __init__(
        self, store: RatingStore, account: Account, resources: SharedResources, settings: Settings
    ) -> None:
        self.identity = identity = Identity(account.seed, account.swarm)
        self.settings = settings
        self.resources = resources
        self.store = store
        self.log = log = store.log
        self.observer: Observer = ignore
        self._account = account
        self._counts: Counter[str] = Counter()
        self._rejected: Counter[str] = Counter()
        self._rng = rng = Random()
        verifier, clock = resources.verifier(account.swarm), time.monotonic
        self._tracker = tracker = TrackerClient(identity, account.urls, resources)
        self._sync = sync = TrackerSync(
            identity, account, store, tracker, resources, self._on_tracker_reply
        )
        self._directory = directory = Directory(tracker, sync, rng, clock)
        self._links = LinkClient(identity, verifier)
        self._router = Router(self._links, resources.dialer, tracker.relay, clock)
        request = self._router.request
        self._shelves = shelves = ShelfStore(
            store, verifier, sync, directory, settings.keeper, clock
        )
        self._carriers = CarrierClient(
            identity.key, request, sync, directory, shelves, self._observe, clock
        )
        self._client = PeerClient(
            request, directory, sync, shelves, self._carriers, log, verifier, self._observe
        )
        self._signer = signer = Signer(identity, log, Honest(log, rng))
        self.publisher = ShelfPublisher(
            identity.key, store, signer, sync, tracker, request, verifier, clock
        )
        kept = ProfileKeeper(store, verifier, sync, directory) if settings.keeper else None
        self.profile = ProfilePublisher(
            identity, store, self.publisher, sync, tracker, request, kept
        )
        self.profiles = ProfileReader(
            store, sync, tracker, directory, request, verifier, self._observe
        )
        self._successor = Successor(store, sync, tracker, request, verifier)
        self._requests = RequestHandler(
            identity.swarm,
            signer,
            sync,
            shelves,
            lambda: self.publisher.withheld,
            self.profile.serve,
        )
        self._gate = Gate(
            identity, verifier, PEER_QUESTIONS, self._requests.serve, self._reject, clock
        )
        self._receive: Handler = self._gate.receive
        self.strategies = Strategies(settings.strategy, log, rng)
        self._checkpointer = Checkpointer(store, self._checkpoints)
        self._maintenance = Maintenance()
        self.add_job(shelves.purge)
        if kept:
            self.add_job(kept.purge)
        self.add_job(self._expire)
        self.add_job(self._successor.take_over)
        self.add_job(self.profile.publish_name)
        self.add_job(self.publisher.publish_if_due)
        self.add_job(self._carriers.catch_up)
        self.add_job(shelves.save_if_due)
        store.on_change = self._on_change
        self._strategy_lock = asyncio.Lock()  # A strategy gets its answers before its next step.
        self._catalogue = log.catalogue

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

        `prepare` is called before anyone can ask, and may set the observer or call `intercept`.
        """
        async with AsyncExitStack() as stack:
            store = await RatingStore.open(folder, in_memory=read_only)
            stack.push_async_callback(store.database.close)
            store.database.read_only = read_only
            account = await load_account(store, invite)
            settings = choose_settings(account, settings, invite is not None)
            node = cls(store, account, resources, settings)
            stack.push_async_callback(node._tracker.close)
            store.database.read_only = False  # A migration may have to finish, in memory.
            await node._restore()
            store.database.read_only = read_only
            stack.push_async_callback(node._shelves.save)
            stack.push_async_callback(node._checkpointer.save)
            stack.push_async_callback(node.publisher.close)
            stack.push_async_callback(node._client.close)
            if prepare:
                prepare(node)
            if settings.serve:
                node.strategies.get()  # One that cannot be loaded must fail now.
            if settings.online:
                await node._go_online(invite, stack)
            yield node

    def status(self) -> NodeStatus:
        sync = self._sync
        return NodeStatus(
            membership=sync.state,
            tracker=self._tracker.url,
            tracker_reachable=sync.problem is None or sync.refused,
            problem=sync.problem,
            last_reply=sync.last_reply,
            keepers=len(sync.keepers),
            counts=self._counts + Counter(answered=self._requests.served),
            rejected=self._rejected.copy(),
        )

    def clock(self) -> float:
        """The tracker's, as nearly as this peer knows it."""
        return self._sync.clock()

    async def next_probe(
        self, search: Search, strategy: Strategy, deadline: float | None = None
    ) -> Probe | End:
        """Carry out the search's asks until it names a product or ends.

        It waits for no member after the `deadline`, which is by `time.monotonic`.
        """
        async with self._strategy_lock:
            await self._expire()
            search.now = self.clock()
            while isinstance(action := search.next(strategy, self.log), Ask):
                answers = await self.ask(action, deadline)
                search.answered(answers)
                strategy.answered(answers)
            return action

    async def survey(self, name: str | None = None) -> Strategy:
        """Ask around, if online. Returns this strategy or the peer's own, ready to rank."""
        strategy = self.strategies.get(name)
        if self.settings.online:
            heard: set[Shelf] = set()
            async with self._strategy_lock:
                await self._expire()
                for ask in strategy.survey():
                    strategy.answered(answers := await self.ask(ask))
                    heard.update(answer.shelf for answer in answers if answer.shelf)
            await self.revalidate(strategy, apart_from=heard)
        return strategy

    async def revalidate(
        self, strategy: Strategy, apart_from: Container[Shelf] = (), deadline: float | None = None
    ) -> None:
        """Replace the shelves that the strategy holds and their authors have since replaced."""

        def held() -> dict[Member, Shelf]:
            return {member: it for member, it, _ in strategy.shelves() if it not in apart_from}

        async with self._strategy_lock:
            stale = await self._client.outdated(shelves := held())
            if members := list(dict.fromkeys(stale + self._client.misread(shelves))):
                for start in range(0, len(members), limits.ASKS_PER_STEP):
                    batch = tuple(members[start : start + limits.ASKS_PER_STEP])
                    strategy.answered(await self.ask(Ask("shelf", members=batch), deadline))
                for member in await self._client.outdated(held()):
                    strategy.drop(member)

    async def ask(self, ask: Ask, deadline: float | None = None) -> list[Answer]:
        answers = await self._client.ask(ask, deadline)
        recalled, self._client.recalled = self._client.recalled, 0
        heard = sum(not answer.is_empty for answer in answers) - recalled
        self._counts.update(asks=len(answers), answers=heard)
        self.observer(Asked(len(answers), heard))
        self._checkpointer.mark_changed()
        return answers

    async def rate(self, product: int, rating: Rating, catalogue: Catalogue | None = None) -> None:
        """Store a first-hand rating, and tell the strategies if its verdict is news."""
        before = self.log.ratings.get(product)
        await self.record({product: rating}, catalogue)
        # A measurement is news each time, and a matter of taste only when it changes.
        news = not before or (before.good, before.expires) != (rating.good, rating.expires)
        if news and catalogue in (None, self.log.catalogue):
            self._counts["probes"] += 1
            self.strategies.probed(product, rating.good)

    async def record(
        self, ratings: Mapping[int, Rating], catalogue: Catalogue | None = None
    ) -> None:
        """The indices are those of `catalogue`, which by default is the present one."""
        await self.store.record(ratings, time.time(), catalogue)
        self._checkpointer.mark_changed()
        await self.publisher.report()

    def server_metrics(self) -> "list[Metric]":
        """A keeper's, since every runner leaves its shelf there."""
        from peer.transport.server import Metric

        shelves = self._client.held() if self.settings.keeper else []
        gauges = gauges_of(health_of(shelves, self.log.catalogue, self.clock()))
        return [Metric(name, "gauge", text, values, "server") for name, text, values in gauges]

    async def announce(self) -> None:
        """Now, rather than when it is next due. `status` says how it went."""
        await self._sync.announce()
        await self.publisher.report()

    async def ask_tracker(self, question: Message) -> Message:
        await self._tracker.connect()
        return await self._tracker.ask(question)

    async def leave(self) -> None:
        """Have the tracker revoke this member. Raises `Unreachable` if it is still one."""
        try:
            await self.ask_tracker(Leave())
        except RemoteRefusal as refusal:
            if refusal.reason not in (Cause.REVOKED, Cause.NOT_A_MEMBER):
                raise
        await self._sync.end_membership()
        await self.publisher.withdraw()

    async def sample(self, count: int) -> list[Contact]:
        """Members drawn uniformly from the swarm."""
        return await self._directory.strangers(count)

    def refresh(self) -> None:
        """The swarm has changed, so draw a new sample, and dial members that were away."""
        self._directory.refresh()
        self._router.reset_backoff()
        self._carriers.reset_backoff()

    def start_afresh(self, strategy: str, rng: Random) -> None:
        """Forget what members have said. From now on strategies draw from `rng`."""
        self._shelves.forget_readings()
        self.strategies.reset(strategy, rng)

    def add_job(self, job: Job) -> None:
        """It runs after each change to the log, and after each reply from the tracker."""
        self._maintenance.jobs.append(job)

    def intercept(
        self,
        responder: Responder | None = None,
        serve: Callable[[Serve, Caller, Message, Origin], Reply] | None = None,
        receive: Callable[[Handler, bytes, Origin], bytes | Awaitable[bytes]] | None = None,
        same_for_all: bool = False,
    ) -> None:
        """Answer differently: with other tips and shelves, other replies, or other envelopes.

        `serve` and `receive` are passed the function that they replace, which may be an earlier
        call's. Unless every asker is still shown the same shelf, the peer announces no version
        from now on, and so each asks it directly.
        """
        self._signer.same_for_all &= same_for_all
        self._maintenance.wake()
        if responder:
            self._signer.responder = responder
        if serve:
            self._gate.serve = partial(serve, self._gate.serve)
        if receive:
            self._receive = partial(receive, self._receive)

    def stop_intercepting(self) -> None:
        self._signer.responder, self._signer.same_for_all = Honest(self.log, self._rng), True
        self._maintenance.wake()
        self._gate.serve, self._receive = self._requests.serve, self._gate.receive

    async def _restore(self) -> None:
        await self._sync.restore()
        await self._expire()
        saved = self.strategies.saved = await self.store.checkpoints()
        parts = {
            "contacts": self._directory.restore,
            "shelves": self._shelves.restore,
            "versions": self._shelves.restore_versions,
        }
        for name, restore in parts.items():
            try:
                if name in saved:
                    restore(saved.pop(name))
            except msgspec.DecodeError as error:
                logger.warning("Cannot read the saved %s: %s", name, error)
        if self.settings.keeper:
            await self._shelves.restore_kept()
        self._on_tracker_reply()

    def _checkpoints(self) -> dict[str, bytes]:
        learned = {"contacts": self._directory.save(), "versions": self._shelves.save_versions()}
        return learned | self.strategies.checkpoints()

    async def _go_online(self, invite: Invite | None, stack: AsyncExitStack) -> None:
        """The peer stays online for as long as `stack` is open."""
        settings, sync = self.settings, self._sync
        must_be_member = invite is not None or settings.serve
        if must_be_member and self._account.ended:
            raise NotAdmitted(REFUSALS[Cause.REVOKED])
        port = await self._listen(stack) if settings.serve else None
        with suppress(StorageError):  # A peer with a full disk can still ask and answer.
            await self.store.save(account=self._account)
        await self.publisher.reserve_versions()
        run = secrets.token_bytes(8) if port else b""
        sync.announcement = Announcement(port, settings.advertise, settings.keeper, run)
        sync.online, sync.handler = True, self._handle
        sync.secret = invite.secret if invite else None
        if not await sync.announce():
            if sync.refused and must_be_member:
                raise NotAdmitted(sync.problem)
            if sync.last_reply is None:
                raise TipoffError(sync.problem)
        with suppress(StorageError):  # Now, so that `join` can say what it has brought back.
            await self._successor.take_over()
        await self.profile.publish_name()
        if settings.serve:
            await self.publisher.report()
            self.add_job(self._learn_contacts)
        tasks = Tasks()
        stack.push_async_callback(self._say_goodbye)
        stack.push_async_callback(tasks.close)
        for work in (sync.run(self._rng), self._maintenance.run(), self._checkpointer.run()):
            tasks.start(work)

    async def _listen(self, stack: AsyncExitStack) -> int:
        # aiohttp's server is slow to import.
        from peer.transport.server import Listener, Metric, ServerLimits, monitoring_handlers

        def measure() -> list[Metric]:
            counts, kept = self.status().counts, self._shelves.on_disk
            in_touch = self._sync.problem is None
            return [
                Metric("probes", "counter", "Products tried.", counts["probes"]),
                Metric("asks", "counter", "Questions put to members.", counts["asks"]),
                Metric("answers", "counter", "Tips and shelves received.", counts["answers"]),
                Metric("answered", "counter", "Members' questions answered.", counts["answered"]),
                Metric("rejected", "counter", "Messages rejected.", self._rejected, "cause"),
                Metric("tracker_up", "gauge", "Whether the last announcement worked.", in_touch),
                Metric("contacts", "gauge", "Members remembered.", len(self._directory)),
                Metric("kept", "gauge", "Shelves held as keeper.", kept),
                *self.server_metrics(),
            ]

        bound = _bind(self.settings.listen, self._account.urls, self._account.port)
        port: int = bound.getsockname()[1]
        self._account.port = port
        # Everyone calls on a keeper, and a whole fleet may do so at once.
        capacity = ServerLimits.of_process() if self.settings.keeper else ServerLimits()
        listener = Listener(self._handle, self._reject, monitoring_handlers(measure), capacity)
        stack.push_async_callback(listener.close)
        await listener.start(bound)
        return port

    async def _say_goodbye(self) -> None:
        with suppress(TimeoutError, Unreachable):
            async with asyncio.timeout(limits.RELAYED_ANSWER_SECONDS):
                await self.publisher.publish(redial=False)
                if self.settings.serve and not self.publisher.superseded:
                    await self._tracker.ask(Goodbye())

    async def _learn_contacts(self) -> None:
        """So that there is someone to ask when the tracker is away."""
        reply, known = self._sync.last_reply, len(self._directory)
        if reply and known < min(reply.live - 1, BATCH):
            await self.sample(BATCH)
            if len(self._directory) > known:
                self._checkpointer.mark_changed()

    async def _expire(self) -> None:
        await self.store.expire(time.time())

    def _handle(self, envelope: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        return self._receive(envelope, origin)

    def _reject(self, cause: Cause) -> None:
        self._observe(ProtocolErrorEvent(cause))

    def _observe(self, event: Event) -> None:
        if isinstance(event, ProtocolErrorEvent):
            self._rejected[event.cause] += 1
        self.observer(event)

    def _on_change(self) -> None:
        earlier, catalogue = self._catalogue, self.log.catalogue
        if catalogue is not earlier:
            self._catalogue = catalogue
            self._shelves.forget_readings()
            if not catalogue.begins_with(earlier.prefix()):  # The tracker has been restored.
                self.strategies.reset()
        self._maintenance.wake()

    def _on_tracker_reply(self) -> None:
        if reply := self._sync.last_reply:
            self._links.present(reply.membership)
            self._directory.refresh()
        if self._shelves.takes_deposits:
            self._gate.hold_links(limits.CARRIER_LINKS)
        self.strategies.revoke(self._sync.revoked)
        self.publisher.review()
        self._maintenance.wake()


def _bind(listen: Endpoint | None, trackers: Iterable[str], last_port: int) -> socket.socket:
    if listen and listen.port:
        return bind(listen)
    # A swarm that only this machine can reach needs no port that other machines can.
    hosts = [urlsplit(url).hostname or "" for url in trackers]
    host = listen.host if listen else hosts[0] if all(map(is_loopback, hosts)) else ""
    try:
        return bind(Endpoint(host, last_port))
    except TipoffError:
        return bind(Endpoint(host, 0))
