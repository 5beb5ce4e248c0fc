"""Central recommenders for the list workload. They hold every rating, with its grade, uncut.

A ranker is built while all logs are whole, and then serves each member in turn. It must take the
asker's row out of whatever it has computed, since that row holds the hidden half.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from peer.errors import UsageError
from peer.rating import BAD, Rating
from tipoff.lab.baselines.central import CELLS, Vector, als_scorer, check_als
from tipoff.lab.parameters import Parameter
from tipoff.lab.population import Population

# A liar's likes have the top grade.
_CLAIMED = Rating(True, 1, "score")
_PENALTIES = (10.0, 25.0, 50.0, 100.0, 200.0, 400.0, 800.0, 1600.0, 3200.0)
# Up to this many members, ALS is fitted for each asker. A larger club is cut into folds.
ALS_EXACT = 40
ALS_FOLDS = 20
ALS_VALIDATION_FOLDS = 4


class Ranker:
    """The most liked products first. Subclasses add a model, and popularity breaks its ties."""

    validation_lists = 900  # Its settings are compared on about this many lists.

    # To have rated a product at all says something of a member's taste, and so does the grade.
    miss = Parameter("miss", "a bad rating's weight", 0.5, 0, 1, (0.0, 0.25, 0.5, 0.75, 1.0))
    power = Parameter("power", "the grade's exponent", 1.0, 0, 10, (0.0, 1.0, 2.0, 3.0, 4.0))

    def __init__(self, population: Population, validating: bool = False) -> None:
        self.population = population
        self.validating = validating
        members, products = len(population.members), population.world.catalogue.size
        if members * max(members, products) > CELLS:
            raise UsageError(
                f"{population.scenario.strategy} allows {CELLS:,} members times products, or "
                f"times members, and there are {members:,} and {products:,}. Lower --peers."
            )
        self.matrix = np.array([self._row(log.ratings) for log in population.logs])
        self._totals = self.matrix.sum(axis=0, dtype=float)
        self._lots = np.random.default_rng(population.rng.getrandbits(64)).random(products)

    @classmethod
    def check(cls) -> None:
        """Raise TipoffError if the method cannot run here."""

    def scores(self, user: int, row: Vector, lies: Vector) -> Vector | None:
        """For every product, given the asker's kept ratings and a row for each liar."""
        return None

    def rank(self, user: int, count: int) -> list[int]:
        ratings, lies = self.population.logs[user].ratings, self._lies(user)
        # Rounded, so that no trace of the subtracted row decides a tie.
        popularity = (self._totals - self.matrix[user] + lies.sum(axis=0)).round(5)
        scores = self.scores(user, self._row(ratings), lies)
        scores = np.array(popularity if scores is None else scores, np.float32)
        scores[list(ratings)] = -np.inf
        cut = max(0, len(scores) - count)
        best = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
        order = np.lexsort((self._lots[best], -popularity[best], -scores[best]))
        return [product for product in best[order[:count]].tolist() if product not in ratings]

    def _row(self, ratings: Mapping[int, Rating]) -> Vector:
        row = np.zeros(self.population.world.catalogue.size, np.float32)
        miss, power = self.miss, self.power
        row[list(ratings)] = [(it.good or miss) * it.merit**power for it in ratings.values()]
        return row

    def _lies(self, user: int) -> Vector:
        """Each liar's shelf, aimed at the asker."""
        population = self.population
        liars = population.responders[len(population.logs) :]
        shelves = filter(None, (liar.shelf(population.members[user]) for liar in liars))
        rows = [
            self._row(
                dict.fromkeys(shelf.likes.tolist(), _CLAIMED)
                | dict.fromkeys(shelf.misses.tolist(), BAD)
            )
            for shelf in shelves
        ]
        return np.array(rows, np.float32).reshape(len(rows), len(self._totals))


class RidgeRanker(Ranker):
    """Ridge regression of the asker's row on the other members' rows.

    With X for those rows, the scores are the asker's row times H = X'(XX' + penalty)^-1 X. The
    inverse is taken once for the club. Removing the asker and adding the liars are exact updates.
    """

    penalty = Parameter("penalty", "the ridge penalty", 100.0, 0.01, 1_000_000, _PENALTIES)

    def scores(self, user: int, row: Vector, lies: Vector) -> Vector:
        rows = np.vstack([row, lies])
        rated = np.flatnonzero(rows.any(axis=0))
        overlaps = rows[:, rated] @ self.matrix[:, rated].T
        overlaps[:, user] = 0
        weights = overlaps @ self.inverse
        weights -= np.outer(weights[:, user] / self.inverse[user, user], self.inverse[user])
        weights[:, user] = 0
        fitted = weights.astype(np.float32) @ self.matrix
        residuals = lies - fitted[1:]
        schur = residuals @ lies.T + self.penalty * np.eye(len(lies))
        solved = np.linalg.inv(schur).astype(np.float32) @ residuals
        scores = fitted[0] + (residuals @ row) @ solved
        return self.rescaled(user, scores, np.einsum("lp,lp->p", residuals, solved))

    def rescaled(self, user: int, scores: Vector, lied: Vector) -> Vector:
        """`lied` is what the liars add to the diagonal of H."""
        return scores

    @cached_property
    def inverse(self) -> NDArray[np.float64]:
        gram = self.matrix @ self.matrix.T
        return np.asarray(np.linalg.inv(gram + self.penalty * np.eye(len(gram))), float)


class EaseRanker(RidgeRanker):
    """Steck's EASE: the same regression, where no product may help to predict itself."""

    def rescaled(self, user: int, scores: Vector, lied: Vector) -> Vector:
        solved, diagonal = self._solved
        honest = diagonal - solved[user] ** 2 / self.inverse[user, user]
        return np.asarray(scores / (1 - honest - lied), np.float32)

    @cached_property
    def _solved(self) -> tuple[Vector, Vector]:
        solved = self.inverse.astype(np.float32) @ self.matrix
        return solved, np.einsum("up,up->p", self.matrix, solved)


class AlsRanker(Ranker):
    """Alternating least squares, fitted without the asker's fold. The asker is then folded in."""

    factors = Parameter("factors", "latent factors", 16, 1, 1024, (2, 4, 8, 16, 32, 64, 128))
    penalty = Parameter(
        "penalty", "the L2 penalty", 16.0, 0.1, 1_000_000, (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
    )
    alpha = Parameter("alpha", "a rating's confidence", 4.0, 0, 1000, (1.0, 2.0, 4.0, 8.0, 16.0))

    validation_lists = 300  # Each fit costs as much as dozens of another model's lists.
    _fold = range(0)

    @classmethod
    def check(cls) -> None:
        check_als()

    def scores(self, user: int, row: Vector, lies: Vector) -> Vector | None:
        if user not in self._fold:
            members = len(self.matrix)
            folds = members if members <= ALS_EXACT else ALS_FOLDS
            size = -(-members // (ALS_VALIDATION_FOLDS if self.validating else folds))
            self._fold = range(user, min(members, user + size))
            others = np.vstack([np.delete(self.matrix, self._fold, axis=0), lies])
            self._rated = np.flatnonzero(others.any(axis=0))
            if len(self._rated):
                self._score = als_scorer(
                    self._confidence(others[:, self._rated]),
                    self.population.rng,
                    factors=self.factors,
                    regularization=self.penalty,
                )
        if not row[self._rated].any():
            return None
        scores = np.zeros_like(row)
        scores[self._rated] = self._score(self._confidence(row[self._rated]))
        return scores

    def _confidence(self, weights: Vector) -> Vector:
        """Hu, Koren and Volinsky's, where an unrated product has a confidence of one."""
        return np.asarray((weights > 0) + self.alpha * weights, np.float32)
