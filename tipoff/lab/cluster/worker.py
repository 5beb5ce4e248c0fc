"""A process that hosts test peers and follows the controller's plan."""

import asyncio
import gc
import logging
import sys
from contextlib import AsyncExitStack, suppress

import msgspec
from aiohttp import ClientWebSocketResponse, WSMsgType
from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.process import run
from peer.tasks import Tasks
from tipoff.lab.cluster.client import NoCluster, session_with
from tipoff.lab.cluster.emulation import Network
from tipoff.lab.cluster.messages import (
    HEARTBEAT_SECONDS,
    WORKERS_PATH,
    Ack,
    Assignment,
    Dismiss,
    Failed,
    Instruction,
    NetworkState,
    OracleUpdates,
    Places,
    RunPlan,
    TakeStep,
)
from tipoff.lab.cluster.peers import HonestGroup, LiarGroup, UpdateSender
from tipoff.lab.liars import failure_text

logger = logging.getLogger(__name__)


class Worker(AsyncExitStack):
    """Its peers keep running between calls of `connect`, and stop when it is closed."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__()
        self.peers: HonestGroup | LiarGroup | None = None
        self.dismissed = False
        self._assignment = assignment
        self._plan: RunPlan | None = None
        self._network = Network()
        self._following = Tasks()

    async def connect(self) -> None:
        """Follow the controller until it goes away or dismisses this worker."""
        assignment = self._assignment
        url, replica = assignment.controller, assignment.replica
        roles = {"liars": assignment.attack, "replica": "1" * replica, "name": assignment.name}
        async with (
            session_with(url) as session,
            session.ws_connect(
                url + WORKERS_PATH,
                params={role: held for role, held in roles.items() if held},
                max_msg_size=0,
                heartbeat=HEARTBEAT_SECONDS if replica else None,
            ) as socket,
        ):
            sender, sending = UpdateSender(socket), Tasks()
            sending.start(sender.run())
            try:
                await self._receive(socket, sender)
            finally:
                self._plan = None
                await self._following.close()
                await sending.close()

    async def _receive(self, socket: ClientWebSocketResponse, sender: UpdateSender) -> None:
        decoder = msgspec.msgpack.Decoder(Instruction)
        async for message in socket:
            if message.type is not WSMsgType.BINARY:
                return
            match decoder.decode(message.data), self.peers:
                case RunPlan() as plan, _:
                    await self._set_plan(plan, sender)
                case NetworkState() as state, _:
                    self._network.update(state)
                case Places(joined=joined), _:
                    self._network.places |= joined
                case Ack(), _:
                    sender.acknowledged()
                case OracleUpdates(updates=updates), LiarGroup(state=state):
                    for update in updates:
                        state.apply(update)
                case TakeStep(user=user), HonestGroup(may_step=may_step):
                    may_step[user].set()
                case Dismiss(), LiarGroup() as peers:
                    self.dismissed = True
                    await self._following.close()
                    await self.aclose()
                    peers.erase()
                    return

    async def _set_plan(self, plan: RunPlan, sender: UpdateSender) -> None:
        peers = self.peers
        if peers is None or peers.invite != plan.invite:
            self.peers = None
            await self.aclose()  # The controller has come back with another swarm.
            peers = self.peers = await self._peers_for(plan)
            await self.enter_async_context(peers)
        if self._plan is None or self._plan.run != plan.run:
            await self._following.close()
            if isinstance(peers, LiarGroup):
                peers.state.begin(plan)
            self._following.start(self._follow(peers, plan, sender))
        (peers.searching.set if plan.searching else peers.searching.clear)()
        self._plan = plan

    async def _peers_for(self, plan: RunPlan) -> HonestGroup | LiarGroup:
        assignment, world = self._assignment, await asyncio.to_thread(plan.scenario.world)
        if assignment.attack:
            return LiarGroup(assignment, world, plan, self._network)
        users = [user for user in assignment.numbers if user < len(world.likes)]
        if not users:
            logger.warning("The world has only %d users, so this replica is idle", len(world.likes))
        return HonestGroup(replace(assignment, numbers=users), world, plan, self._network)

    async def _follow(
        self, peers: HonestGroup | LiarGroup, plan: RunPlan, sender: UpdateSender
    ) -> None:
        try:
            await peers.follow(plan, sender)
        except ExceptionGroup as failures:
            error, attack = failures.exceptions[0], self._assignment.attack
            culprit = f"The attack {attack}" if attack else f"A {plan.scenario.strategy} peer"
            usage = isinstance(error, UsageError)
            passing = isinstance(error, TipoffError) and not (usage or peers.searching.is_set())
            why = str(error) if usage else failure_text(culprit, error)
            sender.send(Failed(why, passing, usage))


async def work_once(assignment: Assignment) -> None:
    """For a worker that the controller started, and that must not outlive it."""
    sys.path += [folder for folder in assignment.path if folder not in sys.path]
    async with Worker(assignment) as worker:
        with suppress(NoCluster):
            await worker.connect()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # A full pass over a thousand peers takes a second.
    run(work_once(msgspec.json.decode(sys.argv[1], type=Assignment)))
