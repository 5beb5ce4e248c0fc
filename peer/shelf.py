"""The bounded part of a log that a member shows to the others."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from peer import limits
from peer.rating import Rating

Member = bytes  # An Ed25519 public key on the wire, and any distinct bytes in the simulator.
Products = NDArray[np.int32]

# As it is on the wire. `time` is by the tracker's clock, `cost` is NaN if there is none, and
# `verdicts` is `Rating.verdicts`. The author chooses all but the product freely.
MEASUREMENT = np.dtype([("product", "<i4"), ("time", "<f8"), ("cost", "<f4"), ("verdicts", "u1")])
Measurements = NDArray[np.void]
NO_MEASUREMENTS: Measurements = np.empty(0, MEASUREMENT)
HIGHEST_COST = float(np.finfo(np.float32).max)


class Shelf(Struct, frozen=True, eq=False, gc=False):
    """Likes, best first, and misses, latest first. No product appears twice."""

    likes: Products
    misses: Products
    version: int = 0  # As its author signed it, if it came over the wire.
    measurements: Measurements = NO_MEASUREMENTS  # One each for those products that are no tastes.

    @classmethod
    def of(cls, likes: Iterable[int] = (), misses: Iterable[int] = ()) -> Self:
        """Drop repeats and cut to the limits."""
        liked = dict.fromkeys(likes)
        missed = (product for product in dict.fromkeys(misses) if product not in liked)
        return cls(
            np.fromiter(islice(liked, limits.SHELF_LIKES), np.int32),
            np.fromiter(islice(missed, limits.SHELF_MISSES), np.int32),
        )

    @classmethod
    def of_ratings(cls, likes: list[int], misses: list[int], ratings: Mapping[int, Rating]) -> Self:
        """Measurements take the room that tastes leave. Likes and misses each have half of it."""
        liked = [it for it in likes if ratings[it].measured is not None]
        missed = [it for it in misses if ratings[it].measured is not None]
        if not (liked or missed):
            return cls.of(likes, misses)
        tastes = len(likes) + len(misses) - len(liked) - len(missed)
        room = (limits.SHELF_LISTED_BYTES - 4 * tastes) // (4 + MEASUREMENT.itemsize)
        shown = liked[: max(room // 2, room - len(missed))]
        shown += missed[: room - len(shown)]
        left_out = {*liked, *missed}.difference(shown)
        listed = cls.of(*([it for it in part if it not in left_out] for part in (likes, misses)))
        rows = [_measurement(product, ratings[product]) for product in shown]
        return cls(listed.likes, listed.misses, measurements=np.array(rows, MEASUREMENT))

    @property
    def products(self) -> list[int]:
        return [*self.likes.tolist(), *self.misses.tolist()]

    @property
    def tip(self) -> int | None:
        """What the author would name as its best product, were it here to ask."""
        for products in (self.likes, self.misses):
            if len(products):
                return int(products[0])
        return None


def _measurement(product: int, rating: Rating) -> tuple[int, float | None, float, int]:
    cost = math.nan if rating.cost is None else min(rating.cost, HIGHEST_COST)
    return product, rating.measured, cost, rating.verdicts
