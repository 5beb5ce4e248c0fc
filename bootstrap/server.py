"""Runs a tracker on a port, with its monitoring pages and its maintenance loop."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from bootstrap.addresses import AddressPolicy, own_urls
from bootstrap.admin import Admin
from bootstrap.catalogue import ProposalReader
from bootstrap.club import EditorFactory
from bootstrap.replication import Replicator
from bootstrap.tracker import Tracker
from peer import limits
from peer.process import open_file_limit
from peer.storage.database import StorageError
from peer.tasks import Tasks, wait_for_event
from peer.transport.addresses import Endpoint, bind
from peer.transport.client import CERTIFICATE_PATH, Dialer
from peer.transport.server import Listener, Metric, ServerLimits, monitoring_handlers

# The store is consulted this often, and sooner when a member has come or gone.
MAINTENANCE_SECONDS = 0.5
MAINTENANCE_PAUSE_SECONDS = 0.1


@asynccontextmanager
async def serving(
    admin: Admin,
    listen: Endpoint,
    read_proposals: ProposalReader,
    public_urls: Sequence[str] = (),
    policy: AddressPolicy | None = None,
    club: EditorFactory | None = None,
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
        tracker = Tracker(admin, policy, dialer, read_proposals, club)
        await tracker.catch_up()
        replicator = None
        if bus := admin.store.bus:
            replicator = await stack.enter_async_context(Replicator(tracker, bus).running())
        else:
            await tracker.members.load()
        pages = monitoring_handlers(lambda: _measure(tracker, replicator), policy.source)
        pages["/healthz"] = lambda _: _health_page(tracker)
        pages[CERTIFICATE_PATH] = lambda _: web.Response(body=admin.identity.certificate)
        capacity = ServerLimits.of_process(limits.ANSWER_BYTES)  # Relayed answers come in this way.
        listener = Listener(tracker.gate.receive, tracker.reject, pages, capacity, policy.source)
        stack.push_async_callback(listener.close)
        await listener.start(bound)
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        tasks.start(_maintain(tracker))
        yield tracker, endpoint


async def _maintain(tracker: Tracker) -> None:
    changed, live = asyncio.Event(), 0

    def watch(_: bytes) -> None:
        if len(tracker.members.live) != live:
            changed.set()

    tracker.members.watchers.append(watch)
    while True:
        await asyncio.sleep(MAINTENANCE_PAUSE_SECONDS)
        await wait_for_event(changed, MAINTENANCE_SECONDS - MAINTENANCE_PAUSE_SECONDS)
        changed.clear()
        live, outage = len(tracker.members.live), None
        # Each is tried even if the other fails: a full disk can still be read.
        for name, job in {"cleaning up": tracker.clean_up, "catching up": tracker.catch_up}.items():
            with tracker.health.attempt(name):
                try:
                    await job()
                except StorageError as error:
                    outage = error
        tracker.health.report_store(outage)


def _health_page(tracker: Tracker) -> web.Response:
    if failing := ", ".join(sorted(tracker.health.failing)):
        return web.Response(status=503, text=f"Failing: {failing}. See the log.\n")
    return web.Response(text="ok\n")


def _measure(tracker: Tracker, replicator: Replicator | None) -> list[Metric]:
    members, trackers = tracker.members, 1 + (len(replicator.others) if replicator else 0)
    return [
        Metric("members", "gauge", "Current members.", len(members.records)),
        Metric("live_members", "gauge", "Members that can be asked now.", len(members.live)),
        Metric("keepers", "gauge", "Keepers in use.", len(members.keepers(None))),
        Metric("replicas", "gauge", "Trackers in touch, with this one.", trackers),
        Metric("store_up", "gauge", "Whether the store works.", not tracker.health.store_down),
        Metric("questions", "counter", "Questions received.", tracker.questions, "kind"),
        Metric("rejected", "counter", "Messages rejected.", tracker.rejected, "cause"),
        *tracker.other_metrics(),
    ]
