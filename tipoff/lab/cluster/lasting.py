"""A controller that picks up where it left off, for a cluster whose peers keep their logs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from bootstrap.admin import Admin
from tipoff.lab.cluster.board import Result
from tipoff.lab.cluster.controller import EARLIER_RUNS, Controller
from tipoff.lab.cluster.orders import Plan
from tipoff.lab.cluster.saved import Record, Standing
from tipoff.lab.world import World

GLANCE_SECONDS = 1
# Nobody says how many replicas are coming, so the search starts when none has come for this long.
QUIET_SECONDS = 4


class LastingController(Controller):
    def __init__(self, admin: Admin, world: World, standing: Standing, folder: Path) -> None:
        super().__init__(admin, world, standing.plan, folder)
        self._standing = standing
        self._watched = asyncio.Event()

    @classmethod
    async def open(cls, admin: Admin, world: World, standing: Standing, folder: Path) -> Self:
        controller = cls(admin, world, standing, folder)
        if record := await Record.recall(admin):
            controller.earlier = record.earlier
            if record.latest.run == standing.plan.run:
                record.restore(controller.board)
            elif record.latest.probes:
                controller.earlier = [*record.earlier, record.latest][-EARLIER_RUNS:]
        await standing.save(admin)
        return controller

    async def guest_invite(self) -> str:
        self._watched.set()  # Only the page asks for this, and it does so on opening.
        return self._standing.guest

    async def close(self) -> None:
        await super().close()
        await Record.of(self.board, self.earlier).save(self.admin)
        # Or the web server would wait for replicas, which are in no hurry to leave.
        with suppress(TimeoutError):
            async with asyncio.timeout(GLANCE_SECONDS):
                await asyncio.gather(*(line.socket.close() for line in self.lines))

    async def begin(self) -> None:
        """Search once replicas stop arriving, and once more if the first viewer missed it."""
        if self.plan.searching:
            return
        run = self.plan.run
        await self.until(lambda: bool(self.online))
        with suppress(TimeoutError):
            while True:
                await asyncio.wait_for(self._arrival(), QUIET_SECONDS)
        async with self._commanding:
            await self.search()
        if not self._watched.is_set():
            await self._watched.wait()
            if self.plan.run == run and self.board.run.done:
                await self.run_again()

    async def keep_saving(self) -> None:
        async for _ in self._now_and_then():
            await Record.of(self.board, self.earlier).save(self.admin)

    async def results(self) -> AsyncIterator[Result]:
        """Each run as it ends, and again if latecomers have reopened it."""
        latest = self.plan.run, self.board.run.probes
        async for _ in self._now_and_then():
            run = self.board.run
            if run.done and run.probes and latest != (self.plan.run, run.probes):
                latest = self.plan.run, run.probes
                yield self.board.result()

    async def _arrival(self) -> None:
        def present() -> int:
            return len(self.lines) + len(self.online) + len(self.board.liars)

        before = present()
        await self.until(lambda: present() > before)

    async def _now_and_then(self) -> AsyncIterator[None]:
        """Soon after any change. An idle cluster costs nothing."""
        while True:
            changed = self._changed
            yield
            await asyncio.sleep(GLANCE_SECONDS)
            await changed.wait()

    async def _announce(self, plan: Plan) -> None:
        await replace(self._standing, plan=plan).save(self.admin)
        await super()._announce(plan)
