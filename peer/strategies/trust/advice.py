"""What the shelves in hand recommend, and why."""

from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from functools import cached_property
from random import Random

import numpy as np

from peer.ratings import RatingLogView
from peer.shelf import Member
from peer.strategies.base import Probe
from peer.strategies.trust.belief import belief, conduct
from peer.strategies.trust.pool import Pool
from peer.strategies.trust.table import Floats, Indices, Overlap, Table
from peer.strategies.trust.taste import SHORT_LENGTH, fit

# A like on a long shelf counts for a little less: by this power of the length.
DILUTION = 0.3
# In a cold swarm an honest member has too few likes to be often wrong. Its weight is divided by e
# to this power, times the share of its likes that have failed.
SEVERITY = 5
# Standard errors taken off each score, so that several voices beat one loud one.
CAUTION = 0.5
# The belief, summed over its backers, at which a product is always worth a probe.
CREDIBLE = 0.4
# A member whose only fault is its company is still heard this often, or liars could silence
# honest members by agreeing with them and then getting caught.
BENEFIT_OF_DOUBT = 0.5
# A list for a person divides each score by this power of the product's popularity, or everyone
# would be shown the same hits. Below the share RARE, being rarer earns little more.
FAME = 0.6
RARE = 0.02


class Advice:
    """`hindsight` says whether agreement counts when it could have been copied from our shelf.

    `coldness` runs from 0, where members have long histories, to 1, where many have found nothing.
    """

    def __init__(self, pool: Pool, log: RatingLogView, hindsight: bool, coldness: float) -> None:
        self._log = log
        self._table = table = Table(pool.advisers, log.catalogue.size)
        self._overlap = overlap = Overlap(table, log.ratings)
        self.belief = belief(table, overlap)
        # In a cold swarm only a liar has many likes, so each member gets one vote to split.
        length = table.sizes + SHORT_LENGTH * (1 - coldness)
        prior = self.belief / length ** (DILUTION + (1 - DILUTION) * coldness)
        prior /= prior.sum()
        counted = slice(None) if hindsight else ~overlap.copyable
        rows, verdicts = overlap.rows[counted], overlap.verdicts[counted]
        self._weights = fit(prior, table.sizes, rows, verdicts, overlap.good.astype(float))
        failed = np.bincount(overlap.rows[~overlap.agreed], minlength=len(prior)) / table.sizes
        self._weights = self._weights * np.exp(-SEVERITY * coldness * failed)
        self._prior, self._affinity = prior, self._weights / prior

    @property
    def contested(self) -> bool:
        """Whether `hindsight` made any difference."""
        return bool(self._overlap.copyable.any())

    def appraise(self) -> None:
        """Note each adviser's worth, by which the pool chooses whom to keep."""
        worths = self.belief * self._affinity
        worths /= worths.mean()
        for dossier, worth in zip(self._table.dossiers, worths.tolist(), strict=True):
            dossier.worth = worth

    def ranking(self) -> Iterator[Probe]:
        popularity = self._table.by_product(self._prior) * self._weights.sum()
        scores = self._scores / (popularity + RARE) ** FAME
        for column in self._open(np.arange(len(scores)), scores):
            yield self._probe(column, self._table.backers(column))

    def best(self, rng: Random) -> Probe | None:
        """The leading product, unless even that rests on members who are hardly believed."""
        for column in self._open(np.arange(len(self._scores))):
            backers = self._table.backers(column)
            credible = rng.random() * CREDIBLE < self.belief[backers].sum()
            return self._probe(column, backers) if credible else None
        return None

    def canvassed(self, strangers: AbstractSet[Member], rng: Random) -> Probe | None:
        """The best like of one of `strangers`. Liars cannot outbid a lone finder in a draw."""
        table = self._table
        rows = [row for row, member in enumerate(table.members) if member in strangers]
        doubt, presumed = conduct(table.dossiers)
        # Liars can raise what is presumed by getting caught on purpose, so it counts for half.
        candour = np.exp(-doubt - presumed / 2)[rows]
        draws = np.array([rng.expovariate(1) for _ in rows]) / (candour * self._affinity[rows])
        for place in draws.argsort():
            for column in self._open(table.likes(rows[place])):
                believed = self.belief[rows[place]] / CREDIBLE + BENEFIT_OF_DOUBT * candour[place]
                heard = rng.random() < believed
                return self._probe(column, table.backers(column)) if heard else None
        return None

    @cached_property
    def _scores(self) -> Floats:
        by_product, weights = self._table.by_product, self._weights
        scores: Floats = by_product(weights) - CAUTION * np.sqrt(by_product(weights**2))
        return scores * self._overlap.unrated

    def _open(self, columns: Indices, scores: Floats | None = None) -> Iterator[int]:
        """Those of `columns` that may be probed, best first."""
        scores = (self._scores if scores is None else scores)[columns]
        for place in _descending(scores):
            if scores[place] <= 0:
                return
            if self._log.is_open(int(self._table.products[columns[place]])):
                yield int(columns[place])

    def _probe(self, column: int, backers: Indices) -> Probe:
        table = self._table
        adviser = table.members[backers[self._weights[backers].argmax()]]
        return Probe(int(table.products[column]), self._reason(backers), adviser)

    def _reason(self, backers: Indices) -> str:
        dossiers, overlap = self._table.dossiers, self._overlap
        if helpers := sum([dossiers[row].helped for row in backers.tolist()]):
            return f"liked by {_members(helpers)} whose tips have worked for you"
        backs = np.zeros(len(dossiers), bool)
        backs[backers] = True
        shared = overlap.verdicts[overlap.agreed & backs[overlap.rows]]
        if not len(shared):
            return f"liked by {_members(len(backers))}"
        # Name the like of ours whose fans are most nearly these same members.
        counts = np.bincount(shared, minlength=len(overlap.good))
        nearest = (counts**2 / np.bincount(overlap.verdicts)).argmax()
        title = self._log.catalogue.titles[overlap.products[nearest]]
        return f"liked by {_members(counts[nearest])} who also liked {title}"


def _descending(scores: Floats) -> Iterator[int]:
    """The first place is nearly always the only one wanted, so the sort waits."""
    first = int(scores.argmax())
    yield first
    yield from (place for place in np.argsort(-scores, kind="stable").tolist() if place != first)


def _members(count: int) -> str:
    return "1 member" if count == 1 else f"{count} members"
