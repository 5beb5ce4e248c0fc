"""Runs the live peer's own strategies and attacks, with function calls in place of sockets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from peer.errors import UsageError
from peer.rating import Rating
from peer.search import End, Search
from peer.strategies import STRATEGIES, Ask, Probe, Strategy, load_strategy
from tipoff.lab.baselines import BASELINES, RANKERS, Baseline, Committee
from tipoff.lab.parameters import split_settings
from tipoff.lab.population import Population
from tipoff.lab.trace.lines import AnyLine, EndLine, RunEncoder, TracedSearch, TraceFile, Tracer
from tipoff.lab.worlds import Scenario, World

# The simulator's only clock: a probe takes this long, and searchers work side by side.
PROBE_SECONDS = 1
# The conditions that need no sockets.
SIMULATED_CONDITIONS = ("loss", "churn")


@dataclass(frozen=True)
class Outcome:
    """One run, with an entry for each searcher."""

    probes: list[int]
    asks: list[int]
    satisfied: list[bool]


def load_method(name: str) -> type[Strategy] | type[Baseline]:
    """What `--strategy` names in the simulator: a peer's strategy, or a central baseline."""
    if name in BASELINES:
        return BASELINES[name]
    if split_settings(name)[0] in RANKERS:
        raise UsageError(f"{name} is a baseline for lists. Add --workload list.")
    if name not in STRATEGIES and ":" not in name:
        known = ", ".join([*STRATEGIES, *BASELINES])
        raise UsageError(f"There is no strategy called {name!r}. Use {known} or module:Class.")
    return load_strategy(name)


def has_committee(name: str) -> bool:
    return issubclass(load_method(name), Committee)


class Simulation:
    def __init__(
        self, scenario: Scenario, world: World, run: int, trace: TraceFile | None = None
    ) -> None:
        self.scenario = scenario
        self.world = world
        self.rng = scenario.rng("run", run)
        self.start = scenario.start(world, run)
        self.population = population = Population(scenario, world, self.start, run, self.rng)
        self.logs = population.logs
        searchers = self.start.searchers
        method = load_method(scenario.strategy)
        if issubclass(method, Baseline):
            baseline = method(population)
            self._committee = baseline.honest_committee
            strategies = [baseline.strategy(user) for user in searchers]
        else:
            self._committee = ()
            strategies = [method(self.logs[user], self.rng) for user in searchers]
        self.strategies = dict(zip(searchers, strategies, strict=True))
        self.waited = 0.0  # Seconds to satisfaction, summed.
        self.side_by_side = len(searchers)
        self._trace = trace
        if trace:
            trace.runs += 1
            self._encoder = RunEncoder(trace.runs, world, population.identify)
            trace.write(self._encoder.start(scenario))
        self.searches = {user: self._new_search(user) for user in searchers}

    def run(self) -> Outcome:
        try:
            for member in self._committee:
                for product in range(self.world.catalogue.size):
                    self.probe(member, product)
            load_schedule(self.scenario.schedule)(self, list(self.searches))
        except BaseException as error:
            self._record(EndLine(status="failed" if isinstance(error, Exception) else "cut short"))
            raise
        searches = self.searches.values()
        stopped = not self.scenario.blind and any(it.end is End.BUDGET for it in searches)
        self._record(EndLine(status="budget" if stopped else "finished"))
        return Outcome(
            [search.probes for search in searches],
            [search.asks for search in searches],
            [self._is_satisfied(user) for user in self.searches],
        )

    def step(self, user: int) -> bool:
        """Ask and then probe, as one atomic step. False means that the user's search has ended."""
        if self.scenario.network.churn and self.sits_out(user):
            return True
        probe = self.choose(user)
        if probe is not None:
            self.probe(user, probe.product)
        return probe is not None

    def sits_out(self, user: int) -> bool:
        """A searcher that is away lets its turn pass."""
        if away := self.searches[user].end is None and self.population.is_away(user):
            self.population.wait(PROBE_SECONDS / self.side_by_side)
        return away

    def choose(self, user: int) -> Probe | None:
        """Carry out the user's asks until it names a product or ends its search."""
        search, strategy, log = self.searches[user], self.strategies[user], self.logs[user]
        while isinstance(action := search.next(strategy, log), Ask):
            search.answered(answers := self.population.ask(user, action))
            strategy.answered(answers)
        if isinstance(action, Probe):
            return action
        self.side_by_side = max(1, self.side_by_side - 1)
        return None

    def probe(self, user: int, product: int) -> None:
        rating, search = self.world.judge(user, product), self.searches[user]
        self.population.wait(PROBE_SECONDS / self.side_by_side)
        if rating.good:
            # A bribe is best spent on someone who has just learned something worth passing on.
            self.population.offer_bribe(user)
            self.population.finds += 1
            if self.scenario.blind:
                rating = Rating(False, rating.grade, rating.scale)
        self.logs[user].record(product, rating)
        self.strategies[user].probed(product, rating.good)
        search.probed(product, rating.good)
        if rating.good and len(search.found) == search.want:
            self.waited += self.population.now

    def _new_search(self, user: int) -> Search:
        want, budget = self.scenario.wanted, self.scenario.budget
        if self._trace:
            return TracedSearch(want, budget, tracer=Tracer(user, self._record))
        return Search(want, budget)

    def _record(self, line: AnyLine) -> None:
        if self._trace:
            self._trace.write(self._encoder.encode(line, self.population.now))

    def _is_satisfied(self, user: int) -> bool:
        if not self.scenario.blind:
            return self.searches[user].satisfied
        # Section 5.1: with no test for good, a user spends its budget and keeps the best so far.
        ratings = self.logs[user].ratings
        probed = [product for product in ratings if not ratings[product].imported]
        probed.sort(key=lambda product: ratings[product].grade, reverse=True)
        wanted = self.scenario.wanted
        return len(self.world.likes[user].intersection(probed[:wanted])) == wanted


def at_random(simulation: Simulation, waiting: list[int]) -> None:
    """At each step a random unfinished searcher moves."""
    while waiting:
        place = int(simulation.rng.random() * len(waiting))
        if not simulation.step(waiting[place]):
            waiting[place] = waiting[-1]
            waiting.pop()


def round_robin(simulation: Simulation, waiting: list[int]) -> None:
    """Searchers take turns, and each sees the probes of those before it."""
    while waiting:
        waiting = [user for user in waiting if simulation.step(user)]


def in_rounds(simulation: Simulation, waiting: list[int]) -> None:
    """Section 4.3: everyone asks, and only then does anyone probe."""
    while waiting:
        away = set(filter(simulation.sits_out, waiting))
        present = (user for user in waiting if user not in away)
        chosen = {user: probe for user in present if (probe := simulation.choose(user))}
        for user, probe in chosen.items():
            simulation.probe(user, probe.product)
        waiting = [user for user in waiting if user in chosen or user in away]


def adversarial(simulation: Simulation, waiting: list[int]) -> None:
    """Each searcher runs alone to its end, the hardest to please first, so no search is shared."""
    simulation.side_by_side = 1
    for user in sorted(waiting, key=lambda user: len(simulation.world.likes[user])):
        while simulation.step(user):
            pass


# Who moves when. The paper leaves this to the environment, so no strategy has a say in it.
Schedule = Callable[[Simulation, list[int]], None]
SCHEDULES: Mapping[str, Schedule] = {
    "random": at_random,
    "round-robin": round_robin,
    "rounds": in_rounds,
    "adversarial": adversarial,
}


def load_schedule(name: str) -> Schedule:
    if name not in SCHEDULES:
        raise UsageError(f"There is no schedule called {name!r}. Use {', '.join(SCHEDULES)}.")
    return SCHEDULES[name]
