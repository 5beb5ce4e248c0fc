"""The report of `simulate` and `cluster`: runs are totalled where they ran, and then summed."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from msgspec import Struct

from tipoff.lab.network import Conditions
from tipoff.lab.sim.simulator import Outcome, Simulation, has_committee
from tipoff.lab.theory import (
    Rounds,
    TypeCover,
    committee_bound,
    committee_size,
    count_rounds,
    cover_of,
    covered,
    effective,
    slowest,
    solo_probes,
    theorem_bound,
)
from tipoff.lab.trace.lines import TraceFile
from tipoff.lab.worlds import Scenario, World

LEVEL = 0.95

Interval = tuple[float, float]


class RunTotals(Struct, frozen=True, kw_only=True):
    """One run, small enough to send between processes however many users it had."""

    spent: Counter[int]  # How many searchers made each number of probes.
    asks: int
    answers: int
    satisfied: int
    waited: float  # Seconds to satisfaction, summed over those who were satisfied.
    messages: int
    solo: float
    # Only a live run has these two, and only a simulated one the rest.
    bytes: int | None = None
    rejected: Counter[str] | None = None
    rounds: Rounds | None = None
    covered_probes: int = 0
    cover_served: bool = False

    @property
    def searchers(self) -> int:
        return self.spent.total()

    @property
    def probes(self) -> int:
        return sum(probes * searchers for probes, searchers in self.spent.items())


class BaseReport(Struct, frozen=True, kw_only=True):
    """What was measured. docs/simulator.md explains each field, here and in the subclasses."""

    world: str
    strategy: str
    workload: str
    attack: str | None
    padded: bool
    seed: int
    runs: int
    honest: int
    malicious: int
    products: int
    run_means: list[float]

    @property
    def liars_share(self) -> float:
        return self.malicious / (self.honest + self.malicious)

    @classmethod
    def of(cls, scenario: Scenario, world: World, run_means: list[float], **figures: Any) -> Self:
        honest = scenario.honest(world)
        liars = scenario.liars(honest)
        return cls(
            world=world.about,
            strategy=scenario.strategy,
            workload=scenario.workload,
            attack=scenario.attack if liars or scenario.bribe else None,
            padded=scenario.padded,
            seed=scenario.seed,
            runs=len(run_means),
            honest=honest,
            malicious=liars,
            products=world.catalogue.size,
            run_means=run_means,
            **figures,
        )


class Report(BaseReport, frozen=True, kw_only=True):
    schedule: str
    want: int
    searchers: int
    satisfied: float
    mean_probes: float
    interval: Interval | None
    median_probes: int
    max_probes: int
    asks_per_probe: float
    solo: float
    bound: float | None
    rounds: Rounds | None
    cover: TypeCover | None
    turn: float
    network: Conditions
    status: str
    asks: int
    answers: int
    rejected: dict[str, int]
    mean_seconds: float | None
    messages: int
    bytes: int | None
    live: bool = False
    seconds: float | None = None
    invite: str | None = None
    dashboard: str | None = None


def run_totals(
    scenario: Scenario, world: World, run: int, trace: TraceFile | None = None
) -> RunTotals:
    simulation = Simulation(scenario, world, run, trace)
    outcome = simulation.run()
    # With no test for good nobody stops early, as if each wanted more than there is.
    want = world.catalogue.size + 1 if scenario.blind else scenario.wanted
    cover = _covered(scenario, world) or []
    return RunTotals(
        spent=Counter(outcome.probes),
        asks=sum(outcome.asks),
        answers=sum(search.answers for search in simulation.searches.values()),
        satisfied=sum(outcome.satisfied),
        waited=simulation.waited,
        messages=2 * sum(outcome.asks) - simulation.population.unanswered,
        solo=solo_probes(world, simulation.start, want, scenario.budget),
        rounds=_rounds(simulation, outcome),
        covered_probes=sum(outcome.probes[user] for user in cover),
        cover_served=all(outcome.satisfied[user] for user in cover),
    )


def summarise(scenario: Scenario, world: World, totals: Sequence[RunTotals]) -> Report:
    probes, searchers = [run.probes for run in totals], [run.searchers for run in totals]
    spent = sum((run.spent for run in totals), Counter[int]())
    median = np.quantile(list(spent), 0.5, weights=list(spent.values()), method="inverted_cdf")
    rounds = [run.rounds for run in totals if run.rounds]
    atomic = scenario.is_papers_task and scenario.schedule != "rounds"
    satisfied, asks = sum(run.satisfied for run in totals), sum(run.asks for run in totals)
    stopped = satisfied < sum(searchers) and scenario.budget in spent and not scenario.blind
    sizes = [run.bytes for run in totals if run.bytes is not None]
    waited = sum(run.waited for run in totals)
    return Report.of(
        scenario,
        world,
        [run.probes / run.searchers for run in totals],
        schedule=scenario.schedule,
        want=scenario.wanted,
        searchers=searchers[0],
        satisfied=satisfied / sum(searchers),
        mean_probes=sum(probes) / sum(searchers),
        interval=interval(probes, searchers),
        median_probes=int(median),
        max_probes=max(spent),
        asks_per_probe=asks / max(1, sum(probes)),
        solo=sum(run.solo * run.searchers for run in totals) / sum(searchers),
        bound=theorem_bound(world, scenario.members(world)) if atomic else None,
        rounds=slowest(rounds) if rounds else None,
        cover=_cover(scenario, world, totals),
        turn=scenario.turn,
        network=scenario.network,
        status="budget" if stopped else "finished",
        asks=asks,
        answers=sum(run.answers for run in totals),
        rejected=dict(sum((run.rejected for run in totals if run.rejected), Counter[str]())),
        mean_seconds=waited / satisfied if satisfied and not scenario.blind else None,
        messages=sum(run.messages for run in totals),
        bytes=sum(sizes) if sizes else None,
    )


def _rounds(simulation: Simulation, outcome: Outcome) -> Rounds | None:
    """The largest group's progress. A searcher probes once a round, so probes count rounds."""
    scenario, world = simulation.scenario, simulation.world
    if scenario.schedule != "rounds" or not (world.groups and scenario.is_papers_task):
        return None
    group = max(world.groups, key=lambda group: len(group.users))
    done = [user for user in group.users if outcome.satisfied[user]]
    on_topic = [user for user in done if simulation.searches[user].found[0] in group.products]
    return count_rounds(
        group,
        [outcome.probes[user] for user in done],
        [outcome.probes[user] for user in on_topic],
        members=scenario.members(world),
        products=world.catalogue.size,
        is_type=all(world.likes[user] == group.products for user in group.users),
    )


def _covered(scenario: Scenario, world: World) -> list[int] | None:
    """The users whom Theorem 3.1 is about, if the method has a committee."""
    if not has_committee(scenario.strategy):
        return None
    return covered(world, cover_of(scenario, world), scenario.members(world))


def _cover(scenario: Scenario, world: World, totals: Sequence[RunTotals]) -> TypeCover | None:
    users = _covered(scenario, world)
    if users is None or scenario.wanted > 1:
        return None
    k, gamma, members = cover_of(scenario, world), scenario.gamma, scenario.members(world)
    probes = [run.covered_probes for run in totals]
    return TypeCover(
        k=k,
        committee=committee_size(k, gamma, members),
        share=len(users) / members,
        effective=effective(world, k, members),
        served=sum(run.cover_served for run in totals) / len(totals),
        served_bound=1 - gamma,
        mean_probes=sum(probes) / len(users) / len(totals) if users else None,
        interval=interval(probes, [len(users)] * len(totals)) if users else None,
        probes_bound=committee_bound(k, gamma, members, world.catalogue.size),
    )


def interval(
    totals: Sequence[float], counts: Sequence[int], most: float = math.inf
) -> Interval | None:
    """Student's interval for sum(totals) / sum(counts), given one of each for every run.

    Searchers of one run help each other, so only runs are independent.
    """
    runs = len(totals)
    if runs < 2:
        return None
    mean = sum(totals) / sum(counts)
    residuals = (np.asarray(totals) - mean * np.asarray(counts)) / np.mean(counts)
    error = margin(residuals.tolist())
    return max(0.0, mean - error), min(most, mean + error)


def margin(values: Sequence[float]) -> float:
    """Half the width of Student's interval for the mean of `values`."""
    if len(values) < 2:
        return math.inf
    return _student(len(values) - 1) * float(np.std(values, ddof=1)) / math.sqrt(len(values))


class Lead(Struct, frozen=True):
    """How far one method is ahead of another, by their differences on the same runs."""

    mean: float
    margin: float

    @classmethod
    def of(cls, higher: Sequence[float], lower: Sequence[float]) -> "Lead":
        differences = [one - other for one, other in zip(higher, lower, strict=True)]
        return cls(sum(differences) / len(differences), margin(differences))

    @property
    def is_clear(self) -> bool:
        """The lead exceeds its interval's whole width, as the leader was picked after the fact."""
        return self.mean > 2 * self.margin


@cache
def _student(freedom: int) -> float:
    """The two-sided critical value. If t = sqrt(freedom) tan a, a has density cos^(freedom-1)."""
    edges = np.linspace(0, np.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(LEVEL * mass[-1], mass, edges[1:])))
