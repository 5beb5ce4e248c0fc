"""The shelves in hand as one sparse matrix, and the groups of advisers that it shows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from peer.catalogue import Catalogue
from peer.shelf import Member, Shelf
from peer.strategies.trust.features import Feature, features_of
from peer.strategies.trust.params import Params

Floats = NDArray[np.floating]
Indices = NDArray[np.integer]

# These bound time and memory. A rarer feature or product is left out of comparisons between rows.
FEATURES = 128
COMPARED_PRODUCTS = 4096
POWER_ITERATIONS = 12


class LikeMatrix:
    """A column for each product that an adviser likes, and a row for each adviser.

    A like is 1, and a miss is `params.seen`. Below the advisers is a row for each feature, as for
    an adviser who likes all that is popular and has it. The features of `preferred` come first.
    """

    def __init__(
        self,
        shelves: Mapping[Member, Shelf],
        catalogue: Catalogue,
        preferred: Iterable[int],
        params: Params,
    ) -> None:
        self._params = params
        self.members = [member for member, shelf in shelves.items() if len(shelf.likes)]
        likes = [shelves[member].likes for member in self.members]
        self.lengths = np.fromiter(map(len, likes), np.intp, len(likes))
        listed = np.concatenate([np.empty(0, np.int32), *likes])
        known = listed.view(np.uint32) < catalogue.size
        rows, listed = np.arange(len(likes)).repeat(self.lengths)[known], listed[known]
        counts = np.bincount(listed)
        self.products = np.flatnonzero(counts)
        self.counts = counts[self.products]
        columns = ((counts > 0).cumsum() - 1)[listed]

        values = np.ones(len(rows))
        if params.seen and likes:
            misses = [shelves[member].misses for member in self.members]
            missed, places = self.columns_of(np.concatenate(misses))
            missers = np.arange(len(misses)).repeat(list(map(len, misses)))[places]
            # A product that most found bad must gain nothing from that.
            kept = np.bincount(missed, minlength=len(self.counts))[missed] <= self.counts[missed]
            missed, missers = missed[kept], missers[kept]
            rows, columns = np.append(rows, missers), np.append(columns, missed)
            values = np.append(values, np.full(len(missed), params.seen))
        self.features, feature_rows, feature_columns = self._features(catalogue, preferred)
        popularity = self.counts[feature_columns] / max(1, len(likes))
        values = np.concatenate([values, params.content * popularity**params.content_power])
        rows = np.concatenate([rows, feature_rows + len(likes)])
        columns = np.concatenate([columns, feature_columns])
        order = columns.astype(np.min_scalar_type(len(self.products))).argsort(kind="stable")
        self.height = len(likes) + len(self.features)
        self._rows, self._values = rows[order].astype(np.int16), values[order].astype(np.float32)
        self._sizes = np.bincount(columns)
        self._starts = self._sizes.cumsum() - self._sizes

    def columns_of(self, products: Iterable[int]) -> tuple[Indices, Indices]:
        """The columns of those products that have one, and their places in `products`."""
        wanted = np.fromiter(products, np.intp)
        columns = self.products.searchsorted(wanted)
        places = np.flatnonzero(np.append(self.products, -1)[columns] == wanted)
        return columns[places], places

    def backers(self, column: int) -> Indices:
        """The rows of the advisers who like this column's product."""
        return self._rows[self._starts[column] : self._starts[column] + self.counts[column]]

    def totals(self, weights: Floats) -> Floats:
        """For each column, the weighted sum of its cells. Features have no weight unless given."""
        padded = np.zeros(self.height, np.float32)
        padded[: len(weights)] = weights
        return np.add.reduceat(padded.take(self._rows) * self._values, self._starts)

    def likes(self, row: int) -> Indices:
        """The columns of the products that this adviser likes."""
        cells = np.flatnonzero((self._rows == row) & (self._values == 1))
        columns: Indices = self._starts.searchsorted(cells, "right") - 1
        return columns

    def likes_by(self, kinds: Indices, count: int) -> Indices:
        """For each adviser, how many products of each kind it likes, given each column's kind."""
        cells = self._rows.astype(np.intp) * count + kinds.repeat(self._sizes)
        totals = np.bincount(cells[self._values == 1], minlength=self.height * count)
        return totals.reshape(-1, count)[: len(self.members)]

    def dense(self, columns: Indices) -> Floats:
        sizes = self._sizes[columns]
        places = np.arange(len(columns)).repeat(sizes)
        cells = np.arange(len(places)) + (self._starts[columns] - sizes.cumsum() + sizes)[places]
        block = np.zeros((self.height, len(columns)), np.float32)
        block[self._rows[cells], places] = self._values[cells]
        return block

    @cached_property
    def gram(self) -> Floats:
        """The product of each row with each other."""
        compared = np.argsort(-self.counts, kind="stable")[:COMPARED_PRODUCTS]
        block = self.dense(compared[self._sizes[compared] > 1])
        gram = block @ block.T
        np.fill_diagonal(gram, np.bincount(self._rows, self._values**2, self.height))
        return gram

    @property
    def cosines(self) -> Floats:
        """Of each adviser's row with each other's."""
        count = len(self.members)
        norms = np.sqrt(self.gram.diagonal()[:count].clip(1))
        cosines: Floats = self.gram[:count, :count] / norms / norms[:, None]
        return cosines

    @cached_property
    def groups(self) -> Indices:
        """Each adviser's group. The group whose shelves fall most clearly in two is split next."""
        count, cosines = len(self.members), self.cosines
        groups = np.zeros(count, np.intp)
        splits = [_split(cosines, np.arange(count))]
        for new in range(1, self._params.groups):
            old = max(range(new), key=lambda group: splits[group][0])
            if not splits[old][0]:
                break
            groups[splits[old][1]] = new
            splits[old] = _split(cosines, np.flatnonzero(groups == old))
            splits.append(_split(cosines, np.flatnonzero(groups == new)))
        return groups

    def _features(
        self, catalogue: Catalogue, preferred: Iterable[int]
    ) -> tuple[list[Feature], Indices, Indices]:
        """Those that two products share, and the row and column of each of their cells."""
        of = features_of(catalogue).__getitem__
        described = list(map(of, self.products.tolist())) if self._params.content else []
        cells = list(chain.from_iterable(described))
        counts, own = Counter(cells), Counter(chain.from_iterable(map(of, preferred)))
        shared = (feature for feature, count in counts.items() if count > 1)
        features = sorted(shared, key=lambda it: (-own[it], -counts[it]))[:FEATURES]
        row_of = dict.fromkeys(counts, -1) | {feature: row for row, feature in enumerate(features)}
        rows = np.fromiter(map(row_of.__getitem__, cells), np.intp, len(cells))
        sizes = np.fromiter(map(len, described), np.intp, len(described))
        return features, rows[rows >= 0], np.arange(len(described)).repeat(sizes)[rows >= 0]


def _split(cosines: Floats, rows: Indices) -> tuple[float, Indices]:
    """The variance along these rows' first principal component, and one side of the best cut."""
    block = cosines[rows][:, rows]
    block -= block.mean(axis=0)
    block -= block.mean(axis=1)[:, None]
    component = block[(block**2).sum(axis=0).argmax()]
    for _ in range(POWER_ITERATIONS):
        component = block @ component
        if (variance := float(np.linalg.norm(component))) < 1e-4:  # They are all the same.
            return 0, rows
        component /= variance
    order, sizes = component.argsort(), np.arange(1, len(rows))
    separation = component[order].cumsum()[:-1] ** 2 / (sizes * sizes[::-1])
    return variance, rows[order[separation.argmax() + 1 :]]
