"""This member's place in its swarm."""

import asyncio
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from peer.errors import Cause, RemoteRefusal, TipoffError, Unreachable
from peer.node import Node
from peer.node.account import expect_swarm
from peer.node.tracker_sync import explain
from peer.protocol.identity import fingerprint
from peer.protocol.messages import Leave
from peer.storage.database import storage_error

CHECK_SECONDS = 1.0


class Status(Struct, frozen=True):
    member: str
    swarm: str
    tracker: str
    tracker_reachable: bool
    tracker_problem: str | None
    running: bool
    reachable: bool
    route: Literal["direct", "relay", "none"]
    route_detail: str
    keeper: bool
    strategy: str
    members: int
    online: int
    keepers: int
    products: int
    ratings: int
    # Since this peer started.
    probes: int
    asks: int
    answers: int
    answered: int
    rejected: dict[str, int]
    superseded: bool  # Another copy of this home has the shelf now.
    unapproved: int  # Ratings from before this member joined again, which it has yet to share.


class Swarm:
    def __init__(self, node: Node) -> None:
        self.stopping = asyncio.Event()
        self._node = node

    async def status(self, refresh: bool = False) -> Status:
        """With `refresh`, ask the tracker now rather than trust the last announcement."""
        node = self._node
        presence, catalogue = node.presence, node.history.catalogue
        if refresh and node.settings.serve:  # A peer run for one command has only just asked.
            await presence.announce()
        standing = presence.standing
        route, detail = self._route()
        return Status(
            member=fingerprint(node.identity.key),
            swarm=fingerprint(node.identity.swarm),
            tracker=node.uplink.url,
            tracker_reachable=presence.problem is None or presence.barred,
            tracker_problem=presence.problem,
            running=node.settings.serve,
            reachable=route != "none",
            route=route,
            route_detail=detail,
            keeper=node.account.settings.keeper,
            strategy=node.account.settings.strategy,
            members=standing.members if standing else 0,
            online=standing.live if standing else 0,
            keepers=len(presence.keepers),
            products=catalogue.size - len(catalogue.retired),
            ratings=len(node.history.ratings) + len(node.log.waiting.ratings),
            probes=node.counts["probes"],
            asks=node.counts["asks"],
            answers=node.counts["answers"],
            answered=node.answerer.answered,
            rejected={str(cause): count for cause, count in node.rejected.items()},
            superseded=node.publisher.superseded and not presence.outside,
            unapproved=len(await node.log.unapproved()),
        )

    async def confirm(self, swarm: bytes) -> None:
        """That the peer found running is in the swarm that the caller has an invite to."""
        expect_swarm(self._node.account, swarm)

    async def leave(self) -> None:
        """Have the tracker revoke this member, which withdraws its shelf. The log stays on disk."""
        node = self._node
        try:
            await node.uplink.connect()
            await node.uplink.ask(Leave())
        except Unreachable as error:
            gone = (Cause.REVOKED, Cause.NOT_A_MEMBER)
            if not (isinstance(error, RemoteRefusal) and error.reason in gone):
                raise TipoffError(f"You have not left. {explain(error)}") from None
        await node.presence.end_membership()
        await node.publisher.withdraw()

    async def check(self) -> None:
        """Spare a moment for news that would change what members see, such as a revocation."""
        presence = self._node.presence
        if not (presence.online or presence.outside):
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await presence.announce()

    async def snapshot(self) -> str:
        """Copy the log, beside itself, and return the copy's path. The caller deletes it."""
        database = self._node.log.database
        folder = None if database.read_only else database.path.parent
        try:
            descriptor, name = tempfile.mkstemp(".partial", "snapshot-", folder)
        except OSError as error:
            raise storage_error(database.path, error) from None
        os.close(descriptor)
        try:
            await database.copy_to(Path(name))
        except BaseException:
            await asyncio.to_thread(Path(name).unlink)
            raise
        return name

    async def stop(self) -> None:
        self.stopping.set()

    def _route(self) -> tuple[Literal["direct", "relay", "none"], str]:
        node = self._node
        presence, standing = node.presence, node.presence.standing
        if presence.outside:
            return "none", "it is no longer a member"
        if node.publisher.superseded:
            return "none", "another copy of this home has taken its place"
        if not node.settings.serve:
            return "none", "it is not running; start it with `tipoff join --background`"
        if standing is None or standing.route == "none":
            return "none", "the tracker has not been told that it is running"
        if presence.problem and standing.route == "relay":
            return "none", f"the relay is down, and {standing.detail}"
        return standing.route, standing.detail
