"""The `tipoff compose` commands, which the containers of docker-compose.yml run."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import UsageError
from tipoff.cli.cluster import KEPT_PACE
from tipoff.cli.common import blocking
from tipoff.cli.scenario import check_range, with_scenario

if TYPE_CHECKING:
    from tipoff.lab.worlds import Scenario, World

commands = typer.Typer()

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
    from tipoff.lab.cluster.replica import Volume, serve_as_replica
    from tipoff.lab.liars import check_attack

    if attack is not None:
        check_attack(attack)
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
    from tipoff.lab.cluster.report import check_live

    if scenario.malicious:
        raise UsageError("Liars are containers here. Set TIPOFF_LIARS=N in place of --malicious.")
    check_live(scenario)
    return compose_world(scenario)
