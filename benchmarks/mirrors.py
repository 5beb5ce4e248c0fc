"""Real runners choose among local HTTP mirrors: the quickest, a live one, and not all the same.

    python -m benchmarks.mirrors [--only SCENE] [--attack blackout:v=3] [--json]

Each scene has its own tracker and keeper. Each runner has an empty home and calls `tipoff.search`,
one after another. The exit status is 1 if a figure misses its target.
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import aiohttp

import tipoff
from examples.stage import Mirrors, swarm
from peer.node import Node, Settings, SharedResources
from peer.process import open_file_limit, run
from peer.protocol.invite import Invite
from peer.rating import BAD, GOOD
from peer.ratings import RatingLog
from peer.storage.home import Home
from peer.strategies.fleet.search import LATEST_ASKS
from tipoff.app import run_peer
from tipoff.lab.attacks import Oracle, load_attack
from tipoff.lab.sim.fleet import AFTER_DEATH, PIONEERS, QUICKEST
from tipoff.lab.worlds import World
from tipoff.lab.worlds.fleet import FleetOptions, fleet_world

RUNNERS = 100
LOWEST = {"lowest": True, "budget": 5}
# A dead favourite hangs for longer than this.
PROBE_SECONDS = 1.5


class Figure(NamedTuple):
    what: str
    value: float
    target: str
    met: bool


class Visit(NamedTuple):
    """One runner's search."""

    region: int
    probed: list[int]
    chosen: int | None
    asks: int


class Scene(AsyncExitStack):
    def __init__(self, world: World, mirrors: Mirrors, invite: str, folder: Path) -> None:
        super().__init__()
        self.world, self.mirrors = world, mirrors
        self._invite, self._folder = invite, folder
        self._oracle = Oracle(
            world, {}, [RatingLog(world.catalogue) for _ in world.likes], Random()
        )
        self._refreshing: list[Node] = []
        self._runners = 0

    async def runners(self, count: int, **options: Any) -> list[Visit]:
        return [await self._runner(options) for _ in range(count)]

    async def add_liars(self, count: int, attack: str) -> None:
        """They are real peers, and stay online."""
        resources = SharedResources(self._folder / "catalogue")
        self.push_async_callback(resources.close)
        for number in range(count):
            liar = load_attack(attack)(self._oracle, number, Random())
            home, invite = Home(self._folder / f"liar{number}"), Invite.decode(self._invite)
            peer = run_peer(
                home, Settings(), invite, control=False, prepare=liar.enter, resources=resources
            )
            node = (await self.enter_async_context(peer)).node
            if getattr(liar, "refreshes", False) and number < LATEST_ASKS:
                self._refreshing.append(node)

    def kill_favourite(self, visits: list[Visit]) -> int:
        [(favourite, _)] = Counter(it.chosen for it in visits[-PIONEERS:]).most_common(1)
        assert favourite is not None
        self.mirrors.delays[self.mirrors.urls[favourite], "0"] = 2 * PROBE_SECONDS
        return favourite

    def is_quick(self, visit: Visit) -> bool:
        return visit.chosen in self._oracle.costs(visit.region)[1][:QUICKEST]

    async def _runner(self, options: dict[str, Any]) -> Visit:
        self._runners += 1
        region, urls, probed = self._runners % len(self.world.likes), self.mirrors.urls, []
        for node in self._refreshing:  # So that they are the members who reported last.
            await node.record({self._runners % len(urls): BAD})
            await node.publisher.publish(redial=False)

        async def judge(mirror: tipoff.Product) -> tipoff.Verdict:
            probed.append(server := urls.index(mirror["url"]))
            began = time.perf_counter()
            async with session.get(mirror["url"]) as response:
                self._oracle.logs[region].record(server, GOOD if response.ok else BAD)
                return tipoff.Verdict(response.ok, time.perf_counter() - began if options else None)

        async with aiohttp.ClientSession(headers={"Region": str(region)}) as session:
            home = self._folder / f"runner{self._runners}"
            result = await tipoff.search(
                judge, invite=self._invite, home=home, probe_timeout=PROBE_SECONDS, **options
            )
        chosen = urls.index(result.best["url"]) if result.found else None
        return Visit(region, probed, chosen, result.asks)


@asynccontextmanager
async def staged(**options: Any) -> AsyncIterator[Scene]:
    """The simulator's generated world, with its costs as milliseconds of delay."""
    fleet = FleetOptions(**options)
    world = fleet_world(fleet, fleet.regions, Random())
    with TemporaryDirectory(prefix="tipoff-mirrors-") as name:
        async with Mirrors(fleet.servers, 0) as mirrors, swarm(Path(name), mirrors.urls) as invite:
            for region, likes in enumerate(world.likes):
                for server in likes:
                    mirrors.working.add(url := mirrors.urls[server])
                    mirrors.delays[url, str(region)] = world.costs[region][server] / 1000
            async with Scene(world, mirrors, invite, Path(name)) as scene:
                yield scene


async def quickest(attack: str) -> AsyncIterator[Figure]:
    async with staged() as scene:
        visits = await scene.runners(PIONEERS + AFTER_DEATH, **LOWEST)
        share = fmean(map(scene.is_quick, visits[PIONEERS:]))
        yield Figure("30 speeds: choose one of the 3 quickest", share, "0.9 or more", share >= 0.9)
        yield await _death(scene, visits, **LOWEST)


async def regions(attack: str) -> AsyncIterator[Figure]:
    async with staged(regions=2) as scene:
        visits = (await scene.runners(PIONEERS + AFTER_DEATH, **LOWEST))[PIONEERS:]
        for region in range(2):
            share = fmean(scene.is_quick(it) for it in visits if it.region == region)
            yield Figure(f"region {region + 1} of 2: the same", share, "0.9 or more", share >= 0.9)


async def spread(attack: str) -> AsyncIterator[Figure]:
    async with staged(slowest=1) as scene:
        visits = await scene.runners(RUNNERS)
        share = max(Counter(it.chosen for it in visits).values()) / RUNNERS
        yield Figure("30 equal: the busiest one's share", share, "0.25 or less", share <= 0.25)
        yield _probes("30 equal: probes", visits, 1.3)


async def scarce(attack: str) -> AsyncIterator[Figure]:
    async with staged(servers=200, working=5, slowest=1) as scene:
        visits = await scene.runners(RUNNERS)
        yield _probes("5 of 200 work: probes", visits, 3)
        yield await _death(scene, visits)


async def liars(attack: str) -> AsyncIterator[Figure]:
    async with staged(servers=200, working=5, slowest=1) as scene:
        await scene.add_liars(RUNNERS, attack)
        visits = await scene.runners(RUNNERS)
        yield _probes(f"5 of 200 work, half {attack}: probes", visits, 8)
        asks = sum(it.asks for it in visits) / sum(len(it.probed) for it in visits)
        yield Figure("asks for each of those probes", asks, "40 or less", asks <= 40)


def _probes(what: str, visits: list[Visit], most: float) -> Figure:
    mean = fmean(len(it.probed) for it in visits)
    served = all(it.chosen is not None for it in visits)
    return Figure(what, mean, f"under {most}", served and mean < most)


async def _death(scene: Scene, before: list[Visit], **options: Any) -> Figure:
    dead = scene.kill_favourite(before)
    count = sum(dead in it.probed for it in await scene.runners(AFTER_DEATH, **options))
    return Figure("the favourite hangs: of the next 40, probe it", count, "4 or less", count <= 4)


SCENES = {scene.__name__: scene for scene in (quickest, regions, spread, scarce, liars)}


async def play(options: argparse.Namespace) -> bool:
    met = True
    for name in options.only or SCENES:
        async for figure in SCENES[name](options.attack):
            met &= figure.met
            verdict = figure.target if figure.met else f"MISSED: {figure.target}"
            line = f"{figure.what:60} {figure.value:6.2f}  {verdict}"
            print(
                json.dumps({"scene": name, **figure._asdict()}) if options.json else line,
                flush=True,
            )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.mirrors", description=__doc__.partition("\n")[0]
    )
    parser.add_argument("--only", action="append", choices=SCENES)
    parser.add_argument("--attack", default="blackout", help="what the liars do")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    open_file_limit()  # The mirrors and the liars each hold a few files.
    sys.exit(0 if run(play(options)) else 1)


if __name__ == "__main__":
    main()
