"""CPU time of the calls behind both pages, on large inputs: `python -m benchmarks.pages`."""

import argparse
import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import aiohttp

from peer.catalogue import Catalogue
from peer.node import Node, Settings
from peer.protocol.invite import Invite
from peer.rating import BAD, GOOD
from peer.storage.home import Home
from tipoff.app import run_peer
from tipoff.app.hosting import read_endpoint
from tipoff.lab.cluster.client import session_with
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.messages import Lying, Observed, Probed, Ready
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.worlds import Scenario, World

REPEATS = 5
CALLS = {
    "suggestions": ("ratings.suggest", {}),
    "search": ("products.search", {"query": "story 4242", "count": 25}),
    "history": ("page/history", {}),
    "history, filtered": ("page/history", {"words": "42"}),
    "a verdict": ("ratings.rate", {"product": 1, "grade": "good"}),
    "this or that, starting": ("narrow.start", {}),
    "health": ("swarm.status", {}),
}


async def report(label: str, session: aiohttp.ClientSession, url: str, body: object) -> None:
    spent = []
    for _ in range(1 + REPEATS):
        began = time.process_time()
        async with session.post(url, json=body, raise_for_status=True) as reply:
            size = len(await reply.read())
        spent.append(1000 * (time.process_time() - began))
    later = sorted(spent[1:])[REPEATS // 2]
    print(f"{label:26}{spent[0]:8,.0f} ms first{later:8,.0f} ms later{size / 1000:8,.0f} kB")


@asynccontextmanager
async def crowded(peers: int) -> AsyncIterator[Controller]:
    """A controller that has been told of a search by this many peers, among as many liars."""
    scenario, rng = Scenario(peers=peers), Random(0)
    keys = [rng.randbytes(32) for _ in range(2 * peers)]
    async with local_cluster(scenario, scenario.world()) as controller:
        for user in range(peers):
            controller.state.apply(Ready(user, keys[user], 0, []))
            controller.state.apply(Lying(keys[peers + user], "mimic"))
        for user in range(peers):
            controller.state.apply(Observed(user, 0, Probed(user, GOOD, rng.choice(keys))))
        yield controller


async def dashboard(peers: int) -> None:
    async with crowded(peers) as controller, session_with(controller.url) as session:
        await report(f"dashboard, {peers:,} peers", session, f"{controller.url}/api/view", {})


async def page(products: int, ratings: int, home: Home) -> None:
    ids = [str(product) for product in range(products)]
    world = World(Catalogue.of(ids, [f"Story {each}" for each in ids]), [frozenset()])
    nodes: list[Node] = []
    async with local_cluster(Scenario(), world) as controller:
        invite = Invite.decode(await controller.guest_invite())
        async with run_peer(home, Settings(), invite, prepare=nodes.append):
            await nodes[0].record({it: BAD if it % 3 else GOOD for it in range(ratings)})
            control = read_endpoint(home)
            assert control
            headers = {"Authorization": f"Bearer {control.token}"}
            async with aiohttp.ClientSession(control.url, headers=headers) as session:
                for label, (name, body) in CALLS.items():
                    await report(label, session, f"/api/{name}", body)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=int, default=2000)
    parser.add_argument("--products", type=int, default=1_000_000)
    parser.add_argument("--ratings", type=int, default=100_000)
    options = parser.parse_args()
    asyncio.run(dashboard(options.peers))
    with TemporaryDirectory() as folder:
        asyncio.run(page(options.products, options.ratings, Home(Path(folder))))
