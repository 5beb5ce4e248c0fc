"""`tipoff cluster`, `tipoff inject`, and the `tipoff compose` commands that containers run."""

import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import UsageError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking
from tipoff.cli.scenario import ATTACK_HELP, check_range, with_scenario
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.lab.cluster.controller import Controller
    from tipoff.lab.cluster.state import Summary
    from tipoff.lab.worlds import Scenario, World

commands = typer.Typer()

PORT = 7466  # Compose publishes the same one.
KEPT_PACE = 0.5

REDRAW_SECONDS = 0.2
REDRAWS_PER_LINE = 25  # Where stderr is a file, a line takes the bar's place.

# What the containers of docker-compose.yml run. It is not listed in the help.
roles = typer.Typer(help="The containers of docker-compose.yml.", no_args_is_help=True)
commands.add_typer(roles, name="compose", hidden=True)

Shared = Annotated[
    Path, typer.Option("--volume", metavar="DIR", help="The folder that the containers share.")
]
Listen = Annotated[str, typer.Option(metavar="HOST:PORT")]
Inside = Annotated[str, typer.Option(metavar="URL", help="As containers reach it.")]
Outside = Annotated[str, typer.Option(metavar="URL", help="As the host reaches it.")]

VOLUME = Path("/data")
TRACKER, DASHBOARD = "http://tracker:7465", "http://dashboard:7466"


@commands.command()
@with_scenario
@blocking
async def cluster(
    scenario: "Scenario",
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up, with a dashboard, to be joined and attacked.")
    ] = False,
    runs: Annotated[int, typer.Option(min=1, metavar="R", help="Search this many times.")] = 1,
    schedule: Annotated[
        str,
        typer.Option(metavar="NAME", help="concurrent, or random: one searcher moves at a time."),
    ] = "concurrent",
    pace: Annotated[
        float | None,
        typer.Option(
            metavar="S", help=f"Seconds between early probes. {KEPT_PACE} with --keep, else 0."
        ),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a tracker and peers on this machine, with real processes and sockets.

    With no option that picks a world, it is one of real books and generated readers.
    """
    from msgspec.structs import replace

    from peer.process import until_stopped
    from tipoff.lab.cluster.server import local_cluster, populate
    from tipoff.lab.cluster.state import summarise

    if schedule not in ("concurrent", "random"):
        raise UsageError(
            f"A cluster has no schedule called {schedule!r}. Use concurrent or random."
        )
    check_range("pace", pace, 0, 3600)
    _check_live(scenario)
    began, world = time.monotonic(), scenario.world()
    note(world.about)
    if keep and scenario.ratings and scenario.workload == "cold":
        note(
            "These members start with empty logs, so they will have little to suggest. "
            "With --workload newcomer they bring their likes."
        )
    pace = KEPT_PACE * keep if pace is None else pace
    async with local_cluster(
        scenario, world, in_turns=schedule == "random", pace=pace, port=PORT * keep
    ) as controller:
        async with _showing_progress(controller):
            await populate(controller)
        invite = await controller.guest_invite() if keep else None
        if keep:
            Home.at(home).remember_cluster(controller.url)
            note(f"Watch at {controller.url}, add liars with `tipoff inject`, or join with:")
            (note if as_json else say)(f"tipoff join {invite}")
        results = []
        for run in range(runs):
            await (controller.run_again() if run else controller.search())
            async with _showing_progress(controller):
                results.append(await controller.finished())
        summary = summarise(scenario, world.about, results, time.monotonic() - began)
        summary = replace(summary, invite=invite, dashboard=controller.url if keep else None)
        (say_json if as_json else _show)(summary)
        if keep:
            note("The cluster is still up. Ctrl-C stops it.")
            await until_stopped()
        elif not summary.satisfied:
            raise typer.Exit(1)


@commands.command()
@blocking
async def inject(
    attack: Annotated[str, typer.Option(metavar="NAME", help=ATTACK_HELP)] = "scatter",
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many to add.")] = 1,
    clear: Annotated[bool, typer.Option("--clear", help="Remove every liar instead.")] = False,
    cluster: Annotated[
        str | None,
        typer.Option(
            envvar="TIPOFF_CLUSTER",
            metavar="URL",
            help="Its dashboard. By default the last kept cluster, or else compose's.",
        ),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add malicious peers to a running test cluster."""
    from peer.transport.addresses import web_url
    from tipoff.lab.cluster.client import NoCluster, command

    url = web_url(cluster) if cluster else f"http://127.0.0.1:{PORT}"
    if not cluster and (kept := Home.at(home).last_cluster()):
        with suppress(NoCluster):
            await command(kept, "result")
            url = kept
    if clear:
        done = await command(url, "clear")
        line = f"Removed {counted(done['removed'], 'liar')} from the cluster at {url}."
    else:
        done = await command(url, "inject", attack=attack, count=count)
        line = f"Added {counted(count, f'{attack} liar')} at {url}, making {done['malicious']}."
    say_json(done) if as_json else say(line)


def _check_live(scenario: "Scenario") -> None:
    from peer.strategies import load_strategy
    from tipoff.lab.attacks import load_attack

    if scenario.workload == "list":
        raise UsageError("A cluster cannot measure lists. Use `tipoff simulate`.")
    if scenario.workload == "narrow":
        raise UsageError("A cluster cannot play this or that. Use `tipoff simulate`.")
    load_strategy(scenario.strategy)
    load_attack(scenario.attack)


@asynccontextmanager
async def _showing_progress(controller: "Controller") -> AsyncIterator[None]:
    import asyncio

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from peer.tasks import Tasks

    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )

    async def draw() -> None:
        task, redraws = bar.add_task(""), 0
        while True:
            done, total, text = _progress(controller)
            bar.update(task, completed=done, total=total, description=text, refresh=True)
            if not console.is_terminal and redraws % REDRAWS_PER_LINE == 0:
                note(text)
            redraws += 1
            await asyncio.sleep(REDRAW_SECONDS)

    drawing = Tasks()
    with bar:
        drawing.start(draw())
        try:
            yield
        finally:
            await drawing.close()


def _show(summary: "Summary") -> None:
    liars = f" and {counted(summary.malicious, f'{summary.attack} liar')}" * bool(summary.malicious)
    say(
        f"{counted(summary.honest, 'honest peer')}{liars}, {counted(summary.products, 'product')}: "
        f"{summary.satisfied:.0%} of {counted(summary.searchers, 'searcher')} satisfied "
        f"in {summary.seconds:g} s."
    )
    rows = [(f"{summary.strategy}, live", summary.mean_probes), ("searching alone", summary.solo)]
    if summary.bound is not None:
        rows.append(("the paper's bound", summary.bound))
    say_table(("", "Probes per honest user"), [(name, f"{value:,.1f}") for name, value in rows])
    rejected = ", ".join(f"{count:,} {cause}" for cause, count in sorted(summary.rejected.items()))
    say(
        f"{summary.answers:,} of {counted(summary.asks, 'ask')} brought a tip or a shelf "
        f"({summary.asks_per_probe:.1f} asks a probe). Rejected: {rejected or 'none'}."
    )


def _progress(controller: "Controller") -> tuple[int, int, str]:
    state, run = controller.state, controller.state.run
    if not controller.plan.searching:
        honest = len(state.world.likes)
        up, total = len(run.ready) + len(state.liars), honest + run.plan.scenario.liars(honest)
        return up, total, f"{up:,} of {counted(total, 'peer')} started"
    total = len(run.searchers)
    each = run.probes / max(1, total)
    return run.satisfied, total, f"{run.satisfied:,} of {total:,} satisfied, {each:.1f} probes each"


@roles.command()
@with_scenario
@blocking
async def tracker(
    scenario: "Scenario",
    tracker_outside: Outside,
    listen: Listen = ":7465",
    volume: Shared = VOLUME,
) -> None:
    """Track the swarm that belongs to this world."""
    from peer.process import log_to_stderr, until_stopped
    from peer.transport.addresses import Endpoint, web_url
    from tipoff.lab.cluster.containers import running_tracker
    from tipoff.lab.cluster.replica import Volume

    _, world = _checked_world(scenario)
    log_to_stderr()
    async with running_tracker(
        Volume(volume), world, Endpoint.parse(listen), web_url(tracker_outside)
    ):
        await until_stopped()


@roles.command()
@with_scenario
@blocking
async def dashboard(
    scenario: "Scenario",
    tracker_outside: Outside,
    dashboard_outside: Outside,
    tracker_inside: Inside = TRACKER,
    dashboard_inside: Inside = DASHBOARD,
    listen: Listen = ":7466",
    pace: Annotated[float, typer.Option(metavar="S", help="Between early probes.")] = KEPT_PACE,
    volume: Shared = VOLUME,
) -> None:
    """Direct the replicas, and serve the page."""
    from peer.process import log_to_stderr, until_stopped
    from peer.transport.addresses import Endpoint, web_url
    from tipoff.lab.cluster.containers import Urls, running_dashboard
    from tipoff.lab.cluster.replica import Volume

    check_range("pace", pace, 0, 3600)
    log_to_stderr()
    async with running_dashboard(
        Volume(volume),
        *_checked_world(scenario),
        pace,
        Endpoint.parse(listen),
        Urls(web_url(tracker_inside), web_url(tracker_outside)),
        Urls(web_url(dashboard_inside), web_url(dashboard_outside)),
    ):
        await until_stopped()


@roles.command()
@blocking
async def replica(
    name: Annotated[str, typer.Option(envvar="HOSTNAME", help="To get its slot back by.")],
    attack: Annotated[str | None, typer.Option(metavar="NAME", help="Be a liar.")] = None,
    dashboard_inside: Inside = DASHBOARD,
    volume: Shared = VOLUME,
) -> None:
    """Claim a slot in the volume, and run that test peer."""
    from asyncio import CancelledError
    from contextlib import suppress

    from peer.process import log_to_stderr
    from peer.transport.addresses import web_url
    from tipoff.lab.attacks import load_attack
    from tipoff.lab.cluster.replica import Volume, serve_as_replica

    if attack is not None:
        load_attack(attack)
    log_to_stderr()
    with suppress(CancelledError):  # Being told to stop is success.
        await serve_as_replica(Volume(volume), name, web_url(dashboard_inside), attack)


@roles.command(context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True})
def guest(command: list[str], volume: Shared = VOLUME) -> None:
    """Run any tipoff command as a member of the cluster's swarm."""
    from peer.process import run
    from tipoff.lab.cluster.containers import admit_guest
    from tipoff.lab.cluster.replica import Volume

    shared = Volume(volume)
    if command[0] != "inject":  # Which needs no member, and should not add one to the swarm.
        run(admit_guest(shared))
    environment = os.environ | {"TIPOFF_HOME": str(shared.current.root)}
    os.execve(sys.executable, [sys.executable, "-m", "tipoff", *command], environment)


def _checked_world(scenario: "Scenario") -> tuple["Scenario", "World"]:
    from tipoff.lab.cluster.containers import compose_world

    if scenario.malicious:
        raise UsageError("Liars are containers here. Set TIPOFF_LIARS=N in place of --malicious.")
    _check_live(scenario)
    return compose_world(scenario)
