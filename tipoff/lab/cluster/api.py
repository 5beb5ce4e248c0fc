"""The controller's port: the dashboard, its controls, and the workers' sockets."""

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from peer.errors import UsageError
from peer.strategies import STRATEGIES, load_strategy
from peer.transport.addresses import Endpoint
from tipoff.lab.attacks import ATTACKS, load_attack
from tipoff.lab.cluster.client import SESSION_PATH
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.orders import WORKERS_PATH
from tipoff.lab.cluster.view import Viewer
from tipoff.web.guard import API, LOCAL_HOSTS, answer_call, guarded_app, json_response, serving

PAGE = Path(__file__).parents[1] / "dashboard"
COMMAND_BYTES = 4096


class Inject(msgspec.Struct):
    attack: str
    count: Annotated[int, msgspec.Meta(ge=1)]


class Again(msgspec.Struct):
    strategy: str | None = None


class Nothing(msgspec.Struct):
    pass


@asynccontextmanager
async def controls(
    controller: Controller,
    listen: Endpoint,
    hosts: Collection[str] = LOCAL_HOSTS,
    *,
    join_lines: Sequence[tuple[str, str]] = (),
) -> AsyncIterator[Endpoint]:
    """Anyone who can reach this port may work the controls, but no other web site can.

    `join_lines` are more ways to join, each a caption and a command. In a command, `{invite}`
    stands for the guests' invite.
    """
    token = secrets.token_urlsafe(32)
    scenario = controller.plan.scenario
    viewer = Viewer(controller, join_lines)

    async def session(request: web.Request) -> web.Response:
        return json_response({"token": token})

    async def inject(asked: Inject) -> object:
        load_attack(_allowed(asked.attack, {*ATTACKS, scenario.attack}))
        await controller.inject(asked.attack, asked.count)
        return {"injected": asked.count, "malicious": len(controller.board.liars)}

    async def clear(asked: Nothing) -> object:
        return {"removed": await controller.clear(), "malicious": len(controller.board.liars)}

    async def again(asked: Again) -> object:
        if asked.strategy:
            load_strategy(_allowed(asked.strategy, {*STRATEGIES, scenario.strategy}))
        await controller.run_again(asked.strategy)
        return {"run": controller.plan.run}

    async def result(asked: Nothing) -> object:
        return controller.board.result()

    async def setup(asked: Nothing) -> object:
        return await viewer.setup()

    async def view(asked: Nothing) -> object:
        return await viewer.view(time.time())

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = guarded_app(token, PAGE, COMMAND_BYTES, hosts)
    app.router.add_get("/healthz", healthy)
    app.router.add_get(SESSION_PATH, session)
    app.router.add_get(WORKERS_PATH, controller.attend)
    app.router.add_post(API + "inject", _command(inject, Inject))
    app.router.add_post(API + "clear", _command(clear, Nothing))
    app.router.add_post(API + "again", _command(again, Again))
    app.router.add_post(API + "result", _command(result, Nothing))
    app.router.add_post(API + "setup", _command(setup, Nothing))
    app.router.add_post(API + "view", _command(view, Nothing))
    async with serving(app, listen) as endpoint:
        controller.url = Endpoint("127.0.0.1", endpoint.port).url
        try:
            yield endpoint
        finally:
            await controller.close()


def _command(carry_out: Callable[[Any], Awaitable[object]], arguments: type) -> Handler:
    return partial(answer_call, arguments=arguments, carry_out=carry_out)


def _allowed(name: str, known: Collection[str]) -> str:
    """Importing runs code, so a caller may name only modules that the cluster's owner put there."""
    module = name.partition(":")[0]
    if (
        ":" in name
        and name not in known
        and not (module.isidentifier() and Path(f"{module}.py").is_file())
    ):
        raise UsageError(
            f"The cluster cannot load {name}. Put {module}.py in its working folder, {Path.cwd()}."
        )
    return name
