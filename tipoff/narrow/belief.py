"""What the answers so far say of the product in mind, and of how the person judges."""

import numpy as np

from tipoff.narrow.productmap import ProductMap
from tipoff.narrow.sense import Sense
from tipoff.narrow.vectors import Floats


class Belief:
    """A joint posterior over view, rate of slips and product. No comparison rules anything out."""

    def __init__(self, productmap: ProductMap) -> None:
        log_prior = np.log(productmap.prior).astype(np.float32)
        self.senses = [Sense(view, log_prior) for view in productmap.views]
        self.unseen = np.ones(len(log_prior), bool)

    def compared(self, closer: int, farther: int) -> None:
        for sense in self.senses:
            sense.compared(closer, farther)

    def both_far(self, first: int, second: int) -> None:
        for sense in self.senses:
            sense.both_far(first, second)

    def passed_over(self, first: int, second: int) -> None:
        self.unseen[[first, second]] = False
        for sense in self.senses:
            sense.log[:, [first, second]] = -np.inf

    def weights(self) -> tuple[Floats, Floats]:
        """By view and product: the probability, and its part that answers as the view leans."""
        both = np.zeros((2, len(self.senses), len(self.unseen)), np.float32)
        weights, steady = both
        if self.unseen.any():
            likeliest = max(sense.log.max() for sense in self.senses)
            for place, sense in enumerate(self.senses):
                odds = sense.odds(likeliest)
                weights[place], steady[place] = odds.sum(axis=0), sense.steadiness @ odds
            both *= self.unseen / weights.sum()
        return weights, steady
