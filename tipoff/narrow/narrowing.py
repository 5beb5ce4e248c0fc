"""One search by one person: the questions asked, their answers, and the way back."""

from enum import StrEnum
from random import Random
from typing import NamedTuple

import numpy as np

from peer.errors import TipoffError
from tipoff.narrow.belief import Belief
from tipoff.narrow.choice import best_pair
from tipoff.narrow.productmap import ProductMap
from tipoff.narrow.vectors import largest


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
            blanks = sum(reply is Reply.UNKNOWN for _, reply in self._answered)
            ignorance = blanks / (self.questions + 1)
            first, second = best_pair(self._belief, self._map.prior, ignorance, self._rng)
            # People favour one side, so the likelier product must not always be on it.
            return (first, second) if self._rng.random() < 0.5 else (second, first)
        if left and self._answered:
            last, reply = self._answered[-1]
            return last[reply is Reply.SECOND], int(unseen.argmax())
        return None
