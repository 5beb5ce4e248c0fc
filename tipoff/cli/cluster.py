"""`tipoff cluster` and `tipoff inject`."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peer.errors import TipoffError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking
from tipoff.cli.scenario import (
    ATTACK_HELP,
    NETWORK_OPTIONS,
    check_range,
    only_given,
    refuse,
    with_options,
    with_scenario,
)
from tipoff.cli.simulate import progress_bar, show_reports
from tipoff.cli.terminal import note, say, say_json
from tipoff.cli.trace import TraceOption
from tipoff.text import counted, percent, size, tenths

if TYPE_CHECKING:
    from tipoff.lab.cluster.controller import Controller
    from tipoff.lab.cluster.report import LiveRun
    from tipoff.lab.sim.report import Report
    from tipoff.lab.worlds import Scenario

commands = typer.Typer()

PORT = 7466  # Compose publishes the same one.
KEPT_PACE = 0.5
# A kept cluster is traced for its dashboard, unless it has more honest peers than this.
TRACED_PEERS = 500

REDRAW_SECONDS = 0.2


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
    trace: TraceOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a tracker and peers on this machine, with real processes and sockets.

    With no option that picks a world, it is one of real books and generated readers.
    """
    from msgspec.structs import replace

    from peer.process import until_stopped
    from tipoff.lab.cluster.report import check_live, live_report
    from tipoff.lab.cluster.server import local_cluster
    from tipoff.lab.trace.lines import TraceFile

    check_range("pace", pace, 0, 3600)
    check_live(scenario := replace(scenario, schedule=schedule))
    began, world = time.monotonic(), scenario.world()
    note(world.about)
    if keep and scenario.ratings and scenario.workload == "cold":
        note(
            "These members start with empty logs, so they will have little to suggest. "
            "With --workload newcomer they bring their likes."
        )
    async with AsyncExitStack() as stack:
        output = stack.enter_context(TraceFile.at(trace))
        running = local_cluster(
            scenario,
            world,
            in_turns=schedule == "random",
            pace=KEPT_PACE * keep if pace is None else pace,
            traced=bool(trace) or (keep and len(world.likes) <= TRACED_PEERS),
            port=PORT * keep,
        )
        controller = await stack.enter_async_context(running)
        controller.traces.output = output
        async with _showing_progress(controller):
            await controller.populate()
        invite = await controller.guest_invite() if keep else None
        if keep:
            controller.on_failure = _show_failure
            Home.at(home).remember_cluster(controller.url)
            note(f"Watch at {controller.url}, add liars with `tipoff inject`, or join with:")
            (note if as_json else say)(f"tipoff join {invite} --background")
        try:
            report = live_report(world, await _play(controller, runs), time.monotonic() - began)
        except TipoffError:
            if not keep:
                raise
            report = None  # The failure has been shown, and the dashboard can start another run.
        if report:
            report = replace(report, invite=invite, dashboard=controller.url if keep else None)
            (say_json if as_json else _show)(report)
        if keep:
            note("The cluster is still up. Ctrl-C stops it.")
            await until_stopped()
        if not (report and (keep or report.satisfied)):
            raise typer.Exit(1)


async def _play(controller: "Controller", runs: int) -> list["LiveRun"]:
    from tipoff.lab.cluster.report import finished_run

    played = []
    for run in range(runs):
        await (controller.run_again() if run else controller.search())
        async with _showing_progress(controller):
            played.append(await finished_run(controller))
    return played


def _show_failure(failure: str) -> None:
    for line in f"tipoff: {failure}".splitlines():
        note(line)


@commands.command()
@with_options("network", NETWORK_OPTIONS)
@blocking
async def inject(
    *,
    attack: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{ATTACK_HELP} Default scatter.")
    ] = None,
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many to add. Default 1.")
    ] = None,
    turn: Annotated[
        str | None, typer.Option(metavar="TIME", help="They answer honestly for this long.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove every liar instead.")] = False,
    network: dict[str, str],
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
    """Add malicious peers to a running test cluster, or change its network.

    With network options alone, no liar is added. 0 turns a condition off.
    """
    from peer.transport.addresses import web_url
    from tipoff.lab.cluster.client import NoCluster, command

    if clear:
        refuse(
            only_given(attack=attack, count=count, turn=turn), "adds liars. Drop it, or --clear."
        )
    url = web_url(cluster) if cluster else f"http://127.0.0.1:{PORT}"
    if not cluster and (kept := Home.at(home).last_cluster()):
        with suppress(NoCluster):
            await command(kept, "result")
            url = kept
    done: dict[str, Any] = {}
    tell = note if as_json else say  # At once, since the next step may fail.
    if network:
        done |= await command(url, "network", **network)
        tell(f"The network at {url} is now: {done['network']}.")
    if clear:
        done |= await command(url, "clear")
        tell(f"Removed {counted(done['removed'], 'liar')} from the cluster at {url}.")
    elif attack or count or turn or not network:
        attack, count = attack or "scatter", count or 1
        done |= await command(url, "inject", attack=attack, count=count, turn=turn)
        liars = counted(count, f"{attack} liar")
        tell(f"Added {liars} at {url}, making {done['malicious']}.")
    if as_json:
        say_json(done)


@asynccontextmanager
async def _showing_progress(controller: "Controller") -> AsyncIterator[None]:
    import asyncio

    from peer.tasks import Tasks

    async def draw() -> None:
        while True:
            show(*_progress(controller))
            await asyncio.sleep(REDRAW_SECONDS)

    drawing = Tasks()
    with progress_bar(described=True) as show:
        drawing.start(draw())
        try:
            yield
        finally:
            await drawing.close()


def _show(report: "Report") -> None:
    liars = f" and {counted(report.malicious, f'{report.attack} liar')}" * bool(report.malicious)
    say(
        f"{counted(report.honest, 'honest peer')}{liars}, {counted(report.products, 'product')}: "
        f"{percent(report.satisfied)} of {counted(report.searchers, 'searcher')} satisfied "
        f"in {report.seconds:g} s."
    )
    show_reports([report])
    rejected = ", ".join(f"{count:,} {cause}" for cause, count in sorted(report.rejected.items()))
    say(
        f"{report.answers:,} of {counted(report.asks, 'ask')} brought a tip or a shelf. "
        f"Searchers exchanged {counted(report.messages, 'message')}, {size(report.bytes or 0)} "
        f"in all. Rejected: {rejected or 'none'}."
    )


def _progress(controller: "Controller") -> tuple[int, int, str]:
    state, run = controller.state, controller.state.run
    if run.began is None:
        up, total = len(run.ready) + len(state.liars), run.plan.scenario.members(state.world)
        return up, total, f"{up:,} of {counted(total, 'peer')} started"
    done, total = run.satisfied, len(run.searchers)
    each = tenths(run.probes / max(1, total))
    return done, total, f"{done:,} of {total:,} satisfied, {each} probes each"
