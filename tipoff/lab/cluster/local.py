"""A whole test cluster on this machine, in a temporary folder and on loopback only."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bootstrap.server import serving
from bootstrap.stores import open_admin
from peer.errors import TipoffError
from peer.storage.home import Home
from peer.transport.addresses import Endpoint
from tipoff.lab.cluster.api import controls
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.orders import Plan
from tipoff.lab.scenario import Scenario
from tipoff.lab.world import World


@asynccontextmanager
async def local_cluster(
    scenario: Scenario, world: World, *, in_turns: bool = False, pace: float = 0, port: int = 0
) -> AsyncIterator[Controller]:
    """The tracker and the controller, with no peers yet. If `port` is taken, another is used."""
    async with AsyncExitStack() as stack:
        temporary = TemporaryDirectory(prefix="tipoff-cluster-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        admin = await stack.enter_async_context(open_admin(Home(folder).tracker, create=True))
        await admin.load(world.catalogue)
        await stack.enter_async_context(serving(admin, Endpoint("127.0.0.1", 0)))
        invite = await admin.invite("test peer", uses=None)
        plan = Plan(scenario, invite.encode(), in_turns=in_turns, pace=pace)
        controller = Controller(admin, world, plan, folder)
        try:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", port)))
        except TipoffError:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", 0)))
        yield controller


async def populate(controller: Controller) -> None:
    """Start the scenario's honest peers and liars."""
    scenario, honest = controller.plan.scenario, len(controller.board.world.likes)
    controller.check_room(honest + scenario.liars(honest))
    await controller.host(range(honest))
    await controller.inject(scenario.attack, scenario.liars(honest))
