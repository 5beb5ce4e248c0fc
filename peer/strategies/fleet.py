"""What `trust` does in a search for measurements, such as a runner's for a server.

It reads shelves afresh for each search and saves nothing, because servers change. Every member has
one vote, whatever it claims, and loses it once this runner's own probes contradict it.
"""

import math
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from peer import limits
from peer.ratings import RatingLogView
from peer.reports import FLAPPING, RETRY_AFTER, WITNESSES, Floats, Mask, Reports
from peer.shelf import Member, Shelf
from peer.strategies.base import Answer, Ask, Goal, Probe

# For each probe. It leaves room under 40 for the steps of the paper's algorithm.
ASKS = 39
# Of those, for the members who reported last. They bring news of failures in a fleet of any size.
LATEST_ASKS = 24
SHELVES = 256
# What is left of a member's vote for each verdict that this runner has found to be wrong.
CONTRADICTED = 0.05

# Looking for any server that works.
LEAST_EXPLORING = 0.03  # The chance that a first probe is random, however few servers work.
PATIENCE = 6  # After so many advised probes have failed, half of the probes are random.
MOST_EXPLORING = 0.75
SUSPICION = 0.01  # What is left of a server's votes if its latest report is a failure.
DOUBT = 0.75  # Once advice has failed or run out, this share of it ignores reports of failure.
MOST_AVOIDANCE = 0.75  # A random probe of a reported server is drawn again at most this often.

# Looking for the lowest cost. These were tuned on the first PlanetLab file.
# Two costs are alike within a share of this runner's own, plus a share of its lowest.
ALIKE = (0.05, 0.3)
UNCOMPARED = 0.2  # The weight of a member that has measured nothing that this runner has.
MOST_GAIN = 1.5  # In e-folds of cost. No claim, however low, promises more.
LEAST_GAIN = 0.04  # Of a server's reporters, on average.
OPTIMISM = 0.3  # For a server that few have measured, at about this runner's lowest cost.
CURIOSITY = 6  # Advice must promise this many times the gain of a random probe.
SETTLED = 300  # With so many shelves, half of all last probes are random. With fewer, more are.
# Failure reports can keep this many of the quickest servers from a probe. More are put to the test.
MOST_SUSPECTS = 2


class FleetSearch:
    def __init__(self, log: RatingLogView, rng: Random, goal: Goal) -> None:
        self.began = goal.began
        self.asking: Ask | None = None
        self._log = log
        self._rng = rng
        self._shelves: dict[Member, Shelf] = {}
        self._drawn: set[Member] = set()  # In a uniform sample.
        self._overlap = 1.0  # The share of the latest members that were also drawn.
        self._whole_swarm = False  # The last sample was of everyone.
        self._reports = Reports((), goal.now)
        self._asks = self._first_asks(goal)
        self._stale = False  # The shelves have changed since `_reports` was made.
        self._advised: set[int] = set()
        self._suspects: set[int] = set()  # Those that were probed despite reports of failure.
        self._failed: set[int] = set()

    def next(self, goal: Goal) -> Ask | Probe | None:
        self.asking = next(self._asks, None)
        if self.asking:
            return self.asking
        if self._stale:
            self._reports, self._stale = Reports(self._shelves.values(), goal.now), False
        view = _View(self._reports, self._log, self._votes())
        probe = self._quickest(view, goal) if goal.lowest else self._working(view, goal)
        if probe:
            self._advised.add(probe.product)
        return probe or self._explore(view)

    def answered(self, answers: Sequence[Answer]) -> None:
        ask, self.asking, self._stale = self.asking, None, True
        members = [answer.member for answer in answers]
        if ask and ask.strangers:
            self._drawn.update(members)
            self._whole_swarm = len(members) < ask.strangers
        elif members:
            self._overlap = (len(self._drawn.intersection(members)) + 0.5) / (len(members) + 0.5)
        for answer in answers:
            if answer.shelf is not None:
                self._shelves.pop(answer.member, None)
                self._shelves[answer.member] = answer.shelf
        for member in list(self._shelves)[:-SHELVES]:
            self.drop(member)

    def probed(self, product: int, good: bool, goal: Goal) -> None:
        if not good:
            self._failed.add(product)
            # With a server in hand, it has read enough. Otherwise others may have found one since.
            if not (goal.lowest and self._advised - self._failed):
                self._asks = self._round(ASKS, LATEST_ASKS // 4)

    def drop(self, member: Member) -> None:
        self._shelves.pop(member, None)
        self._drawn.discard(member)
        self._stale = True

    def _first_asks(self, goal: Goal) -> Iterator[Ask]:
        """A search for the lowest cost spends its whole budget, so it can ask in advance."""
        probes = min(goal.budget or 4, limits.ASKS_PER_STEP // ASKS) if goal.lowest else 1
        return self._round(ASKS * probes, min(LATEST_ASKS * probes, RETRY_AFTER))

    def _round(self, count: int, latest: int) -> Iterator[Ask]:
        yield Ask("shelf", strangers=count - latest)
        if not self._whole_swarm:
            yield Ask("shelf", latest=latest)

    def _votes(self) -> Floats:
        """Anyone can be among the latest, so that earns only the chance of having been drawn."""
        return np.array([1 if it in self._drawn else self._overlap for it in self._shelves], float)

    def _working(self, view: "_View", goal: Goal) -> Probe | None:
        """A server drawn by its votes, so that runners spread, and liars waste only their share."""
        reports, rng = view.reports, self._rng
        votes = reports.by_server(view.weight[reports.member] * _preferences(reports))
        failures = len(self._failed & self._advised)
        if self._failed:
            exploring = min(failures / (failures + PATIENCE), MOST_EXPLORING)
        else:
            exploring = self._spreading(view, votes)
        votes *= view.open
        believed = votes * ~view.down * 0.5**view.strikes * SUSPICION**view.witnesses
        if not ((failures or not believed.any()) and rng.random() < DOUBT):
            votes = believed
        # What is left of contradicted members' votes is worth less than a random probe.
        if (
            rng.random() < exploring
            or votes.sum() <= rng.random() * CONTRADICTED * len(view.weight) / 4
        ):
            return None
        # Liars who scatter their votes lose by the square. Until then, less used servers gain.
        chances = votes**2 if failures else votes * (2 - votes / votes.max())
        [server] = rng.choices(range(len(chances)), chances.tolist())
        return self._advice(view, server, view.weight[reports.member] * reports.good)

    def _spreading(self, view: "_View", votes: Floats) -> float:
        """The chance of a random first probe. It is high if most servers work and few are known."""
        working, failing = votes.clip(max=1).sum(), np.count_nonzero(votes == 0)
        likely = (working + 1) / (working + failing + 2)
        unknown = likely * view.unreported
        return float(max(LEAST_EXPLORING, likely**2 * unknown / (unknown + working + 1e-9)))

    def _quickest(self, view: "_View", goal: Goal) -> Probe | None:
        """The server that promises most, by members whose costs are like this runner's."""
        reports, rng = view.reports, self._rng
        if not np.isfinite(reports.cost).any():
            return self._working(view, goal)
        last = 2 < goal.probes + 1 == goal.budget
        if last and rng.random() * (SETTLED + reports.members) < SETTLED:
            return None
        comparison = _Comparison(view)
        believed = comparison.promise(view.strikes) * ~view.down
        if goal.probes and not self._suspects & self._failed:
            promise = comparison.promise(np.zeros_like(view.strikes))
            suspect = view.down | (view.strikes >= FLAPPING)
            better = suspect & (promise > believed.max()) & comparison.improves
            if np.count_nonzero(better) > MOST_SUSPECTS:
                believed = promise * better
                self._suspects.add(int(reports.products[believed.argmax()]))
        if not believed.any():
            return self._working(view, goal) if not np.isfinite(view.lowest) else None
        tied = np.flatnonzero(believed == believed.max())
        return self._advice(view, int(rng.choice(tied.tolist())), comparison.weight * reports.good)

    def _advice(self, view: "_View", server: int, weights: Floats) -> Probe:
        reports = view.reports
        rows = reports.server == server
        adviser = list(self._shelves)[reports.member[(weights * rows).argmax()]]
        good, asked = np.count_nonzero(rows & reports.good), np.count_nonzero(rows)
        why = f"it worked for {good} of {asked} members who tried it"
        return Probe(int(reports.products[server]), why, adviser)

    def _explore(self, view: "_View") -> Probe | None:
        """It leans away from reported servers only as far as they cover the catalogue.

        A short list would save nothing if true, and if false could name every good server.
        """
        log, products = self._log, view.reports.products
        avoidance = min(len(products) / max(1, log.catalogue.size), MOST_AVOIDANCE)
        avoided = dict.fromkeys(products.tolist(), avoidance)
        if len(self._failed) < 2:
            avoided |= dict.fromkeys(products[view.down].tolist(), 1)
        for _ in range(16):
            if (product := log.random_open(self._rng)) is None:
                return None
            if self._rng.random() >= avoided.get(product, 0):
                break
        return Probe(product, "picked at random")


class _View:
    """The reports, in the light of this runner's own verdicts."""

    def __init__(self, reports: Reports, log: RatingLogView, votes: Floats) -> None:
        self.reports = reports
        products = reports.products.tolist()
        self.open: Mask = np.fromiter(map(log.is_open, products), bool, len(products))
        self.unreported = max(0, log.catalogue.size - len(log.catalogue.retired) - len(products))
        self.costs: dict[int, float] = {}  # Its own, by server.
        own = np.full(len(products), -1)
        for server in np.flatnonzero(~self.open).tolist():
            if rating := log.ratings.get(products[server]):
                own[server] = rating.good
                if rating.good and rating.cost is not None:
                    self.costs[server] = rating.cost
        measured = (it.cost for it in log.ratings.values() if it.good and it.cost is not None)
        self.lowest = min(measured, default=math.inf)
        credit = CONTRADICTED ** reports.by_member(own[reports.server] == ~reports.good)
        self.weight: Floats = votes * credit  # By member.
        self.witnesses, self.strikes = reports.witnesses(credit), reports.strikes(credit)
        self.down: Mask = self.witnesses >= WITNESSES


class _Comparison:
    """What each report says of this runner's cost, given how alike its author's other costs are."""

    def __init__(self, view: _View) -> None:
        self._view = view
        reports = view.reports
        measured = np.isfinite(reports.cost)
        lowest = view.lowest if view.lowest < math.inf else np.median(reports.cost[measured])
        self._lowest = max(lowest, 1e-12)
        likeness, distance = np.zeros(reports.members), np.zeros(reports.members)
        compared = np.zeros(reports.members, bool)
        for server, cost in view.costs.items():
            rows = measured & (reports.server == server)
            members, gaps = reports.member[rows], abs(reports.cost[rows] - cost)
            width = ALIKE[0] * cost + ALIKE[1] * self._lowest
            alike = (1 + (gaps / width) ** 2) ** -2 + 1e-3
            # Against the server's other reporters: to agree says little where all agree.
            likeness[members] += np.log(alike * (len(alike) + 3) / (alike.sum() + 0.6))
            distance[members] = np.maximum(distance[members], gaps)
            compared[members] = True
        weight = np.exp(likeness - likeness.max()) * np.where(compared, 1, UNCOMPARED) * view.weight
        self.weight: Floats = (weight / max(weight.mean(), 1e-300))[reports.member]  # By row.
        self._expected = reports.cost + 0.4 * distance[reports.member]
        self.improves: Mask = reports.by_server(self._expected < self._lowest) > 0

    def promise(self, strikes: Floats) -> Floats:
        """For each server, the gain that members promise, or 0 if a random probe promises more.

        Two strikes double a server's cost.
        """
        view, reports, weight = self._view, self._view.reports, self.weight
        penalty = (2 ** (strikes / 2))[reports.server] / self._lowest
        ratio = (self._expected * penalty).clip(1e-9, 1e9)
        gains = (-np.log(ratio)).clip(0, MOST_GAIN) / 2 * view.open[reports.server]
        gains /= np.maximum(1, reports.by_member(gains) / 2)[reports.member]
        reporters, gain = reports.by_server(weight), reports.by_server(weight * gains)
        at_random = ((gain / (reporters + 1)).sum() + 0.3) / (
            (reporters / (reporters + 1)).sum() + 1
        )
        unknown = view.unreported / (view.unreported + len(reporters))
        # Members who tried the server on others' word, and gained nothing, count against it.
        gain *= np.sqrt(reports.by_server(weight * (gains > 0)) / (reporters + 1e-9))
        if view.lowest < math.inf:
            near = reports.by_server(
                weight / (1 + (reports.cost * penalty / 0.7).clip(max=1e9) ** 3)
            )
            gain += OPTIMISM * near / reports.by_server() ** 2
            gain *= gain > LEAST_GAIN * unknown * (reporters + 0.3)
        return np.where(view.open & (gain > CURIOSITY * unknown * at_random), gain, 0)


def _preferences(reports: Reports) -> Floats:
    """Each member's one vote, split among its successes. Those that cost it least get most."""
    lowest = reports.least_by_member(reports.cost)[reports.member]
    comparable = np.isfinite(reports.cost) & (reports.cost > 0)
    shares = np.divide(lowest, reports.cost, reports.good.astype(float), where=comparable) ** 2
    return shares / np.maximum(1, reports.by_member(shares))[reports.member]
