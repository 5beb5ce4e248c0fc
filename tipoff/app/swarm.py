"""This member's place in its swarm: its status, stopping and leaving."""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from peer.errors import TipoffError, Unreachable
from peer.node import MembershipState, Node, NodeStatus, expect_swarm, explain
from peer.protocol.identity import fingerprint
from tipoff.app.service import Call, Delivery, Service

CHECK_SECONDS = 1.0

Route = Literal["direct", "relay", "none"]


class Status(Struct, frozen=True):
    member: str
    swarm: str
    tracker: str
    tracker_reachable: bool
    tracker_problem: str | None
    running: bool
    reachable: bool
    route: Route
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
    unapproved: int  # Ratings that are private only until the member approves them.
    membership: MembershipState = MembershipState.ACTIVE
    may_add: bool = False  # This is a club, whose members add to the catalogue.


class GetStatus(Call[Status], frozen=True):
    path = "swarm.status"
    refresh: bool = False  # Ask the tracker now, rather than trust the last announcement.

    async def run(self, service: Service) -> Status:
        node = service.node
        if self.refresh and node.settings.serve:  # A peer run for one command has only just asked.
            await node.announce()
        status, catalogue = node.status(), node.log.catalogue
        reply, joined_with = status.last_reply, node.store.state["account"].settings
        route, detail = _route(node, status)
        return Status(
            member=fingerprint(node.identity.key),
            swarm=fingerprint(node.identity.swarm),
            tracker=status.tracker,
            tracker_reachable=status.tracker_reachable,
            tracker_problem=status.problem,
            running=node.settings.serve,
            reachable=route != "none",
            route=route,
            route_detail=detail,
            keeper=joined_with.keeper,
            strategy=joined_with.strategy,
            members=reply.members - reply.own_keepers if reply else 0,
            online=reply.live - reply.own_keepers if reply else 0,
            keepers=status.keepers,
            products=catalogue.size - len(catalogue.retired),
            ratings=len(node.log.ratings) + len(node.store.waiting.ratings),
            probes=status.counts["probes"],
            asks=status.counts["asks"],
            answers=status.counts["answers"],
            answered=status.counts["answered"],
            rejected={str(cause): count for cause, count in status.rejected.items()},
            superseded=node.publisher.superseded and status.membership is MembershipState.ACTIVE,
            unapproved=len(await node.store.unapproved()),
            membership=status.membership,
            may_add=service.contributor.may_add,
        )


class ConfirmSwarm(Call[None], frozen=True):
    """That the peer found running is in the swarm that the caller has an invite to."""

    path = "swarm.confirm"
    swarm: bytes

    async def run(self, service: Service) -> None:
        expect_swarm(service.node.identity.swarm, self.swarm)


class CheckTracker(Call[None], frozen=True):
    """Spare a moment for news that would change what members see, such as a revocation."""

    path = "swarm.check"

    async def run(self, service: Service) -> None:
        node = service.node
        if not node.settings.online and node.status().membership is MembershipState.ACTIVE:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await node.announce()


class Deliver(Call[Delivery], frozen=True):
    """Try again to publish the shelf, and say how far it has got by now."""

    path = "swarm.deliver"

    async def run(self, service: Service) -> Delivery:
        return await service.deliver()


class LeaveSwarm(Call[None], frozen=True):
    """That withdraws the shelf. The log stays on disk."""

    path = "swarm.leave"

    async def run(self, service: Service) -> None:
        try:
            await service.node.leave()
        except Unreachable as error:
            raise TipoffError(f"You have not left. {explain(error)}") from None


class Stop(Call[None], frozen=True):
    path = "swarm.stop"

    async def run(self, service: Service) -> None:
        service.stopping.set()


def _route(node: Node, status: NodeStatus) -> tuple[Route, str]:
    reply = status.last_reply
    if status.membership is not MembershipState.ACTIVE:
        return "none", "it is no longer a member"
    if node.publisher.superseded:
        return "none", "another copy of this home has taken its place"
    if not node.settings.serve:
        return "none", "it is not running; start it with `tipoff join --background`"
    if reply is None or reply.route == "none":
        return "none", "the tracker has not been told that it is running"
    if status.problem and reply.route == "relay":
        return "none", f"the relay is down, and {reply.detail}"
    return reply.route, reply.detail
