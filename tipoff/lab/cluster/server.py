"""Serves a controller's port: the dashboard, its controls, and the workers' sockets."""

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec
from aiohttp import web

from bootstrap.admin import open_admin
from bootstrap.server import serving as serving_tracker
from peer.errors import TipoffError, UsageError
from peer.storage.home import Home
from peer.strategies import STRATEGIES, load_strategy
from peer.transport.addresses import Endpoint
from tipoff.files.tables import catalogue_of
from tipoff.lab.attacks import ATTACKS, load_attack
from tipoff.lab.cluster.client import SESSION_PATH
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.messages import WORKERS_PATH, RunPlan
from tipoff.lab.cluster.view import Dashboard
from tipoff.lab.parameters import split_settings
from tipoff.lab.worlds import Scenario, World
from tipoff.web.guard import API, LOCAL_HOSTS, answer_call, guarded_app, json_response, serving

PAGE = Path(__file__).parents[1] / "dashboard"
COMMAND_BYTES = 4096


class InjectRequest(msgspec.Struct):
    attack: str
    count: Annotated[int, msgspec.Meta(ge=1)]


class AgainRequest(msgspec.Struct):
    strategy: str | None = None


class EmptyRequest(msgspec.Struct):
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
    dashboard = Dashboard(controller, join_lines)

    async def session(request: web.Request) -> web.Response:
        return json_response({"token": token})

    async def inject(asked: InjectRequest) -> object:
        load_attack(_allowed(asked.attack, {*ATTACKS, scenario.attack}))
        await controller.inject(asked.attack, asked.count)
        return {"injected": asked.count, "malicious": len(controller.state.liars)}

    async def clear(asked: EmptyRequest) -> object:
        return {"removed": await controller.clear(), "malicious": len(controller.state.liars)}

    async def again(asked: AgainRequest) -> object:
        if asked.strategy:
            load_strategy(_allowed(asked.strategy, {*STRATEGIES, scenario.strategy}))
        await controller.run_again(asked.strategy)
        return {"run": controller.plan.run}

    async def result(asked: EmptyRequest) -> object:
        return controller.state.result()

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = guarded_app(token, PAGE, COMMAND_BYTES, hosts)
    app.router.add_get("/healthz", healthy)
    app.router.add_get(SESSION_PATH, session)
    app.router.add_get(WORKERS_PATH, controller.serve_worker)
    commands: dict[str, tuple[type, Callable[[Any], Awaitable[object]]]] = {
        "inject": (InjectRequest, inject),
        "clear": (EmptyRequest, clear),
        "again": (AgainRequest, again),
        "result": (EmptyRequest, result),
        "setup": (EmptyRequest, lambda _: dashboard.setup()),
        "view": (EmptyRequest, lambda _: dashboard.view(time.time())),
    }
    for name, (arguments, call) in commands.items():
        app.router.add_post(API + name, partial(answer_call, arguments=arguments, carry_out=call))
    async with serving(app, listen) as endpoint:
        controller.url = Endpoint("127.0.0.1", endpoint.port).url
        try:
            yield endpoint
        finally:
            await controller.close()


def _allowed(name: str, known: Collection[str]) -> str:
    """Importing runs code, so a caller may name only modules that the cluster's owner put there."""
    module, colon, _ = split_settings(name)[0].partition(":")
    if (
        colon
        and name not in known
        and not (module.isidentifier() and Path(f"{module}.py").is_file())
    ):
        raise UsageError(
            f"The cluster cannot load {name}. Put {module}.py in its working folder, {Path.cwd()}."
        )
    return name


@asynccontextmanager
async def local_cluster(
    scenario: Scenario, world: World, *, in_turns: bool = False, pace: float = 0, port: int = 0
) -> AsyncIterator[Controller]:
    """A tracker and a controller on loopback, in a temporary folder, with no peers yet.

    If `port` is taken, another is used.
    """
    async with AsyncExitStack() as stack:
        temporary = TemporaryDirectory(prefix="tipoff-cluster-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        admin = await stack.enter_async_context(open_admin(Home(folder).tracker, create=True))
        await admin.load(world.catalogue)
        await stack.enter_async_context(
            serving_tracker(admin, Endpoint("127.0.0.1", 0), catalogue_of)
        )
        invite = await admin.invite("test peer", uses=None)
        plan = RunPlan(scenario, invite.encode(), in_turns=in_turns, pace=pace)
        controller = Controller(admin, world, plan, folder)
        try:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", port)))
        except TipoffError:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", 0)))
        yield controller


async def populate(controller: Controller) -> None:
    """Start the scenario's honest peers and liars."""
    scenario, honest = controller.plan.scenario, len(controller.state.world.likes)
    controller.check_room(honest + scenario.liars(honest))
    await controller.host(range(honest))
    await controller.inject(scenario.attack, scenario.liars(honest))
