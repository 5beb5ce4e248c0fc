"""Gets a search into its swarm, or as near to it as it can."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.node import Settings
from peer.node.account import Barred, NotJoined
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from peer.storage.database import StorageError
from peer.storage.home import Home
from tipoff.app import Service, open_service
from tipoff.app.searching import Outline
from tipoff.plan import Notes, Plan

# Longer than a dial of the tracker may take, so that a peer which knows its keepers still starts.
JOIN_SECONDS = 5.0

Entered = tuple[Service, Outline]


class Entry:
    """What it opens stays open as long as `stack`."""

    def __init__(
        self, plan: Plan, notes: Notes, stack: AsyncExitStack, on_host: Callable[[Service], None]
    ) -> None:
        self._plan = plan
        self._notes = notes
        self._stack = stack
        self._on_host = on_host

    async def for_person(self) -> Entered:
        invite = self._invite()
        try:
            # An invite would reset the options that the peer was last run with.
            service = await self._open(self._plan.home, Settings(), None)
        except (NotJoined, Barred):
            if invite is None:
                raise
            service = await self._open(self._plan.home, Settings(), invite)
        if invite:
            await service.swarm.confirm(invite.swarm)
        return service, await service.searching.outline()

    async def for_runner(self) -> Entered:
        """The outline may have no products, and then its `problem` says why."""
        invite = self._invite()
        failure: TipoffError | None = None
        for home in self._homes(invite):
            try:
                entered = await self._enter(home, invite)
            except (UsageError, NotJoined) as error:
                raise failure or error from None
            except TipoffError as error:
                failure = failure or error
                continue
            if failure:
                self._notes.problem(f"{failure} Using {home.root} for now.")
            return entered
        raise failure or NotJoined

    def _invite(self) -> Invite | None:
        return Invite.decode(self._plan.invite) if self._plan.invite else None

    def _homes(self, invite: Invite | None) -> Iterator[Home]:
        """The home itself, then stand-ins for one that is another swarm's or cannot be written.

        Each stand-in is a member of its own. A copy would speak with this home's key.
        """
        home = self._plan.home
        yield home
        if invite:
            yield home.aside(fingerprint(invite.swarm))
            with suppress(OSError):
                scratch = TemporaryDirectory(prefix="tipoff-", ignore_cleanup_errors=True)
                yield Home(Path(self._stack.enter_context(scratch)))

    async def _enter(self, home: Home, invite: Invite | None) -> Entered:
        """Raises only if the home is of no use."""
        try:
            return await self._attempt(home, invite, online=True)
        except (UsageError, StorageError, NotJoined):
            raise
        except TipoffError as error:
            problem = str(error)
        service, cached = await self._attempt(home, invite, online=False)
        return service, replace(cached, problem=problem)

    async def _attempt(self, home: Home, invite: Invite | None, *, online: bool) -> Entered:
        # With nothing to fall back on, a slow tracker is still the best hope.
        hurried = self._plan.fallback_catalog or _has_cache(home)
        seconds = self._plan.patience(JOIN_SECONDS) if online else JOIN_SECONDS
        try:
            async with asyncio.timeout(seconds if hurried else None):
                service = await self._open(home, Settings(online=online, serve=False), invite)
                return service, await service.searching.outline()
        except TimeoutError:
            slow = "The tracker" if online else f"The peer of {home.root}"
            raise TipoffError(f"{slow} did not answer within {seconds:.2g} s.") from None

    async def _open(self, home: Home, settings: Settings, invite: Invite | None) -> Service:
        return await self._stack.enter_async_context(
            open_service(
                home, settings, invite, share=settings.serve or "when asked", on_host=self._on_host
            )
        )


def _has_cache(home: Home) -> bool:
    with suppress(OSError):
        return any(home.pages.iterdir())
    return False
