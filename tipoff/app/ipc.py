"""Makes calls on a home's peer, in whichever process runs it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from typing import TypeVar, get_type_hints

import aiohttp
import msgspec

from peer.errors import TipoffError
from peer.node import Node, Settings
from peer.protocol.invite import Invite
from peer.storage.home import Home
from peer.tasks import StallTolerantTimeout, Tasks, timeout_on
from tipoff.app.hosting import LOCK_SECONDS, POLL_SECONDS, AlreadyRunning, ControlEndpoint, run_peer
from tipoff.app.service import Call, Service
from tipoff.app.swarm import ConfirmSwarm
from tipoff.web import Failure

Value = TypeVar("Value")

# A call may take minutes, but a peer that is working on one still answers a ping within this.
ALIVE_SECONDS = 5
OTHER_VERSION = (
    "The running peer is from another version of Tipoff. "
    "Run `tipoff stop`, and then `tipoff join --background`."
)


class ServiceClient:
    """If the process that it was calling stops, this one runs the peer from then on."""

    def __init__(self, run: Callable[[], Awaitable[Service]]) -> None:
        self._run = run

    async def connect(self) -> None:
        self._target: Service | ControlEndpoint
        try:
            self._target = await self._run()
        except AlreadyRunning as running:
            self._target = running.endpoint

    async def call(self, call: Call[Value]) -> Value:
        for _ in range(int(LOCK_SECONDS / POLL_SECONDS)):
            if isinstance(target := self._target, Service):
                return await target.call(call)
            try:
                async with _while_alive(target):
                    return await _post(target, call)
            except aiohttp.ClientError:
                await asyncio.sleep(POLL_SECONDS)
            except TimeoutError:
                break
            await self.connect()
        process = f" (process {target.pid})" if isinstance(target, ControlEndpoint) else ""
        raise TipoffError(
            f"The running peer{process} does not answer. If it is suspended, as by Ctrl-Z, "
            "resume it with `fg`. Otherwise end it, and try again."
        )


@asynccontextmanager
async def open_service(
    home: Home,
    settings: Settings,
    invite: Invite | None = None,
    *,
    control: bool = False,
    prepare: Callable[[Node], None] | None = None,
    stopping: asyncio.Event | None = None,
) -> AsyncIterator[ServiceClient]:
    """The home's peer, wherever it runs. `settings`, `control` and `prepare` apply if it runs here.

    Being told to stop sets `stopping`, which the caller must heed. With none, it is interrupted.
    """
    told_to_stop = stopping or asyncio.Event()

    async def run() -> Service:
        running = run_peer(home, settings, invite, control=control, prepare=prepare)
        service = await stack.enter_async_context(running)
        service.stopping = told_to_stop
        return service

    async with AsyncExitStack() as stack:
        client = ServiceClient(run)
        await client.connect()
        if invite:
            await client.call(ConfirmSwarm(invite.swarm))
        async with _interrupted_by(told_to_stop) if control and not stopping else nullcontext():
            yield client


@asynccontextmanager
async def _interrupted_by(stopping: asyncio.Event) -> AsyncIterator[None]:
    try:
        async with timeout_on(stopping) as interruption:
            yield
    except TimeoutError:
        if not interruption.expired():
            raise
        raise TipoffError("Another command stopped this peer. Run this one again.") from None


@asynccontextmanager
async def _while_alive(endpoint: ControlEndpoint) -> AsyncIterator[None]:
    """Raises `TimeoutError` if the peer stops answering pings."""

    async def watch() -> None:
        with suppress(aiohttp.ClientError):  # The call fails in the same way.
            while True:
                await asyncio.sleep(ALIVE_SECONDS / 10)
                try:
                    with StallTolerantTimeout(ALIVE_SECONDS):
                        async with aiohttp.request("HEAD", endpoint.url):
                            pass
                except TimeoutError:
                    return timeout.reschedule(0)

    tasks = Tasks()
    try:
        async with asyncio.timeout(None) as timeout:
            tasks.start(watch())
            yield
    finally:
        await tasks.close()


async def _post(endpoint: ControlEndpoint, call: Call[Value]) -> Value:
    async with aiohttp.request(
        "POST",
        f"{endpoint.url}/api/{call.path}",
        data=aiohttp.BytesPayload(msgspec.json.encode(call)),
        headers={"Authorization": f"Bearer {endpoint.token}"},
        allow_redirects=False,
        timeout=aiohttp.ClientTimeout(total=None),
    ) as response:
        body = await response.read()
    if response.status == 400:
        raise msgspec.json.decode(body, type=Failure).exception()
    if response.status not in (200, 404):
        raise TipoffError(f"The running peer failed (HTTP {response.status}). See its log.")
    try:
        result: Value = msgspec.json.decode(body, type=get_type_hints(call.run)["return"])
    except msgspec.DecodeError:
        raise TipoffError(OTHER_VERSION) from None
    return result
