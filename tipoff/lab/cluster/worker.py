"""A process that hosts test peers and follows the controller's plan."""

import asyncio
import logging
import sys
from contextlib import AsyncExitStack, suppress

import msgspec
from aiohttp import ClientWebSocketResponse, WSMsgType
from msgspec.structs import replace

from peer.errors import TipoffError
from peer.process import run
from peer.tasks import Tasks
from tipoff.lab.cluster.client import NoCluster, session_with
from tipoff.lab.cluster.crews import HonestCrew, LyingCrew
from tipoff.lab.cluster.orders import (
    HEARTBEAT_SECONDS,
    WORKERS_PATH,
    Assignment,
    Dismiss,
    Failed,
    Feed,
    Move,
    Order,
    Plan,
    Receipt,
)
from tipoff.lab.cluster.reporter import Reporter

logger = logging.getLogger(__name__)


class Worker(AsyncExitStack):
    """Its peers keep running between calls of `attend`, and stop when it is closed."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__()
        self.crew: HonestCrew | LyingCrew | None = None
        self.dismissed = False
        self._assignment = assignment
        self._plan: Plan | None = None
        self._playing = Tasks()

    async def attend(self) -> None:
        """Follow the controller until it goes away or dismisses this worker."""
        url, replica = self._assignment.controller, self._assignment.replica
        roles = {"liars": self._assignment.attack, "replica": replica}
        async with (
            session_with(url) as session,
            session.ws_connect(
                url + WORKERS_PATH,
                params={role: "1" for role, held in roles.items() if held},
                max_msg_size=0,
                heartbeat=HEARTBEAT_SECONDS if replica else None,
            ) as socket,
        ):
            reporter, reporting = Reporter(socket), Tasks()
            reporting.start(reporter.run())
            try:
                await self._obey(socket, reporter)
            finally:
                self._plan = None
                await self._playing.close()
                await reporting.close()

    async def _obey(self, socket: ClientWebSocketResponse, reporter: Reporter) -> None:
        decoder = msgspec.msgpack.Decoder(Order)
        async for message in socket:
            if message.type is not WSMsgType.BINARY:
                return
            match decoder.decode(message.data), self.crew:
                case Plan() as plan, _:
                    await self._adopt(plan, reporter)
                case Receipt(), _:
                    reporter.receipt()
                case Feed(news=news), LyingCrew(board=board):
                    for each in news:
                        board.apply(each)
                case Move(user=user), HonestCrew(turns=turns):
                    turns[user].set()
                case Dismiss(), LyingCrew() as crew:
                    self.dismissed = True
                    await self._playing.close()
                    await self.aclose()
                    crew.erase()
                    return

    async def _adopt(self, plan: Plan, reporter: Reporter) -> None:
        crew = self.crew
        if crew is None or crew.invite != plan.invite:
            self.crew = None
            await self.aclose()  # The controller has come back with another swarm.
            crew = self.crew = await self._crew_for(plan)
            await self.enter_async_context(crew)
        if self._plan is None or self._plan.run != plan.run:
            await self._playing.close()
            if isinstance(crew, LyingCrew):
                crew.board.begin(plan)
            else:
                crew.go.clear()
            self._playing.start(self._play(crew, plan, reporter))
        if plan.searching and isinstance(crew, HonestCrew):
            crew.go.set()
        self._plan = plan

    async def _crew_for(self, plan: Plan) -> HonestCrew | LyingCrew:
        assignment, world = self._assignment, await asyncio.to_thread(plan.scenario.world)
        if assignment.attack:
            return LyingCrew(assignment, world, plan)
        users = [user for user in assignment.numbers if user < len(world.likes)]
        if not users:
            logger.warning("The world has only %d users, so this replica is idle", len(world.likes))
        return HonestCrew(replace(assignment, numbers=users), world, plan)

    async def _play(self, crew: HonestCrew | LyingCrew, plan: Plan, reporter: Reporter) -> None:
        try:
            await crew.follow(plan, reporter)
        except ExceptionGroup as failures:
            error = failures.exceptions[0]
            reporter.tell(Failed(str(error) if isinstance(error, TipoffError) else repr(error)))
            if not isinstance(error, TipoffError):
                raise error from None


async def work_once(assignment: Assignment) -> None:
    """For a worker that the controller started, and that must not outlive it."""
    async with Worker(assignment) as worker:
        with suppress(NoCluster):
            await worker.attend()


if __name__ == "__main__":
    run(work_once(msgspec.json.decode(sys.argv[1], type=Assignment)))
