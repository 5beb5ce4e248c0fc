"""What the answers so far say of the product in mind, and of how the person judges."""

import numpy as np

from tipoff.narrow.embedding import Floats, Indices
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
