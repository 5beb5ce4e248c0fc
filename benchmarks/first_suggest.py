"""A new member's first `suggest`, in a settled swarm on an emulated network.

python -m benchmarks.first_suggest [--members N] [--newcomers N] [--latency TIME] [--nat SHARE]
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from contextvars import ContextVar
from statistics import median
from typing import Any
from unittest.mock import patch

import aiohttp
from threadpoolctl import threadpool_limits

from benchmarks.swarm import SettledSwarm, history, settled_swarm
from peer.node import Node, Settings, SharedResources
from peer.process import run
from tipoff.app.service import Service
from tipoff.app.suggestions import Suggest
from tipoff.lab.cluster.emulation import Interface, Network, TrackerChannel
from tipoff.lab.cluster.messages import NetworkState
from tipoff.lab.network import Conditions

# Set only in the newcomer's tasks, since the whole swarm shares this process.
NEWCOMER: ContextVar[Counter[str] | None] = ContextVar("newcomer", default=None)


@contextmanager
def counting(swarm: SettledSwarm, member: bytes) -> Iterator[Counter[str]]:
    """Its connections, and the bytes of the envelopes that the tracker takes and sends for it."""
    counts: Counter[str] = Counter()
    relay = swarm.tracker.relay
    connect, request, forward = aiohttp.TCPConnector.connect, TrackerChannel.request, relay.relay

    async def connecting(*arguments: Any, **named: Any) -> object:
        counts["connections"] += NEWCOMER.get() is counts
        return await connect(*arguments, **named)

    async def requesting(channel: TrackerChannel, envelope: bytes, seconds: float) -> bytes:
        answer = await request(channel, envelope, seconds)
        counts["tracker_bytes"] += (len(envelope) + len(answer)) * (NEWCOMER.get() is counts)
        return answer

    async def relaying(sender: bytes, to: bytes, envelope: bytes) -> bytes:
        answer = await forward(sender, to, envelope)
        counts["tracker_bytes"] += (len(envelope) + len(answer)) * (sender == member)
        return answer

    with ExitStack() as stack:
        stack.enter_context(patch.object(aiohttp.TCPConnector, "connect", connecting))
        stack.enter_context(patch.object(TrackerChannel, "request", requesting))
        stack.enter_context(patch.object(relay, "relay", relaying))
        stack.callback(NEWCOMER.reset, NEWCOMER.set(counts))
        yield counts


async def first_suggest(swarm: SettledSwarm, network: Network, place: int) -> dict[str, float]:
    """It joins and imports its history. Then it runs as the command does, with no port."""
    home, settings = swarm.folder / f"newcomer-{place}", Settings(serve=False)
    async with AsyncExitStack() as stack:
        resources = SharedResources(home / "pages")
        stack.push_async_callback(resources.close)
        async with Node.running(home, resources, settings, swarm.invite) as node:
            await node.record(history(place))
    async with AsyncExitStack() as stack:
        resources = SharedResources(home / "pages")
        stack.push_async_callback(resources.close)
        interface = await stack.enter_async_context(Interface(network, place, resources.dialer, 1))
        network.places[node.identity.key] = place
        interface.joined()
        with counting(swarm, node.identity.key) as counts:
            began = time.monotonic()
            running = Node.running(home, interface.resources(resources), settings)
            node = await stack.enter_async_context(running)
            stack.push_async_callback(interface.leave)
            started, cpu = time.monotonic(), time.process_time()
            if not await Service(node).call(Suggest()):
                raise RuntimeError("Nothing was suggested")
            ended, cpu = time.monotonic(), time.process_time() - cpu
            shelves = len(list(node.strategies.get().shelves()))
            times = {"seconds": ended - started, "seconds_with_start": ended - began}
            return {**times, "cpu_seconds": cpu, **counts, "shelves": shelves}


async def measure(options: argparse.Namespace) -> list[dict[str, float]]:
    network, conditions = Network(), Conditions().changed({"nat": options.nat})
    network.update(NetworkState(conditions))
    async with settled_swarm(options.members, network) as swarm:
        network.update(NetworkState(conditions.changed({"latency": options.latency})))
        places = range(options.members, options.members + options.newcomers)
        found = [await first_suggest(swarm, network, place) for place in places]
        network.update(NetworkState(conditions))
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a new member's first `suggest`.")
    parser.add_argument("--members", type=int, default=1000)
    parser.add_argument("--newcomers", type=int, default=9)
    parser.add_argument("--latency", default="100ms", help="a round trip's time")
    parser.add_argument("--nat", default="0.667", help="the share that cannot be dialled")
    options = parser.parse_args()
    if min(options.members, options.newcomers) < 1:
        parser.error("--members and --newcomers must be at least 1")
    with threadpool_limits(1):  # As the command has it.
        found = run(measure(options))
    figures = {
        name: {key: round(summary(it[key] for it in found), 2) for key in found[0]}
        for name, summary in {"median": median, "worst": max}.items()
    }
    del figures["worst"]["shelves"]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
