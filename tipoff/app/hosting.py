"""Whoever holds a home's lock runs its peer, and writes down how other commands can call it."""

import asyncio
import errno
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import msgspec
from filelock import FileLock, Timeout

from peer.errors import TipoffError
from peer.node import Node, NotAdmitted, NotJoined, Settings, SharedResources
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from peer.storage.database import StorageError, storage_error
from peer.storage.files import write_atomically
from peer.storage.home import Home
from peer.storage.rating_store import FILE
from tipoff.app.lookup import MatcherCache
from tipoff.app.service import Service

# A command that holds the lock and serves no control API is done well within this.
LOCK_SECONDS = 60
POLL_SECONDS = 0.02
OFFLINE = Settings(online=False, serve=False)


class ControlEndpoint(msgspec.Struct):
    """Written where only the home's owner can read it."""

    url: str
    token: str
    pid: int


class AlreadyRunning(TipoffError):
    def __init__(self, home: Home, endpoint: ControlEndpoint) -> None:
        super().__init__(
            f"A peer is already running from {home.root} (process {endpoint.pid}). "
            "Stop it with `tipoff stop`, or give this one its own folder with --home DIR."
        )
        self.endpoint = endpoint


@asynccontextmanager
async def run_peer(
    home: Home,
    settings: Settings,
    invite: Invite | None = None,
    *,
    control: bool = True,
    prepare: Callable[[Node], None] | None = None,
    resources: SharedResources | None = None,
    matchers: MatcherCache | None = None,
) -> AsyncIterator[Service]:
    """Run the home's peer in this process. Without `control`, other commands wait for it to end.

    `resources` and `matchers` are for a process that runs many peers.
    """
    async with AsyncExitStack() as stack:
        require_member(home, invite)
        read_only = not await _lock_if_writable(home, stack, required=settings.serve)
        if resources is None:
            resources = SharedResources(home.catalogue_cache)
            stack.push_async_callback(resources.close)
        running = partial(Node.running, home.peer, resources, settings, invite, prepare, read_only)
        try:
            node = await stack.enter_async_context(running())
        except NotAdmitted:
            if invite is None:
                raise
            # If that was the news of its revocation, a new invite now gets a new key.
            node = await stack.enter_async_context(running())
        service = Service(node, matchers)
        if control and not read_only:
            try:
                await stack.enter_async_context(_serving_control(home, service))
            except TipoffError:
                if settings.serve:  # A search can do without, if it cannot listen or write.
                    raise
        yield service


async def switch(home: Home, settings: Settings, invite: Invite) -> Home | None:
    """Give the home to another swarm. Nothing changes until that swarm has been joined.

    Returns the home that the present swarm now has, if there was one to set aside.
    """
    wanted, present = fingerprint(invite.swarm), await _swarm_of(home)
    if present == wanted or not (present or home.inactive(wanted).peer.exists()):
        return None
    if present and await _swarm_of(home.inactive(present)):
        raise TipoffError(
            f"{home.inactive(present).root} already holds another log for this home's swarm. "
            "Move it elsewhere, or join with --home DIR."
        )
    async with run_peer(home.inactive(wanted), settings, invite, control=False):
        pass
    await _swarm_of(home)  # A peer may have been started here meanwhile.
    # What is in the way has never joined, and so has no ratings.
    shutil.rmtree(home.inactive(present).peer if present else home.peer, ignore_errors=True)
    home.switch(present, wanted)
    return home.inactive(present) if present else None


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


@asynccontextmanager
async def locked(home: Home) -> AsyncIterator[None]:
    """Raises `AlreadyRunning` if a peer has the home."""
    lock = await _lock(home)
    try:
        yield
    finally:
        lock.release()


async def running_peer(home: Home) -> ControlEndpoint | None:
    """How to call the peer that is running from this home, if one is."""
    try:
        (await _lock(home)).release()
    except AlreadyRunning as running:
        return running.endpoint
    return None


def read_endpoint(home: Home) -> ControlEndpoint | None:
    for file in home.control_files:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(file.read_bytes(), type=ControlEndpoint)
    return None


async def _swarm_of(home: Home) -> str | None:
    """Raises if its peer is running."""
    try:
        async with run_peer(home, OFFLINE, control=False) as service:
            return fingerprint(service.node.identity.swarm)
    except NotJoined:
        return None


@asynccontextmanager
async def _serving_control(home: Home, service: Service) -> AsyncIterator[None]:
    from tipoff.app.control import serve_control  # aiohttp's server is slow to import.

    token, file = secrets.token_urlsafe(32), home.control_files[0]
    async with serve_control(service, token) as bound:
        endpoint = ControlEndpoint(bound.url, token, os.getpid())
        try:
            write_atomically(file, msgspec.json.encode(endpoint))
        except OSError as error:
            raise storage_error(file, error) from None
        try:
            yield
        finally:
            with suppress(OSError):
                file.unlink()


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


async def _lock(home: Home) -> FileLock:
    lock = FileLock(home.lock, blocking=False, thread_local=False)
    holder = home.peer / "pid"
    try:
        home.peer.mkdir(mode=0o700, parents=True, exist_ok=True)
        for _ in range(int(LOCK_SECONDS / POLL_SECONDS)):
            with suppress(Timeout):
                lock.acquire()
                for file in home.control_files:
                    file.unlink(missing_ok=True)  # Left by a peer that was killed.
                with suppress(OSError):
                    holder.write_text(str(os.getpid()))
                return lock
            if endpoint := read_endpoint(home):
                raise AlreadyRunning(home, endpoint)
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
