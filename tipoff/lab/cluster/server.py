"""Serves a controller's port: the dashboard, its controls, and the workers' sockets."""

import asyncio
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from itertools import islice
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
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint
from tipoff.files.tables import catalogue_of
from tipoff.lab.attacks import ATTACKS
from tipoff.lab.cluster.client import SESSION_PATH
from tipoff.lab.cluster.controller import MOST_PEERS, Controller
from tipoff.lab.cluster.messages import WORKERS_PATH, RunPlan
from tipoff.lab.cluster.view import Dashboard
from tipoff.lab.liars import parts_of
from tipoff.lab.network import duration, names_file
from tipoff.lab.parameters import split_settings
from tipoff.lab.trace.story import read_story
from tipoff.lab.worlds import Scenario, World
from tipoff.web import Failure
from tipoff.web.guard import API, LOCAL_HOSTS, answer_call, guarded_app, json_response, serving

PAGE = Path(__file__).parents[1] / "dashboard"
COMMAND_BYTES = 4096
# A tracker limits the joins from one address, and here every peer has the same one.
JOIN_RATE = (1000, 2 * MOST_PEERS)
REMOVALS_AT_ONCE = 32
LINES_AT_ONCE = 1000


class InjectRequest(msgspec.Struct):
    attack: str
    count: Annotated[int, msgspec.Meta(ge=1)]
    turn: str | None = None


class StoryRequest(msgspec.Struct):
    user: int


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
        # A new worker loads it, so a plug-in that has been edited needs no restart.
        for attack in parts_of(asked.attack):
            _allowed(attack, {*ATTACKS, *parts_of(scenario.attack)})
        turn = None if asked.turn is None else duration("turn", asked.turn)
        await controller.inject(asked.attack, asked.count, turn)
        return {"injected": asked.count, "malicious": len(controller.state.liars)}

    async def clear(asked: EmptyRequest) -> object:
        return {"removed": await controller.clear(), "malicious": len(controller.state.liars)}

    async def again(asked: AgainRequest) -> object:
        if asked.strategy:
            load_strategy(_allowed(asked.strategy, {*STRATEGIES, scenario.strategy}))
        return {"run": await controller.run_again(asked.strategy)}

    async def network(asked: dict[str, str]) -> object:
        if names_file(asked.get("latency", "")):
            asked["latency"] = _allowed_matrix(asked["latency"], scenario.network.latency)
        conditions = await controller.set_network(asked)
        return {"network": conditions.describe(), "conditions": conditions}

    async def story(asked: StoryRequest) -> object:
        path = controller.traces.path(controller.plan.run)
        return await asyncio.to_thread(read_story, path, asked.user)

    async def trace(request: web.Request) -> web.StreamResponse:
        run = int(request.match_info["run"])
        results = {it.run: it for it in (*controller.earlier, controller.state.result().ended())}
        try:
            controller.traces.path(run)
        except TipoffError as error:
            return json_response(Failure.of(error), status=400)
        response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
        await response.prepare(request)
        status = results[run].status if run in results else "cut short"
        with closing(controller.traces.lines(run, status)) as lines, suppress(ConnectionError):
            while chunk := b"".join(islice(lines, LINES_AT_ONCE)):
                await response.write(chunk)
                await asyncio.sleep(0)
        return response

    async def result(asked: EmptyRequest) -> object:
        return controller.state.result()

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = guarded_app(token, PAGE, COMMAND_BYTES, hosts)
    app.router.add_get("/healthz", healthy)
    app.router.add_get(SESSION_PATH, session)
    app.router.add_get(WORKERS_PATH, controller.serve_worker)
    app.router.add_get(API + r"trace/{run:\d{1,9}}", trace)
    commands: dict[str, tuple[type, Callable[[Any], Awaitable[object]]]] = {
        "inject": (InjectRequest, inject),
        "clear": (EmptyRequest, clear),
        "again": (AgainRequest, again),
        "network": (dict[str, str], network),
        "story": (StoryRequest, story),
        "result": (EmptyRequest, result),
        "setup": (EmptyRequest, lambda _: dashboard.setup()),
        "view": (EmptyRequest, lambda _: dashboard.view(time.time())),
    }
    for name, (arguments, call) in commands.items():
        app.router.add_post(API + name, partial(answer_call, arguments=arguments, carry_out=call))
    async with serving(app, listen) as endpoint:
        controller.url = Endpoint("127.0.0.1", endpoint.port).url
        tasks = Tasks()
        tasks.start(controller.keep_time())
        try:
            yield endpoint
        finally:
            await tasks.close()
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


def _allowed_matrix(name: str, started_with: float | str) -> str:
    """Likewise, a caller may not have the cluster read any file that it likes."""
    if isinstance(started_with, str) and name in (started_with, Path(started_with).name):
        return started_with
    if Path(name).absolute().parent != Path.cwd() or not Path(name).is_file():
        raise UsageError(
            f"The latency {name!r} is neither a time, such as 80ms, nor a matrix in the cluster's "
            f"working folder, {Path.cwd()}."
        )
    return name


def _remove_homes(folder: Path) -> None:
    """Each waits for the disk, so thousands in a row would take a minute."""
    with ThreadPoolExecutor(REMOVALS_AT_ONCE) as pool:
        pool.map(partial(shutil.rmtree, ignore_errors=True), folder.glob("*/*-*/"))


@asynccontextmanager
async def local_cluster(
    scenario: Scenario,
    world: World,
    *,
    in_turns: bool = False,
    pace: float = 0,
    traced: bool = False,
    first_run: int = 0,
    port: int = 0,
) -> AsyncIterator[Controller]:
    """A tracker and a controller on loopback, in a temporary folder, with no peers yet.

    If `port` is taken, another is used.
    """
    async with AsyncExitStack() as stack:
        temporary = TemporaryDirectory(prefix="tipoff-cluster-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        stack.callback(_remove_homes, folder)
        admin = await stack.enter_async_context(open_admin(Home(folder).tracker, create=True))
        await admin.load(world.catalogue)
        tracker, _ = await stack.enter_async_context(
            serving_tracker(admin, Endpoint("127.0.0.1", 0), catalogue_of)
        )
        tracker.strangers.rate = JOIN_RATE
        invite = await admin.invite("test peer", uses=None)
        plan = RunPlan(scenario, invite.encode(), first_run, False, in_turns, pace, traced)
        controller = Controller(admin, world, plan, folder)
        try:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", port)))
        except TipoffError:
            await stack.enter_async_context(controls(controller, Endpoint("127.0.0.1", 0)))
        yield controller
