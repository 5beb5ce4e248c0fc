"""`tipoff cluster` and `tipoff inject`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import UsageError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking
from tipoff.cli.output import note, say, say_json
from tipoff.cli.world import check_range, with_scenario
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.lab.worlds import Scenario

commands = typer.Typer()

PORT = 7466  # Compose publishes the same one.
KEPT_PACE = 0.5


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
    from tipoff.cli.cluster_view import show, watching
    from tipoff.lab.cluster.server import local_cluster, populate
    from tipoff.lab.cluster.state import summarise

    if schedule not in ("concurrent", "random"):
        raise UsageError(
            f"A cluster has no schedule called {schedule!r}. Use concurrent or random."
        )
    check_range("pace", pace, 0, 3600)
    check_playable(scenario)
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
        async with watching(controller):
            await populate(controller)
        invite = await controller.guest_invite() if keep else None
        if keep:
            Home.at(home).remember_cluster(controller.url)
            note(f"Watch at {controller.url}, add liars with `tipoff inject`, or join with:")
            (note if as_json else say)(f"tipoff join {invite}")
        results = []
        for run in range(runs):
            await (controller.run_again() if run else controller.search())
            async with watching(controller):
                results.append(await controller.finished())
        summary = summarise(scenario, world.about, results, time.monotonic() - began)
        summary = replace(summary, invite=invite, dashboard=controller.url if keep else None)
        (say_json if as_json else show)(summary)
        if keep:
            note("The cluster is still up. Ctrl-C stops it.")
            await until_stopped()
        elif not summary.satisfied:
            raise typer.Exit(1)


@commands.command()
@blocking
async def inject(
    attack: Annotated[
        str, typer.Option(metavar="NAME", help="What the liars do: a name or module:Class.")
    ] = "scatter",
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


def check_playable(scenario: "Scenario") -> None:
    from peer.strategies import load_strategy

    if scenario.workload == "narrow":
        raise UsageError("A cluster cannot play this or that. Use `tipoff simulate`.")
    load_strategy(scenario.strategy)
