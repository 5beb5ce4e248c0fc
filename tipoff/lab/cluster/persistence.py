"""A controller that picks up where it left off, and what it keeps in the tracker's store.

Compose needs it, because there the peers outlive the controller and keep their logs.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrap.admin import Admin
from peer.protocol.invite import Invite
from peer.shelf import Member
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.messages import Lying, Probed, RunPlan
from tipoff.lab.cluster.state import EARLIER_RUNS, ClusterState, RunResult, SearcherState, Source
from tipoff.lab.worlds import Scenario, World

PLAN_KEY, RESULTS_KEY = "test standing", "test record"

# The least time between two saves, and the most that closing waits for replicas.
PAUSE_SECONDS = 1
# Nobody says how many replicas are coming, so the search starts when none has come for this long.
QUIET_SECONDS = 4


class SavedPlan(Struct, frozen=True):
    """What must never be lost: peers keep or clear their logs by the run's number."""

    configured: Scenario  # The plan's may differ, as the dashboard can switch strategy.
    plan: RunPlan
    guest: str

    @classmethod
    async def load(cls, admin: Admin) -> Self | None:
        saved = await admin.store.setting(PLAN_KEY)
        return msgspec.json.decode(saved, type=cls) if saved else None

    @classmethod
    async def create(cls, admin: Admin, scenario: Scenario) -> Self:
        peers, guests = [await admin.invite(name, uses=None) for name in ("test peer", "guest")]
        return cls(scenario, RunPlan(scenario, peers.encode()), guests.encode())

    async def save(self, admin: Admin) -> None:
        await admin.store.set_setting(PLAN_KEY, msgspec.json.encode(self))

    def with_options(self, scenario: Scenario, pace: float, inside: str, outside: str) -> Self:
        """Changed options start a new run. Replicas dial `inside`, and guests `outside`."""
        plan = self.plan
        if scenario != self.configured:
            plan = replace(plan, scenario=scenario, run=plan.run + 1, searching=False)
        plan = replace(plan, invite=_with_url(plan.invite, inside), pace=pace, traced=True)
        return replace(self, configured=scenario, plan=plan, guest=_with_url(self.guest, outside))


class SavedResults(Struct, frozen=True):
    """What peers' logs cannot tell a controller that restarts."""

    earlier: list[RunResult]
    latest: RunResult
    searchers: dict[int, SearcherState]
    milestones: list[int]
    recent: list[tuple[int, Probed]]
    tried: dict[Source, int]
    found: dict[Source, int]
    liars: list[Member]  # Those whose tips are mentioned above.

    @classmethod
    def of(cls, state: ClusterState, earlier: list[RunResult]) -> Self:
        run = state.run
        advisers = {it.adviser for it in run.searchers.values()}
        advisers.update(probed.adviser for _, probed in run.recent)
        return cls(
            *(earlier, state.result(), run.searchers, run.milestones, list(run.recent)),
            *(dict(run.tried), dict(run.found)),
            [key for key in advisers if key and state.source(key) == "liar"],
        )

    @classmethod
    async def load(cls, admin: Admin) -> Self | None:
        try:
            return msgspec.json.decode(await admin.store.setting(RESULTS_KEY) or b"", type=cls)
        except msgspec.DecodeError:
            return None  # There is none yet, or it is another version's. Only charts are lost.

    async def save(self, admin: Admin) -> None:
        await admin.store.set_setting(RESULTS_KEY, msgspec.json.encode(self))

    def restore(self, state: ClusterState) -> None:
        """Every searcher starts out offline, and so is not waited for."""
        run, latest = state.run, self.latest
        run.searchers = self.searchers
        for searcher in run.searchers.values():
            searcher.finished = True
        run.milestones, run.satisfied = self.milestones, len(self.milestones)
        run.probes, run.asks, run.answers = latest.probes, latest.asks, latest.answers
        run.rejected, run.faced = Counter(latest.rejected), Counter(latest.faced)
        run.tried, run.found = Counter(self.tried), Counter(self.found)
        run.recent.extend(self.recent)
        run.failure, run.networks, run.seconds = latest.failure, latest.networks, latest.seconds
        run.messages, run.bytes = latest.messages, latest.bytes
        for key in self.liars:
            state.apply(Lying(key, ""))
        state.liars.clear()


def _with_url(invite: str, url: str) -> str:
    return replace(Invite.decode(invite), urls=[url]).encode()


class PersistentController(Controller):
    def __init__(self, admin: Admin, world: World, saved: SavedPlan, folder: Path) -> None:
        super().__init__(admin, world, saved.plan, folder)
        self._saved = saved
        self._page_opened = asyncio.Event()

    @classmethod
    async def open(cls, admin: Admin, world: World, saved: SavedPlan, folder: Path) -> Self:
        controller = cls(admin, world, saved, folder)
        if results := await SavedResults.load(admin):
            controller.earlier = results.earlier
            if results.latest.run == saved.plan.run:
                results.restore(controller.state)
            elif results.latest.probes:
                controller.earlier = [*results.earlier, results.latest.ended()][-EARLIER_RUNS:]
        if saved.plan.searching:
            controller.state.run.begin_search()
        await saved.save(admin)
        return controller

    async def guest_invite(self) -> str:
        self._page_opened.set()  # Only the page asks for this, and it does so on opening.
        return self._saved.guest

    async def close(self) -> None:
        await super().close()
        await SavedResults.of(self.state, self.earlier).save(self.admin)
        # Or the web server would wait for replicas, which are in no hurry to leave.
        with suppress(TimeoutError):
            async with asyncio.timeout(PAUSE_SECONDS):
                await asyncio.gather(*(worker.socket.close() for worker in self.workers))

    async def begin(self) -> None:
        """Search once replicas stop arriving, and once more if the first viewer missed it."""
        if self.plan.searching:
            return
        run = self.plan.run
        await self.until(lambda: bool(self.online))
        with suppress(TimeoutError):
            while True:
                await asyncio.wait_for(self._arrival(), QUIET_SECONDS)
        await self.search()
        if not self._page_opened.is_set():
            await self._page_opened.wait()
            if self.plan.run == run and self.state.run.done:
                await self.run_again()

    async def keep_saving(self) -> None:
        async for _ in self._changes():
            await SavedResults.of(self.state, self.earlier).save(self.admin)

    async def results(self) -> AsyncIterator[RunResult]:
        """Each run as it ends, and again if latecomers have reopened it."""
        latest = self.plan.run, self.state.run.probes
        async for _ in self._changes():
            run = self.state.run
            if (
                run.done
                and run.probes
                and not run.failure
                and latest != (self.plan.run, run.probes)
            ):
                latest = self.plan.run, run.probes
                yield self.state.result()

    async def _arrival(self) -> None:
        def present() -> int:
            return len(self.workers) + len(self.online) + len(self.state.liars)

        before = present()
        await self.until(lambda: present() > before)

    async def _changes(self) -> AsyncIterator[None]:
        """Soon after any change. An idle cluster costs nothing."""
        while True:
            changed = self._changed
            yield
            await asyncio.sleep(PAUSE_SECONDS)
            await changed.wait()

    async def _broadcast(self, plan: RunPlan) -> None:
        await replace(self._saved, plan=plan).save(self.admin)
        await super()._broadcast(plan)
