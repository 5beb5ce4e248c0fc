"""The peers of one worker: all honest, or all liars. Each is an ordinary `Node`."""

import asyncio
import math
import os
import shutil
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from aiohttp import ClientWebSocketResponse

from peer import limits
from peer.errors import ProtocolError, TipoffError, Unreachable
from peer.events import Event, ProtocolErrorEvent, Received
from peer.node import Node, Settings, SharedResources
from peer.process import open_file_limit
from peer.protocol.gate import Handler, Origin
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from peer.search import Search
from peer.strategies import Probe
from peer.tasks import Tasks
from peer.transport.client import Dialer
from tipoff.lab.attacks import Attack, Oracle, load_attack
from tipoff.lab.cluster.emulation import Interface, Network, never
from tipoff.lab.cluster.messages import (
    Assignment,
    Finished,
    Lying,
    Observed,
    Probed,
    Ready,
    RunPlan,
    Traced,
    Traffic,
    Update,
    UpdateBatch,
)
from tipoff.lab.cluster.state import ClusterState
from tipoff.lab.liars import Dormant, attack_of
from tipoff.lab.network import liar_place
from tipoff.lab.trace.lines import TracedSearch, Tracer
from tipoff.lab.worlds import World

FILES_PER_PEER = 3  # Its port, its log, and the log's journal.
# With more, one turn of a busy event loop takes so long that peers look silent.
MOST_PEERS = 1250
# Workers hold this many until there are two for each core. Each process costs 70 MB.
USUAL_PEERS = 200
# Below this, another process costs more than the core it would use.
FEWEST_PEERS = 25

# More at once would keep the tracker's dial-backs waiting, and make peers look unreachable.
STARTS_AT_ONCE = 4
# More at once would only queue at the carriers, until those looked slow.
STEPS_AT_ONCE = 16
PESTER_SECONDS = 2
# A searcher keeps to the pace for this many probes, then speeds up, so that every run ends.
PACED_PROBES = 10


class Capacity(NamedTuple):
    """How much fits in one process."""

    peers: int
    dials: int
    kept: int

    @classmethod
    def here(cls) -> Self:
        """Half the open files are for the peers themselves, and half for sockets both ways."""
        files = open_file_limit()
        return cls(
            peers=max(1, min(MOST_PEERS, files // 2 // FILES_PER_PEER)),
            dials=max(1, min(limits.DIALS_AT_ONCE, files // 16)),
            kept=min(limits.KEPT_SOCKETS, files // 32),
        )

    def spread(self, numbers: Sequence[int]) -> list[list[int]]:
        """Share these peers out evenly among as few workers as will hold them and use the cores."""
        count, cores = len(numbers), os.cpu_count() or 1
        workers = max(
            math.ceil(count / self.peers),
            min(2 * cores, math.ceil(count / USUAL_PEERS)),
            min(cores, count // FEWEST_PEERS),
        )
        # In blocks: types and newcomers both recur at fixed strides, and must not bunch up.
        ends = [len(numbers) * each // workers for each in range(workers + 1)] if workers else []
        return [list(numbers[start:end]) for start, end in pairwise(ends)]


class UpdateSender:
    """Updates go in batches, one at a time, so a busy worker sends fewer and larger ones."""

    def __init__(self, socket: ClientWebSocketResponse) -> None:
        self._socket = socket
        self._updates: list[Update] = []
        self._pending = asyncio.Event()
        self._next_batch = asyncio.Event()
        self._this_batch = asyncio.Event()

    def send(self, update: Update) -> None:
        self._updates.append(update)
        self._pending.set()

    async def flush(self) -> None:
        """Returns once the liars have been sent everything queued so far."""
        self._pending.set()
        await self._next_batch.wait()

    def acknowledged(self) -> None:
        self._this_batch.set()

    async def run(self) -> None:
        while await self._pending.wait():
            self._pending.clear()
            self._this_batch, self._next_batch = self._next_batch, asyncio.Event()
            updates, self._updates = self._updates, []
            try:
                await self._socket.send_bytes(msgspec.msgpack.encode(UpdateBatch(updates)))
            except ConnectionError:
                return
            await self._this_batch.wait()


class PeerGroup(AsyncExitStack):
    def __init__(
        self, assignment: Assignment, world: World, plan: RunPlan, network: Network
    ) -> None:
        super().__init__()
        self.assignment = assignment
        self.world = world
        self.nodes: dict[int, Node] = {}
        self.invite = plan.invite
        self.searching = asyncio.Event()
        self._decoded_invite = Invite.decode(plan.invite)
        self._folder = Path(assignment.folder, fingerprint(self._decoded_invite.swarm))
        self._capacity = capacity = Capacity.here()
        self._resources = SharedResources(
            self._folder / "catalogue", Dialer(capacity.dials, capacity.kept)
        )
        self._starting = asyncio.Semaphore(STARTS_AT_ONCE)
        self.push_async_callback(self._resources.close)
        self._network = network
        self._interfaces: dict[int, Interface] = {}
        for number in assignment.numbers:
            place = liar_place(number) if assignment.attack else number
            interface = Interface(network, place, self._resources.dialer, len(assignment.numbers))
            self._interfaces[number] = interface
            self.push_async_exit(interface)

    async def follow(self, plan: RunPlan, sender: UpdateSender) -> None:
        """Get ready for the plan's run, and play it. A new run cancels this."""
        async with asyncio.TaskGroup() as group:
            for number in self.assignment.numbers:
                group.create_task(self._run_peer(number, plan, sender))

    async def _run_peer(self, number: int, plan: RunPlan, sender: UpdateSender) -> None:
        raise NotImplementedError

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"{'liar' if self.assignment.attack else 'peer'}-{number}"

    def _fit_out(self, number: int, prepare: Callable[[Node], None], node: Node) -> None:
        node.stop_intercepting()
        prepare(node)
        self._interfaces[number].surround(node)

    async def _node(self, number: int, plan: RunPlan, prepare: Callable[[Node], None]) -> Node:
        node, interface = self.nodes.get(number), self._interfaces[number]
        interface.rng = plan.scenario.rng("network", interface.place, plan.run)
        fit_out = partial(self._fit_out, number, prepare)
        if node is None:
            settings, resources = Settings(strategy="solo"), interface.resources(self._resources)
            running = Node.running(
                self._folder_of(number), resources, settings, self._decoded_invite, fit_out
            )
            node = self.nodes[number] = await self.enter_async_context(running)
            interface.joined()
            self.push_async_callback(interface.leave)
        else:
            fit_out(node)
            await node.announce()
        return node


class HonestGroup(PeerGroup):
    def __init__(
        self, assignment: Assignment, world: World, plan: RunPlan, network: Network
    ) -> None:
        super().__init__(assignment, world, plan, network)
        self.may_step = {user: asyncio.Event() for user in assignment.numbers}
        self._steps = asyncio.Semaphore(min(STEPS_AT_ONCE, self._capacity.dials))

    async def follow(self, plan: RunPlan, sender: UpdateSender) -> None:
        self._start = plan.scenario.start(self.world, plan.run)
        for turn in self.may_step.values():
            turn.clear()
        await super().follow(plan, sender)

    async def _run_peer(self, user: int, plan: RunPlan, sender: UpdateSender) -> None:
        scenario = plan.scenario
        tracer = Tracer(user, lambda line: sender.send(Traced(plan.run, line)))

        def observe(event: Event) -> None:
            if isinstance(event, Received):
                return tracer.received(event) if plan.traced else None
            if isinstance(event, ProtocolErrorEvent) and plan.traced:
                tracer.rejected(event)
            return sender.send(Observed(user, plan.run, event))

        async with self._starting:
            node = await self._node(user, plan, lambda node: setattr(node, "observer", observe))
            await self._set_log(user, node, plan)
        ratings = node.log.ratings
        sender.send(Ready(user, node.identity.key, plan.run, list(ratings.items())))
        if user not in self._start.searchers:
            return
        probed = [product for product in ratings if not ratings[product].imported]
        found = [product for product in probed if ratings[product].good]
        new_search = partial(TracedSearch, tracer=tracer) if plan.traced else Search
        search = new_search(scenario.wanted, scenario.budget, found=found, probes=len(probed))
        await self.searching.wait()
        node.refresh()
        await self._search(user, node, search, plan, sender)
        sender.send(Finished(user, plan.run))

    async def _set_log(self, user: int, node: Node, plan: RunPlan) -> None:
        """A peer that restarts in the middle of a run carries on with what it has."""
        run, saved = str(plan.run).encode(), await node.store.checkpoints()
        node.start_afresh(plan.scenario.strategy, plan.scenario.rng("strategy", user, plan.run))
        if saved.get("test run") == run:
            node.strategies.saved = saved
        else:
            await node.store.forget(list(node.log.ratings))
            known = self._start.known[user]
            await node.record({product: self._start.rating(user, product) for product in known})
            await node.store.save_checkpoints({"test run": run})

    async def _search(
        self, user: int, node: Node, search: Search, plan: RunPlan, sender: UpdateSender
    ) -> None:
        interface, rng = self._interfaces[user], plan.scenario.rng("pace", user, plan.run)
        interface.take_traffic()
        while search.end is None:
            if plan.pace:
                pace_share = min(1, PACED_PROBES / (search.probes + 1)) ** 2
                await asyncio.sleep(plan.pace * pace_share * rng.uniform(0.5, 1.5))
            if plan.in_turns:
                await self.may_step[user].wait()
                self.may_step[user].clear()
            await self.searching.wait()  # A run that has failed goes no further.
            await interface.online.wait()
            # On a bad network a step is mostly waiting, which must not hold up the others.
            async with nullcontext() if self._network.state.conditions.in_force else self._steps:
                probe = await node.next_probe(search, node.strategies.get())
                sender.send(Traffic(plan.run, *interface.take_traffic()))
                if not isinstance(probe, Probe):
                    return
                if not (isinstance(probe.why, str) and isinstance(probe.adviser, bytes | None)):
                    raise TipoffError(
                        f"{probe} needs text as its why, and a member as its adviser."
                    )
                product = int(probe.product)  # One taken from a shelf is NumPy's kind of integer.
                rating = self.world.judge(user, product)
                await node.rate(product, rating)
            search.probed(product, rating.good)
            probed = Probed(product, rating, probe.adviser, probe.why)
            sender.send(Observed(user, plan.run, probed))
            if search.end is None:
                await sender.flush()  # Liars know every log, so they must know this probe.


class LiarGroup(PeerGroup):
    def __init__(
        self, assignment: Assignment, world: World, plan: RunPlan, network: Network
    ) -> None:
        super().__init__(assignment, world, plan, network)
        self.state = ClusterState(world, plan)

    async def follow(self, plan: RunPlan, sender: UpdateSender) -> None:
        rng = plan.scenario.rng("oracle", plan.run)
        self._oracle = Oracle(self.world, self.state.users, self.state.logs, rng)
        await super().follow(plan, sender)

    def erase(self) -> None:
        """Dismissed liars are revoked, so their keys are of no more use."""
        for number in self.assignment.numbers:
            shutil.rmtree(self._folder_of(number), ignore_errors=True)

    async def _run_peer(self, liar: int, plan: RunPlan, sender: UpdateSender) -> None:
        scenario, assignment = plan.scenario, self.assignment
        name = attack_of(assignment.attack or scenario.attack, liar)
        rng = scenario.rng("liar", liar, plan.run)
        attack = load_attack(name)(self._oracle, liar, rng, scenario.padded)
        turn = scenario.turn if assignment.turn is None else assignment.turn
        errors: asyncio.Queue[Exception] = asyncio.Queue()

        def enter(attack: Attack, node: Node) -> None:
            attack.enter(node)
            node.intercept(receive=partial(_catching, errors.put_nowait), same_for_all=True)

        async def play(node: Node) -> None:
            with _reporting(errors.put_nowait):
                if turn:
                    await self.searching.wait()
                    await asyncio.sleep(turn)
                    self._fit_out(liar, partial(enter, attack), node)
                await _pester(attack, node)

        first = Dormant(self._oracle, liar, rng) if turn else attack
        async with self._starting:
            node = await self._node(liar, plan, partial(enter, first))
        sender.send(Lying(node.identity.key, name, liar, plan.run))
        playing = Tasks()
        playing.start(play(node))
        try:
            raise await errors.get()
        finally:
            await playing.close()


async def _pester(attack: Attack, node: Node) -> None:
    while type(attack).pester is not Attack.pester:
        await asyncio.sleep(PESTER_SECONDS * attack.rng.uniform(0.5, 1.5))
        for victim in await node.sample(1):
            with suppress(ProtocolError, Unreachable):
                await attack.pester(victim)


def _catching(
    report: Callable[[Exception], None], usual: Handler, envelope: bytes, origin: Origin
) -> bytes | Awaitable[bytes]:
    """An attack's error would otherwise pass for silence. The asker waits, and the run stops."""

    async def later(answer: Awaitable[bytes]) -> bytes:
        with _reporting(report):
            return await answer
        return await never()

    with _reporting(report):
        answer = usual(envelope, origin)
        return answer if isinstance(answer, bytes) else later(answer)
    return never()


@contextmanager
def _reporting(report: Callable[[Exception], None]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report(error)
    except SystemExit:
        report(TipoffError("it called sys.exit."))
