"""The list workload: what `tipoff suggest` and the page would show each member of a club."""

from collections.abc import Callable, Sequence
from functools import partial
from math import log2
from statistics import fmean

from msgspec import Struct

from peer.errors import UsageError
from peer.rating import Rating
from peer.strategies import STRATEGIES, Strategy, load_strategy
from tipoff.lab.baselines import RANKERS, load_ranker
from tipoff.lab.population import Population
from tipoff.lab.sim.report import BaseReport, Interval, interval
from tipoff.lab.worlds import Scenario, Start, World

PLACES = 10
_GAINS = [1 / log2(place + 2) for place in range(PLACES)]


class ListTotals(Struct, frozen=True):
    """One run. All but `coverage` are means over the club's lists."""

    precision: float
    ndcg: float
    junk: float
    filled: float
    coverage: float


class ListReport(BaseReport, frozen=True, kw_only=True):
    precision: float
    precision_interval: Interval | None
    ndcg: float
    ndcg_interval: Interval | None
    junk: float
    junk_interval: Interval | None
    coverage: float
    coverage_interval: Interval | None
    filled: float
    tuned: dict[str, float]


class ListSimulation:
    """The club and its hidden halves depend only on the seed and the run, so methods pair up."""

    def __init__(self, scenario: Scenario, world: World, run: int) -> None:
        draw = scenario.rng("start", run)
        self.club = club = world.club(draw.sample(range(len(world.likes)), scenario.honest(world)))
        users = list(range(len(club.likes)))
        start = Start([[] for _ in users], users)
        self.population = Population(scenario, club, start, run, scenario.rng("run", run))
        self.full: list[dict[int, Rating]] = []
        self.kept: list[dict[int, Rating]] = []
        for user in users:
            # A file's order is often by product, which would decide what a full shelf leaves out.
            ratings = list(club.history(user).items())
            draw.shuffle(ratings)
            self.full.append(dict(ratings))
            self.kept.append(dict(ratings[: len(ratings) // 2]))
            self._hold(user, self.full[user])
        ranker = load_ranker(scenario.strategy)
        self._rank: Callable[[int, int], Sequence[int]]
        if ranker:
            self._rank = ranker(self.population, validating=run < 0).rank
        else:
            self._rank = partial(self._suggest, load_strategy(scenario.strategy))

    def list_for(self, user: int) -> list[int]:
        """The user asks once, holding half of its ratings, while the others hold all of theirs."""
        self._hold(user, self.kept[user])
        self.population.renew_liars()
        ranked = dict.fromkeys(self._rank(user, PLACES)[:PLACES])
        listed = list(filter(self.population.logs[user].is_open, ranked))
        self._hold(user, self.full[user])
        return listed

    def run(self) -> ListTotals:
        likes, fans = self.club.likes, self.club.fans
        ever: set[int] = set()
        scores = []
        for user, kept in enumerate(self.kept):
            listed, hidden = self.list_for(user), likes[user].difference(kept)
            gains = [_GAINS[place] for place, each in enumerate(listed) if each in hidden]
            ndcg = sum(gains) / sum(_GAINS[: len(hidden)]) if hidden else 0
            # A hidden like is in nobody's log, so it does not save a product from being junk.
            junk = sum(fans[each] == (each in hidden) for each in listed)
            scores.append((len(gains) / PLACES, ndcg, junk / PLACES, len(listed) / PLACES))
            ever.update(listed)
        precision, ndcg, junk_share, filled = map(fmean, zip(*scores, strict=True))
        return ListTotals(precision, ndcg, junk_share, filled, len(ever) / self.club.catalogue.size)

    def _suggest(self, method: type[Strategy], user: int, count: int) -> list[int]:
        """The calls of `Node.survey` and `Suggest`, on a peer that has just imported its log."""
        population = self.population
        strategy = method(population.logs[user], population.rng)
        for ask in strategy.survey():
            strategy.answered(population.ask(user, ask))
        return [probe.product for probe in strategy.rank(count)]

    def _hold(self, user: int, ratings: dict[int, Rating]) -> None:
        self.population.logs[user].reset(self.club.catalogue, ratings, set())


def check_lists(scenario: Scenario) -> None:
    name = scenario.strategy
    if ranker := load_ranker(name):
        ranker.check()
    elif name in STRATEGIES or ":" in name:
        load_strategy(name)
    else:
        known = ", ".join([*STRATEGIES, *RANKERS])
        raise UsageError(f"No strategy called {name!r} makes lists. Use {known} or module:Class.")


def list_totals(scenario: Scenario, world: World, run: int) -> ListTotals:
    return ListSimulation(scenario, world, run).run()


def summarise_lists(
    scenario: Scenario, world: World, totals: Sequence[ListTotals], tuned: dict[str, float]
) -> ListReport:
    figures: dict[str, object] = {"filled": fmean(run.filled for run in totals)}
    for name in ("precision", "ndcg", "junk", "coverage"):
        values = [getattr(run, name) for run in totals]
        figures[name] = fmean(values)
        figures[f"{name}_interval"] = interval(values, [1] * len(values), most=1.0)
    return ListReport.of(scenario, world, [run.precision for run in totals], tuned=tuned, **figures)
