"""Whom a runner asks, and which server it probes next.

It reads shelves afresh for each search and saves nothing, because servers change. Every member has
one vote, whatever it claims, and loses it once this runner's own probes contradict it.
"""

import math
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from msgspec.structs import replace

from peer.ratings import RatingLogView
from peer.reports import FLAPPING, RETRY_AFTER, Floats, Reports
from peer.shelf import Member, Shelf
from peer.strategies.base import Answer, Ask, Goal, Probe
from peer.strategies.fleet.evidence import CONTRADICTED, CostForecast, Evidence

# For each probe. It leaves room under 40 for the steps of the paper's algorithm.
ASKS = 39
# Of the first, for the members who reported last. They bring news of failures in any large fleet.
LATEST_ASKS = 24
SHELVES = 256
# A random probe that lands on a reported server is drawn again at most this often.
MOST_AVOIDANCE = 0.75
# Reports of failure can keep from a probe this many servers that have worked lately. More are
# tested, which keeps their successes recent if the reports are false.
MOST_SUSPECTS = 2
LATELY_SECONDS = 300

# Looking for any server that works.
LEAST_EXPLORING = 0.03  # The chance that a first probe is random, however few servers work.
PATIENCE = 6  # After so many advised probes have failed, half of the probes are random.
MOST_EXPLORING = 0.75
SUSPICION = 0.01  # What is left of a server's votes if its latest report is a failure.
DOUBT = 0.75  # Once advice has failed or run out, this share of it ignores reports of failure.

# Looking for the lowest cost. With so many shelves, half of all last probes are random.
SETTLED = 300


class FleetSearch:
    def __init__(self, log: RatingLogView, rng: Random, goal: Goal) -> None:
        self.began = goal.began
        self.asking: Ask | None = None
        self._log = log
        self._rng = rng
        self._credulity = rng.random()
        self._shelves: dict[Member, Shelf] = {}
        self._reports: Reports | None = None  # Of those shelves.
        self._drawn: set[Member] = set()  # In a uniform sample.
        self._overlap = 1.0  # The share of the latest members that were also drawn.
        self._whole_swarm = False  # The last sample was of everyone.
        # A search for the lowest cost spends its whole budget, so it can ask in advance.
        self._asked_for = min(goal.budget or 4, SHELVES // ASKS) if goal.lowest else 1  # Probes.
        latest = min(LATEST_ASKS * self._asked_for, RETRY_AFTER)
        self._asks = self._round(ASKS * self._asked_for, latest)
        self._wants_news = False  # A probe has failed, and others may have found a server since.
        self._advised: set[int] = set()
        self._tested: set[int] = set()  # Those that were probed despite reports of failure.
        self._failed: set[int] = set()

    def next(self, goal: Goal) -> Ask | Probe | None:
        if self._wants_news and goal.probes >= self._asked_for:
            self._asks = self._round(ASKS, LATEST_ASKS // 4)
            self._asked_for, self._wants_news = self._asked_for + 1, False
        self.asking = next(self._asks, None)
        if self.asking:
            return self.asking
        reports = self._reports = self._reports or Reports(self._shelves.values(), goal.now)
        # Anyone can be among the latest, so that earns only the chance of having been drawn.
        votes = [1 if member in self._drawn else self._overlap for member in self._shelves]
        evidence = Evidence(reports, self._log, goal, np.array(votes, float), self._credulity)
        by_cost = goal.lowest and np.isfinite(reports.cost).any()
        probe = self._quickest(evidence, goal) if by_cost else self._working(evidence)
        if probe:
            self._advised.add(probe.product)
        probe = probe or self._explore(evidence)
        return probe and replace(
            probe, disputed=probe.product in reports.products[evidence.disputed]
        )

    def answered(self, answers: Sequence[Answer]) -> None:
        ask, self.asking, self._reports = self.asking, None, None
        members = [answer.member for answer in answers]
        if ask and ask.strangers:
            self._drawn.update(members)
            self._whole_swarm = len(members) < ask.strangers
        else:
            self._overlap = (len(self._drawn.intersection(members)) + 0.5) / (len(members) + 0.5)
        for answer in answers:
            if answer.shelf is not None:
                self._shelves.pop(answer.member, None)
                self._shelves[answer.member] = answer.shelf
        for member in list(self._shelves)[:-SHELVES]:
            self.drop(member)

    def probed(self, product: int, good: bool) -> None:
        if not good:
            self._failed.add(product)
            self._wants_news = True

    def drop(self, member: Member) -> None:
        self._shelves.pop(member, None)
        self._drawn.discard(member)
        self._reports = None

    def _round(self, count: int, latest: int) -> Iterator[Ask]:
        yield Ask("shelf", strangers=count - latest)
        if not self._whole_swarm:
            yield Ask("shelf", latest=latest)

    def _working(self, evidence: Evidence) -> Probe | None:
        """A server drawn by its votes, so that runners spread, and liars waste only their share."""
        reports, rng, votes = evidence.reports, self._rng, evidence.votes()
        failures = len(self._failed & self._advised)
        if self._failed:
            exploring = min(failures / (failures + PATIENCE), MOST_EXPLORING)
        else:
            exploring = _spreading(votes, evidence.unreported)
        votes *= evidence.open
        believed = votes * ~evidence.down * 0.5**evidence.strikes * SUSPICION**evidence.witnesses
        if not ((failures or not believed.any()) and rng.random() < DOUBT):
            votes = believed
        # What is left of contradicted members' votes is worth less than a random probe.
        negligible = rng.random() * CONTRADICTED * reports.members / 4
        if rng.random() < exploring or votes.sum() <= negligible:
            return None
        # Less used servers gain, until advice fails. Then liars who scatter their votes lose.
        votes /= votes.max()
        chances = votes**4 if failures else votes * (2 - votes)
        [server] = rng.choices(range(len(chances)), chances.tolist())
        return self._advice(reports, server, evidence.weight[reports.member] * reports.good)

    def _quickest(self, evidence: Evidence, goal: Goal) -> Probe | None:
        reports, rng = evidence.reports, self._rng
        is_last = 2 < goal.probes + 1 == goal.budget
        if is_last and rng.random() * (SETTLED + reports.members) < SETTLED:
            return None
        forecast = CostForecast(evidence)
        promise = forecast.promise(evidence.strikes) * ~evidence.down
        if goal.probes and not self._tested & self._failed:
            suspects = (evidence.down | (evidence.strikes >= FLAPPING)) * forecast.backing
            lately = reports.by_server(reports.good & (reports.age < LATELY_SECONDS))
            if np.count_nonzero(suspects * lately) > MOST_SUSPECTS:
                probe = self._advice(reports, int(suspects.argmax()), forecast.weight)
                self._tested.add(probe.product)
                return probe
        if not promise.any():
            return self._working(evidence) if evidence.to_beat == math.inf else None
        server = rng.choice(np.flatnonzero(promise == promise.max()).tolist())
        return self._advice(reports, server, forecast.weight)

    def _advice(self, reports: Reports, server: int, weights: Floats) -> Probe:
        rows = reports.server == server
        adviser = list(self._shelves)[reports.member[(weights * rows).argmax()]]
        good, tried = np.count_nonzero(rows & reports.good), np.count_nonzero(rows)
        why = f"it worked for {good} of {tried} who tried it"
        return Probe(int(reports.products[server]), why, adviser)

    def _explore(self, evidence: Evidence) -> Probe | None:
        """It leans away from reported servers only as far as they cover the catalogue.

        A short list would save nothing if true, and if false could name every good server.
        """
        log, reports = self._log, evidence.reports
        avoidance = min(len(reports.products) / max(1, log.catalogue.size), MOST_AVOIDANCE)
        avoided = dict.fromkeys(reports.products.tolist(), avoidance)
        died = reports.products[evidence.down & (reports.by_server(reports.good) > 0)]
        if len(died) <= MOST_SUSPECTS and len(self._failed) < 2:
            avoided |= dict.fromkeys(died.tolist(), 1)
        for _ in range(16):
            product = log.random_open(self._rng)
            if product is None or self._rng.random() >= avoided.get(product, 0):
                break
        return None if product is None else Probe(product, "picked at random")


def _spreading(votes: Floats, unreported: int) -> float:
    """The chance of a random first probe. It is high if most servers work and few are known."""
    working, failing = votes.clip(max=1).sum(), np.count_nonzero(votes == 0)
    likely = (working + 1) / (working + failing + 2)
    unknown = likely * unreported
    return float(max(LEAST_EXPLORING, likely**2 * unknown / (unknown + working + 1e-9)))
