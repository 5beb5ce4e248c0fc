"""One search by one person: what the answers say so far, and which question to ask next."""

from enum import StrEnum
from random import Random
from typing import NamedTuple

import numpy as np

from peer.errors import TipoffError
from tipoff.narrow.embedding import Floats, Indices, largest
from tipoff.narrow.productmap import ProductMap, View

# The target's variance moves both distances at once, so less of it reaches their difference.
TARGET_VARIANCE = 0.4
# The same, where it is followed from answer to answer.
DRIFTING_VARIANCE = 0.7
# A yes or no tells about this part of what the margin itself would.
SIGN_ONLY = 0.7
# "Neither" is a vague answer, so it can at most divide a product's odds by five.
NEITHER_FLOOR = 0.2
# Keeps `exp` clear of the slow subnormal floats, and every product within reach.
LOWEST = -60

TARGETS = 160
# The pool: the likeliest products, a sample that spans the rest, and the most popular.
LIKELIEST = 24
DRAWN = 24
POPULAR = 32
# Each round tries this many products against the whole pool, and the next their best partners.
ANCHORS = 3
ROUNDS = 3
# Knowing the product is not yet showing it. A hit is worth this much beyond its information.
HIT_BITS = 1.0
# Showing a well-known product is worth this much, since it is not wasted if the search goes badly.
KNOWN_BITS = 0.1
# That fades over this many questions, by when the answers have shown how it is going.
KNOWN_QUESTIONS = 45
# Such a product is this many times as popular as the average.
WELL_KNOWN = 2.0
# A view with less of the probability than this does not affect the question.
NEGLIGIBLE = 0.04
# The map may be wrong about how this person judges. So after GRACE questions the n-th most popular
# product is due within PACE * n more, unless the search is this sure of some other product.
GRACE = 12
PACE = 3
SURE = 0.1
# After "don't know these", both products are among this many of the most popular.
KNOWN = 12


class Reply(StrEnum):
    """Each also says that neither product is the one. "That's it" ends the search instead."""

    FIRST = "first"
    SECOND = "second"
    NEITHER = "neither"
    UNKNOWN = "unknown"


class Guess(NamedTuple):
    product: int
    chance: float


class Narrowing:
    """Products are named by their index in the catalogue."""

    def __init__(self, productmap: ProductMap, rng: Random) -> None:
        self._map = productmap
        self._rng = np.random.default_rng(rng.getrandbits(64))
        self._belief = Belief(productmap)
        self._answered: list[tuple[tuple[int, int], Reply]] = []
        self._asked: tuple[int, int] | None = None

    @property
    def questions(self) -> int:
        """How many have been answered and not undone."""
        return len(self._answered)

    def pair(self) -> tuple[int, int] | None:
        """The two products to show, the same until answered, or None when all have been shown.

        The last of an odd number comes beside one shown before. A catalogue of one has no pair,
        and its product is in `guesses`.
        """
        self._asked = self._asked or self._choose()
        if self._asked is None:
            return None
        first, second = self._map.products[list(self._asked)].tolist()
        return first, second

    def answer(self, reply: Reply) -> None:
        self._asked = self._asked or self._choose()
        if self._asked is None:
            raise TipoffError("No question is left to answer. Undo an answer or start again.")
        self._answered.append((self._asked, Reply(reply)))
        self._learn(*self._answered[-1])
        self._asked = None

    def undo(self) -> bool:
        """Take back the last answer, if there is one, so that its pair is asked again."""
        if not self._answered:
            return False
        self._asked, _ = self._answered.pop()
        self._belief = Belief(self._map)
        for pair, reply in self._answered:
            self._learn(pair, reply)
        return True

    def guesses(self, count: int = 5) -> list[Guess]:
        """The likeliest products that have not been passed over, best first."""
        chance = self._belief.weights()[0].sum(axis=0)
        return [
            Guess(int(self._map.products[place]), float(chance[place]))
            for place in largest(chance, count)
        ]

    def _learn(self, pair: tuple[int, int], reply: Reply) -> None:
        self._belief.passed_over(*pair)
        if not self._belief.unseen.any():
            return
        if reply is Reply.FIRST:
            self._belief.compared(*pair)
        elif reply is Reply.SECOND:
            self._belief.compared(*reversed(pair))
        elif reply is Reply.NEITHER:
            self._belief.both_far(*pair)

    def _choose(self) -> tuple[int, int] | None:
        unseen = self._belief.unseen
        left = np.count_nonzero(unseen)
        if left > 1:
            first, second = self._best_pair()
            # People favour one side, so the likelier product must not always be on it.
            return (first, second) if self._rng.random() < 0.5 else (second, first)
        if left and self._answered:
            last, reply = self._answered[-1]
            return last[reply is Reply.SECOND], int(unseen.argmax())
        return None

    def _best_pair(self) -> tuple[int, int]:
        """The two unseen products that best combine information with the chance of a hit.

        Pairs are drawn from a small pool and scored on a sample of targets, so but for a few passes
        over the belief, the cost does not grow with the catalogue.
        """
        replies, popularity = [reply for _, reply in self._answered], self._map.prior
        unknown_share = replies.count(Reply.UNKNOWN) / (self.questions + 1)
        known_bits = KNOWN_BITS * max(0, 1 - self.questions / KNOWN_QUESTIONS)
        scorer = _PairScorer(self._belief, popularity, unknown_share, known_bits, self._rng)
        popular = largest(popularity * self._belief.unseen, POPULAR)
        if replies[-1:] == [Reply.UNKNOWN]:
            return scorer.best(np.sort(popular[:KNOWN]), popular[:ANCHORS], ROUNDS)
        likeliest = largest(scorer.chance, LIKELIEST)
        drawn, _ = _draw(scorer.chance, DRAWN, self._rng)
        pool = np.unique(np.concatenate([likeliest, drawn, popular]))
        rank = np.count_nonzero(popularity > popularity[popular[0]])
        well_known = popularity[popular[0]] >= WELL_KNOWN * popularity.mean()
        if well_known and self.questions >= GRACE + PACE * rank and scorer.chance.max() < SURE:
            return scorer.best(pool, popular[:1], 1)
        return scorer.best(pool, likeliest[:ANCHORS], ROUNDS)


class ViewPosterior:
    """The log of the joint probability of this view, each of its error rates, and each product.

    A person's idea of the target lies off its point, and by the same offset at every question. So
    in a view that drifts, each product has a Gaussian for that idea, which answers move and narrow
    as in a Kalman filter. Each further answer that points the same way then counts for less.
    The products share one shape of covariance, each scaled by its own variance.
    """

    def __init__(self, view: View, log_prior: Floats) -> None:
        self._view = view
        self.reliability = 1 - 2 * np.array(list(view.shares), np.float32)
        self.log = np.log(list(view.shares.values()), dtype=np.float32)[:, None] + log_prior
        # An axis to a row, so that each moves in one pass.
        self._target_means = view.points.T.copy() if view.drifts else view.points.T
        self._covariance = np.eye(len(self._target_means), dtype=view.points.dtype)
        self._variance = view.variance * (DRIFTING_VARIANCE if view.drifts else TARGET_VARIANCE)

    def expected(
        self, firsts: Indices, seconds: Indices, targets: Indices | slice
    ) -> tuple[Floats, Floats]:
        """For each pair and target, from +1 (the first is surely closer) to -1 (the second is).

        With it comes the deviation that the margin was measured against: that of the two products
        shown, and that of the target along the line between them.
        """
        points, variance = self._view.points, self._view.variance
        between = points[firsts] - points[seconds]
        margin: Floats = between @ self._target_means[:, targets]
        width = np.einsum("ij,ij->i", between @ self._covariance, between)
        spread = np.outer(width, self._variance[targets])
        spread += (variance[firsts] + variance[seconds])[:, None]
        margin /= np.sqrt(spread, out=spread)
        return np.tanh(margin, out=margin), spread

    def compared(self, closer: int, farther: int) -> None:
        (expected,), (spread,) = self.expected(np.array([closer]), np.array([farther]), slice(None))
        if self._view.drifts:
            along = self._covariance @ (self._view.points[closer] - self._view.points[farther])
            step = self._variance * (1 - expected) / spread
            for axis, part in zip(self._target_means, along, strict=True):
                axis += part * step
            learned = self._mean(self._variance * (1 - expected**2) / spread**2)
            self._covariance -= SIGN_ONLY * learned * np.outer(along, along)
        self.log += np.log1p(self.reliability[:, None] * expected)

    def both_far(self, first: int, second: int) -> None:
        """Favour the products that are farther from the pair than the likely ones are."""
        nearness = (self._view.points[[first, second]] @ self._target_means).max(axis=0)
        nearness -= self._mean(nearness)
        far = (1 - np.tanh(nearness / (np.sqrt(self._mean(nearness**2)) + 1e-6))) / 2
        self.log += np.log(NEITHER_FLOOR + (1 - NEITHER_FLOOR) * far)

    def odds(self, against: float) -> Floats:
        """By error rate and product, relative to the log probability `against`."""
        odds: Floats = self.log - against
        np.exp(np.maximum(odds, LOWEST, out=odds), out=odds)
        return odds

    def _mean(self, values: Floats) -> float:
        """Over the products, each as likely as it is in this view."""
        odds = self.odds(self.log.max()).sum(axis=0)
        return float(odds @ values / odds.sum())


class Belief:
    """A joint posterior over view, error rate and product. No comparison rules anything out."""

    def __init__(self, productmap: ProductMap) -> None:
        log_prior = np.log(productmap.prior).astype(np.float32)
        self.posteriors = [ViewPosterior(view, log_prior) for view in productmap.views]
        self.unseen = np.ones(len(log_prior), bool)

    def compared(self, closer: int, farther: int) -> None:
        for posterior in self.posteriors:
            posterior.compared(closer, farther)

    def both_far(self, first: int, second: int) -> None:
        for posterior in self.posteriors:
            posterior.both_far(first, second)

    def passed_over(self, first: int, second: int) -> None:
        self.unseen[[first, second]] = False
        for posterior in self.posteriors:
            posterior.log[:, [first, second]] = -np.inf

    def weights(self) -> tuple[Floats, Floats]:
        """By view and product: the probability, and its part that answers as the view predicts."""
        both = np.zeros((2, len(self.posteriors), len(self.unseen)), np.float32)
        weights, reliable = both
        if self.unseen.any():
            likeliest = max(posterior.log.max() for posterior in self.posteriors)
            for place, posterior in enumerate(self.posteriors):
                odds = posterior.odds(likeliest)
                weights[place], reliable[place] = odds.sum(axis=0), posterior.reliability @ odds
            both *= self.unseen / weights.sum()
        return weights, reliable


class _PairScorer:
    """The larger the share of "don't know" answers, the less an obscure pair is worth asking."""

    def __init__(
        self,
        belief: Belief,
        popularity: Floats,
        unknown_share: float,
        known_bits: float,
        rng: np.random.Generator,
    ) -> None:
        weights, reliable = belief.weights()
        self.chance: Floats = weights.sum(axis=0)
        self._popularity, self._top_popularity = popularity, popularity.max()
        self._unknown_share = unknown_share
        self._known_bits = known_bits
        self._well_known = WELL_KNOWN * popularity.mean()
        self._targets, self._mass = _draw(self.chance, TARGETS, rng)
        self._posteriors = [
            (posterior, part[self._targets] / self.chance[self._targets])
            for posterior, weight, part in zip(belief.posteriors, weights, reliable, strict=True)
            if weight.sum() > NEGLIGIBLE
        ]

    def best(self, pool: Indices, anchors: Indices, rounds: int) -> tuple[int, int]:
        """A round tries the anchors against the sorted pool, and the next their partners."""
        scored = []
        for _ in range(rounds):
            firsts, seconds = np.repeat(anchors, len(pool)), np.tile(pool, len(anchors))
            scores = np.where(firsts == seconds, -np.inf, self._scores(firsts, seconds))
            best = scores.argmax()
            scored.append((scores[best], int(firsts[best]), int(seconds[best])))
            as_partner = scores.reshape(len(anchors), -1).max(axis=0)
            as_partner[np.searchsorted(pool, anchors)] = -np.inf
            anchors = pool[np.argsort(-as_partner, kind="stable")[:ANCHORS]]
        return max(scored)[1:]

    def _scores(self, firsts: Indices, seconds: Indices) -> Floats:
        """The bits that each pair is expected to reveal of the target, and the bonus for a hit."""
        first, second = self.chance[firsts], self.chance[seconds]
        miss = np.maximum(1 - first - second, 1e-9)
        seeing = -(first * np.log2(first) + second * np.log2(second) + miss * np.log2(miss))
        known = (
            self._popularity[firsts] * self._popularity[seconds] / self._top_popularity**2
        ) ** self._unknown_share
        comparing = miss * known * self._information(firsts, seconds)
        result: Floats = seeing + comparing + HIT_BITS * (first + second)
        result += self._known_bits * (self._fame(firsts) + self._fame(seconds))
        return result

    def _fame(self, products: Indices) -> Floats:
        fame: Floats = np.minimum(self._popularity[products] / self._well_known, 1)
        return fame

    def _information(self, firsts: Indices, seconds: Indices) -> Floats:
        """What the comparison tells of a target that is neither of the two."""
        targets = self._targets
        expected = np.zeros((len(firsts), len(targets)), np.float32)
        for posterior, part in self._posteriors:
            expected += posterior.expected(firsts, seconds, targets)[0] * part
        mass = self._mass * ((firsts[:, None] != targets) & (seconds[:, None] != targets))
        rest = np.maximum(mass.sum(axis=1), 1e-6)
        given_target = np.einsum("ij,ij->i", mass, _certainty(expected)) / rest
        result: Floats = given_target - _certainty(np.einsum("ij,ij->i", mass, expected) / rest)
        return result


def _certainty(expected: Floats) -> Floats:
    """One minus the entropy of an answer, in bits. A polynomial, within 0.04 of the logarithms."""
    square = expected * expected
    return square * (0.72 + 0.28 * square * square)


def _draw(weights: Floats, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """A systematic sample, which gives the heavy products nearly their exact shares."""
    total = np.cumsum(weights, dtype=np.float64)
    quantiles = (np.arange(count) + 1 - rng.random()) / count * total[-1]
    drawn, times = np.unique(np.searchsorted(total, quantiles), return_counts=True)
    return drawn, (times / count).astype(np.float32)
