"""Runs a tracker on a port."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from bootstrap.addresses import AddressPolicy, own_urls
from bootstrap.admin import Admin
from bootstrap.forwarding import Forwarder
from bootstrap.replicas import Replicas
from bootstrap.store import Bus
from bootstrap.tracker import Tracker
from peer import limits
from peer.process import open_file_limit
from peer.storage.database import StorageError
from peer.tasks import Tasks, wait_for_event
from peer.transport.addresses import Endpoint, bind
from peer.transport.client import CARD_PATH, Dialer
from peer.transport.server import Listener, Metric, ServerLimits, monitoring_handlers

# The store is consulted this often, and sooner when a member has come or gone.
UPKEEP_SECONDS = 0.5
UPKEEP_PAUSE_SECONDS = 0.1


@asynccontextmanager
async def serving(
    admin: Admin,
    listen: Endpoint,
    public_urls: Sequence[str] = (),
    policy: AddressPolicy | None = None,
) -> AsyncIterator[tuple[Tracker, Endpoint]]:
    policy = policy or AddressPolicy()
    async with AsyncExitStack() as stack:
        bound = bind(listen)
        stack.callback(bound.close)
        endpoint = Endpoint(*bound.getsockname()[:2])
        await admin.set_public_urls(public_urls, own_urls(endpoint))
        if not (await admin.store.versions()).catalogue:
            await admin.update_catalogue(lambda empty: empty)
        # The open files that the listener leaves are for dialling members.
        dials = open_file_limit() // 8
        dialer = Dialer(at_once=dials, kept=dials)
        stack.push_async_callback(dialer.close)
        tracker = Tracker(admin, policy, dialer)
        await tracker.catch_up()
        replicas = None
        if bus := admin.store.bus:
            replicas = await stack.enter_async_context(_replicating(tracker, bus))
        else:
            await tracker.register.load()
        pages = monitoring_handlers(lambda: _measure(tracker, replicas), policy.source)
        pages["/healthz"] = tracker.health.page
        pages[CARD_PATH] = lambda _: web.Response(body=admin.identity.card)
        capacity = ServerLimits.of_process(limits.ANSWER_BYTES)  # Relayed answers come in this way.
        listener = Listener(tracker.gate.receive, tracker.reject, pages, capacity, policy.source)
        stack.push_async_callback(listener.close)
        await listener.start(bound)
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        tasks.start(_keep_up(tracker))
        yield tracker, endpoint


@asynccontextmanager
async def _replicating(tracker: Tracker, bus: Bus) -> AsyncIterator[Replicas]:
    async with AsyncExitStack() as stack:
        replicas, tasks = Replicas(tracker, bus), Tasks()
        forwarder = Forwarder(replicas.id, tracker.relay, bus, tasks)
        tracker.relay.forward = forwarder.forward
        tracker.watchers.append(replicas.note_change)
        stack.push_async_callback(replicas.say_goodbye)
        stack.push_async_callback(tasks.close)
        # Listening comes before loading, so that no join falls between the two.
        guarded = tracker.health.attempt("hearing other replicas")
        hearers = {replicas.channel: guarded(replicas.hear), replicas.id: guarded(forwarder.hear)}
        await stack.enter_async_context(bus.listening(hearers))
        tasks.start(replicas.tell())
        await tracker.register.load()
        tasks.start(replicas.reload_members())
        await replicas.until_in_step()
        yield replicas


async def _keep_up(tracker: Tracker) -> None:
    moved, live = asyncio.Event(), 0

    def watch(_: bytes) -> None:
        if len(tracker.roster.seats) != live:
            moved.set()

    tracker.watchers.append(watch)
    while True:
        await asyncio.sleep(UPKEEP_PAUSE_SECONDS)
        await wait_for_event(moved, UPKEEP_SECONDS - UPKEEP_PAUSE_SECONDS)
        moved.clear()
        live, trouble = len(tracker.roster.seats), None
        # Each is tried whatever befalls the other: a full disk can still be read.
        for name, chore in {"upkeep": tracker.tidy, "catching up": tracker.catch_up}.items():
            with tracker.health.attempt(name):
                try:
                    await chore()
                except StorageError as error:
                    trouble = error
        tracker.note_store(trouble)


def _measure(tracker: Tracker, replicas: Replicas | None) -> list[Metric]:
    roster, trackers = tracker.roster, 1 + (len(replicas.siblings) if replicas else 0)
    return [
        Metric("members", "gauge", "Current members.", len(roster.members)),
        Metric("live_members", "gauge", "Members that can be asked now.", len(roster.seats)),
        Metric("keepers", "gauge", "Keepers in use.", len(roster.keepers(None))),
        Metric("replicas", "gauge", "Trackers in touch, with this one.", trackers),
        Metric("store_up", "gauge", "Whether the store works.", not tracker.store_trouble),
        Metric("questions", "counter", "Questions received.", tracker.questions, "kind"),
        Metric("rejected", "counter", "Messages rejected.", tracker.rejected, "cause"),
    ]
