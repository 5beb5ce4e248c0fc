"""A settled swarm of real peers in this process, whose shelves are as long as MovieLens users'."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bootstrap.admin import open_admin
from bootstrap.server import serving
from bootstrap.tracker import Tracker
from peer.catalogue import Catalogue
from peer.node import Node, Settings, SharedResources
from peer.process import open_file_limit
from peer.protocol.invite import Invite
from peer.rating import BAD, GOOD, Rating
from peer.transport.addresses import Endpoint
from tipoff.files.tables import catalogue_of
from tipoff.lab.cluster.emulation import Interface, Network

# Of MovieLens latest-small: its films, and the mean likes and misses on the shelves of each tenth
# of its users, where a like is four stars or more.
FILMS = 9742
SHELVES = (
    *((12, 10), (16, 12), (22, 14), (28, 18), (35, 25)),
    *((51, 34), (63, 57), (90, 78), (151, 98), (242, 125)),
)
AT_ONCE = 8
POPULARITY = list(accumulate(1 / (rank + 30) for rank in range(FILMS)))


@dataclass
class SettledSwarm:
    tracker: Tracker
    invite: Invite
    folder: Path


def history(member: int) -> dict[int, Rating]:
    rng, (likes, misses) = Random(member), SHELVES[member % len(SHELVES)]
    drawn = rng.choices(range(FILMS), cum_weights=POPULARITY, k=4 * (likes + misses))
    verdicts = [GOOD] * likes + [BAD] * misses
    return dict(zip(dict.fromkeys(drawn), verdicts, strict=False))


@asynccontextmanager
async def settled_swarm(
    members: int, network: Network | None = None
) -> AsyncIterator[SettledSwarm]:
    """Each member has published its shelf. Given a network, they are its places from 0."""
    open_file_limit()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        admin = await stack.enter_async_context(open_admin(folder / "tracker", create=True))
        names = [f"Film {product}" for product in range(FILMS)]
        await admin.load(Catalogue.of([str(product) for product in range(FILMS)], names))
        listening = serving(admin, Endpoint("127.0.0.1", 0), catalogue_of)
        tracker, _ = await stack.enter_async_context(listening)
        # Or what the whole swarm does meanwhile would be counted in whatever is being timed.
        tracker.announce_seconds = (3600, 3600)
        invite, shared = await admin.invite("", uses=None), SharedResources(folder / "pages")
        stack.push_async_callback(shared.close)

        async def join(place: int) -> Node:
            home = folder / str(place)
            if network is None:
                return await stack.enter_async_context(
                    Node.running(home, shared, Settings(), invite)
                )
            interface = Interface(network, place, shared.dialer, members)
            await stack.enter_async_context(interface)
            resources = interface.resources(shared)
            running = Node.running(home, resources, Settings(), invite, interface.surround)
            node = await stack.enter_async_context(running)
            network.places[node.identity.key] = place
            interface.joined()
            stack.push_async_callback(interface.leave)
            return node

        async def publish(place: int) -> None:
            await nodes[place].announce()
            await nodes[place].record(history(place))
            await nodes[place].publisher.publish(redial=False)

        groups = [range(members)[at : at + AT_ONCE] for at in range(0, members, AT_ONCE)]
        nodes = [node for group in groups for node in await asyncio.gather(*map(join, group))]
        for group in groups:
            await asyncio.gather(*map(publish, group))
        gc.freeze()  # No real process has a thousand peers' objects to look through.
        yield SettledSwarm(tracker, invite, folder)
