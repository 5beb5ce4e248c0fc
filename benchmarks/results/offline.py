"""What it costs a newcomer that most laptops are closed. Real peers, on loopback sockets."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.results.page import Settings, paragraphs, table
from bootstrap.admin import Admin, open_admin
from bootstrap.server import serving
from peer.node import Node
from peer.node import Settings as PeerSettings
from peer.rating import GOOD
from peer.search import Search
from peer.storage.home import Home
from peer.strategies import DEFAULT, Probe, load_strategy
from peer.transport.addresses import Endpoint
from tipoff.app import run_peer
from tipoff.files.tables import catalogue_of
from tipoff.lab.worlds import World, rated_world

MEMBERS = 25
CLUBS = 4
NEWCOMERS = 15  # To each club.
WANT = 5
# Who is online is drawn afresh after this many of the newcomer's probes.
SITTING = 10
RESAMPLES = 10_000


class Condition(NamedTuple):
    name: str
    online: float
    keeper: bool


CONDITIONS = (
    Condition("All online, no keeper", 1, keeper=False),
    Condition("All online, with a keeper", 1, keeper=True),
    Condition("Each online a tenth of the time, with a keeper", 0.1, keeper=True),
    Condition("Each online a tenth of the time, no keeper", 0.1, keeper=False),
)


class Club(AsyncExitStack):
    """A member that is offline has really stopped: its port and its log are closed."""

    def __init__(self, admin: Admin, folder: Path) -> None:
        super().__init__()
        self._admin = admin
        self._folder = folder
        self._online: dict[int, AsyncExitStack] = {}

    @asynccontextmanager
    async def running(self, name: str, keeper: bool = False) -> AsyncIterator[Node]:
        home, nodes = Home(self._folder / name), list[Node]()
        invite = None if home.peer.exists() else await self._admin.invite()
        settings = PeerSettings(keeper=keeper)
        async with run_peer(home, settings, invite, control=False, prepare=nodes.append):
            yield nodes[0]

    async def set_online(self, members: set[int]) -> None:
        for member in self._online.keys() - members:
            await self._online.pop(member).aclose()
        for member in members - self._online.keys():
            stack = self._online[member] = await self.enter_async_context(AsyncExitStack())
            await stack.enter_async_context(self.running(str(member)))


async def club_probes(world: World, users: range, condition: Condition, folder: Path) -> list[int]:
    """The first users are the members, and the rest come one at a time, search and leave."""
    members, rng = users[:MEMBERS], Random(users.start)
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(open_admin(folder / "tracker", create=True))
        await admin.load(world.catalogue)
        await stack.enter_async_context(serving(admin, Endpoint("127.0.0.1", 0), catalogue_of))
        club = await stack.enter_async_context(Club(admin, folder))
        if condition.keeper:
            await club.enter_async_context(club.running("keeper", keeper=True))
        for member in members:
            async with club.running(str(member)) as node:
                likes = sorted(world.likes[member])
                Random(member).shuffle(likes)
                await node.record(dict.fromkeys(likes, GOOD))

        async def reshuffle() -> None:
            await club.set_online({each for each in members if rng.random() < condition.online})

        spent = []
        for user in users[MEMBERS:]:
            await reshuffle()
            async with club.running(str(user)) as node:
                # Its own generator, so that drawing other members does not shift its luck.
                search, strategy = Search(WANT), load_strategy(DEFAULT)(node.log, Random(user))
                while isinstance(probe := await node.next_probe(search, strategy), Probe):
                    rating = world.judge(user, probe.product)
                    await node.record({probe.product: rating})
                    strategy.probed(probe.product, rating.good)
                    search.probed(probe.product, rating.good)
                    if search.probes % SITTING == 0 and condition.online < 1:
                        await reshuffle()
                        await node.announce()
                        node.refresh()  # As it would, in the hours that have passed.
                await node.leave()
            spent.append(search.probes)
        return spent


def section(data: Path, settings: Settings) -> str:
    clubs, newcomers = (1, 2) if settings.quick else (CLUBS, NEWCOMERS)
    size = MEMBERS + newcomers
    world = rated_world(data / "movielens-small" / "ratings.csv", 4, 20, clubs * size, Random(1))

    def measure(condition: Condition) -> list[int]:
        spent = []
        for start in range(0, clubs * size, size):
            with tempfile.TemporaryDirectory() as folder:
                users = range(start, start + size)
                spent += asyncio.run(club_probes(world, users, condition, Path(folder)))
        return spent

    probes = np.array([measure(condition) for condition in CONDITIONS])
    resampled = np.random.default_rng(1).integers(probes.shape[1], size=(RESAMPLES, len(probes[0])))
    totals = probes[:, resampled].sum(axis=2)
    rows = []
    for condition, spent, total in zip(CONDITIONS, probes, totals, strict=True):
        low, high = np.percentile(total / totals[0], (2.5, 97.5))
        ratio = f"{spent.sum() / probes[0].sum():.2f} ({low:.2f} to {high:.2f})"
        ratio = "1" if condition is CONDITIONS[0] else ratio
        rows.append((condition.name, f"{spent.mean():.1f}", f"{np.median(spent):g}", ratio))
    alone = [
        WANT * (world.catalogue.size + 1) / (len(likes) + 1)
        for user, likes in enumerate(world.likes)
        if user % size >= MEMBERS
    ]
    return paragraphs(
        "## A club whose laptops are mostly closed",
        f"{clubs} clubs of {MEMBERS} users of films run real peers and a real tracker, on the "
        f"default strategy. Each member has joined once and holds all its likes. {newcomers} other "
        f"users join each club in turn, find {WANT} good products from nothing, and leave. Members "
        f"really stop and start, and who is online is drawn again every {SITTING} probes.",
        table(("Members", "Mean probes", "Median", "Against all online"), rows),
        f"Every row has the same {probes.shape[1]} newcomers, and the 95% interval is a paired "
        f"bootstrap over them. Searching alone, they would need {np.mean(alone):,.0f}. The "
        "means depend on the few newcomers who share almost no likes with their club and so probe "
        "at random. The tracker's samples are not seeded, so those differ from run to run.",
    )
