"""The fleet workload: runners arrive, search once and exit, while servers die, recover and flap."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import replace

from peer.rating import AFTER_FAILURE, BAD, Rating
from peer.search import Search
from peer.strategies import Ask, Probe, Strategy, load_strategy
from tipoff.lab.population import Population
from tipoff.lab.sim.report import BaseReport, Interval, interval
from tipoff.lab.worlds import Scenario, Start, World

ARRIVAL_SECONDS = 5
PROBE_SECONDS = 0.01
# The deviation of a generated server's time, as a share. A file's times are taken as they are.
JITTER = 0.05
# A flapping server goes up or down before one arrival in this many, on average.
FLAP_ARRIVALS = 5
# The first runners have nobody to learn from, so the share that chooses well leaves them out.
PIONEERS = 20
QUICKEST = 3
# Probes of a dead favourite are counted for this many runners.
AFTER_DEATH = 40


class FleetTotals(Struct, frozen=True, kw_only=True):
    """One run."""

    searchers: int
    probes: int
    asks: int
    satisfied: float
    median_cost: float
    quickest: float
    busiest: float
    flapping: float
    dead_probes: list[int]  # For each death.
    found_again: list[
        int
    ]  # For each recovery, the runners until one chose that server, if one did.


class FleetReport(BaseReport, frozen=True, kw_only=True):
    lowest: bool
    mean_probes: float
    interval: Interval | None
    asks_per_probe: float
    satisfied: float
    median_cost: float | None
    median_cost_interval: Interval | None
    quickest: float
    busiest: float
    flapping: float | None
    dead_probes: float | None
    found_again: float | None


class _Fleet(Population):
    """Only those who have arrived are members. A keeper answers for those who have exited."""

    def __init__(self, scenario: Scenario, world: World, run: int) -> None:
        users = list(range(len(world.likes)))
        start = Start([[] for _ in users], users)
        super().__init__(scenario, world, start, run, scenario.rng("run", run))
        self.oracle.clock = lambda: self.now
        self._present: list[int] = []
        self._reported: dict[int, None] = {}  # The latest last.
        self._refreshing: list[int] = []
        self._liars = 0

    def arrive(self, user: int) -> None:
        """Liars come just before it, as many as keep up their share."""
        honest, liars = len(self.logs), len(self.members) - len(self.logs)
        due = math.ceil(liars * (len(self._present) - self._liars + 1) / honest)
        while self._liars < (liars if self.scenario.fleet.liars_first else due):
            self._present.append(liar := honest + self._liars)
            self._liars += 1
            self.responders[liar].shelf(self.members[user])  # A shelf may be dated just once.
            self.note_report(liar)
            if getattr(self.responders[liar], "refreshes", False):
                self._refreshing.append(liar)
        self._present.append(user)

    def note_report(self, member: int) -> None:
        self._reported.pop(member, None)
        self._reported[member] = None

    def draw(self, user: int, ask: Ask) -> list[int]:
        count = min(ask.strangers + 1, len(self._present)) if ask.strangers else 0
        drawn = [it for it in self.rng.sample(self._present, count) if it != user][: ask.strangers]
        # Liars who refresh their shelves can always be the last to have done so.
        latest = dict.fromkeys(
            self.rng.sample(self._refreshing, min(ask.latest, len(self._refreshing)))
        )
        for member in reversed(self._reported):
            if len(latest) == ask.latest:
                break
            if member != user:
                latest[member] = None
        return list(dict.fromkeys([*drawn, *latest]))


class FleetSimulation:
    """The order of arrival and the flapping depend only on the seed and the run."""

    def __init__(self, scenario: Scenario, world: World, run: int) -> None:
        self.scenario = scenario
        self.fleet = _Fleet(scenario, world, run)
        self.searches: list[Search] = []  # These three are in the order of arrival.
        self.chosen: list[int | None] = []
        self.costs: list[float] = []
        self.ranks: list[float] = []  # How many steady servers would have cost that runner less.
        self.deaths: dict[int, int] = {}  # The server that died before each of these arrivals.
        self._rng = scenario.rng("start", run)
        self._order = self._rng.sample(range(len(world.likes)), len(world.likes))
        self._method = load_strategy(scenario.strategy)
        self.flapping = frozenset(self.fleet.oracle.costs(0)[1][: scenario.fleet.flapping])

    def run(self) -> FleetTotals:
        together = self.scenario.fleet.together
        for first in range(0, len(self._order), together):
            users = self._order[first : first + together]
            for arrival, user in enumerate(users, first):
                self._change_servers(arrival)
                self.fleet.wait(ARRIVAL_SECONDS)
                self.fleet.arrive(user)
            self._search(users)
        return self._totals()

    def _change_servers(self, arrival: int) -> None:
        options, oracle = self.scenario.fleet, self.fleet.oracle
        down = oracle.down ^ {
            it for it in sorted(self.flapping) if self._rng.random() * FLAP_ARRIVALS < 1
        }
        if options.recovery and arrival - options.recovery in self.deaths:
            down -= {self.deaths[arrival - options.recovery]}
        between = max(1, len(self._order) // (options.deaths + 1))
        if arrival % between == 0 and len(self.deaths) < options.deaths:
            recent = Counter(self.chosen[-PIONEERS:]).most_common()
            spared = down | self.flapping
            for server in [it for it, _ in recent if it is not None and it not in spared][:1]:
                self.deaths[arrival] = server
                down |= {server}
        oracle.down = down

    def _search(self, users: list[int]) -> None:
        """These runners take turns to probe."""
        scenario, fleet = self.scenario, self.fleet
        lowest = scenario.fleet.lowest
        searches = {
            user: Search(scenario.wanted, scenario.budget, retry=True, lowest=lowest)
            for user in users
        }
        waiting = [(it, searches[it], self._method(fleet.logs[it], fleet.rng)) for it in users]
        while waiting:
            waiting = [each for each in waiting if self._step(*each)]
        for user, search in searches.items():
            ratings = fleet.logs[user].ratings
            chosen = min(search.found, key=lambda it: ratings[it].grade, default=None)
            costs = fleet.oracle.costs(user)[0]
            cost = math.inf if chosen is None else costs[chosen]
            cheaper = (it < cost and server not in self.flapping for server, it in enumerate(costs))
            self.searches.append(search)
            self.chosen.append(chosen)
            self.costs.append(cost)
            self.ranks.append(math.inf if chosen is None else sum(cheaper))

    def _step(self, user: int, search: Search, strategy: Strategy) -> bool:
        fleet, log = self.fleet, self.fleet.logs[user]
        fleet.wait(PROBE_SECONDS)
        search.now = fleet.now
        while isinstance(action := search.next(strategy, log), Ask):
            search.answered(answers := fleet.ask(user, action))
            strategy.answered(answers)
        if not isinstance(action, Probe):
            return False
        cost = fleet.oracle.costs(user)[0][action.product]
        if not self.scenario.fleet.costs:
            cost *= fleet.rng.lognormvariate(0, JITTER)
        rating = Rating(True, cost, "cost") if cost < math.inf else BAD
        if action.disputed:
            rating = replace(rating, earlier=AFTER_FAILURE)
        log.record(action.product, rating.as_measurement(fleet.now))
        fleet.note_report(user)
        strategy.probed(action.product, rating.good)
        search.probed(action.product, rating.good)
        return True

    def _totals(self) -> FleetTotals:
        searches, chosen, ids = self.searches, self.chosen, self.fleet.world.catalogue.ids
        recovery = self.scenario.fleet.recovery
        watched = min(AFTER_DEATH, recovery or AFTER_DEATH)
        later = (
            (server, chosen[arrival + recovery :])
            for arrival, server in self.deaths.items()
            if recovery
        )
        loads = Counter(it for it in chosen if it is not None)
        return FleetTotals(
            searchers=len(searches),
            probes=sum(it.probes for it in searches),
            asks=sum(it.asks for it in searches),
            satisfied=fmean(len(it.found) >= self.scenario.wanted for it in searches),
            median_cost=median(self.costs),
            quickest=fmean(it < QUICKEST for it in self.ranks[PIONEERS:] or self.ranks),
            busiest=max(loads.values(), default=0) / len(chosen),
            flapping=fmean(it in self.flapping for it in chosen),
            dead_probes=[
                sum(ids[server] in it.tried for it in searches[arrival : arrival + watched])
                for arrival, server in self.deaths.items()
            ],
            found_again=[after.index(server) + 1 for server, after in later if server in after],
        )


def fleet_totals(scenario: Scenario, world: World, run: int) -> FleetTotals:
    return FleetSimulation(scenario, world, run).run()


def summarise_fleet(scenario: Scenario, world: World, totals: Sequence[FleetTotals]) -> FleetReport:
    probes, searchers = [run.probes for run in totals], [run.searchers for run in totals]
    costs = [run.median_cost for run in totals]
    served = max(costs) < math.inf
    dead_probes = [count for run in totals for count in run.dead_probes]
    found_again = [count for run in totals for count in run.found_again]
    return FleetReport.of(
        scenario,
        world,
        costs if scenario.fleet.lowest and served else [it.probes / it.searchers for it in totals],
        lowest=scenario.fleet.lowest,
        mean_probes=sum(probes) / sum(searchers),
        interval=interval(probes, searchers),
        asks_per_probe=sum(run.asks for run in totals) / max(1, sum(probes)),
        satisfied=fmean(run.satisfied for run in totals),
        median_cost=fmean(costs) if served else None,
        median_cost_interval=interval(costs, [1] * len(costs)) if served else None,
        quickest=fmean(run.quickest for run in totals),
        busiest=fmean(run.busiest for run in totals),
        flapping=fmean(run.flapping for run in totals) if scenario.fleet.flapping else None,
        dead_probes=fmean(dead_probes) if dead_probes else None,
        found_again=median(found_again) if found_again else None,
    )
