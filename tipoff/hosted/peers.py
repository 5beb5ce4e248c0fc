"""Runs each hosted member's peer while its page is in use. It is the peer that everyone runs."""

import asyncio
import math
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from bootstrap.accounts import Accounts
from bootstrap.tracker import Tracker
from peer.errors import TipoffError
from peer.node import NotJoined, Settings, SharedResources
from peer.protocol.invite import Invite
from peer.storage.home import Home
from peer.storage.rating_store import FILE, RatingStore
from peer.transport.addresses import Endpoint
from tipoff.app import Service, run_peer
from tipoff.app.backup import packed_log
from tipoff.app.hosting import has_peer, locked
from tipoff.files.exports import Matcher
from tipoff.hosted import limits
from tipoff.keeper import beside_tracker

# Peers learn of a new catalogue within seconds of each other, so two versions can be in use.
MATCHERS = 2


@dataclass
class _Peer:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Held to start or stop it.
    stack: AsyncExitStack = field(default_factory=AsyncExitStack)
    service: Service | None = None
    calls: int = 0
    call_ended: asyncio.Event = field(default_factory=asyncio.Event)
    used: float = 0
    copied: float = -math.inf  # When its log was sent to be moved, if it has not run since.


class HostedPeers:
    def __init__(
        self, home: Home, tracker: Tracker, accounts: Accounts, endpoint: Endpoint
    ) -> None:
        self._home = home
        self._tracker = tracker
        self._admin = tracker.admin
        self._accounts = accounts
        self._urls, self._listen = beside_tracker(endpoint)
        self._resources = SharedResources(home.tracker / "hosted" / "catalogue")
        self._matchers = lru_cache(MATCHERS)(Matcher)
        self._peers: defaultdict[str, _Peer] = defaultdict(_Peer)

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._peers)))
        await self._resources.close()

    def running(self, account: str) -> Service | None:
        return self._peers[account].service

    @asynccontextmanager
    async def service(self, account: str) -> AsyncIterator[Service]:
        """The peer is started if need be, and is not stopped during the block."""
        peer = self._peers[account]
        async with peer.lock:
            if time.monotonic() < peer.copied + limits.MOVE_SECONDS:
                raise TipoffError(
                    "Your home is being moved to your computer. If that has failed, this page "
                    "works again within two minutes."
                )
            service = peer.service or await self._start(account)
            peer.calls += 1
        try:
            yield service
        finally:
            peer.calls -= 1
            peer.used = time.monotonic()
            peer.call_ended.set()

    async def join(self, account: str, secret: bytes) -> None:
        """Spend the invite with this secret. Doing so again admits nobody more."""
        await self._tracker.catch_up()  # Or a key that was revoked just now would not be replaced.
        async with self._stopped(account):
            service = await self._start(
                account, Invite(self._admin.identity.swarm, secret, self._urls)
            )
            await self._accounts.put(account, service.node.identity.key)

    async def copy(self, account: str) -> bytes:
        """A backup for the member's own computer, which finds the tracker at its public URL."""
        home = self._home.hosted(account)
        async with self._stopped(account) as peer:
            if not has_peer(home):
                raise NotJoined
            with TemporaryDirectory(dir=home.root) as folder:
                async with locked(home), _log_in(home.peer) as log:
                    await log.database.copy_to(Path(folder, FILE))
                await _readdress(Path(folder), await self._admin.urls(), None)
                packed = await asyncio.to_thread(packed_log, Path(folder, FILE))
            peer.copied = time.monotonic()
            return packed

    async def delete(self, account: str, *, moved: bool = False) -> None:
        async with self._stopped(account) as peer:
            if moved and peer.copied == -math.inf:
                raise TipoffError("The hosted copy has been used since it was downloaded.")
            await self._accounts.delete(account)
            peer.copied = -math.inf
            with suppress(FileNotFoundError):
                await asyncio.to_thread(shutil.rmtree, self._home.hosted(account).root)

    async def stop_idle(self) -> None:
        running = [(account, it) for account, it in self._peers.items() if it.service]
        running.sort(key=lambda each: -each[1].used)
        for place, (account, peer) in enumerate(running):
            idle = time.monotonic() > peer.used + limits.IDLE_SECONDS
            told = peer.service and peer.service.stopping.is_set()  # By `tipoff stop`.
            if (idle or told or place >= limits.RUNNING_PEERS) and not peer.calls:
                await self._stop(account)

    async def _start(self, account: str, invite: Invite | None = None) -> Service:
        home, peer = self._home.hosted(account), self._peers[account]
        peer.copied, peer.used = -math.inf, time.monotonic()
        if has_peer(home):  # The tracker may be on another port by now.
            async with locked(home):
                await _readdress(home.peer, self._urls, self._listen)
        settings = Settings(listen=self._listen) if invite else Settings()
        running = run_peer(
            home, settings, invite, resources=self._resources, matchers=self._matchers
        )
        peer.service = await peer.stack.enter_async_context(running)
        node = peer.service.node
        if (reply := node.status().last_reply) and reply.route == "relay":
            await node.announce()  # That reply came before the relay did, and counts it as offline.
        return peer.service

    async def _stop(self, account: str) -> None:
        async with self._stopped(account):
            pass

    @asynccontextmanager
    async def _stopped(self, account: str) -> AsyncIterator[_Peer]:
        """Its calls have finished, its shelf has been published, and it stays stopped."""
        peer = self._peers[account]
        async with peer.lock:
            while peer.calls:
                peer.call_ended.clear()
                await peer.call_ended.wait()
            peer.service = None
            await peer.stack.aclose()
            yield peer


async def _readdress(folder: Path, urls: list[str], listen: Endpoint | None) -> None:
    """Say in a log where its peer finds the tracker, and where it listens."""
    async with _log_in(folder) as log:
        if account := log.state.get("account"):
            settings = replace(account.settings, listen=listen)
            if (account.urls, account.settings) != (urls, settings):
                await log.save(account=replace(account, urls=urls, settings=settings, port=0))


@asynccontextmanager
async def _log_in(folder: Path) -> AsyncIterator[RatingStore]:
    log = await RatingStore.open(folder)
    try:
        yield log
    finally:
        await log.database.close()
