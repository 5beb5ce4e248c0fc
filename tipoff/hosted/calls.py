"""Which of a peer's calls a hosted member may make, and what each may cost the host."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from enum import Flag, auto
from typing import Any

from aiohttp import web

from peer.bounded import ConcurrencyLimit, RateLimiter
from peer.errors import ProtocolError, TipoffError
from tipoff.app.import_export import PreviewImport, Uploads
from tipoff.app.narrowing import NarrowingSessions, StartNarrowing
from tipoff.app.service import Call, Service
from tipoff.files.tables import is_zip, quoted, unpack
from tipoff.hosted import limits
from tipoff.hosted.peers import HostedPeers


class Cost(Flag):
    LIGHT = 0
    STORES = auto()  # It can make the log larger.
    ASKS = auto()  # It asks the swarm, or reads the whole log.
    HEAVY = auto()  # It can work for seconds.
    UPLOAD = auto()


# A call that is not here is refused. Never add one that takes or gives a path, names a strategy,
# hands out a way into the peer, or stops it.
ALLOWED = {
    "swarm.status": Cost.LIGHT,
    "swarm.deliver": Cost.LIGHT,
    "share.preview": Cost.ASKS,
    "share.apply": Cost.ASKS,
    "ratings.rate": Cost.STORES,
    "ratings.restore": Cost.STORES,
    "ratings.set_private": Cost.LIGHT,
    "ratings.forget": Cost.LIGHT,
    "ratings.skip": Cost.STORES,
    "ratings.history": Cost.LIGHT,
    "ratings.suggest": Cost.ASKS,
    "ratings.filters": Cost.ASKS,
    "ratings.note": Cost.STORES,
    "name.get": Cost.LIGHT,
    "name.set": Cost.ASKS,
    "members.list": Cost.ASKS,
    "members.shelf": Cost.ASKS,
    "together": Cost.ASKS,
    "marks.set": Cost.STORES,
    "marks.list": Cost.LIGHT,
    "marks.drop": Cost.LIGHT,
    "products.search": Cost.LIGHT,
    "products.identify": Cost.LIGHT,
    "products.resolve": Cost.LIGHT,
    "products.add": Cost.STORES | Cost.ASKS,
    "products.propose_unmatched": Cost.HEAVY,
    "unmatched.list": Cost.ASKS,
    "unmatched.settle": Cost.STORES,
    "unmatched.forget": Cost.LIGHT,
    "import.preview": Cost.HEAVY | Cost.UPLOAD,
    "import.apply": Cost.HEAVY | Cost.STORES,
    "export": Cost.ASKS,
    "narrow.start": Cost.HEAVY,
    "narrow.resume": Cost.LIGHT,
    "narrow.answer": Cost.LIGHT,
    "narrow.undo": Cost.ASKS,
    "narrow.end": Cost.LIGHT,
}


def too_many() -> web.HTTPException:
    text = "That is too much at once. Wait a minute, and try again."
    return web.HTTPTooManyRequests(text=text, headers={"Retry-After": "60"})


class Quotas:
    """Each account's share of the host's time."""

    def __init__(self) -> None:
        self._rates = {
            Cost.LIGHT: RateLimiter(limits.CALL_RATE),
            Cost.ASKS: RateLimiter(limits.ASKING_RATE),
            Cost.HEAVY: RateLimiter(limits.HEAVY_RATE),
        }
        self._under_way = ConcurrencyLimit(limits.CALLS_AT_ONCE)
        self._running: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(limits.RUNNING_AT_ONCE)
        )
        self._heavy: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._uploads = asyncio.Semaphore(limits.UPLOADS_AT_ONCE)

    @asynccontextmanager
    async def admit(self, account: str, cost: Cost) -> AsyncIterator[None]:
        """Enter before reading the body. An account's heavy calls go one at a time, in order."""
        async with AsyncExitStack() as stack:
            try:
                for kind, rate in self._rates.items():
                    if kind in cost:
                        rate.charge(account)
                stack.enter_context(self._under_way.slot(account.encode()))
            except ProtocolError:
                raise too_many() from None
            if Cost.HEAVY in cost:
                await stack.enter_async_context(self._heavy[account])
            if Cost.UPLOAD in cost:
                await stack.enter_async_context(self._uploads)
            await stack.enter_async_context(self._running[account])
            yield


class MemberCalls:
    """Carries out members' calls, within the host's disk and memory."""

    def __init__(self, peers: HostedPeers) -> None:
        self._peers = peers
        self._heavy = asyncio.Semaphore(limits.HEAVY_AT_ONCE)
        # What each peer keeps between calls, in bytes, oldest first.
        self._held: OrderedDict[tuple[str, type], int] = OrderedDict()

    async def call(self, account: str, call: Call[Any]) -> object:
        cost = ALLOWED[call.path]
        async with AsyncExitStack() as stack:
            if Cost.HEAVY in cost:
                await stack.enter_async_context(self._heavy)
            service = await stack.enter_async_context(self._peers.service(account))
            if Cost.STORES in cost:
                await _require_room(service)
            if isinstance(call, PreviewImport):
                lines = await asyncio.to_thread(_count_lines, call.data, call.name)
                service.drop_state(Uploads)
                stack.enter_context(self._holding(account, Uploads, lines * limits.LINE_BYTES))
            elif isinstance(call, StartNarrowing):
                size = service.node.log.catalogue.size * limits.PRODUCT_BYTES
                stack.enter_context(self._holding(account, NarrowingSessions, size))
            return await service.call(call)

    @contextmanager
    def _holding(self, account: str, kind: type, size: int) -> Iterator[None]:
        """It is counted only at the end, so that nothing is dropped while it is being made."""
        self._held.pop((account, kind), None)
        while self._held and sum(self._held.values()) + size > limits.HELD_BYTES:
            (other, dropped), _ = self._held.popitem(last=False)
            if service := self._peers.running(other):
                service.drop_state(dropped)
        try:
            yield
        finally:
            self._held[account, kind] = size


async def _require_room(service: Service) -> None:
    if await service.node.store.database.size() > limits.LOG_BYTES:
        raise TipoffError(
            f"Your log has reached the host's limit of {limits.LOG_BYTES >> 20} MB. Discard "
            "unmatched ratings under Import, or take your home to your own computer."
        )


def _count_lines(data: bytes, name: str) -> int:
    """Refuses a file that would take too much of the host's memory to read."""
    parts = unpack(data, name, lambda _: True, limits.UPLOAD_BYTES) if is_zip(data) else {"": data}
    sheets = sum(
        len(part) for path, part in parts.items() if path.lower().endswith((".xml", ".rels"))
    )
    if sheets > limits.WORKBOOK_BYTES:
        raise TipoffError(
            f"{quoted(name)} is over this host's limit for a workbook. Save it as CSV."
        )
    lines = sum(1 + max(map(part.count, (b"\n", b"\r", b"<row"))) for part in parts.values())
    if lines > limits.UPLOAD_LINES or len(data) > limits.UPLOAD_BYTES:
        raise TipoffError(
            f"{quoted(name)} is over this host's limit of {limits.UPLOAD_LINES:,} lines or "
            f"{limits.UPLOAD_BYTES >> 20} MB. Import it in parts."
        )
    return lines
