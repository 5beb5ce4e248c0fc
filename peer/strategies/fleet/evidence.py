"""Members' reports, weighed by how well they agree with this runner's own probes."""

import math

import numpy as np

from peer.ratings import RatingLogView
from peer.reports import FLAPPING, WITNESSES, Floats, Mask, Reports
from peer.shelf import HIGHEST_COST
from peer.strategies.base import Goal

# What is left of a member's vote for each of its verdicts that this runner has found to be wrong.
CONTRADICTED = 0.05
# Liars can renew a failure for ever, and only a probe can show it to be false. So this share of
# searches for the lowest cost ignores it, and the larger share of all once it has been refuted.
TESTING = (0.01, 0.2)

# The rest were tuned on the first PlanetLab file. Costs may be in any unit.
# Two costs are alike within a share of this runner's own, plus a share of its lowest.
ALIKE = (0.05, 0.3)
# The weight of a member that has measured nothing that this runner has.
UNCOMPARED = 0.2
# A member's cost is raised by this share of the most that it has differed from this runner.
DISTANCE = 0.4
# Until this runner has enough costs, gains are counted from this quantile of the reported ones.
FIRST_COST = 0.9
# A gain is half the logarithm of a ratio of costs. No claim promises more than the first of
# these, however low it is, and no member promises more than the second in all.
MOST_GAIN = (0.75, 2)
# A server's reporters must promise this on average, and together this many times what a random
# probe would. Both fall to nothing as the catalogue becomes known.
LEAST_GAIN = 0.04
CURIOSITY = 6
# The promise of a server that one member has measured, at well under this runner's lowest cost.
OPTIMISM = 0.3
# A member with more successes than this shares out its say on whether a server is quick.
USUAL_REPORTS = 5


class Evidence:
    """What is known before one probe. `votes` are the members', before any is contradicted.

    `credulity` is drawn from 0 to 1 for each search, and decides which failures it tests.
    """

    def __init__(
        self, reports: Reports, log: RatingLogView, goal: Goal, votes: Floats, credulity: float
    ) -> None:
        self.reports = reports
        products = reports.products.tolist()
        self.open: Mask = np.fromiter(map(log.is_open, products), bool, len(products))
        self.unreported = max(0, log.catalogue.size - len(log.catalogue.retired) - len(products))
        self.costs: dict[int, float] = {}  # This runner's, by server.
        own = np.full(len(products), -1)
        for server in np.flatnonzero(~self.open).tolist():
            if rating := log.ratings.get(products[server]):
                own[server] = rating.good
                if rating.good and rating.cost is not None:
                    self.costs[server] = min(rating.cost, HIGHEST_COST)
        found = filter(None, map(log.ratings.get, goal.found))
        kept = sorted(it.cost for it in found if it.cost is not None)[: goal.want]
        self.lowest = min(kept, default=math.inf)
        self.to_beat = kept[-1] if len(kept) == goal.want else math.inf
        wrong = reports.by_member(own[reports.server] == ~reports.good)
        self.weight: Floats = votes * CONTRADICTED**wrong  # By member.
        believed = wrong == 0
        witnesses, refuters = reports.witnesses(believed), reports.refuters(believed)
        called_down = witnesses >= WITNESSES
        testing = np.where(refuters > 0.5, TESTING[1], TESTING[0] * goal.lowest)
        heeded = ~called_down | (credulity >= testing)
        self.strikes: Floats = reports.strikes(believed) * heeded
        self.witnesses: Floats = (witnesses - refuters).clip(min=0) * heeded
        self.down: Mask = self.witnesses >= WITNESSES
        # Refuters stay just ahead of the witnesses, so that a real death is still seen soon.
        self.disputed: Mask = called_down & (refuters < witnesses + 0.5)

    def votes(self) -> Floats:
        """For each server. A member splits its vote, and gives most to what cost it least."""
        reports = self.reports
        lowest = reports.least_by_member(reports.cost)[reports.member]
        comparable = np.isfinite(reports.cost) & (reports.cost > 0)
        shares = np.divide(lowest, reports.cost, reports.good.astype(float), where=comparable) ** 2
        each = self.weight / np.maximum(1, reports.by_member(shares))
        return reports.by_server(shares * each[reports.member])


class CostForecast:
    """What servers would cost this runner, by members whose other costs are like its own."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        reports, to_beat = evidence.reports, evidence.to_beat
        measured = np.isfinite(reports.cost)
        if to_beat == math.inf:
            to_beat = float(np.quantile(reports.cost[measured], FIRST_COST))
        costs = np.array([min(evidence.lowest, to_beat), to_beat])
        lowest, self._to_beat = costs.clip(1 / HIGHEST_COST, HIGHEST_COST).tolist()
        likeness, distance = np.zeros(reports.members), np.zeros(reports.members)
        compared = np.zeros(reports.members, bool)
        for server, cost in evidence.costs.items():
            rows = measured & (reports.server == server)
            members, gaps = reports.member[rows], abs(reports.cost[rows] - cost)
            width = ALIKE[0] * cost + ALIKE[1] * lowest
            alike = np.hypot(1, gaps / width) ** -4.0 + 1e-3  # One odd time rules nobody out.
            # Against a smoothed mean of the server's reporters: where all agree, it says little.
            likeness[members] += np.log(alike * (len(alike) + 3) / (alike.sum() + 0.6))
            distance[members] = np.maximum(distance[members], gaps)
            compared[members] = True
        weight = np.exp(likeness - likeness.max()) * np.where(compared, 1, UNCOMPARED)
        weight *= evidence.weight
        self.weight: Floats = (weight / max(weight.mean(), 1e-300))[reports.member] * measured
        self._expected = reports.cost + DISTANCE * distance[reports.member]
        # For each open server, the weight of those by whom this runner would keep it.
        quicker = self.weight * (self._expected < self._to_beat)
        self.backing: Floats = reports.by_server(quicker) * evidence.open

    def promise(self, strikes: Floats) -> Floats:
        """For each server, the gain that members promise, or 0 if a random probe promises more.

        It is a sum, so it favours servers that many have measured, which also show best whom
        this runner resembles. Two strikes double a server's cost.
        """
        evidence, reports, weight = self._evidence, self._evidence.reports, self.weight
        scale = (2 ** (strikes / 2))[reports.server] / self._to_beat
        gains = (-np.log((self._expected * scale).clip(1e-9, 1)) / 2).clip(max=MOST_GAIN[0])
        gains *= evidence.open[reports.server]
        gains /= np.maximum(1, reports.by_member(gains) / MOST_GAIN[1])[reports.member]
        reporters, gain = reports.by_server(weight), reports.by_server(weight * gains)
        known = (reporters / (reporters + 1)).sum()
        at_random = ((gain / (reporters + 1)).sum() + OPTIMISM) / (known + 1)
        unknown = evidence.unreported / (evidence.unreported + len(reporters))
        # The more runners a false claim has drawn to a server, the more of them call it slow.
        say = weight / np.maximum(USUAL_REPORTS, reports.by_member(reports.good))[reports.member]
        gain *= reports.by_server(say * (gains > 0)) / (reports.by_server(say) + 1e-9)
        if evidence.to_beat < math.inf:
            near = weight / (1 + (reports.cost * scale / 0.7).clip(max=1e9) ** 3)
            steady = strikes < FLAPPING
            gain += OPTIMISM * steady * reports.by_server(near) / reports.by_server() ** 2
            gain *= gain > LEAST_GAIN * unknown * (reporters + 0.3)
        return np.where(evidence.open & (gain > CURIOSITY * unknown * at_random), gain, 0)
