"""Simulated people: what they look for, and how they tell which of two products is closer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Protocol

import numpy as np

from peer.catalogue import Catalogue
from tipoff.lab.worlds import World
from tipoff.narrow import Reply
from tipoff.narrow.embedding import Floats, Indices, factorise, unit

# The person's own map has this many SVD components, whatever the recommender's has.
PERCEIVED_AXES = 11
# Margins below this are rounding, so the two products are equally close.
TIE = 1e-13


class Recommender(Protocol):
    def pair(self) -> tuple[int, int] | None: ...

    def answer(self, reply: Reply) -> None: ...


@dataclass(frozen=True)
class Audience:
    """Arrays have a row for each product of the catalogue. Those out of play are retired."""

    catalogue: Catalogue
    demand: Floats  # The chance that a person looks for each product.
    points: Floats  # On the unit sphere, so the larger dot product is the closer.
    likes: Sequence[Indices] = ()  # The ratings that a recommender may see.

    @property
    def offered(self) -> Indices:
        return np.setdiff1d(np.arange(self.catalogue.size), list(self.catalogue.retired))

    @property
    def entropy(self) -> float:
        """The paper's equation 1, with the minus sign that it lacks."""
        wanted = self.demand[self.demand > 0]
        return float(wanted @ np.log2(1 / wanted))

    def targets(self, count: int, rng: Random) -> list[int]:
        """One from each of `count` equal slices of demand, which steadies the means."""
        total = np.cumsum(self.demand)
        quantiles = [(slot + 1 - rng.random()) / count * total[-1] for slot in range(count)]
        return rng.sample(np.searchsorted(total, quantiles).tolist(), count)


@dataclass(frozen=True)
class Person:
    """Always knows the target on sight, and gives the wrong comparison with chance `wrong`."""

    points: Floats
    target: int
    wrong: float
    rng: Random

    def reply(self, first: int, second: int) -> Reply:
        margin = (self.points[first] - self.points[second]) @ self.points[self.target]
        closer = margin > 0 if abs(margin) > TIE else self.rng.random() < 0.5
        return Reply.FIRST if closer != (self.rng.random() < self.wrong) else Reply.SECOND

    def search(self, recommender: Recommender, max_questions: int) -> int | None:
        """The number of pairs shown, the one with the target included, or None if it never came."""
        for question in range(1, max_questions + 1):
            pair = recommender.pair()
            if pair is None:
                break
            if self.target in pair:
                return question
            recommender.answer(self.reply(*pair))
        return None


def rated_audience(world: World, top: int, halves: Random | None = None) -> Audience:
    """People want the `top` most liked products in proportion to their likes.

    With `halves`, they judge by one half of the users and the recommender sees only the other.
    """
    size = world.catalogue.size
    likes = [np.array(sorted(liked), np.int32) for liked in world.likes]
    counts = np.bincount(np.concatenate(likes), minlength=size)
    dropped = np.argsort(-counts, kind="stable")[top:]
    counts[dropped] = 0
    judged_by = seen = [liked[counts[liked] > 0] for liked in likes]
    if halves:
        shuffled = halves.sample(seen, len(seen))
        judged_by, seen = shuffled[::2], shuffled[1::2]
    catalogue = replace(world.catalogue, retired=frozenset(dropped.tolist()))
    points = unit(factorise(judged_by, np.ones(len(judged_by)), size, PERCEIVED_AXES))
    return Audience(catalogue, counts / counts.sum(), points, seen)


def line_audience(popularity: Floats) -> Audience:
    """The paper's example: products evenly spaced on one perfect scale."""
    catalogue = Catalogue.of([f"p{product}" for product in range(len(popularity))])
    return Audience(catalogue, popularity / popularity.sum(), arc(np.arange(len(popularity))))


def arc(positions: Floats | Indices) -> Floats:
    """A one-dimensional scale bent onto the unit circle. Every comparison stays as it was."""
    angle = 2 * (positions - positions.min()) / (np.ptp(positions) or 1)
    return np.column_stack([np.cos(angle), np.sin(angle)])
