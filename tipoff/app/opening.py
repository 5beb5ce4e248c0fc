"""Whoever holds the home's lock runs the peer. Everyone else calls that process."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Literal, cast

import msgspec
from filelock import FileLock, Timeout

from peer.errors import TipoffError
from peer.node import Node, Settings, SharedResources
from peer.node.account import Barred, NotJoined
from peer.protocol.invite import Invite
from peer.storage.database import StorageError, storage_error
from peer.storage.files import write_atomically
from peer.storage.home import Home
from peer.storage.rating_store import FILE
from peer.tasks import Tasks, timeout_on
from tipoff.app.calls import ControlEndpoint
from tipoff.app.handle import LOCK_SECONDS, POLL_SECONDS, AlreadyRunning, Handle
from tipoff.app.service import Service

# How often a peer that shares only when asked looks for a knock.
KNOCK_SECONDS = 0.2

Share = bool | Literal["when asked"]


@asynccontextmanager
async def hosting(
    home: Home,
    settings: Settings,
    invite: Invite | None = None,
    *,
    share: Share = True,
    prepare: Callable[[Node], None] | None = None,
) -> AsyncIterator[Service]:
    """Run the home's peer in this process. With `share`, other commands can call it meanwhile.

    Sharing "when asked" opens no port until another command is waiting for the home.
    """
    async with AsyncExitStack() as stack:
        require_member(home, invite)
        read_only = not await _lock_if_writable(home, stack, required=settings.serve)
        share = False if read_only else share
        resources = SharedResources(home.pages)
        stack.push_async_callback(resources.close)
        running = partial(Node.running, home.peer, resources, settings, invite, prepare, read_only)
        try:
            node = await stack.enter_async_context(running())
        except Barred:
            if invite is None:
                raise
            # If that was the news of its revocation, a new invite now gets a new key.
            node = await stack.enter_async_context(running())
        service = Service(node)
        if share == "when asked":
            tasks = Tasks()
            stack.push_async_callback(tasks.close)
            tasks.start(_share_when_asked(home, service))
        elif share:
            await stack.enter_async_context(_shared(home, service))
        yield service


@asynccontextmanager
async def open_service(
    home: Home,
    settings: Settings,
    invite: Invite | None = None,
    *,
    share: Share = False,
    on_host: Callable[[Service], None] | None = None,
) -> AsyncIterator[Service]:
    """The home's service, wherever it runs. `settings` and `on_host` apply if it runs here.

    `on_host` must heed `swarm.stopping`. Without one, being told to stop interrupts the caller.
    """
    stopping = asyncio.Event()

    def heed_stop(service: Service) -> None:
        service.swarm.stopping = stopping

    async with AsyncExitStack() as stack:
        host = partial(hosting, home, settings, invite, share=share)
        handle = Handle(stack, host, on_host or heed_stop)
        await handle.connect()
        if invite:
            await handle.call("swarm", "confirm", invite.swarm)
        async with _interrupted_by(stopping) if share and not on_host else nullcontext():
            yield cast(Service, handle)


def require_member(home: Home, invite: Invite | None) -> None:
    """So that a mistyped --home is not created."""
    if not has_peer(home) and invite is None:
        raise NotJoined


def has_peer(home: Home) -> bool:
    try:
        home.finish_switch()
        return (home.peer / FILE).exists()
    except OSError as error:
        raise _unusable(home, error) from None


async def _lock_if_writable(home: Home, stack: AsyncExitStack, required: bool) -> bool:
    """A log that cannot be written can still be read."""
    required = required or not has_peer(home)
    try:
        await stack.enter_async_context(locked(home))
    except StorageError:
        if required:
            raise
        return False
    return required or os.access(home.peer / FILE, os.W_OK)


@asynccontextmanager
async def locked(home: Home) -> AsyncIterator[None]:
    """Raises `AlreadyRunning` if a peer has the home."""
    lock = await _lock(home)
    try:
        yield
    finally:
        lock.release()


async def running_door(home: Home) -> ControlEndpoint | None:
    """The door of the peer that is running from this home, if one is."""
    try:
        (await _lock(home)).release()
    except AlreadyRunning as running:
        return running.door
    return None


def read_door(home: Home) -> ControlEndpoint | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(home.door.read_bytes(), type=ControlEndpoint)
    return None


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
async def _shared(home: Home, service: Service) -> AsyncIterator[None]:
    from tipoff.app.api import open_door  # aiohttp's server is slow to import.

    async with open_door(service) as door:
        try:
            _write_door(home, door)
            yield
        finally:
            with suppress(OSError):
                home.door.unlink()


async def _share_when_asked(home: Home, service: Service) -> None:
    with suppress(TipoffError, OSError):  # The other command then waits for this one to end.
        while not _knock(home).exists():  # noqa: ASYNC110  Another process: there is no event.
            await asyncio.sleep(KNOCK_SECONDS)
        async with _shared(home, service):
            await asyncio.Event().wait()


def _knock(home: Home) -> Path:
    """A command that waits for the lock keeps this file in being."""
    return home.peer / "knock"


def _write_door(home: Home, door: ControlEndpoint) -> None:
    try:
        write_atomically(home.door, msgspec.json.encode(door))
    except OSError as error:
        raise storage_error(home.door, error) from None


async def _lock(home: Home) -> FileLock:
    lock = FileLock(home.lock, blocking=False, thread_local=False)
    holder = home.peer / "pid"
    try:
        home.peer.mkdir(mode=0o700, parents=True, exist_ok=True)
        for _ in range(int(LOCK_SECONDS / POLL_SECONDS)):
            with suppress(Timeout):
                lock.acquire()
                home.door.unlink(missing_ok=True)  # Left by a peer that was killed.
                with suppress(OSError):  # Windows refuses while another command is knocking.
                    _knock(home).unlink()
                with suppress(OSError):
                    holder.write_text(str(os.getpid()))
                return lock
            if door := read_door(home):
                raise AlreadyRunning(home, door)
            with suppress(OSError):
                _knock(home).touch()
            await asyncio.sleep(POLL_SECONDS)
    except OSError as error:
        lock.release()
        raise _unusable(home, error) from None
    process = "Another tipoff command"
    with suppress(OSError, ValueError):
        process += f" (process {int(holder.read_text())})"
    raise TipoffError(f"{process} is holding {home.root}. Wait for it, resume it, or end it.")


def _unusable(home: Home, error: OSError) -> StorageError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return storage_error(home.root, error)
    return StorageError(
        f"Cannot use {home.root}: {error.strerror}. Choose another folder with --home DIR."
    )
