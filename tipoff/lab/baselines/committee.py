"""Methods that start with a committee, whose members probe every product.

They are from Awerbuch, Patt-Shamir, Peleg and Tuttle, Improved Recommendation Systems.
"""

import heapq
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from peer.errors import UsageError
from tipoff.lab.baselines.central import Baseline
from tipoff.lab.population import Population
from tipoff.lab.theory import committee_size, cover_of
from tipoff.lab.worlds import Scenario

# The committee's probes are kept in its logs, at about 100 bytes each.
COMMITTEE_PROBES = 20_000_000

Matrix = NDArray[np.float64]

TESTS_PER_TYPE = 2
NEGLIGIBLE = 1e-9


class Committee(Baseline):
    """A method that starts with K = k ln(k/gamma) random members, who probe every product."""

    def __init__(self, population: Population) -> None:
        super().__init__(population)
        members = len(population.members)
        self.cover = cover_of(population.scenario, population.world)
        size = committee_size(self.cover, population.scenario.gamma, members)
        if size * population.world.catalogue.size > COMMITTEE_PROBES:
            raise UsageError(
                f"A committee of {size:,} would make more than {COMMITTEE_PROBES:,} probes. "
                "Lower --cover or --products."
            )
        self.committee = self.rng.sample(range(members), size)
        self.honest_committee = list(filter(population.is_honest, self.committee))
        # The adversary is adaptive: it spends its bribes once it sees who was chosen.
        for member in self.honest_committee:
            population.offer_bribe(member)

    @classmethod
    def check(cls, scenario: Scenario) -> None:
        if scenario.workload != "cold" or scenario.budget is not None:
            raise UsageError(
                f"{scenario.strategy} starts from empty logs, and its committee tries every "
                "product. Drop --workload, --budget and --blind."
            )


class CommitteeFavourites(Committee):
    """A_cntr, the paper's Figure 1: everyone tries the best products of the committee."""

    def advice(self, user: int) -> Iterable[int]:
        """Theorem 3.2 takes the recommendations in a random order."""
        return self.rng.sample(self.recommended, len(self.recommended))

    @cached_property
    def recommended(self) -> list[int]:
        return [product for member in self.committee for product in self._best(member)]

    def _best(self, member: int) -> list[int]:
        """The member's best product, or as many as a searcher wants."""
        population, count = self.population, self.population.scenario.wanted
        if not population.is_honest(member):
            tips = (
                population.responders[member].tip(population.random_user()) for _ in range(count)
            )
            return [tip for tip in tips if tip is not None]
        ratings = population.logs[member].ratings
        return heapq.nlargest(count, ratings, lambda each: (ratings[each].grade, self.rng.random()))


class Spectral(Committee):
    """The matrix reconstruction method that the paper argues against, as its section 1 has it.

    The top k singular vectors of the committee's grades stand for the dominant types, and every
    other user tries a few chosen products that place it among them. It has the same committee as
    A_cntr and may recommend as many products, and a good test product counts as a find.
    """

    floor: float  # A product is recommended only if its score is above this.

    def advice(self, user: int) -> Iterator[int]:
        yield from self.tests
        if not self.tests:
            return
        ratings = self.population.logs[user].ratings
        scores = self.scores(np.array([ratings[product].grade for product in self.tests], float))
        count = len(self.committee) * self.population.scenario.wanted
        scores[self.tests] = 0
        backed = np.flatnonzero(scores > self.floor)
        yield from backed[np.argsort(-scores[backed].round(9), kind="stable")][:count].tolist()

    def scores(self, grades: Matrix) -> Matrix:
        """A score for every product, from one user's grades of the test products."""
        raise NotImplementedError

    @cached_property
    def types(self) -> Matrix:
        """The top right singular vectors of the committee's grades, one to a row."""
        population = self.population
        grades = np.zeros((len(self.committee), population.world.catalogue.size))
        for row, member in zip(grades, self.committee, strict=True):
            if population.is_honest(member):
                ratings = population.logs[member].ratings
                row[list(ratings)] = [rating.grade for rating in ratings.values()]
            else:
                row[list(population.claimed_likes(member))] = 1
        _, strengths, vectors = np.linalg.svd(grades, full_matrices=False)
        return np.asarray(vectors[strengths > NEGLIGIBLE][: self.cover], float)

    @cached_property
    def tests(self) -> list[int]:
        """The products that best tell the types apart, by column-pivoted QR."""
        tests: list[int] = []
        for _ in range(TESTS_PER_TYPE):
            rest = self.types.copy()
            rest[:, tests] = 0
            for _ in self.types:
                lengths = np.linalg.norm(rest, axis=0)
                pivot = int(lengths.round(9).argmax())
                if lengths[pivot] > NEGLIGIBLE:
                    tests.append(pivot)
                    direction = rest[:, pivot] / lengths[pivot]
                    rest -= np.outer(direction, direction @ rest)
        return tests

    def mixture(self, grades: Matrix) -> Matrix:
        """How much of each type explains the grades best."""
        return np.asarray(np.linalg.lstsq(self.types[:, self.tests].T, grades)[0], float)


class NearestType(Spectral):
    """Each user is associated with one type, which is right if the types are orthogonal.

    It is recommended the products that are good for that type.
    """

    floor = 0.5

    def scores(self, grades: Matrix) -> Matrix:
        mixture = self.mixture(grades)
        nearest = np.abs(mixture).argmax()
        return np.asarray(mixture[nearest] * self.types[nearest])


class Reconstruction(Spectral):
    """A stronger reading: each user's row is rebuilt from all k vectors by least squares.

    It is recommended every product that shows any promise.
    """

    floor = NEGLIGIBLE

    def scores(self, grades: Matrix) -> Matrix:
        return self.mixture(grades) @ self.types
