"""The dashboard as its page sees it, and ports that a restarted server can have again."""

import asyncio
import socket
from random import SystemRandom

from tests.support.waiting import eventually
from tipoff.lab.cluster.client import NoCluster, command

# Below the range from which the kernel picks, so that no other test is handed one meanwhile.
FIXED_PORTS = range(15_000, 30_000)


def fixed_ports(count):
    ports = []
    for port in SystemRandom().sample(FIXED_PORTS, 100):
        with socket.socket() as trial:
            try:
                trial.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.append(port)
    return ports[:count]


class Page:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    async def call(self, name, **arguments):
        return await command(self.url, name, **arguments)

    async def when(self, condition):
        async def look():
            await asyncio.sleep(0.1)
            try:
                view = await self.call("view")
            except NoCluster:
                return None
            return view if condition(view) else None

        return await eventually(look)

    async def with_online(self, count):
        return await self.when(lambda view: len(online(view)) == count)

    async def settled(self, count):
        """The view once this many honest peers are online and none is searching."""
        return await self.when(
            lambda view: (
                len(online(view)) == count
                and view["searching"]
                and view["result"]["finished"] == view["result"]["searchers"]
            )
        )

    async def search_again(self, count, **arguments):
        await self.with_online(count)
        await self.call("again", **arguments)
        return await self.settled(count)


def online(view):
    return {peer["user"]: peer["id"] for peer in view["honest"] if peer["online"]}


def assert_tips_paid(result):
    assert result["satisfied"] == 1
    assert result["answers"] > 0
    assert result["mean_probes"] < result["solo"] / 4
