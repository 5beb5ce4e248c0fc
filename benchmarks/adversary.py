"""Searches the attack families' parameters for a strategy's worst case.

    python -m benchmarks.adversary --ratings ratings.csv --workload newcomer --evaluations 200

It tries random settings, varies the worst of them, and narrows those down by successive halving.
The finalists are then measured on runs that the search never saw, so no figure is a lucky draw,
and `tipoff simulate` repeats each one from its `--attack`.
"""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import Annotated, Any

import typer
from msgspec import Struct
from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from tipoff.cli.common import JsonOption
from tipoff.cli.scenario import (
    FLEET_OPTIONS,
    WORLD_OPTIONS,
    build_scenario,
    check_range,
    with_fleet,
    with_options,
)
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.lab.attacks import FAMILIES, FLEET_ATTACKS, load_attack
from tipoff.lab.parameters import join_settings, parameters_of, split_list, split_settings
from tipoff.lab.sim.experiment import MOST_RUNS, Experiment, check, measure_run, simulate
from tipoff.lab.sim.report import Interval
from tipoff.lab.worlds import Scenario

# Shares of the budget. What is left goes to successive halving.
RANDOM_SHARE = 0.35
VARIED_SHARE = 0.3
VARIED_ROUNDS = 4
PARENTS = 3
# One run of a small club says little, so an evaluation of lists has runs enough for this many.
LISTS = 240
# Beside the worst setting of each family, this many of the worst overall are measured again.
FINALISTS = 2

# How much harm one run did, from its totals.
HARMS: dict[str, Callable[[Any], float]] = {
    "probes": lambda run: run.probes / run.searchers,
    "precision": lambda run: -run.precision,
    "junk": lambda run: run.junk,
    "cost": lambda run: run.median_cost,
}
# From attacks and an evaluation's number, to the harm that each did.
Evaluate = Callable[[Sequence[str], int], list[float]]


class Family:
    """An attack's space: the grid of each parameter, less those that its entry already sets."""

    def __init__(self, entry: str) -> None:
        self.name, given = split_settings(entry)
        declared = parameters_of(load_attack(self.name)).values()
        self.free = [each for each in declared if each.key not in given]
        self.default: dict[str, Any] = {
            each.key: each.read(given[each.key]) if each.key in given else each.default
            for each in declared
        }


class ParameterSearch:
    """All candidates of a stage meet the same runs, so that their harms can be compared."""

    def __init__(self, scenario: Scenario, evaluate: Evaluate) -> None:
        self.families = [Family(entry) for entry in split_list(scenario.attack)]
        self.harms: dict[str, list[float]] = {}
        self._settings: dict[str, tuple[Family, dict[str, float]]] = {}
        self._rng = scenario.rng("adversary")
        self._evaluate = evaluate

    @property
    def spent(self) -> int:
        return sum(map(len, self.harms.values()))

    def run(self, budget: int) -> list[str]:
        """The finalists."""
        if budget < len(self.families):
            raise UsageError(f"--evaluations must be {len(self.families)} or more, one an attack.")
        self._try([(family, family.default) for family in self.families], budget)
        drawn = map(self._random, cycle(self.families))
        self._try(drawn, round(RANDOM_SHARE * budget) - self.spent)
        for _ in range(VARIED_ROUNDS):
            parents = dict.fromkeys(self._ranked()[:PARENTS] + self._worst_of_each())
            count = min(round(VARIED_SHARE * budget / VARIED_ROUNDS), budget - self.spent)
            self._try(map(self._varied, cycle(parents)), count)
        # Halving from n candidates costs under 2n evaluations.
        left = self._ranked()[: (budget - self.spent + 1) // 2]
        while 1 < len(left) <= budget - self.spent:
            self._measure(left)
            left = self._ranked()[: max(FINALISTS, len(left) // 2)]
        return list(dict.fromkeys(self._ranked()[:FINALISTS] + self._worst_of_each()))

    def _random(self, family: Family) -> tuple[Family, dict[str, float]]:
        drawn = {each.key: self._rng.choice(each.grid) for each in family.free}
        return family, family.default | drawn

    def _varied(self, attack: str) -> tuple[Family, dict[str, float]]:
        """One or two parameters change, each to a neighbouring value or to any."""
        family, settings = self._settings[attack]
        rng, varied = self._rng, dict(settings)
        for each in rng.sample(family.free, min(len(family.free), rng.randint(1, 2))):
            nearby = each.beside(settings[each.key]) or each.grid
            varied[each.key] = rng.choice(rng.choice((nearby, each.grid)))
        return family, varied

    def _try(self, candidates: Iterable[tuple[Family, dict[str, float]]], count: int) -> None:
        """Evaluate `count` new candidates, or fewer if a small space keeps repeating itself."""
        new: list[str] = []
        for family, settings in islice(candidates, 20 * max(0, count)):
            attack = join_settings(family.name, settings)
            if len(new) < count and attack not in self._settings:
                self._settings[attack] = family, settings
                self.harms[attack] = []
                new.append(attack)
        if new:
            self._measure(new)

    def _measure(self, attacks: Sequence[str]) -> None:
        harms = self._evaluate(attacks, len(self.harms[attacks[0]]))
        for attack, harm in zip(attacks, harms, strict=True):
            self.harms[attack].append(harm)
        note(f"{self.spent} evaluations. The worst so far is {self._ranked()[0]}")

    def _ranked(self) -> list[str]:
        """Those that lasted longest come first, and among them the most harmful."""
        return sorted(self.harms, key=lambda it: (-len(self.harms[it]), -fmean(self.harms[it])))

    def _worst_of_each(self) -> list[str]:
        return list({self._settings[it][0]: it for it in reversed(self._ranked())}.values())


class Measured(Struct, frozen=True):
    attack: str | None
    value: float
    interval: Interval | None


class WorstCases(Struct, frozen=True, kw_only=True):
    world: str
    strategy: str
    workload: str
    metric: str
    honest: int
    malicious: int
    seed: int
    evaluations: int
    candidates: int
    runs: int
    no_liars: Measured
    worst: list[Measured]  # The most harmful first.


def worst_cases(
    scenario: Scenario, metric: str, budget: int, runs: int | None, jobs: int | None
) -> WorstCases:
    lists = scenario.workload == "list"
    check(scenario)
    with Experiment(scenario, jobs) as experiment:
        scenario = experiment.tuned(scenario)
        honest = scenario.honest(experiment.world)
        if not scenario.liars(honest):
            raise UsageError(f"That makes no liars among {honest}. Raise --malicious.")
        batch = math.ceil(LISTS / honest) if lists else 1

        def evaluate(attacks: Sequence[str], number: int) -> list[float]:
            # No report reaches these numbers, so the finalists' runs are fresh.
            first = MOST_RUNS + number * batch
            cases = [replace(scenario, attack=attack) for attack in attacks]
            totals = experiment.totals(measure_run, cases, range(first, first + batch))
            return [fmean(map(HARMS[metric], each)) for each in totals]

        search = ParameterSearch(scenario, evaluate)
        finalists = search.run(budget)
    note(f"Measuring {len(finalists)} finalists on fresh runs.")
    cases = [replace(scenario, attack=attack) for attack in finalists]
    cases.insert(0, replace(cases[0], malicious=0))
    reports = simulate(cases, runs, jobs)
    value, span = (metric, f"{metric}_interval") if lists else ("mean_probes", "interval")
    if metric == "cost":
        value, span = "median_cost", "median_cost_interval"
    calm, *attacked = (Measured(it.attack, getattr(it, value), getattr(it, span)) for it in reports)
    return WorstCases(
        world=reports[0].world,
        strategy=scenario.strategy,
        workload=scenario.workload,
        metric=metric,
        honest=honest,
        malicious=scenario.liars(honest),
        seed=scenario.seed,
        evaluations=search.spent,
        candidates=len(search.harms),
        runs=reports[0].runs,
        no_liars=calm,
        worst=sorted(attacked, key=lambda it: it.value, reverse=metric != "precision"),
    )


def show(found: WorstCases) -> None:
    def row(case: Measured) -> tuple[str, str, str]:
        decimals = 1 if found.metric in ("probes", "cost") else 3
        value, *ends = (f"{it:,.{decimals}f}" for it in (case.value, *(case.interval or ())))
        return f"--attack {case.attack}" if case.attack else "No liars", value, " to ".join(ends)

    say(found.world)
    say(
        f"{found.strategy}, workload {found.workload}, honest {found.honest:,}, "
        f"liars {found.malicious:,}. {found.candidates:,} settings tried in "
        f"{found.evaluations:,} evaluations. Fresh runs of the finalists: {found.runs:,}."
    )
    say("")
    header = "Worst found", found.metric.title(), "95% interval"
    say_table(header, map(row, [*found.worst, found.no_liars]))


def _scenario(given: dict[str, Any]) -> Scenario:
    share = 0.1 if given.get("workload") == "list" else 0.5
    families = FLEET_ATTACKS if given.get("workload") == "fleet" else FAMILIES
    defaults = {"workload": "newcomer", "malicious": share, "attack": ",".join(families)}
    return build_scenario(defaults | given)


HELP = {
    "workload": "newcomer (the default), list, warm, cold or fleet.",
    "malicious": "The liars' share of all members. Default 0.5, or 0.1 for lists.",
    "attack": "The families to search. A parameter that is given stays fixed. Default: all.",
}


@with_options("scenario", [(*it[:3], HELP.get(it[0], it[3])) for it in WORLD_OPTIONS], _scenario)
@with_options("fleet", FLEET_OPTIONS)
def main(
    scenario: Scenario,
    fleet: dict[str, Any],
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="For lists: precision (the default) or junk.")
    ] = None,
    evaluations: Annotated[
        int, typer.Option(metavar="N", help=f"The budget. Each is one run, or {LISTS} lists.")
    ] = 120,
    runs: Annotated[
        int | None, typer.Option(metavar="R", help="For each finalist. Default: as in simulate.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes. Default: one a core.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Search the attack families' parameters for the worst case of --strategy."""
    scenario = with_fleet(scenario, fleet)
    searched = ("cost",) if scenario.fleet.lowest else ("probes",)
    metrics = ("precision", "junk") if scenario.workload == "list" else searched
    if scenario.workload == "narrow":
        raise UsageError("The adversary does not play this or that. Use another --workload.")
    if metric not in (None, *metrics):
        raise UsageError(f"--metric cannot be {metric!r} here. Use {' or '.join(metrics)}.")
    if len(split_list(scenario.strategy)) > 1:
        raise UsageError("Each strategy has its own worst case. Give --strategy just one.")
    check_range("evaluations", evaluations, 1, MOST_RUNS)
    check_range("runs", runs, 1, MOST_RUNS // 10)
    check_range("jobs", jobs, 1)
    found = worst_cases(scenario, metric or metrics[0], evaluations, runs, jobs)
    (say_json if json else show)(found)


if __name__ == "__main__":
    try:
        typer.run(main)
    except TipoffError as error:
        note(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
