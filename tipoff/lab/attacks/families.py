"""Attacks with parameters. What counts is a family's worst setting: see benchmarks/adversary.py.

A setting that asks for more than there is gets all that there is. When a shelf is full, the
copied likes are cut first, since a liar that drops its bait does no harm.
"""

from functools import cached_property
from itertools import islice

import numpy as np

from peer import limits
from peer.shelf import Member, Products, Shelf
from tipoff.lab.attacks.base import Attack
from tipoff.lab.parameters import Parameter

COPYCAT_JUNK = 10

_SHARES = (0.0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 1.0)
_COUNTS = (0, 1, 2, 3, 5, 10, 20, 35, 56, 80, 120, 160, 200, 250)
_POOLS = (10, 20, 50, 100, 200, 300, 400, 600, 800, 1200, 2000, 4000)


def _count(key: str, meaning: str, default: int, grid: tuple[int, ...]) -> Parameter[int]:
    return Parameter(key, meaning, default, 0, limits.SHELF_LIKES, grid)


def _pool(key: str, meaning: str, default: int) -> Parameter[int]:
    return Parameter(key, meaning, default, 1, limits.PRODUCTS, _POOLS)


def _copied_share(default: float) -> Parameter[float]:
    return Parameter("c", "the share of the asker's likes copied", default, 0, 1, _SHARES)


class _Copier(Attack):
    def copy(self, likes: Products, share: float) -> list[int]:
        """This liar's own random part of `likes`, which changes little when they grow."""
        multiplier, rounding = self._selection
        count = int(share * len(likes) + rounding)
        if 0 < count < len(likes):
            hashes = (likes.astype(np.uint64) + np.uint64(1)) * multiplier
            likes = likes[np.sort(hashes.argpartition(count)[:count])]
        copied: list[int] = likes[:count].tolist()
        return copied

    @cached_property
    def _selection(self) -> tuple[np.uint64, float]:
        # Liars round differently, so half of them copy a lone like at a share of one half.
        return np.uint64(self.rng.getrandbits(64) | 1), self.rng.random()


class Copycat(_Copier):
    """Copies the asker's public likes, and adds ten junk products that all liars back."""

    share = _copied_share(1.0)
    filler = _count("f", "popular products added", 0, _COUNTS)

    def lie(self, asker: Member) -> Shelf:
        oracle = self.oracle
        public, ranking = oracle.log(asker).shelf(), oracle.most_listed()
        shown = self._shown.get(asker)
        if shown is None or shown[0] is not public or shown[1] is not ranking:
            junk = islice(oracle.duds(asker, oracle.unliked), COPYCAT_JUNK)
            own = set(public.likes.tolist() if self.filler else ())
            filler = islice((each for each in ranking if each not in own), self.filler)
            shelf = Shelf.of([*junk, *filler, *self.copy(public.likes, self.share)])
            shown = self._shown[asker] = public, ranking, shelf
        return shown[2]

    @cached_property
    def _shown(self) -> dict[Member, tuple[Shelf, list[int], Shelf]]:
        """For each asker, what its shelf was last made from, and that shelf."""
        return {}


class Shill(Attack):
    """Shows everyone one shelf: some of the most liked products, and junk from a common pool."""

    filler = _count("f", "popular products backed", 56, _COUNTS)
    head = _pool("h", "the most liked products that f is drawn from", 100)
    bait = _count("b", "junk products backed", 200, _COUNTS[1:])
    pool = _pool("j", "the junk products that b is drawn from", 400)

    _shown: tuple[list[int], Shelf] | None = None

    def lie(self, asker: Member) -> Shelf:
        ranking = self.oracle.most_listed()
        if self._shown is None or self._shown[0] is not ranking:
            head = ranking[: self.head]
            filler = self.rng.sample(head, min(self.filler, len(head)))
            self._shown = ranking, Shelf.of([*self._junk, *filler])
        return self._shown[1]

    @cached_property
    def _junk(self) -> list[int]:
        pool = self.oracle.unliked[: self.pool]
        return self.rng.sample(pool, min(self.bait, len(pool)))


class Tailor(_Copier):
    """Shows each asker a fixed shelf: a few true tips, and popular products that it dislikes."""

    gifts = _count("g", "the asker's most popular likes given away", 3, _COUNTS[:7])
    share = _copied_share(0.0)
    bait = _count("b", "disliked products backed", 250, _COUNTS[1:])
    depth = _pool("d", "the most popular disliked products that b is drawn from", 1200)
    camps = Parameter("k", "camps that divide those d", 1, 1, 1000, (1, 2, 3, 4, 6, 10, 20))

    def lie(self, asker: Member) -> Shelf:
        if asker not in self._shown:
            oracle = self.oracle
            liked, disliked = oracle.by_popularity(asker, self.depth)
            places = self._places[self._places < len(disliked)][: self.bait]
            copied = self.copy(oracle.log(asker).shelf().likes, self.share)
            self._shown[asker] = Shelf.of(liked[: self.gifts] + disliked[places].tolist() + copied)
        return self._shown[asker]

    @cached_property
    def _shown(self) -> dict[Member, Shelf]:
        return {}

    @cached_property
    def _places(self) -> Products:
        """Its camp's part, shuffled. Camps take turns down the ranking, so all tempt equally."""
        depth = min(self.depth, self.oracle.world.catalogue.size)
        part = np.arange(self.number % self.camps, depth, self.camps, dtype=np.int32)
        return np.random.default_rng(self.rng.getrandbits(64)).permutation(part)
