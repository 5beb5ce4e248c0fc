"""What colluding liars know: every user's true tastes and log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from random import Random

from peer.ratings import RatingLog
from peer.shelf import Member
from tipoff.lab.world import World

CLIQUES = 10
# With fewer products that nobody likes, junk is whatever the asker dislikes.
ENOUGH_JUNK = 100


class Oracle:
    """Liars in different processes agree, because each process is given the same `rng`."""

    def __init__(
        self, world: World, users: Mapping[Member, int], logs: Sequence[RatingLog], rng: Random
    ) -> None:
        self.world = world
        self.users = users
        self.logs = logs
        self._rng = rng
        self._blank = RatingLog(world.catalogue)

    def tastes(self, asker: Member) -> frozenset[int]:
        """Everything the asker would like. Nothing is known of a person who joined by hand."""
        user = self.users.get(asker)
        return frozenset() if user is None else self.world.likes[user]

    def log(self, asker: Member) -> RatingLog:
        user = self.users.get(asker)
        return self._blank if user is None else self.logs[user]

    @cached_property
    def popular(self) -> list[int]:
        """Every product that someone likes, the most liked first."""
        likes = Counter(chain.from_iterable(self.world.likes))
        return sorted(likes, key=lambda product: (-likes[product], product))

    @cached_property
    def standing(self) -> dict[int, int]:
        """Each liked product's place in `popular`."""
        return {product: place for place, product in enumerate(self.popular)}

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
