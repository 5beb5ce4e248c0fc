"""A member's rating log in memory, the one rule for what others may see of it, and its answers."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import contextmanager
from itertools import islice
from random import Random
from typing import Protocol

from peer import limits
from peer.catalogue import Catalogue
from peer.profile import Opinion, Profile
from peer.rating import Rating
from peer.shelf import Member, Shelf


class RatingLogView(Protocol):
    """What a strategy may know of its own member. Private ratings are included."""

    @property
    def catalogue(self) -> Catalogue:
        """It may grow between any two calls."""

    @property
    def ratings(self) -> Mapping[int, Rating]:
        """Oldest first. Imports, changes of mind and expiry alter it between calls."""

    @property
    def skipped(self) -> AbstractSet[int]: ...

    @property
    def revision(self) -> int:
        """Rises whenever any of the above changes."""

    def is_open(self, product: int) -> bool:
        """Whether the product may be probed: on offer, and not rated, skipped or closed."""

    def random_open(self, rng: Random) -> int | None:
        """A uniformly random open product, if one is left."""


class RatingLog:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.ratings: dict[int, Rating] = {}
        self.skipped: set[int] = set()
        self.closed: AbstractSet[int] = frozenset()  # Seen without a grade, or filtered out.
        self.name = ""  # Choosing one is the member's consent to show a profile.
        self.seen: Sequence[int] = ()  # The marks that are not private, oldest first.
        self.notes: Mapping[int, str] = {}  # Oldest first.
        self.revision = 0
        self._profile: tuple[int, Profile] | None = None  # With the revision that it is of.
        self._best: list[int] | None = []
        self._shelf: Shelf | None = None
        # The last shelf and what has been rated since, latest last. The next is drawn from
        # these, so only taking something off the shelf costs a pass over the whole log.
        self._contenders: dict[int, None] | None = None

    def is_open(self, product: int) -> bool:
        return (
            product not in self.ratings
            and 0 <= product < self.catalogue.size
            and product not in self.skipped
            and product not in self.closed
            and product not in self.catalogue.retired
        )

    def random_open(self, rng: Random) -> int | None:
        size = self.catalogue.size
        for _ in range(32):
            product = int(rng.random() * size)
            if self.is_open(product):
                return product
        remaining = list(filter(self.is_open, range(size)))
        return rng.choice(remaining) if remaining else None

    def record(self, product: int, rating: Rating) -> None:
        if product in self.ratings:
            self.forget(product)
        self.ratings[product] = rating
        self.revision += 1
        if self.is_visible(product):
            self._shelf = None
            if self._contenders is not None:
                self._contenders[product] = None
            if self._best is not None:
                self._consider(self._best, product)

    def forget(self, product: int) -> None:
        if self.is_visible(product):
            self._best = None
            if self._contenders is None or product in self._contenders:
                self._shelf = self._contenders = None
        self.ratings.pop(product, None)
        self.revision += 1

    def skip(self, product: int) -> None:
        self.skipped.add(product)
        self.revision += 1

    def unskip(self, product: int) -> None:
        self.skipped.discard(product)
        self.revision += 1

    def close(self, products: AbstractSet[int]) -> None:
        """These, and no others, are closed from now on."""
        self.closed = products
        self.revision += 1

    @contextmanager
    def closing(self, products: AbstractSet[int]) -> Iterator[None]:
        """A strategy limits each adviser's share of its list, so filter before it ranks."""
        before = self.closed
        self.close(products | before)
        try:
            yield
        finally:
            self.close(before)

    def reset(self, catalogue: Catalogue, ratings: dict[int, Rating], skipped: set[int]) -> None:
        self.catalogue, self.ratings, self.skipped = catalogue, ratings, skipped
        self._best = self._shelf = self._contenders = None
        self.revision += 1

    def is_visible(self, product: int) -> bool:
        """Whether members may learn of this rating. All that is shared passes through here."""
        rating = self.ratings.get(product)
        return rating is not None and not rating.private and product not in self.catalogue.retired

    def profile(self) -> Profile | None:
        """What members are shown beyond the shelf, which is nothing until a name is chosen."""
        return self.public() if self.name else None

    def public(self) -> Profile:
        """What a profile would show. A private rating hides its product's mark and note too."""
        if self._profile is None or self._profile[0] != self.revision:
            ratings, retired = self.ratings, self.catalogue.retired
            shown = filter(self.is_visible, reversed(ratings))
            opinions = {product: Opinion.of(ratings[product]) for product in shown}
            notes = {at: it for at, it in reversed(list(self.notes.items())) if at in opinions}
            seen = (at for at in reversed(self.seen) if at not in ratings and at not in retired)
            opinions |= dict.fromkeys(seen, Opinion.SEEN)
            self._profile = self.revision, Profile(opinions, notes)
        return self._profile[1]

    def best(self) -> Sequence[int]:
        """The visible likes that tie for the top grade or, with no like, the best latest miss."""
        if self._best is None:
            self._best = []
            for product in filter(self.is_visible, self.ratings):
                self._consider(self._best, product)
        return self._best

    def shelf(self) -> Shelf:
        """The same object until something visible changes."""
        if self._shelf is None:
            ratings = self.ratings
            shown = list(filter(self.is_visible, reversed(self._contenders or ratings)))
            likes = [product for product in shown if ratings[product].good]
            likes = heapq.nlargest(limits.SHELF_LIKES, likes, key=lambda like: ratings[like].merit)
            bad = (product for product in shown if not ratings[product].good)
            misses = list(islice(bad, limits.SHELF_MISSES))
            self._shelf = Shelf.of_ratings(likes, misses, ratings)
            self._contenders = dict.fromkeys(reversed(likes + misses))
        return self._shelf

    def _consider(self, best: list[int], product: int) -> None:
        if not best:
            best.append(product)
            return
        new, old = self.ratings[product], self.ratings[best[0]]
        if new is old or (new.good, new.merit) == (old.good, old.merit):
            if not new.good:
                best.clear()
            best.append(product)
        elif (new.good, new.merit) > (old.good, old.merit):
            best[:] = [product]


class Responder(Protocol):
    def tip(self, asker: Member) -> int | None: ...

    def shelf(self, asker: Member) -> Shelf | None:
        """Returning the same object as last time lets the peer reuse its signature."""


class Honest:
    def __init__(self, log: RatingLog, rng: Random) -> None:
        self._log = log
        self._rng = rng

    def tip(self, asker: Member) -> int | None:
        best = self._log.best()
        return best[int(self._rng.random() * len(best))] if best else None

    def shelf(self, asker: Member) -> Shelf:
        return self._log.shelf()
