"""The bounded part of a log that a member shows to the others."""

from collections.abc import Iterable
from itertools import islice
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from peer import limits

Member = bytes  # An Ed25519 public key on the wire, and any distinct bytes in the simulator.
Products = NDArray[np.int32]


class Shelf(Struct, frozen=True, eq=False, gc=False):
    """Likes, best first, and misses, latest first. No product appears twice."""

    likes: Products
    misses: Products
    version: int = 0  # As its author signed it, if it came over the wire.

    @classmethod
    def of(cls, likes: Iterable[int] = (), misses: Iterable[int] = ()) -> Self:
        """Drop repeats and cut to the limits."""
        liked = dict.fromkeys(likes)
        missed = (product for product in dict.fromkeys(misses) if product not in liked)
        return cls(
            np.fromiter(islice(liked, limits.SHELF_LIKES), np.int32),
            np.fromiter(islice(missed, limits.SHELF_MISSES), np.int32),
        )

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
