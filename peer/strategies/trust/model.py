"""The model of taste: a weight for each adviser and feature, such that their sum is this member.

It is a linear regression, fitted in two steps. A history says what the member liked, among all
products, so it is fitted by ridge regression over every column. A probe says something only of its
own product, so it is a Bayesian update on that column alone. With neither, this is popularity.
"""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from peer.catalogue import Catalogue
from peer.shelf import Member, Shelf
from peer.strategies.trust.matrix import Floats, Indices, LikeMatrix
from peer.strategies.trust.params import Params


class Model:
    """`history` has a grade for each product: up to 1 for a like, and below 0 for a dislike."""

    def __init__(
        self,
        shelves: Mapping[Member, Shelf],
        catalogue: Catalogue,
        history: Mapping[int, float],
        params: Params,
    ) -> None:
        self.matrix = LikeMatrix(shelves, catalogue, history, params)
        self.catalogue = catalogue
        self.params = params
        self.rated, places = self.matrix.columns_of(history)
        self.grades = np.fromiter(history.values(), np.float32)[places]
        self.likes = sum(grade > 0 for grade in history.values())
        self._solved: dict[tuple[bytes, bool], Floats] = {}

    def known_to(self, belief: Floats) -> Self:
        """Without the ratings of products that are here only through advisers with no belief."""
        model = copy(self)
        model.grades = self.grades * (self.matrix.totals(belief)[self.rated] > 0.1)
        model._solved = {}
        return model

    def ridge(self, belief: Floats, by_like: bool = False) -> Floats:
        """The weights that the history calls for, or each like's part in them.

        An adviser's penalty is divided by the `belief` in it, which is from 0 to 1.
        """
        key = belief.tobytes(), by_like
        if key not in self._solved:
            believed = np.append(belief, np.ones(len(self.matrix.features)))
            rows = np.flatnonzero(believed)
            system = self.matrix.gram[rows][:, rows]
            system[np.diag_indices(len(rows))] += self.penalty(belief) / believed[rows].clip(1e-6)
            known = self.matrix.dense(self.rated) * self.grades
            known = known if by_like else known.sum(axis=1)
            self._solved[key] = np.zeros_like(known)
            self._solved[key][rows] = np.linalg.solve(system, known[rows])
        return self._solved[key]

    def penalty(self, heard: Floats) -> float:
        return float(self.params.penalty * np.count_nonzero(heard) ** 0.5)


class FittedModel:
    """The model after these verdicts. `voices` says how far each adviser is heard, if at all.

    `belief` lowers that, and also what an adviser gains by agreeing with the history.
    """

    def __init__(
        self,
        model: Model,
        voices: Floats,
        verdicts: Mapping[int, bool],
        cold: bool = False,
        belief: Floats | float = 1,
    ) -> None:
        self._model, self._voices = model, voices
        self._belief = np.where(voices > 0, belief, 0).astype(np.float32)
        matrix, params = model.matrix, model.params
        lengths = matrix.lengths + params.length_offset
        # In a cold swarm only a liar has many likes, so there each adviser splits one vote.
        prior = voices * belief / (matrix.lengths if cold else lengths**params.dilution)
        prior /= prior.sum()
        self._popular = np.append(prior, np.zeros(len(matrix.features)))
        self._popular *= params.popularity / len(prior) ** 0.5 + 1 / (1 + np.sum(model.grades > 0))
        self.weights = self._popular + (model.ridge(self._belief) if len(model.rated) else 0)

        self._judged, places = matrix.columns_of(verdicts)
        self._good = np.fromiter(verdicts.values(), bool)[places]
        block = matrix.dense(self._judged)
        variances = np.full(matrix.height, 1 / model.penalty(self._belief), np.float32)
        # A long shelf agrees or disagrees by luck more often, so its weight moves less.
        variances[: len(prior)] = prior * (lengths.mean() / lengths) ** (1 - params.dilution)
        scaled = block * variances[:, None]
        system = block.T @ scaled
        popularity = prior @ block[: len(prior)]
        system[np.diag_indices(len(system))] += params.noise * np.sqrt(popularity + params.rare)
        self._updates = scaled * np.linalg.solve(system, self._good - self.weights @ block)
        self.weights += self._updates.sum(axis=1)

    @cached_property
    def scores(self) -> Floats:
        """For each column. It is 0 if no adviser that is heard lists the product."""
        matrix, belief = self._model.matrix, self._belief
        scores = matrix.totals(self.weights)
        if belief.min() == 1:
            return scores
        # A feature counts for more in a popular product, but only believed advisers make it so.
        advised = matrix.totals(self.weights[: len(belief)])
        support = matrix.totals(belief / belief.mean()) / matrix.totals(np.ones(len(belief)))
        return advised + (scores - advised) * support**self._model.params.content_power

    def adviser(self, column: int) -> Member:
        """The backer whose word counted most."""
        matrix = self._model.matrix
        backers = matrix.backers(column)
        return matrix.members[int(backers[self.weights[backers].argmax()])]

    def reason(self, column: int) -> str:
        """Names the like that added most to this column's score, if likes added much at all."""
        matrix, advisers = self._model.matrix, len(self._voices)
        plain = f"liked by {_members(matrix.counts[column])}"
        likes, parts = self._parts
        cells = matrix.dense(np.array([column]))[:, 0]
        added = cells @ parts
        if not len(likes) or added.clip(0).sum() <= cells @ self._popular / 10:
            return plain
        like = likes[added.argmax()]
        title = self._model.catalogue.titles[matrix.products[like]]
        shared = cells * matrix.dense(np.array([like]))[:, 0]
        through = cells * parts[:, added.argmax()] * (shared > 0)
        fans = int((shared[:advisers] == 1).sum())
        if through[:advisers].sum() >= through[advisers:].sum() and fans:
            return f"liked by {_members(fans)} who also liked {title}"
        if not (through[advisers:] > 0).any():
            return plain
        feature = matrix.features[through[advisers:].argmax()]
        link = "is from the same years as" if isinstance(feature, int) else f"shares {feature} with"
        return f"{plain}, and {link} {title}"

    @cached_property
    def _parts(self) -> tuple[Indices, Floats]:
        """The columns of this member's likes, and what each has added to the weights."""
        model, likes, parts = self._model, self._judged[self._good], self._updates[:, self._good]
        if not len(model.rated):
            return likes, parts
        liked, earlier = model.grades > 0, model.ridge(self._belief, by_like=True)
        return np.append(model.rated[liked], likes), np.hstack([earlier[:, liked], parts])


def _members(count: int) -> str:
    return "1 member" if count == 1 else f"{count} members"
