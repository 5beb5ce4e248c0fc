"""Picks the pair that best combines information with the chance of showing the product itself.

Pairs are drawn from a small pool and scored on a sample of targets, so but for a few passes over
the belief, the cost does not grow with the catalogue.
"""

import numpy as np

from tipoff.narrow.belief import Belief
from tipoff.narrow.vectors import Floats, Indices, largest

TARGETS = 160
# The pool: the likeliest products, a sample that spans the rest, and the best known.
LIKELIEST = 24
DRAWN = 24
FAMOUS = 8
# Each round tries this many leads against the whole pool. Their best partners lead the next.
LEADS = 3
ROUNDS = 2
# Knowing the product is not yet showing it. A hit is worth this much beyond its information.
HIT_BITS = 1.0
# A view with less of the probability than this has no say in the question.
NEGLIGIBLE = 0.04


def best_pair(
    belief: Belief, fame: Floats, ignorance: float, rng: np.random.Generator
) -> tuple[int, int]:
    """Two unseen products. As `ignorance` rises from 0 to 1, only famous ones make a question."""
    scorer = _Scorer(belief, fame, ignorance, rng)
    likeliest = largest(scorer.chance, LIKELIEST)
    drawn, _ = _draw(scorer.chance, DRAWN, rng)
    pool = np.unique(np.concatenate([likeliest, drawn, largest(fame * belief.unseen, FAMOUS)]))
    leads = likeliest[:LEADS]
    scored = []
    for _ in range(ROUNDS):
        firsts, seconds = np.repeat(leads, len(pool)), np.tile(pool, len(leads))
        worth = np.where(firsts == seconds, -np.inf, scorer.worth(firsts, seconds))
        best = worth.argmax()
        scored.append((worth[best], int(firsts[best]), int(seconds[best])))
        as_partner = worth.reshape(len(leads), -1).max(axis=0)
        as_partner[np.searchsorted(pool, leads)] = -np.inf
        leads = pool[np.argsort(-as_partner, kind="stable")[:LEADS]]
    return max(scored)[1:]


class _Scorer:
    def __init__(
        self, belief: Belief, fame: Floats, ignorance: float, rng: np.random.Generator
    ) -> None:
        weights, steady = belief.weights()
        self.chance: Floats = weights.sum(axis=0)
        self._fame, self._top_fame, self._ignorance = fame, fame.max(), ignorance
        self._targets, self._mass = _draw(self.chance, TARGETS, rng)
        self._senses = [
            (sense, part[self._targets] / self.chance[self._targets])
            for sense, weight, part in zip(belief.senses, weights, steady, strict=True)
            if weight.sum() > NEGLIGIBLE
        ]

    def worth(self, firsts: Indices, seconds: Indices) -> Floats:
        """The bits that each pair is expected to reveal of the target, and the bonus for a hit."""
        first, second = self.chance[firsts], self.chance[seconds]
        miss = np.maximum(1 - first - second, 1e-9)
        seeing = -(first * np.log2(first) + second * np.log2(second) + miss * np.log2(miss))
        known = (self._fame[firsts] * self._fame[seconds] / self._top_fame**2) ** self._ignorance
        comparing = miss * known * self._information(firsts, seconds)
        result: Floats = seeing + comparing + HIT_BITS * (first + second)
        return result

    def _information(self, firsts: Indices, seconds: Indices) -> Floats:
        """What the comparison tells of a target that is neither of the two."""
        targets = self._targets
        leaning = np.zeros((len(firsts), len(targets)), np.float32)
        for sense, part in self._senses:
            leaning += sense.lean(firsts, seconds, targets) * part
        mass = self._mass * ((firsts[:, None] != targets) & (seconds[:, None] != targets))
        rest = np.maximum(mass.sum(axis=1), 1e-6)
        given_target = np.einsum("ij,ij->i", mass, _certainty(leaning)) / rest
        result: Floats = given_target - _certainty(np.einsum("ij,ij->i", mass, leaning) / rest)
        return result


def _certainty(leaning: Floats) -> Floats:
    """One minus the entropy of an answer, in bits. A polynomial, within 0.04 of the logarithms."""
    square = leaning * leaning
    return square * (0.72 + 0.28 * square * square)


def _draw(weights: Floats, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """A systematic sample, which gives the heavy products nearly their exact shares."""
    total = np.cumsum(weights, dtype=np.float64)
    spokes = (np.arange(count) + 1 - rng.random()) / count * total[-1]
    drawn, times = np.unique(np.searchsorted(total, spokes), return_counts=True)
    return drawn, (times / count).astype(np.float32)
