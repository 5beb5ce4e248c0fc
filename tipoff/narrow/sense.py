"""What the answers say if the person judges by one view."""

import numpy as np

from tipoff.narrow.productmap import View
from tipoff.narrow.vectors import Floats, Indices

# Doubt of the target moves both distances at once, so less of it reaches their difference.
TARGET_DOUBT = 0.4
# The same, where it is followed from answer to answer.
DRIFTING_DOUBT = 0.7
# A yes or no tells about this part of what the margin itself would.
SIGN_ONLY = 0.7
# "Neither" is a vague answer, so it can at most divide a product's odds by five.
NEITHER_FLOOR = 0.2
# Keeps `exp` clear of the slow subnormal floats, and every product within reach.
LOWEST = -60


class Sense:
    """The log of the joint probability of this view, each of its rates of slips, and each product.

    A person's idea of the target lies off its point, and by the same offset at every question. So
    in a view that drifts, each product has a Gaussian for that idea, which answers move and narrow
    as in a Kalman filter. Each further answer that points the same way then counts for less.
    The products share one shape of covariance, each scaled by its own doubt.
    """

    def __init__(self, view: View, log_prior: Floats) -> None:
        self._view = view
        self.steadiness = 1 - 2 * np.array(list(view.shares), np.float32)
        self.log = np.log(list(view.shares.values()), dtype=np.float32)[:, None] + log_prior
        # An axis to a row, so that each moves in one pass.
        self._ideas = view.points.T.copy() if view.drifts else view.points.T
        self._shape = np.eye(len(self._ideas), dtype=view.points.dtype)
        self._doubt = view.doubt * (DRIFTING_DOUBT if view.drifts else TARGET_DOUBT)

    def lean(self, firsts: Indices, seconds: Indices, targets: Indices) -> Floats:
        """For each pair and target, from +1 (the first is surely closer) to -1 (the second is)."""
        return self._lean(firsts, seconds, targets)[0]

    def compared(self, closer: int, farther: int) -> None:
        (leaning,), (spread,) = self._lean(np.array([closer]), np.array([farther]), slice(None))
        if self._view.drifts:
            along = self._shape @ (self._view.points[closer] - self._view.points[farther])
            step = self._doubt * (1 - leaning) / spread
            for axis, part in zip(self._ideas, along, strict=True):
                axis += part * step
            learned = self._mean(self._doubt * (1 - leaning**2) / spread**2)
            self._shape -= SIGN_ONLY * learned * np.outer(along, along)
        self.log += np.log1p(self.steadiness[:, None] * leaning)

    def both_far(self, first: int, second: int) -> None:
        """Favour the products that are farther from the pair than the likely ones are."""
        nearness = (self._view.points[[first, second]] @ self._ideas).max(axis=0)
        nearness -= self._mean(nearness)
        far = (1 - np.tanh(nearness / (np.sqrt(self._mean(nearness**2)) + 1e-6))) / 2
        self.log += np.log(NEITHER_FLOOR + (1 - NEITHER_FLOOR) * far)

    def odds(self, against: float) -> Floats:
        """By rate of slips and product, relative to the log probability `against`."""
        odds: Floats = self.log - against
        np.exp(np.maximum(odds, LOWEST, out=odds), out=odds)
        return odds

    def _mean(self, values: Floats) -> float:
        """Over the products, each as likely as it is in this view."""
        odds = self.odds(self.log.max()).sum(axis=0)
        return float(odds @ values / odds.sum())

    def _lean(
        self, firsts: Indices, seconds: Indices, targets: Indices | slice
    ) -> tuple[Floats, Floats]:
        """The leaning, and the uncertainty that the margin was measured against: that of the two
        products shown, and that of the target along the line between them."""
        points, doubt = self._view.points, self._view.doubt
        between = points[firsts] - points[seconds]
        margin: Floats = between @ self._ideas[:, targets]
        width = np.einsum("ij,ij->i", between @ self._shape, between)
        spread = np.outer(width, self._doubt[targets])
        spread += (doubt[firsts] + doubt[seconds])[:, None]
        margin /= np.sqrt(spread, out=spread)
        return np.tanh(margin, out=margin), spread
