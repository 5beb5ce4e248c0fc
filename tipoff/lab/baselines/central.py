"""Recommenders with a central store of everyone's likes, liars' included.

A baseline advises every searcher through the `Strategy` interface, so that all are counted alike.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from random import Random

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from peer.errors import TipoffError, UsageError
from peer.strategies import Probe, Strategy
from tipoff.lab.population import Population
from tipoff.lab.worlds import Scenario

Vector = NDArray[np.float32]
Scorer = Callable[[Vector], Vector]  # From one user's row of likes to a score for each product.

# The matrix of members by liked products is dense: this many cells fill 800 MB.
CELLS = 200_000_000
# A model is fitted again once the honest likes have grown by this share.
GROWTH = 0.1
EASE_PENALTY = 100

ALS_FACTORS = 16


class Baseline:
    honest_committee: Sequence[int] = ()  # Users who probe every product before anyone else moves.

    def __init__(self, population: Population) -> None:
        self.population = population
        self.rng = population.rng

    @classmethod
    def check(cls, scenario: Scenario) -> None:
        """Raise UsageError if the method is not defined for this scenario."""

    def advice(self, user: int) -> Iterable[int]:
        """Products to try, in order. It is read lazily, so it may depend on earlier verdicts."""
        raise NotImplementedError

    def strategy(self, user: int) -> Strategy:
        return _Following(self, user)


class _Following(Strategy):
    def __init__(self, baseline: Baseline, user: int) -> None:
        super().__init__(baseline.population.logs[user], baseline.rng)
        self._products = self._untried(baseline, user)

    def next(self) -> Probe | None:
        product = next(self._products, None)
        return None if product is None else Probe(product, "recommended centrally")

    def _untried(self, baseline: Baseline, user: int) -> Iterator[int]:
        yield from filter(self.log.is_open, baseline.advice(user))


class Popular(Baseline):
    """The most liked product first. Subclasses add a model, and popularity breaks its ties."""

    def __init__(self, population: Population) -> None:
        super().__init__(population)
        self._known = sum(len(log.ratings) for log in population.logs)
        self._fits = 0
        self._refit()

    @classmethod
    def check(cls, scenario: Scenario) -> None:
        if scenario.blind:
            raise UsageError(f"{scenario.strategy} learns from verdicts. Drop --blind.")

    def fit(self, likes: Vector) -> Scorer:
        return np.zeros_like

    def advice(self, user: int) -> Iterator[int]:
        """Ranked afresh after each find, and after each new fit."""
        log = self.population.logs[user]
        while True:
            fits = self._current()
            for product in chain(filter(log.is_open, self._ranking(user)), self._unknown(user)):
                yield product
                if log.ratings[product].good or self._current() != fits:
                    break
            else:
                return

    def _unknown(self, user: int) -> Iterator[int]:
        """Once everything that anyone likes has been tried, only chance is left."""
        while (product := self.population.logs[user].random_open(self.rng)) is not None:
            yield product

    def _ranking(self, user: int) -> Iterator[int]:
        row = np.isin(self._products, self.population.claimed_likes(user)).astype(np.float32)
        scores = self._score(row) if row.any() else row
        return map(int, self._products[np.argsort(-scores, kind="stable")])

    def _current(self) -> int:
        if self.population.finds - self._finds > GROWTH * (self._known + self._finds):
            self._refit()
        return self._fits

    def _refit(self) -> None:
        population = self.population
        self._fits += 1
        self._finds = population.finds
        rows = list(filter(None, map(population.claimed_likes, range(len(population.members)))))
        counts = np.bincount(np.fromiter(chain.from_iterable(rows), int))
        liked = np.flatnonzero(counts).tolist()
        if len(rows) * len(liked) > CELLS:
            raise UsageError(
                f"{population.scenario.strategy} allows {CELLS:,} members times liked products, "
                f"and there are {len(rows) * len(liked):,}. Lower --peers."
            )
        self.rng.shuffle(liked)
        self._products = np.array(sorted(liked, key=counts.item, reverse=True), int)
        columns = np.zeros_like(counts)
        columns[self._products] = range(len(liked))
        likes = np.zeros((len(rows), len(liked)), np.float32)
        for place, row in enumerate(rows):
            likes[place, columns[row]] = 1
        self._score = self.fit(likes) if rows else np.zeros_like


class Ease(Popular):
    """Steck's EASE: a linear model of each product from all the others, in closed form."""

    def fit(self, likes: Vector) -> Scorer:
        # The model needs only X'(XX' + penalty)^-1 X, so invert on whichever side is smaller.
        members, products = likes.shape
        if members < products:
            solved = _inverse(likes @ likes.T) @ likes
        else:
            solved = likes @ _inverse(likes.T @ likes)
        unexplained = 1 - np.einsum("up,up->p", likes, solved)
        return lambda row: (likes[:, row > 0].sum(axis=1) @ solved) / unexplained


def _inverse(gram: Vector) -> Vector:
    return np.linalg.inv(gram + EASE_PENALTY * np.eye(len(gram))).astype(np.float32)


class Als(Popular):
    """Alternating least squares for implicit feedback, from the `implicit` library."""

    @classmethod
    def check(cls, scenario: Scenario) -> None:
        super().check(scenario)
        check_als()

    def fit(self, likes: Vector) -> Scorer:
        # With the library's tiny penalty, conjugate gradients divide by zero where users are alike.
        return als_scorer(likes, self.rng, factors=ALS_FACTORS, use_cg=False)


def check_als() -> None:
    if find_spec("implicit") is None:
        raise TipoffError("als needs implicit. In the clone, run: pip install '.[bench]'")


def als_scorer(confidences: Vector, rng: Random, **options: float) -> Scorer:
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    with threadpool_limits(1):  # SciPy has just loaded a BLAS of its own.
        model = AlternatingLeastSquares(
            dtype=np.float64, num_threads=1, random_state=rng.getrandbits(32), **options
        )
        model.fit(csr_matrix(confidences), show_progress=False)
    return lambda row: np.asarray(model.item_factors @ model.recalculate_user(0, csr_matrix(row)))
