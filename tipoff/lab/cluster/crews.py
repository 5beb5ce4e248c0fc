"""The peers of one worker: all honest, or all liars. Each is an ordinary `Node`."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from peer.errors import ProtocolError, Unreachable
from peer.node import Node, Settings, SharedResources
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from peer.search import Search, Tally
from peer.strategies import Probe
from peer.transport.client import Dialer
from tipoff.lab.attacks import Attack, Oracle, load_attack
from tipoff.lab.cluster.board import Board
from tipoff.lab.cluster.capacity import Capacity
from tipoff.lab.cluster.orders import Assignment, Finished, Lying, Observed, Plan, Ready
from tipoff.lab.cluster.reporter import Reporter
from tipoff.lab.world import World

# More at once would keep the tracker's dial-backs waiting, and make peers look unreachable.
STARTS_AT_ONCE = 4
PESTER_SECONDS = 2
# A searcher keeps to the pace for this many probes, then speeds up, so that every run ends.
PACED_PROBES = 10


class Crew(AsyncExitStack):
    def __init__(self, assignment: Assignment, world: World, plan: Plan) -> None:
        super().__init__()
        self.assignment = assignment
        self.world = world
        self.nodes: dict[int, Node] = {}
        self.invite = plan.invite
        self._admission = Invite.decode(plan.invite)
        self._folder = Path(assignment.folder, fingerprint(self._admission.swarm))
        self._capacity = capacity = Capacity.here()
        self._resources = SharedResources(
            self._folder / "catalogue", Dialer(capacity.dials, capacity.kept)
        )
        self._starting = asyncio.Semaphore(STARTS_AT_ONCE)
        self.push_async_callback(self._resources.close)

    async def follow(self, plan: Plan, reporter: Reporter) -> None:
        """Get ready for the plan's run, and play it. A new run cancels this."""
        async with asyncio.TaskGroup() as group:
            for number in self.assignment.numbers:
                group.create_task(self._play(number, plan, reporter))

    async def _play(self, number: int, plan: Plan, reporter: Reporter) -> None:
        raise NotImplementedError

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"{'liar' if self.assignment.attack else 'peer'}-{number}"

    async def _node(self, number: int, plan: Plan, prepare: Callable[[Node], None]) -> Node:
        node = self.nodes.get(number)
        if node is None:
            settings = Settings(strategy=plan.scenario.strategy)
            running = Node.running(
                self._folder_of(number), self._resources, settings, self._admission, prepare
            )
            node = self.nodes[number] = await self.enter_async_context(running)
        else:
            prepare(node)
            await node.presence.announce()
        return node


class HonestCrew(Crew):
    def __init__(self, assignment: Assignment, world: World, plan: Plan) -> None:
        super().__init__(assignment, world, plan)
        self.go = asyncio.Event()
        self.turns = {user: asyncio.Event() for user in assignment.numbers}
        self._steps = asyncio.Semaphore(self._capacity.dials)

    async def follow(self, plan: Plan, reporter: Reporter) -> None:
        self._start = plan.scenario.start(self.world, plan.run)
        await super().follow(plan, reporter)

    async def _play(self, user: int, plan: Plan, reporter: Reporter) -> None:
        def observe(node: Node) -> None:
            node.observer = lambda event: reporter.tell(Observed(user, plan.run, event))

        async with self._starting:
            node = await self._node(user, plan, observe)
            await self._set_log(user, node, plan)
        ratings = node.history.ratings
        reporter.tell(Ready(user, node.identity.key, plan.run, list(ratings.items())))
        if user not in self._start.searchers:
            return
        probed = [product for product in ratings if not ratings[product].imported]
        found = tuple(product for product in probed if ratings[product].good)
        tally = Tally(plan.scenario.wanted, plan.scenario.budget, found, len(probed))
        await self.go.wait()
        node.directory.refresh()
        node.router.reset_backoff()
        await self._search(user, node, Search.resume(node.strategy, tally), plan, reporter)
        reporter.tell(Finished(user, plan.run))

    async def _set_log(self, user: int, node: Node, plan: Plan) -> None:
        """A peer that restarts in the middle of a run carries on with the log it has."""
        run = str(plan.run).encode()
        if (await node.log.checkpoints()).get("test run") != run:
            await node.forget(list(node.history.ratings))
            known = self._start.known[user]
            await node.record({product: self._start.rating(user, product) for product in known})
            node.strategies.reset(plan.scenario.strategy)
            await node.log.save_checkpoints({"test run": run})

    async def _search(
        self, user: int, node: Node, search: Search, plan: Plan, reporter: Reporter
    ) -> None:
        while search.end is None:
            if plan.pace:
                hurry = min(1, PACED_PROBES / (search.probes + 1)) ** 2
                await asyncio.sleep(plan.pace * hurry * node.rng.uniform(0.5, 1.5))
            if plan.in_turns:
                await self.turns[user].wait()
                self.turns[user].clear()
            async with self._steps:
                probe = await node.step(search)
                if not isinstance(probe, Probe):
                    return
                await node.probed(search, probe, self.world.judge(user, probe.product))
            if search.end is None:
                await reporter.flush()  # Liars know every log, so they must know this probe.


class LyingCrew(Crew):
    def __init__(self, assignment: Assignment, world: World, plan: Plan) -> None:
        super().__init__(assignment, world, plan)
        self.board = Board(world, plan)
        self._name = assignment.attack or plan.scenario.attack

    async def follow(self, plan: Plan, reporter: Reporter) -> None:
        rng = plan.scenario.rng("oracle", plan.run)
        self._oracle = Oracle(self.world, self.board.users, self.board.logs, rng)
        await super().follow(plan, reporter)

    def erase(self) -> None:
        """Dismissed liars are revoked, so their keys are of no more use."""
        for number in self.assignment.numbers:
            shutil.rmtree(self._folder_of(number), ignore_errors=True)

    async def _play(self, liar: int, plan: Plan, reporter: Reporter) -> None:
        rng = plan.scenario.rng("liar", liar, plan.run)
        attack = load_attack(self._name)(self._oracle, liar, rng, plan.scenario.padded)
        async with self._starting:
            node = await self._node(liar, plan, attack.enter)
        reporter.tell(Lying(node.identity.key, self._name))
        while type(attack).pester is not Attack.pester:
            await asyncio.sleep(PESTER_SECONDS * rng.uniform(0.5, 1.5))
            for victim in await node.directory.strangers(1):
                with suppress(ProtocolError, Unreachable):
                    await attack.pester(victim)
