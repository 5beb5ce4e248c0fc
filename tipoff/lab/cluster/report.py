"""Live runs, reported as the simulator's are."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.strategies import load_strategy
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.state import RunResult
from tipoff.lab.liars import check_attack, parts_of
from tipoff.lab.sim.report import Report, RunTotals, summarise
from tipoff.lab.worlds import Scenario, World

SCHEDULES = ("concurrent", "random")


class LiveRun(NamedTuple):
    scenario: Scenario  # As it was at the end, since the dashboard can change it.
    result: RunResult
    totals: RunTotals


def check_live(scenario: Scenario) -> None:
    if scenario.workload == "list":
        raise UsageError("A cluster cannot measure lists. Use `tipoff simulate`.")
    if scenario.workload == "fleet":
        raise UsageError("A cluster has no servers to probe. Use `tipoff simulate`.")
    if scenario.workload == "narrow":
        raise UsageError("A cluster cannot play this or that. Use `tipoff simulate`.")
    if scenario.schedule not in SCHEDULES:
        raise UsageError(
            f"A cluster has no schedule called {scenario.schedule!r}. Use {' or '.join(SCHEDULES)}."
        )
    load_strategy(scenario.strategy)
    check_attack(scenario.attack)


async def finished_run(controller: Controller) -> LiveRun:
    """A run that has failed has no figures."""
    result = await controller.finished()
    # Liars that fail between two runs are removed, which would flatter the second.
    for failure in filter(None, (result.failure, *controller.unreported)):
        raise TipoffError(failure)
    return LiveRun(controller.plan.scenario, result, controller.state.totals())


def live_report(world: World, runs: Sequence[LiveRun], seconds: float) -> Report:
    """Of the last run, and the others that had its settings and its liars."""
    scenario, last, _ = runs[-1]
    alike = [it.totals for it in runs if (it.scenario, it.result.faced) == (scenario, last.faced)]
    as_planned = last.faced.keys() <= set(parts_of(scenario.attack))
    return replace(
        summarise(scenario, world, alike),
        live=True,
        attack=(scenario.attack if as_planned else "+".join(last.faced)) if last.faced else None,
        honest=last.honest,
        malicious=sum(last.faced.values()),
        bound=last.bound,
        seconds=round(seconds, 1),
    )
