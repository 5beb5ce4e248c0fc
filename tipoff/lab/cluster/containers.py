"""What the tracker's, the dashboard's and the guest's containers run."""

import dataclasses
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from bootstrap.admin import open_admin
from bootstrap.server import serving
from bootstrap.store import lock_store
from peer.errors import TipoffError
from peer.node import NotAdmitted, Settings
from peer.protocol.invite import Invite
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint
from tipoff.app import open_service
from tipoff.files.tables import catalogue_of
from tipoff.lab.cluster.persistence import PersistentController, SavedPlan
from tipoff.lab.cluster.replica import Volume
from tipoff.lab.cluster.server import controls
from tipoff.lab.worlds import BOOKS, Scenario, World
from tipoff.text import percent, tenths
from tipoff.web.guard import LOCAL_HOSTS

logger = logging.getLogger(__name__)

# A dozen readers spread over every genre would have nobody to learn from, so there are two tastes.
TASTES, FAVOURITES = 2, 5
GUEST_LINE = "docker compose run --rm guest search"
JOIN_LINES = [("Or, with nothing installed", GUEST_LINE)]


class Urls(NamedTuple):
    """One service, as containers reach it and as the host does."""

    inside: str
    outside: str


def compose_world(scenario: Scenario) -> tuple[Scenario, World]:
    """Replica N is user N, so the world has users to spare and any first few are a fair mix."""
    if not scenario.books:
        return scenario, scenario.world()
    books = str(BOOKS)
    scenario = replace(scenario, books=False, catalog=books, types=TASTES, good=FAVOURITES)
    world = scenario.world()
    about = (
        f"{world.catalogue.size} real public-domain books, and generated readers of {TASTES} "
        f"tastes, who each like {FAVOURITES} of them."
    )
    return scenario, dataclasses.replace(world, about=about)


@asynccontextmanager
async def running_tracker(
    volume: Volume, world: World, listen: Endpoint, url: str
) -> AsyncIterator[None]:
    """An ordinary tracker, for this world's swarm."""
    home = volume.home_of(world)
    async with open_admin(home.tracker, create=True) as admin:
        with lock_store(home.tracker):
            await admin.load(world.catalogue)
            volume.make_current(home)
            async with serving(admin, listen, catalogue_of, [url]):
                yield


@asynccontextmanager
async def running_dashboard(
    volume: Volume,
    scenario: Scenario,
    world: World,
    pace: float,
    listen: Endpoint,
    tracker: Urls,
    dashboard: Urls,
) -> AsyncIterator[None]:
    """The controller and its page, on the tracker's own store."""
    async with open_admin(volume.home_of(world).tracker) as admin:
        saved = await SavedPlan.load(admin) or await SavedPlan.create(admin, scenario)
        saved = saved.with_options(scenario, pace, *tracker)
        controller = await PersistentController.open(admin, world, saved, volume.root / "injected")
        controller.on_failure = partial(logger.error, "%s")
        hosts = (*LOCAL_HOSTS, urlsplit(dashboard.inside).hostname or "")
        async with controls(controller, listen, hosts, join_lines=JOIN_LINES):
            logger.info("%s", world.about)
            tasks = Tasks()
            tasks.start(controller.keep_saving())
            tasks.start(controller.begin())
            tasks.start(_log_results(controller, dashboard.outside, saved.guest))
            try:
                yield
            finally:
                await tasks.close()


async def admit_guest(volume: Volume) -> None:
    """Make the current home a member, by the address that works from a container."""
    async with open_admin(volume.current.tracker) as admin:
        saved = await SavedPlan.load(admin)
    if saved is None:
        raise TipoffError("The cluster has not started. Run `docker compose up` first.")
    invite = replace(Invite.decode(saved.guest), urls=Invite.decode(saved.plan.invite).urls)
    with suppress(NotAdmitted):  # It has left or been revoked, and the command itself will say so.
        async with open_service(volume.current, Settings(serve=False), invite):
            pass


async def _log_results(controller: PersistentController, url: str, invite: str) -> None:
    """The instructions are repeated after each run, or replicas' lines would bury them."""
    instructions = (
        f"Watch:   {url}\n"
        f"Join:    tipoff join {invite} --background\n"
        "         (`pip install .` in the clone installs the command)\n"
        f"   or:   {GUEST_LINE}\n"
        "Attack:  tipoff inject --attack scatter --count 12\n"
        "   or:   docker compose run --rm guest inject --attack scatter --count 12"
    )
    print(instructions, flush=True)
    async for result in controller.results():
        logger.info(
            "Run %d (%s), %s, %d liars: %s of %d searchers satisfied, in %s probes each. "
            "Searching alone takes %s.",
            *(result.run + 1, result.status, result.strategy, result.malicious),
            *(percent(result.satisfied), result.searchers),
            *(tenths(result.mean_probes), tenths(result.solo)),
        )
        print(instructions, flush=True)
