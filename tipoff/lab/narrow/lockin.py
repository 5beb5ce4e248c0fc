"""Section 2: a recommender that learns from clicks on its own recommendations."""

from random import Random

import numpy as np

from tipoff.lab.narrow.people import Person
from tipoff.narrow import Reply
from tipoff.narrow.vectors import Indices

EPSILON = 0.1


class ClickLearner:
    """Shows each visitor the two products with the best click rates so far.

    With chance `epsilon` a random other product takes the second place. It starts with no clicks,
    so its first favourites are an accident.
    """

    def __init__(self, products: Indices, epsilon: float, rng: Random) -> None:
        self._products = rng.sample(products.tolist(), len(products))
        self._epsilon = epsilon
        self._rng = rng
        self._clicks = np.zeros(len(products))
        self._showings = np.zeros(len(products))

    def visit(self, person: Person) -> bool:
        """Whether the person was shown their target. If not, they must still click on one."""
        order = np.argsort(-self._clicks / np.maximum(self._showings, 1), kind="stable")
        explores = len(order) > 2 and self._rng.random() < self._epsilon
        shown = [order[0], order[self._rng.randrange(2, len(order)) if explores else 1]]
        pair = [self._products[place] for place in shown]
        found = person.target in pair
        clicked = pair.index(person.target) if found else person.reply(*pair) is Reply.SECOND
        self._showings[shown] += 1
        self._clicks[shown[clicked]] += 1
        return found
