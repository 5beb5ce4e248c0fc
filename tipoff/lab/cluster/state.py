"""What is known of a cluster, from its test peers' updates, and the results drawn from that.

The controller has one for progress, results and the dashboard. So has each worker of liars, for
the oracle.
"""

import time
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from msgspec import Struct, structs

from peer.events import Asked, ProtocolErrorEvent
from peer.ratings import RatingLog
from peer.shelf import Member
from tipoff.lab.cluster.messages import (
    Finished,
    Lying,
    NetworkState,
    Observed,
    Probed,
    Ready,
    RunPlan,
    Traffic,
    Update,
)
from tipoff.lab.network import Conditions, Timeline, liar_place
from tipoff.lab.sim.report import RunTotals
from tipoff.lab.theory import solo_probes, theorem_bound
from tipoff.lab.trace.lines import Who
from tipoff.lab.worlds import Start, World

RECENT_PROBES = 256
EARLIER_RUNS = 12

# Whose word a probe followed. "guest" is a member who joined by hand.
Source = Literal["nobody", "honest", "liar", "guest"]
# "budget": some searcher spent its budget. "cut short": some searcher never ended its search.
Status = Literal["starting", "searching", "finished", "budget", "cut short", "failed"]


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
    status: Status = "finished"
    failure: str | None = None
    absent: int = 0  # Searchers of earlier runs whose peers have taken no part in this one.
    networks: list[str] = []  # Each that the search has met.
    seconds: float = 0  # From the start of the search to its latest probe.
    mean_seconds: float | None = None  # To satisfaction, among those who are satisfied.
    messages: int = 0
    bytes: int = 0

    def ended(self) -> Self:
        """As it will stay, now that another run has taken its place."""
        return structs.replace(self, status="cut short") if self.status == "searching" else self


@dataclass
class SearcherState:
    probes: int = 0
    found: int = 0
    finished: bool = False
    adviser: Member | None = None  # Whose tip led to its latest find.
    ended: bool = False  # By itself, whereas one that goes offline is only `finished`.
    seconds: float | None = None  # When it was satisfied.


@dataclass
class RunState:
    plan: RunPlan
    start: Start
    timeline: Timeline
    began: float | None = None  # When the search did, by the monotonic clock.
    failure: str | None = None
    lying: set[Member] = field(default_factory=set)  # The liars that are ready.
    networks: list[str] = field(default_factory=list)
    seconds: float = 0
    messages: int = 0
    bytes: int = 0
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

    def begin_search(self) -> None:
        self.began = time.monotonic() - self.seconds
        self.timeline = self.plan.scenario.timeline(self.plan.run)

    @property
    def elapsed(self) -> float:
        return 0 if self.began is None else time.monotonic() - self.began

    @property
    def is_counting(self) -> bool:
        """A run's figures are of its search alone, so they are the same wherever they are shown."""
        return self.began is not None and not self.done

    @property
    def done(self) -> bool:
        ended = self.began is not None and all(it.finished for it in self.searchers.values())
        return ended or self.failure is not None

    @property
    def status(self) -> Status:
        if self.failure:
            return "failed"
        if not self.done:
            return "starting" if self.began is None else "searching"
        scenario = self.plan.scenario
        unsatisfied = [it for it in self.searchers.values() if it.found < scenario.wanted]
        if not self.searchers or not all(it.ended for it in unsatisfied):
            return "cut short"
        return "budget" if any(it.probes == scenario.budget for it in unsatisfied) else "finished"


class ClusterState:
    def __init__(self, world: World, plan: RunPlan) -> None:
        self.world = world
        self.users: dict[Member, int] = {}
        self.logs = [RatingLog(world.catalogue) for _ in world.likes]
        self.liars: dict[Member, str] = {}
        self.places: dict[Member, int] = {}
        self._ever_liars: dict[Member, Who] = {}  # Past and present: a tip outlasts its author.
        self.begin(plan)

    def begin(self, plan: RunPlan) -> None:
        scenario = plan.scenario
        self.run = RunState(plan, scenario.start(self.world, plan.run), scenario.timeline(plan.run))
        self._searching = frozenset(self.run.start.searchers)
        self._liars_counted = False

    def is_ready(self, online: set[int]) -> bool:
        return self.run.ready >= online and self.run.lying >= self.liars.keys()

    def apply(self, update: Update) -> None:
        run = self.run
        if isinstance(update, Lying):
            self.liars[update.key] = update.attack
            self.places[update.key] = liar_place(update.number)
            self._ever_liars[update.key] = Who("liar", update.number, update.attack)
            self._liars_counted = False
        if getattr(update, "run", None) != run.plan.run or run.failure:
            return
        match update:
            case Lying(key=key):
                run.lying.add(key)
            case Ready():
                self._ready(update)
            case Finished(user=user):
                run.searchers[user].finished = run.searchers[user].ended = True
            case Traffic():
                run.messages += update.messages
                run.bytes += update.bytes
            case Observed(event=Asked(members=members, answered=answered)):
                run.asks += members
                run.answers += answered
            case Observed(event=ProtocolErrorEvent(cause=cause)) if run.is_counting:
                run.rejected[cause.value] += 1
            case Observed(user=user, event=Probed() as probed):
                self._probed(user, probed)

    def identify(self, member: Member) -> Who:
        if member in self.users:
            return Who("honest", self.users[member])
        return self._ever_liars.get(member, Who("guest"))

    def source(self, adviser: Member | None) -> Source:
        return "nobody" if adviser is None else self.identify(adviser).role

    def network(self) -> NetworkState:
        """Until the search begins only NAT applies, so that peers are soon ready for it."""
        run, conditions = self.run, self.run.plan.scenario.network
        seed, timeline, now = (run.plan.scenario.seed, run.plan.run), run.timeline, run.elapsed
        if run.began is None:
            return NetworkState(Conditions(nat=conditions.nat), seed)
        if conditions.describe() not in run.networks[-1:] and not run.done:
            run.networks.append(conditions.describe())
        churning = self.places.values() if conditions.churn else ()
        away = frozenset(place for place in churning if timeline.is_away(place, now))
        windows = timeline.is_on("partition", now), timeline.is_on("outage", now)
        return NetworkState(conditions, seed, away, *windows)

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
        times = [it.seconds for it in run.searchers.values() if it.seconds is not None]
        absent = self._searching.intersection(self.users.values()).difference(run.searchers)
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
            status=run.status,
            failure=run.failure,
            absent=0 if run.began is None else len(absent),
            networks=list(run.networks),
            seconds=run.seconds,
            mean_seconds=sum(times) / len(times) if times else None,
            messages=run.messages,
            bytes=run.bytes,
        )

    def totals(self) -> RunTotals:
        run = self.run
        searchers = run.searchers.values()
        return RunTotals(
            spent=Counter(it.probes for it in searchers),
            asks=run.asks,
            answers=run.answers,
            satisfied=run.satisfied,
            waited=sum(it.seconds or 0 for it in searchers),
            messages=run.messages,
            solo=self.result().solo,
            bytes=run.bytes,
            rejected=run.rejected.copy(),
        )

    def _probed(self, user: int, probed: Probed) -> None:
        run, source = self.run, self.source(probed.adviser)
        self.logs[user].record(probed.product, probed.rating)
        run.recent.append((user, probed))
        run.tried[source] += 1
        run.seconds = round(run.elapsed, 3)
        if probed.rating.good:
            run.found[source] += 1
            run.searchers[user].adviser = probed.adviser
        if not self._liars_counted:
            run.faced |= Counter(self.liars.values())
            self._liars_counted = True
        self._count(user, 1, probed.rating.good)

    def _ready(self, ready: Ready) -> None:
        """A peer that restarts has its log, which may be a probe ahead of its reports."""
        self.users[ready.key] = self.places[ready.key] = ready.user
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
            progress.seconds = run.seconds
            run.milestones.append(run.probes)
        progress.probes += probes
        progress.found += found
