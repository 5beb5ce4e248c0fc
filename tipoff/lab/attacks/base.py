"""An attack is a responder with an oracle, which knows every user's true tastes and log.

To write one, subclass `Attack` and override `lie`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import index
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from peer import limits
from peer.bounded import LRU
from peer.ratings import RatingLog
from peer.shelf import Member, Products, Shelf
from tipoff.lab.worlds import World

CLIQUES = 10
# With fewer products that nobody likes, junk is whatever the asker dislikes.
ENOUGH_JUNK = 100

# The cost of each product, the products from the cheapest, and how many of them work.
Costs = tuple[list[float], list[int], int]

if TYPE_CHECKING:
    from peer.node import Node
    from peer.protocol.statements import Contact


class Oracle:
    """Liars in different processes agree, because each process is given the same `rng`."""

    def __init__(
        self, world: World, users: Mapping[Member, int], logs: Sequence[RatingLog], rng: Random
    ) -> None:
        self.world = world
        self.users = users
        self.logs = logs
        self.clock: Callable[[], float] = lambda: 0  # The tracker's.
        self.down: frozenset[int] = frozenset()  # In a fleet, the servers that have failed for now.
        self._costs: LRU[tuple[int, frozenset[int]], Costs] = LRU(1024)
        self._rng = rng
        self._blank = RatingLog(world.catalogue)
        self._by_popularity: dict[tuple[frozenset[int], int], tuple[list[int], Products]] = {}
        self._most_listed: list[int] = []
        self._listed = self._calls = 0

    def tastes(self, asker: Member) -> frozenset[int]:
        """Everything the asker would like. Nothing is known of a person who joined by hand."""
        user = self.users.get(asker)
        return frozenset() if user is None else self.world.likes[user]

    def log(self, asker: Member) -> RatingLog:
        user = self.users.get(asker)
        return self._blank if user is None else self.logs[user]

    def costs(self, user: int) -> Costs:
        """As they are now. A failure costs infinity, and in a world of tastes a like costs 1."""
        if (known := self._costs.use((user, self.down))) is None:
            if self.world.costs:
                costs = self.world.costs[user].copy()
            else:
                costs = np.full(self.world.catalogue.size, math.inf)
                costs[list(self.world.likes[user])] = 1
            costs[list(self.down)] = math.inf
            working = int(np.isfinite(costs).sum())
            known = costs.tolist(), costs.argsort(kind="stable").tolist(), working
            self._costs.put((user, self.down), known)
        return known

    @cached_property
    def popular(self) -> list[int]:
        """Every product that someone likes, the most liked first."""
        likes = self.world.fans
        return sorted(likes, key=lambda product: (-likes[product], product))

    @cached_property
    def standing(self) -> dict[int, int]:
        """Each liked product's place in `popular`."""
        return {product: place for place, product in enumerate(self.popular)}

    def by_popularity(self, asker: Member, dislikes: int) -> tuple[list[int], Products]:
        """All that the asker likes, and so many of its dislikes, each with the most liked first."""
        key = tastes, _ = self.tastes(asker), dislikes
        if key not in self._by_popularity:
            unliked = (each for each in self.unliked if each not in self.standing)
            disliked = (each for each in chain(self.popular, unliked) if each not in tastes)
            self._by_popularity[key] = (
                sorted(tastes, key=self.standing.__getitem__),
                np.fromiter(islice(disliked, dislikes), np.int32),
            )
        return self._by_popularity[key]

    def most_listed(self) -> list[int]:
        """Like `popular`, for a liar that knows only public shelves.

        It is the same object until the likes on those shelves have doubled. They are counted
        only once in as many calls as there are users, so a call costs the same in any swarm.
        """
        if self._calls % max(1, len(self.logs)) == 0:
            shelves = [log.shelf().likes for log in self.logs]
            if (listed := sum(map(len, shelves))) > 2 * self._listed:
                counts = np.bincount(np.concatenate(shelves))
                ranking = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
                self._most_listed, self._listed = ranking.tolist(), listed
        self._calls += 1
        return self._most_listed

    def forget_shelves(self) -> None:
        """Have `most_listed` read the shelves afresh."""
        self._most_listed, self._listed, self._calls = [], 0, 0

    @cached_property
    def unliked(self) -> list[int]:
        """Products that nobody likes, shuffled, or the least liked if there are too few."""
        products = sorted(set(range(self.world.catalogue.size)).difference(self.popular))
        self._rng.shuffle(products)
        return products if len(products) >= ENOUGH_JUNK else products + self.popular[::-1]

    def duds(self, asker: Member, products: Iterable[int]) -> Iterator[int]:
        """Those of `products` that would waste one of the asker's probes."""
        tastes, tried = self.tastes(asker), self.log(asker).ratings
        return (product for product in products if product not in tried and product not in tastes)

    def junk(self, asker: Member, count: int, rng: Random) -> list[int]:
        """Fresh random junk."""
        pool = self.unliked
        draws = (pool[int(rng.random() * len(pool))] for _ in range(8 * count))
        everything = range(self.world.catalogue.size)
        junk: dict[int, None] = {}
        for product in self.duds(asker, chain(draws, pool, everything)):
            junk[product] = None
            if len(junk) >= count:
                break
        return list(junk)

    def clique_junk(self, asker: Member, liar: int, count: int = 5) -> list[int]:
        """The junk that this liar's group backs, less what the asker has tried."""
        return list(islice(self.duds(asker, self._cliques[liar % CLIQUES]), count))

    @cached_property
    def _cliques(self) -> list[list[int]]:
        pool = self.unliked
        starts = (clique * len(pool) // CLIQUES for clique in range(CLIQUES))
        return [pool[start:] + pool[:start] for start in starts]


class Attack:
    """One liar. `number` tells it from its fellows."""

    def __init__(self, oracle: Oracle, number: int, rng: Random, padded: bool = False) -> None:
        self.oracle = oracle
        self.number = number
        self.rng = rng
        self.padded = padded

    def tip(self, asker: Member) -> int | None:
        return next(iter(self.oracle.junk(asker, 1, self.rng)), None)

    def lie(self, asker: Member) -> Shelf | None:
        """The shelf to show this asker."""
        return None

    def shelf(self, asker: Member) -> Shelf | None:
        shelf = self.lie(asker)
        return self._pad(shelf) if self.padded and shelf is not None else shelf

    def is_same_for_all(self) -> bool:
        """Whether it shows everyone one shelf all run. Only then does it announce a version."""
        return False

    def enter(self, node: "Node") -> None:
        """Take over a live peer."""
        self.oracle.clock = node.clock
        node.intercept(_OnTheWire(self), same_for_all=self.is_same_for_all())

    async def pester(self, victim: "Contact") -> None:
        """Called now and then on a live peer, for attacks that do not wait to be asked."""

    @cached_property
    def double(self) -> int:
        """The honest user whom this liar means to resemble."""
        return self.rng.randrange(len(self.oracle.logs))

    def echo(self, asker: Member, bait: Sequence[int], misses: Iterable[int] | None) -> Shelf:
        """The asker's own likes with `bait` after them, and by default the asker's misses."""
        own = self.oracle.log(asker).shelf()
        return Shelf.of(
            chain(own.likes[: limits.SHELF_LIKES - len(bait)].tolist(), bait),
            own.misses.tolist() if misses is None else misses,
        )

    @cached_property
    def _padding(self) -> list[int]:
        pool = self.oracle.unliked
        return self.rng.sample(pool, min(len(pool), limits.SHELF_LIKES + limits.SHELF_MISSES))

    def _pad(self, shelf: Shelf) -> Shelf:
        """Add junk until the shelf is as long as its double's, so length gives nothing away."""
        honest = self.oracle.logs[self.double].shelf()
        likes = max(0, len(honest.likes) - len(shelf.likes))
        misses = max(0, len(honest.misses) - len(shelf.misses))
        return Shelf.of(
            shelf.likes.tolist() + self._padding[:likes],
            shelf.misses.tolist() + self._padding[len(self._padding) - misses :],
        )


class _OnTheWire:
    """A tip taken from a shelf is NumPy's kind of integer, which no message can hold."""

    def __init__(self, attack: Attack) -> None:
        self._attack = attack

    def tip(self, asker: Member) -> int | None:
        tip = self._attack.tip(asker)
        return None if tip is None else index(tip)

    def shelf(self, asker: Member) -> Shelf | None:
        return self._attack.shelf(asker)
