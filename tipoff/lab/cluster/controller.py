"""Runs a test cluster: for `tipoff cluster`, for compose and for `tipoff inject`."""

import asyncio
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path

import msgspec
from aiohttp import WSMsgType, web
from msgspec.structs import replace

from bootstrap.admin import Admin
from peer.errors import TipoffError, UsageError
from peer.shelf import Member
from peer.tasks import Tasks
from tipoff.lab.cluster.messages import (
    HEARTBEAT_SECONDS,
    Ack,
    Assignment,
    Dismiss,
    Failed,
    Instruction,
    Lying,
    NetworkState,
    Observed,
    OracleUpdates,
    Places,
    Probed,
    Ready,
    RunPlan,
    TakeStep,
    Traced,
    Update,
    UpdateBatch,
)
from tipoff.lab.cluster.peers import Capacity
from tipoff.lab.cluster.pool import WorkerConnection, WorkerProcess
from tipoff.lab.cluster.state import EARLIER_RUNS, ClusterState, RunResult
from tipoff.lab.cluster.traces import Traces
from tipoff.lab.network import SHORTEST_CHURN, Conditions
from tipoff.lab.worlds import World

logger = logging.getLogger(__name__)

# Each live peer takes about 1 MB, so this keeps a typing error from filling the machine.
MOST_PEERS = 10_000
# Liars in containers number themselves from 0, and those started here from this.
FIRST_LIAR = 100_000


class Controller:
    """Commands are carried out one at a time, and each may come at any stage of a run."""

    def __init__(self, admin: Admin, world: World, plan: RunPlan, folder: Path) -> None:
        self.admin = admin
        self.plan = plan
        self.state = ClusterState(world, plan)
        self.traces = Traces(folder, admin.identity, self.state)
        self.network = NetworkState()
        self.earlier: list[RunResult] = []
        self.workers: set[WorkerConnection] = set()
        self.url = ""  # Where workers find it, once it is being served.
        self.unreported: list[str] = []  # Failures, unless `on_failure` has been replaced.
        self.on_failure: Callable[[str], None] = self.unreported.append
        self._folder = folder
        self._next_liar = FIRST_LIAR
        self._hosted: Sequence[int] = ()
        self._names = map(str, count())
        self._processes: dict[str, WorkerProcess] = {}
        self._starting: list[WorkerProcess] = []
        self._changed = asyncio.Event()
        self._command_lock = asyncio.Lock()
        self._background = Tasks()
        self._running = Tasks()

    @property
    def online(self) -> set[int]:
        return {user for worker in self.workers for user in worker.users}

    async def close(self) -> None:
        await self._running.close()
        await self._background.close()
        self.traces.end_run()

    async def guest_invite(self) -> str:
        """For people who join by hand."""
        return (await self.admin.invite("guest", uses=None)).encode()

    async def populate(self) -> None:
        """Start the scenario's honest peers and liars on this machine, and wait for them."""
        scenario, honest = self.plan.scenario, len(self.state.world.likes)
        async with self._command_lock:
            self._check_room(honest + scenario.liars(honest))
            self._hosted = range(honest)
            # Liars join first, so that the tracker makes them the carriers.
            await self._start_liars(scenario.attack, scenario.liars(honest))
            await self._start(self._hosted)

    async def inject(self, attack: str, count: int, turn: float | None = None) -> None:
        """If any of them cannot start, none is added."""
        async with self._command_lock:
            self._check_room(count)
            await self._start_liars(attack, count, turn)

    async def clear(self) -> int:
        """Remove every liar, and say how many there were."""
        async with self._command_lock:
            removed = 0
            # More may come meanwhile.
            while lying := [worker for worker in self.workers if worker.attack]:
                removed += await self._dismiss(lying)
            return removed

    async def set_network(self, texts: Mapping[str, str]) -> Conditions:
        """The change holds from now, and in later runs."""
        async with self._command_lock:
            run, conditions = self.state.run, self.plan.scenario.network.changed(texts)
            run.timeline.change(conditions, texts, run.elapsed)
            scenario = replace(self.plan.scenario, network=conditions)
            await self._broadcast(replace(self.plan, scenario=scenario))
            await self._update_network()
            self._notify()
            return conditions

    async def run_again(self, strategy: str | None = None, run: int | None = None) -> int:
        """Put every log back as it was at the start, and search. Returns once that has begun."""
        async with self._command_lock:
            await self._running.close()
            self.traces.end_run()
            if self.state.run.probes or self.state.run.failure:
                self.earlier = [*self.earlier, self.state.result().ended()][-EARLIER_RUNS:]
            scenario = replace(self.plan.scenario, strategy=strategy or self.plan.scenario.strategy)
            number = self.plan.run + 1 if run is None else run
            self.state.begin(replace(self.plan, scenario=scenario, run=number, searching=False))
            await self._update_network()
            await self._broadcast(self.state.run.plan)
            state, assigned = self.state, (it.assignment for it in self._processes.values())
            alive = {user for it in assigned if not it.attack for user in it.numbers}
            try:
                await self._start(sorted(set(self._hosted) - alive))
            except TipoffError as error:
                await self._stop_run(str(error))
            await self.until(lambda: bool(state.run.failure) or state.is_ready(self.online))
            await self._search()
            return number

    async def search(self) -> None:
        """Start the run's search, unless that has been done."""
        async with self._command_lock:
            await self._search()

    async def finished(self) -> RunResult:
        """If the run is replaced before it ends, this waits for the one that replaces it."""
        await self.until(lambda: self.state.run.done)
        self.traces.end_run()
        return self.state.result()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    async def serve_worker(self, request: web.Request) -> web.WebSocketResponse:
        """Serve one worker for as long as it lasts."""
        replica = "replica" in request.query
        heartbeat = HEARTBEAT_SECONDS if replica else None
        socket = web.WebSocketResponse(max_msg_size=0, compress=False, heartbeat=heartbeat)
        await socket.prepare(request)
        worker = WorkerConnection(socket, request.query.get("liars"), replica)
        if process := self._processes.get(request.query.get("name", "")):
            process.connection = worker
        self.workers.add(worker)
        try:
            await worker.send(self.network)
            await worker.send(Places(self.state.places))
            await worker.send(self.plan)
            if worker.attack:
                await worker.send(OracleUpdates(self.state.replay()))
            async for message in socket:
                if message.type is WSMsgType.BINARY:
                    batch = msgspec.msgpack.decode(message.data, type=UpdateBatch)
                    await self._receive(worker, process, batch)
        finally:
            self.workers.discard(worker)
            # A replica may have reconnected before its old socket was found dead.
            for key in worker.liars.difference(*(other.liars for other in self.workers)):
                self.state.liars.pop(key, None)
            if replica:
                self._await_searchers(worker.users - self.online, False)
            self._notify()
        return socket

    async def _receive(
        self, worker: WorkerConnection, process: WorkerProcess | None, batch: UpdateBatch
    ) -> None:
        for_liars: list[Update] = []
        joined: dict[Member, int] = {}
        for update in batch.updates:
            counts = self.state.run.is_counting
            self.state.apply(update)
            match update:
                case Traced(run=run, line=line) if counts and run == self.state.run.plan.run:
                    self.traces.write(line)
                case Ready(user=user, key=key):
                    worker.users.add(user)
                    joined[key] = user
                    self._await_searchers({user}, True)
                    for_liars.append(update)
                case Observed(event=Probed()):
                    for_liars.append(update)
                case Lying(key=key):
                    worker.liars.add(key)
                    joined[key] = self.state.places[key]
                case Failed(why=why, passing=True) if worker.replica:
                    logger.warning("A replica will try again. %s", why)
                    await worker.socket.close()
                case Failed(why=why, usage=usage) if not worker.dismissed:
                    await self._fail(worker, process, (UsageError if usage else TipoffError)(why))
        if joined:
            await self._send_all(Places(joined))
        for other in [other for other in self.workers if other.attack and for_liars]:
            await other.send(OracleUpdates(for_liars))
        await worker.send(Ack())
        self._notify()

    async def _fail(
        self, worker: WorkerConnection | None, process: WorkerProcess | None, error: TipoffError
    ) -> None:
        """A failure is told once: to the command that was starting the worker, or as the run's."""
        if process and process in self._starting:
            process.failure = process.failure or error
        else:
            if worker and worker.attack:  # Or the same liars would spoil every later run.
                same = [other for other in self.workers if other.attack == worker.attack]
                for other in same:
                    other.dismissed = True
                self._background.start(self._dismiss(same))
            if not self.state.run.done:
                await self._stop_run(str(error))
            elif not self.state.run.failure:
                self.on_failure(str(error))
        self._notify()

    async def _stop_run(self, failure: str) -> None:
        self.state.run.failure = failure
        self.on_failure(failure)
        await self._broadcast(replace(self.plan, searching=False))

    async def _dismiss(self, lying: Sequence[WorkerConnection]) -> int:
        for worker in lying:
            worker.dismissed = True
            await worker.send(Dismiss())
        await self.until(lambda: self.workers.isdisjoint(lying))
        liars = {key for worker in lying for key in worker.liars}
        await self.admin.store.revoke(list(liars))
        return len(liars)

    def _check_room(self, more: int) -> None:
        total = len(self.state.users) + len(self.state.liars) + more
        if total > MOST_PEERS:
            raise UsageError(
                f"That makes {total:,} live peers, and the limit is {MOST_PEERS:,}. "
                "Ask for fewer, or use `tipoff simulate`."
            )

    def _await_searchers(self, users: set[int], awaited: bool) -> None:
        """A run does not wait for a searcher that is offline. It counts, as unsatisfied."""
        searchers = self.state.run.searchers
        for user in users & searchers.keys():
            searchers[user].finished = not awaited

    async def _broadcast(self, plan: RunPlan) -> None:
        self.plan = self.state.run.plan = plan
        await self._send_all(plan)

    async def _send_all(self, instruction: Instruction) -> None:
        for worker in list(self.workers):
            await worker.send(instruction)

    async def _search(self) -> None:
        run = self.state.run
        if run.began is None and not run.failure:
            run.begin_search()
            await self._update_network()
            await self._broadcast(replace(self.plan, searching=True))
            if self.plan.in_turns:
                self._running.start(self._take_turns())
            self._notify()

    async def keep_time(self) -> None:
        """What happens by the clock, and not in answer to a worker or a command."""
        while True:
            await self._update_network()
            if self.state.run.done:
                self.traces.end_run()
            await asyncio.sleep(SHORTEST_CHURN)

    async def _update_network(self) -> None:
        if (network := self.state.network()) != self.network:
            self.network = network
            await self._send_all(network)

    async def _take_turns(self) -> None:
        """At each step a random unfinished searcher moves, as in the simulator."""
        run, rng = self.state.run, self.plan.scenario.rng("turns", self.plan.run)
        workers = {user: worker for worker in self.workers for user in worker.users}
        while not run.done:
            waiting = {user for user, it in run.searchers.items() if not it.finished}
            if present := sorted(waiting - self.network.away):
                user = rng.choice(present)
                await workers[user].send(TakeStep(user))
                await self._stepped(user)
            else:
                await asyncio.sleep(SHORTEST_CHURN)

    async def _stepped(self, user: int) -> None:
        progress = self.state.run.searchers[user]
        before = progress.probes
        await self.until(lambda: progress.finished or progress.probes > before)

    async def _start_liars(self, attack: str, count: int, turn: float | None = None) -> None:
        first, self._next_liar = self._next_liar, self._next_liar + count
        await self._start(range(first, first + count), attack, turn)

    async def _start(
        self, numbers: Sequence[int], attack: str | None = None, turn: float | None = None
    ) -> None:
        common = Assignment(self.url, str(self._folder), [], attack, turn=turn, path=sys.path)
        starting = self._starting = [
            WorkerProcess(replace(common, numbers=share, name=next(self._names)))
            for share in Capacity.here().spread(numbers)
        ]
        tasks = [self._background.start(self._run_process(process)) for process in starting]
        self._processes |= {process.assignment.name: process for process in starting}
        try:
            await self.until(
                lambda: all(it.started for it in starting) or any(it.failure for it in starting)
            )
            for failure in filter(None, (process.failure for process in starting)):
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                await self._dismiss([it.connection for it in starting if it.connection and attack])
                raise failure
        finally:
            self._starting = []

    async def _run_process(self, process: WorkerProcess) -> None:
        try:
            status = await process.run()
        finally:
            del self._processes[process.assignment.name]
        worker, assignment = process.connection, process.assignment
        if not (worker and worker.dismissed):
            kind = "liars" if assignment.attack else "honest peers"
            cause = f"was killed by signal {-status}" if status < 0 else f"ended with {status}"
            death = f"A worker process {cause}, and {len(assignment.numbers):,} {kind} with it."
            await self._fail(
                None, process, TipoffError(f"{death} Short of memory? Use fewer peers.")
            )

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
