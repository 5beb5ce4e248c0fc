"""What is known of a cluster, from its test peers' updates, and the results drawn from that.

The controller has one for progress, results and the dashboard. So has each worker of liars, for
the oracle.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct

from peer.events import Asked, Probed, ProtocolErrorEvent
from peer.ratings import RatingLog
from peer.shelf import Member
from tipoff.lab.cluster.messages import Finished, Lying, Observed, Ready, RunPlan, Update
from tipoff.lab.sim.report import interval
from tipoff.lab.theory import solo_probes, theorem_bound
from tipoff.lab.worlds import Scenario, Start, World

RECENT_PROBES = 256

# Whose word a probe followed. "guest" is a member who joined by hand.
Source = Literal["nobody", "honest", "liar", "guest"]


class RunResult(Struct, frozen=True, kw_only=True):
    """One run so far. docs/simulator.md explains each field."""

    run: int
    strategy: str
    attack: str | None
    honest: int
    malicious: int
    products: int
    searchers: int
    finished: int
    satisfied: float
    probes: int
    mean_probes: float
    asks: int
    answers: int
    asks_per_probe: float
    solo: float
    bound: float | None
    rejected: dict[str, int]
    curve: list[tuple[float, float]]  # Mean probes spent, and the share then satisfied.
    faced: dict[str, int] = {}  # The most liars of each attack that were there during the search.


@dataclass
class SearcherState:
    probes: int = 0
    found: int = 0
    finished: bool = False
    adviser: Member | None = None  # Whose tip led to its latest find.


@dataclass
class RunState:
    plan: RunPlan
    start: Start
    ready: set[int] = field(default_factory=set)
    searchers: dict[int, SearcherState] = field(default_factory=dict)
    probes: int = 0
    satisfied: int = 0
    asks: int = 0
    answers: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    milestones: list[int] = field(default_factory=list)  # Probes in all, as each was satisfied.
    recent: deque[tuple[int, Probed]] = field(default_factory=lambda: deque(maxlen=RECENT_PROBES))
    tried: Counter[Source] = field(default_factory=Counter)
    found: Counter[Source] = field(default_factory=Counter)
    faced: Counter[str] = field(default_factory=Counter)

    @property
    def done(self) -> bool:
        return all(progress.finished for progress in self.searchers.values())


class ClusterState:
    def __init__(self, world: World, plan: RunPlan) -> None:
        self.world = world
        self.users: dict[Member, int] = {}
        self.logs = [RatingLog(world.catalogue) for _ in world.likes]
        self.liars: dict[Member, str] = {}
        self._ever_liars: set[Member] = set()  # Liars past and present: a tip outlasts its author.
        self.begin(plan)

    def begin(self, plan: RunPlan) -> None:
        self.run = RunState(plan, plan.scenario.start(self.world, plan.run))
        self._searching = frozenset(self.run.start.searchers)
        self._liars_counted = False

    def apply(self, update: Update) -> None:
        run = self.run
        if isinstance(update, Lying):
            self.liars[update.key] = update.attack
            self._ever_liars.add(update.key)
            self._liars_counted = False
        elif isinstance(update, Ready | Observed | Finished) and update.run == run.plan.run:
            match update:
                case Ready():
                    self._ready(update)
                case Finished(user=user):
                    run.searchers[user].finished = True
                case Observed(event=Asked(members=members, answered=answered)):
                    run.asks += members
                    run.answers += answered
                case Observed(event=ProtocolErrorEvent(cause=cause)):
                    run.rejected[cause.value] += 1
                case Observed(user=user, event=Probed() as probed):
                    self._probed(user, probed)

    def source(self, adviser: Member | None) -> Source:
        if adviser is None:
            return "nobody"
        return (
            "liar"
            if adviser in self._ever_liars
            else "honest"
            if adviser in self.users
            else "guest"
        )

    def replay(self) -> list[Update]:
        """Updates that bring a new state's logs up to date."""
        return [
            Ready(user, key, self.run.plan.run, list(self.logs[user].ratings.items()))
            for key, user in self.users.items()
            if user in self.run.ready
        ]

    def result(self) -> RunResult:
        run, scenario = self.run, self.run.plan.scenario
        searchers = max(1, len(run.searchers))
        start = replace(run.start, searchers=list(run.searchers))
        faced = run.faced if run.recent else Counter(self.liars.values())
        bound = theorem_bound(self.world, len(run.ready) + faced.total(), run.ready)
        return RunResult(
            run=run.plan.run,
            strategy=scenario.strategy,
            attack=", ".join(sorted(set(self.liars.values()))) or None,
            honest=len(run.ready),
            malicious=len(self.liars),
            products=self.world.catalogue.size,
            searchers=len(run.searchers),
            finished=sum(progress.finished for progress in run.searchers.values()),
            satisfied=run.satisfied / searchers,
            probes=run.probes,
            mean_probes=run.probes / searchers,
            asks=run.asks,
            answers=run.answers,
            asks_per_probe=run.asks / max(1, run.probes),
            solo=solo_probes(self.world, start, scenario.wanted, scenario.budget)
            if run.searchers
            else 0,
            bound=bound if scenario.is_papers_task else None,
            rejected=dict(run.rejected),
            curve=[
                (probes / searchers, count / searchers)
                for count, probes in enumerate(run.milestones, 1)
            ],
            faced=dict(faced),
        )

    def _probed(self, user: int, probed: Probed) -> None:
        run, source = self.run, self.source(probed.adviser)
        self.logs[user].record(probed.product, probed.rating)
        run.recent.append((user, probed))
        run.tried[source] += 1
        if probed.rating.good:
            run.found[source] += 1
            run.searchers[user].adviser = probed.adviser
        if not self._liars_counted:
            run.faced |= Counter(self.liars.values())
            self._liars_counted = True
        self._count(user, 1, probed.rating.good)

    def _ready(self, ready: Ready) -> None:
        """A peer that restarts has its log, which may be a probe ahead of its reports."""
        self.users[ready.key] = ready.user
        self.run.ready.add(ready.user)
        self.logs[ready.user] = log = RatingLog(self.world.catalogue)
        for product, rating in ready.log:
            log.record(product, rating)
        if ready.user in self._searching:
            progress = self.run.searchers.setdefault(ready.user, SearcherState())
            verdicts = [rating.good for _, rating in ready.log if not rating.imported]
            self._count(ready.user, len(verdicts) - progress.probes, sum(verdicts) - progress.found)

    def _count(self, user: int, probes: int, found: int) -> None:
        run, progress = self.run, self.run.searchers[user]
        run.probes += probes
        if progress.found < run.plan.scenario.wanted <= progress.found + found:
            run.satisfied += 1
            run.milestones.append(run.probes)
        progress.probes += probes
        progress.found += found


class Summary(Struct, frozen=True, kw_only=True):
    """docs/simulator.md explains each field."""

    world: str
    strategy: str
    workload: str
    attack: str | None
    want: int
    runs: int
    honest: int
    malicious: int
    products: int
    searchers: int
    satisfied: float
    mean_probes: float
    interval: tuple[float, float] | None
    run_means: list[float]
    asks_per_probe: float
    asks: int
    answers: int
    rejected: dict[str, int]
    solo: float
    bound: float | None
    seconds: float
    invite: str | None = None
    dashboard: str | None = None


def summarise(
    scenario: Scenario, about: str, results: Sequence[RunResult], seconds: float
) -> Summary:
    probes, searchers = [run.probes for run in results], [run.searchers for run in results]
    asks, last = sum(run.asks for run in results), results[-1]
    return Summary(
        world=about,
        strategy=last.strategy,
        workload=scenario.workload,
        attack=last.attack,
        want=scenario.wanted,
        runs=len(results),
        honest=last.honest,
        malicious=last.malicious,
        products=last.products,
        searchers=searchers[0],
        satisfied=sum(round(run.satisfied * run.searchers) for run in results) / sum(searchers),
        mean_probes=sum(probes) / sum(searchers),
        interval=interval(probes, searchers),
        run_means=[run.mean_probes for run in results],
        asks_per_probe=asks / max(1, sum(probes)),
        asks=asks,
        answers=sum(run.answers for run in results),
        rejected=dict(sum((Counter(run.rejected) for run in results), Counter[str]())),
        solo=sum(run.solo * run.searchers for run in results) / sum(searchers),
        bound=last.bound,
        seconds=round(seconds, 1),
    )
