"""What a fleet needs around it, all on loopback: mirrors, a tracker and a keeper."""

import asyncio
import json
import os
import random
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web


class Mirrors(AsyncExitStack):
    """HTTP servers with a port each. Those whose URL is not in `working` answer 503.

    `delays` has the seconds that a URL takes, for each value of the request's Region header.
    """

    def __init__(self, count, working):
        super().__init__()
        self._sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        self.urls = [f"http://127.0.0.1:{each.getsockname()[1]}/" for each in self._sockets]
        self.working = set(random.sample(self.urls, working))
        self.delays = {}

    async def __aenter__(self):
        async def answer(request):
            await asyncio.sleep(
                self.delays.get((str(request.url), request.headers.get("Region")), 0)
            )
            return web.Response(status=200 if str(request.url) in self.working else 503)

        runner = web.ServerRunner(web.Server(answer, access_log=None))
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        for each in self._sockets:
            await web.SockSite(runner, each).start()
        return self


@asynccontextmanager
async def swarm(folder, urls):
    """What the fleet's owner runs. It yields the invite to give to runners."""
    catalogue = folder / "mirrors.csv"
    catalogue.write_text("\n".join(["url", *urls]))
    owner = folder / "owner"
    tracker = ("tracker", "--catalog", catalogue, "--listen", "127.0.0.1:0", "--json")
    async with process(*tracker, home=owner) as tracking:
        invite = json.loads(await first_line(tracking))["invite"]
        async with process("join", "--keeper", home=owner, invite=invite) as keeping:
            await first_line(keeping)
            yield (await command("invite", "--ephemeral", home=owner)).strip()


async def command(*arguments, home, invite=""):
    """Run `tipoff` to its end, and return what it printed."""
    async with process(*arguments, home=home, invite=invite) as running:
        printed = await running.stdout.read()
        await running.wait()
        return printed.decode() or sys.exit(f"tipoff {arguments[0]} failed")


async def first_line(running):
    return await running.stdout.readline() or sys.exit("tipoff did not start")


@asynccontextmanager
async def process(*arguments, home, invite=""):
    running = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tipoff", *map(str, arguments)),
        env=os.environ | {"TIPOFF_HOME": str(home), "TIPOFF_INVITE": invite},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        yield running
    finally:
        with suppress(ProcessLookupError):
            running.terminate()
        await running.wait()
