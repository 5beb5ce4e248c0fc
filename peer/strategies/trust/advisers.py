"""The shelves that a peer has read, and what it holds against their authors."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peer.shelf import Member, Shelf

# With these, a peer holds about a megabyte whatever the size of its swarm.
SHELVES = 512
LISTINGS = 100_000  # Likes and misses on those shelves, in all.
DEBTORS = 1024
SUGGESTIONS = 256


class Advisers:
    """Shelves leave in the order that they were drawn, so no shelf's contents can keep it here."""

    def __init__(self) -> None:
        self.shelves: dict[Member, Shelf] = {}  # The latest drawn come last.
        self.debts: dict[Member, float] = {}
        self.revision = 0  # Rises when any adviser's likes change.
        # Products that await a verdict, and members who backed them then and no longer do.
        self.suggested: dict[int, list[Member]] = {}
        self._listings = 0

    def put(self, member: Member, shelf: Shelf, drawn: bool) -> None:
        """Unless it was `drawn` in a uniform sample, a known member keeps its place."""
        old = self.shelves.get(member)
        if old is None or old.likes.tobytes() != shelf.likes.tobytes():
            self.revision += 1
            if old is not None and self.suggested:
                withdrawn = self.suggested.keys() & old.likes.tolist()
                for product in withdrawn.difference(shelf.likes.tolist()):
                    if member not in self.suggested[product]:
                        self.suggested[product].append(member)
        if drawn:
            self.shelves.pop(member, None)
        self.shelves[member] = shelf
        self._listings += _length(shelf) - (_length(old) if old else 0)
        while len(self.shelves) > SHELVES or self._listings > LISTINGS:
            self.drop(next(iter(self.shelves)))

    def drop(self, member: Member) -> None:
        if shelf := self.shelves.pop(member, None):
            self._listings -= _length(shelf)
            self.revision += 1

    @property
    def is_full(self) -> bool:
        """Nearly, so that another round would mostly replace shelves."""
        return len(self.shelves) > 0.8 * SHELVES or self._listings > 0.8 * LISTINGS

    def credit(self, members: Iterable[Member]) -> NDArray[np.float64]:
        """From 0 to 1. A debt of 1 divides it by e."""
        debts = np.fromiter((self.debts.get(member, 0) for member in members), np.float64)
        return np.exp(-debts)

    def misses(self, products: int, of_seekers: bool = False) -> NDArray[np.intp]:
        """For each product, how many found it bad: of all, or of those who like nothing yet."""
        listed = [it.misses for it in self.shelves.values() if not (of_seekers and len(it.likes))]
        missed = np.concatenate([np.empty(0, np.int32), *listed])
        return np.bincount(missed[missed.view(np.uint32) < products], minlength=products)

    def latest(self, count: int) -> list[Shelf]:
        return list(islice(reversed(self.shelves.values()), count))

    def note_suggested(self, products: Iterable[int]) -> None:
        for product in products:
            self.suggested[product] = self.suggested.pop(product, [])
        _keep_latest(self.suggested, SUGGESTIONS)

    def settle(self, product: int, good: bool, backers: list[Member], price: float) -> None:
        """A suggestion that failed is a debt for its backers, and one that worked repays as much.

        They share its `price`, up to 1 each. So a miss that many backed costs each of them little.
        """
        former = self.suggested.pop(product)
        owing = dict.fromkeys(backers if good else backers + former)
        for member in owing:
            part = min(1, price / len(owing))
            if (debt := self.debts.pop(member, 0) + (-part if good else part)) > 0:
                self.debts[member] = debt
        _keep_latest(self.debts, DEBTORS)


def _length(shelf: Shelf) -> int:
    return len(shelf.likes) + len(shelf.misses)


def _keep_latest(items: dict[Any, Any], count: int) -> None:
    for oldest in list(islice(items, max(0, len(items) - count))):
        del items[oldest]
