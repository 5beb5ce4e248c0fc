"""Calls a home's service, in whichever process runs it."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import aiohttp
import msgspec

from peer.errors import TipoffError
from peer.storage.home import Home
from peer.tasks import StallTolerantTimeout, Tasks
from tipoff.app.calls import ControlEndpoint, describe
from tipoff.app.service import Service
from tipoff.web import Failure

# A command that holds the lock without opening a door is done well within this.
LOCK_SECONDS = 60
POLL_SECONDS = 0.02
# A call may take minutes, but a peer that is working on one still answers a knock within this.
ALIVE_SECONDS = 5


class AlreadyRunning(TipoffError):
    def __init__(self, home: Home, door: ControlEndpoint) -> None:
        super().__init__(
            f"A peer is already running from {home.root} (process {door.pid}). "
            "Stop it with `tipoff stop`, or give this one its own folder with --home DIR."
        )
        self.door = door


class Handle:
    """Stands in for `Service`. If the process it was calling stops, this one takes over."""

    def __init__(
        self, stack: AsyncExitStack, host: Callable[[], Any], on_host: Callable[[Service], None]
    ) -> None:
        self._stack = stack
        self._host = host
        self._on_host = on_host
        self._target: Service | ControlEndpoint | None = None

    def __getattr__(self, group: str) -> "_Group":
        return _Group(partial(self.call, group))

    async def connect(self) -> None:
        try:
            self._target = service = await self._stack.enter_async_context(self._host())
        except AlreadyRunning as running:
            self._target = running.door
        else:
            self._on_host(service)

    async def call(self, group: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        for _ in range(int(LOCK_SECONDS / POLL_SECONDS)):
            if not isinstance(door := self._target, ControlEndpoint):
                return await getattr(getattr(self._target, group), name)(*args, **kwargs)
            try:
                return await _watched(door, _call_door(door, group, name, args, kwargs))
            except aiohttp.ClientError:
                await asyncio.sleep(POLL_SECONDS)
            except TimeoutError:
                break
            await self.connect()
        process = f" (process {door.pid})" if isinstance(door, ControlEndpoint) else ""
        raise TipoffError(
            f"The running peer{process} does not answer. If it is suspended, as by Ctrl-Z, "
            "resume it with `fg`. Otherwise end it, and try again."
        )


class _Group:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)


async def _watched(door: ControlEndpoint, call: Coroutine[Any, Any, Any]) -> Any:
    """Raises `TimeoutError` if the peer shows no sign of life while the call is under way."""

    async def watch() -> None:
        with suppress(aiohttp.ClientError):  # The call fails in the same way.
            while True:
                await asyncio.sleep(ALIVE_SECONDS / 10)
                try:
                    with StallTolerantTimeout(ALIVE_SECONDS):
                        async with aiohttp.request("HEAD", door.url):
                            pass
                except TimeoutError:
                    timeout.reschedule(0)
                    return

    tasks = Tasks()
    try:
        async with asyncio.timeout(None) as timeout:
            tasks.start(watch())
            return await call
    finally:
        await tasks.close()


async def _call_door(
    door: ControlEndpoint, group: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    call = describe(group, name)
    if call is None:
        raise AttributeError(f"{group}.{name}")
    arguments = dict(zip(call.parameters, args, strict=False)) | kwargs
    async with aiohttp.request(
        "POST",
        f"{door.url}/api/{group}.{name}",
        data=aiohttp.BytesPayload(msgspec.json.encode(arguments)),
        headers={"Authorization": f"Bearer {door.token}"},
        allow_redirects=False,
        timeout=aiohttp.ClientTimeout(total=None),
    ) as response:
        body = await response.read()
    if response.status == 200:
        try:
            return msgspec.json.decode(body, type=call.result)
        except msgspec.ValidationError:
            raise TipoffError(
                "The running peer is from another version of Tipoff. "
                "Run `tipoff stop`, and then `tipoff join --background`."
            ) from None
    if response.status == 400:
        raise msgspec.json.decode(body, type=Failure).exception()
    raise TipoffError(f"The running peer failed (HTTP {response.status}). See its log.")
