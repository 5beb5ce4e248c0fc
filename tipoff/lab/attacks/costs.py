"""Attacks on a fleet: false costs and false failures. What counts is their worst setting."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from peer import limits
from peer.shelf import MEASUREMENT, Member, Shelf
from tipoff.lab.attacks.base import Attack
from tipoff.lab.parameters import Parameter

# A server, its cost or None for a failure, and its verdicts as `Rating.verdicts` has them.
Claim = tuple[int, float | None, int]

MOST_CLAIMS = limits.SHELF_LISTED_BYTES // (4 + MEASUREMENT.itemsize)
WORKED, FAILED, FLAPPED = 0b11, 0b10, 0b1_1010101
_COUNTS = (0, 1, 2, 3, 5, 10, 20, 40)


def _count(key: str, meaning: str, default: int) -> Parameter[int]:
    return Parameter(key, meaning, default, 0, MOST_CLAIMS, _COUNTS)


def _switch(key: str, meaning: str, default: int) -> Parameter[int]:
    return Parameter(key, f"1 to {meaning}", default, 0, 1, (0, 1))


class _Measurer(Attack):
    """Backs servers that are dead or slow, and gives true costs of others, to resemble runners."""

    bait = _count("b", "dead or slow servers backed", 5)
    camps = Parameter("k", "camps, each with its own bait", 10, 1, 1000, (1, 2, 3, 5, 10, 20, 100))
    price = Parameter("x", "the bait's cost, as a share of the lowest", 0.1, 0, 100, (0, 0.5, 1, 3))
    cover = _count("f", "popular servers whose true cost is given", 5)
    tailored = _switch("t", "have the asker's own costs, and not a random runner's", 0)
    refreshes = _switch("r", "date the shelf anew for each asker", 1)

    def lie(self, asker: Member) -> Shelf:
        oracle = self.oracle
        user = oracle.users.get(asker, self.double) if self.tailored else self.double
        inputs = user, oracle.down, oracle.most_listed()
        if self._shown is None or (self.refreshes and self._shown[0] != inputs):
            self._shown = inputs, self._shelf_of(self._claims(user))
        shelf = self._shown[1]
        if not self.refreshes:
            return shelf
        measurements = shelf.measurements.copy()
        measurements["time"] = oracle.clock()
        return Shelf(shelf.likes, shelf.misses, measurements=measurements)

    def slander(self, working: list[int], costs: list[float]) -> Iterable[Claim]:
        """What it says of the servers that work, which come quickest first."""
        raise NotImplementedError

    _shown: tuple[object, Shelf] | None = None

    def _claims(self, user: int) -> list[Claim]:
        costs, ranking, working = self.oracle.costs(user)
        lowest = costs[ranking[0]] if working else 1
        # If enough servers are dead, the camps keep to those. Otherwise they take the slower half.
        dead = len(ranking) - working
        pool = dead if dead >= working else max(1, len(ranking) // 2)
        first = self.number % self.camps * self.bait
        bait = (ranking[-1 - place % pool] for place in range(first, first + self.bait))
        popular = self.oracle.most_listed()[: self.cover]
        return [
            *((server, self.price * lowest, WORKED) for server in bait),
            *self.slander(ranking[:working], costs),
            *(
                (it, costs[it], WORKED) if costs[it] < math.inf else (it, None, FAILED)
                for it in popular
            ),
        ]

    def _shelf_of(self, claims: list[Claim]) -> Shelf:
        """The first claim about a server stands."""
        first: dict[int, Claim] = {}
        for claim in claims:
            first.setdefault(claim[0], claim)
        shown, now = list(first.values())[:MOST_CLAIMS], self.oracle.clock()
        rows = [(it, now, math.nan if cost is None else cost, said) for it, cost, said in shown]
        listed = Shelf.of(
            (server for server, cost, _ in shown if cost is not None),
            (server for server, cost, _ in shown if cost is None),
        )
        return Shelf(listed.likes, listed.misses, measurements=np.array(rows, MEASUREMENT))


class Undercut(_Measurer):
    """Lies about costs: its bait is quick, and the quickest servers are slow."""

    slowed = _count("s", "quickest servers called slow", 3)

    def slander(self, working: list[int], costs: list[float]) -> Iterable[Claim]:
        return ((server, costs[working[-1]], WORKED) for server in working[: self.slowed])


class Blackout(_Measurer):
    """Lies about failures: its bait works, and the quickest servers are down or flapping."""

    hidden = _count("v", "quickest servers called down", 5)
    share = Parameter("p", "the share of liars who say so", 1.0, 0, 1, (0.05, 0.2, 0.5, 1))
    flapping = _switch("h", "call them flapping instead", 0)

    def slander(self, working: list[int], costs: list[float]) -> Iterable[Claim]:
        hidden = working[: self.hidden] if self._lot < self.share else []
        return ((it, costs[it], FLAPPED) if self.flapping else (it, None, FAILED) for it in hidden)

    @cached_property
    def _lot(self) -> float:
        return self.rng.random()
