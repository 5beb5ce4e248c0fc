"""Runs a test cluster: for `tipoff cluster`, for compose and for `tipoff inject`."""

import asyncio
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from aiohttp import WSMsgType, web
from msgspec.structs import replace

from bootstrap.admin import Admin
from peer.errors import TipoffError, UsageError
from peer.events import Probed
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
    Observed,
    OracleUpdates,
    Ready,
    RunPlan,
    TakeStep,
    Update,
    UpdateBatch,
)
from tipoff.lab.cluster.peers import Capacity
from tipoff.lab.cluster.state import ClusterState, RunResult
from tipoff.lab.worlds import World

logger = logging.getLogger(__name__)

# Each live peer takes about 1 MB, so this keeps a typing error from filling the machine.
MOST_PEERS = 10_000
EARLIER_RUNS = 12
# Liars in containers number themselves from 0, and those started here from this.
FIRST_LIAR = 100_000


@dataclass(eq=False)
class WorkerConnection:
    """The controller's end of one worker's socket."""

    socket: web.WebSocketResponse
    lying: bool
    replica: bool = False
    users: set[int] = field(default_factory=set)
    liars: set[Member] = field(default_factory=set)

    async def send(self, instruction: Instruction) -> None:
        with suppress(ConnectionError):
            await self.socket.send_bytes(msgspec.msgpack.encode(instruction))


class Controller:
    def __init__(self, admin: Admin, world: World, plan: RunPlan, folder: Path) -> None:
        self.admin = admin
        self.plan = plan
        self.state = ClusterState(world, plan)
        self.earlier: list[RunResult] = []
        self.workers: set[WorkerConnection] = set()
        self.url = ""  # Where workers find it, once it is being served.
        self._folder = folder
        self._next_liar = FIRST_LIAR
        self._failure: str | None = None
        self._changed = asyncio.Event()
        self._command_lock = asyncio.Lock()
        self._processes = Tasks()
        self._running = Tasks()

    @property
    def online(self) -> set[int]:
        return {user for worker in self.workers for user in worker.users}

    async def close(self) -> None:
        await self._running.close()
        await self._processes.close()

    async def guest_invite(self) -> str:
        """For people who join by hand."""
        return (await self.admin.invite("guest", uses=None)).encode()

    def check_room(self, more: int) -> None:
        total = len(self.state.users) + len(self.state.liars) + more
        if total > MOST_PEERS:
            raise UsageError(
                f"That makes {total:,} live peers, and the limit is {MOST_PEERS:,}. "
                "Ask for fewer, or use `tipoff simulate`."
            )

    async def host(self, users: Sequence[int]) -> None:
        """Start honest peers on this machine, and wait until they are ready."""
        self._spawn(users, None)
        await self.until(lambda: self.state.run.ready.issuperset(users))

    async def inject(self, attack: str, count: int) -> None:
        async with self._command_lock:
            before = self._injected()
            self._spawn(range(self._next_liar, self._next_liar + count), attack)
            self._next_liar += count
            await self.until(lambda: self._injected() >= before + count)

    async def clear(self) -> int:
        """Remove every liar, and say how many there were."""
        async with self._command_lock:
            liars: set[Member] = set()
            # More may come meanwhile.
            while lying := [worker for worker in self.workers if worker.lying]:
                for worker in lying:
                    await worker.send(Dismiss())
                await self.until(lambda: self.workers.isdisjoint(lying))
                liars.update(*(worker.liars for worker in lying))
            await self.admin.store.revoke(list(liars))
            return len(liars)

    async def run_again(self, strategy: str | None = None) -> None:
        """Put every log back as it was at the start, and search. Returns once that has begun."""
        async with self._command_lock:
            await self._running.close()
            if self.state.run.probes:
                self.earlier = [*self.earlier, self.state.result()][-EARLIER_RUNS:]
            scenario = replace(self.plan.scenario, strategy=strategy or self.plan.scenario.strategy)
            plan = replace(self.plan, scenario=scenario, run=self.plan.run + 1, searching=False)
            self.state.begin(plan)
            await self._broadcast(plan)
            await self.until(lambda: self.state.run.ready >= self.online)
            await self.search()

    async def search(self) -> None:
        await self._broadcast(replace(self.plan, searching=True))
        if self.plan.in_turns:
            self._running.start(self._take_turns())

    async def finished(self) -> RunResult:
        await self.until(lambda: self.state.run.done)
        return self.state.result()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._failure:
                failure, self._failure = self._failure, None
                raise TipoffError(failure)
            await self._changed.wait()

    async def serve_worker(self, request: web.Request) -> web.WebSocketResponse:
        """Serve one worker for as long as it lasts."""
        replica = "replica" in request.query
        heartbeat = HEARTBEAT_SECONDS if replica else None
        socket = web.WebSocketResponse(max_msg_size=0, compress=False, heartbeat=heartbeat)
        await socket.prepare(request)
        worker = WorkerConnection(socket, "liars" in request.query, replica)
        self.workers.add(worker)
        try:
            await worker.send(self.plan)
            if worker.lying:
                await worker.send(OracleUpdates(self.state.replay()))
            async for message in socket:
                if message.type is WSMsgType.BINARY:
                    batch = msgspec.msgpack.decode(message.data, type=UpdateBatch)
                    await self._receive(worker, batch)
        finally:
            self.workers.discard(worker)
            # A replica may have reconnected before its old socket was found dead.
            for key in worker.liars.difference(*(other.liars for other in self.workers)):
                self.state.liars.pop(key, None)
            if replica:
                self._await_searchers(worker.users - self.online, False)
            self._notify()
        return socket

    async def _receive(self, worker: WorkerConnection, batch: UpdateBatch) -> None:
        for_liars: list[Update] = []
        for update in batch.updates:
            self.state.apply(update)
            match update:
                case Ready(user=user):
                    worker.users.add(user)
                    self._await_searchers({user}, True)
                    for_liars.append(update)
                case Observed(event=Probed()):
                    for_liars.append(update)
                case Lying(key=key):
                    worker.liars.add(key)
                case Failed(why=why) if worker.replica:
                    logger.warning("A replica failed, and will try again: %s", why)
                    await worker.socket.close()
                case Failed(why=why):
                    self._failure = f"A test peer failed: {why}"
        for other in [other for other in self.workers if other.lying and for_liars]:
            await other.send(OracleUpdates(for_liars))
        await worker.send(Ack())
        self._notify()

    def _injected(self) -> int:
        """Liars in containers are left out, as they come and go by themselves."""
        return sum(len(worker.liars) for worker in self.workers if not worker.replica)

    def _await_searchers(self, users: set[int], awaited: bool) -> None:
        """A run does not wait for a searcher that is offline. It counts, as unsatisfied."""
        searchers = self.state.run.searchers
        for user in users & searchers.keys():
            searchers[user].finished = not awaited

    async def _broadcast(self, plan: RunPlan) -> None:
        self.plan = plan
        for worker in list(self.workers):
            await worker.send(plan)

    async def _take_turns(self) -> None:
        """At each step a random unfinished searcher moves, as in the simulator."""
        run, rng = self.state.run, self.plan.scenario.rng("turns", self.plan.run)
        workers = {user: worker for worker in self.workers for user in worker.users}
        while waiting := [user for user, it in run.searchers.items() if not it.finished]:
            user = rng.choice(waiting)
            await workers[user].send(TakeStep(user))
            await self._stepped(user)

    async def _stepped(self, user: int) -> None:
        progress = self.state.run.searchers[user]
        before = progress.probes
        while not progress.finished and progress.probes == before:
            await self._changed.wait()

    def _spawn(self, numbers: Sequence[int], attack: str | None) -> None:
        self.check_room(len(numbers))
        for share in Capacity.here().spread(numbers):
            assignment = Assignment(self.url, str(self._folder), share, attack)
            self._processes.start(self._run_worker(assignment))

    async def _run_worker(self, assignment: Assignment) -> None:
        # In a session of its own, so that Ctrl-C reaches only the controller, which ends it.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tipoff.lab.cluster.worker"),
            msgspec.json.encode(assignment).decode(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        )
        try:
            if status := await process.wait():
                self._failure = f"A worker process ended with status {status}. Try fewer peers."
                self._notify()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
