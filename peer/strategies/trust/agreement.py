"""How far each adviser's agreement with this member is believed, in a list.

A shelf is public, so agreeing with it costs a liar nothing, and a list has no probes to test that
by. But honest agreement follows popularity, and no honest adviser matters much by itself.
"""

import numpy as np

from peer import limits
from peer.strategies.trust.matrix import Floats, Indices, LikeMatrix
from peer.strategies.trust.model import Model

# An honest adviser likes what this member likes this many times as often as chance would have it.
AFFINITIES = np.array([0.4, 0.8, 1.2, 1.8, 2.7], np.float32)[:, None, None]
AFFINITY_PRIOR = np.log([0.06, 0.25, 0.31, 0.25, 0.13])[:, None]
# A copier also takes one of these shares of the likes: of all of them, or of the most popular.
COPIED = np.array([0.1, 0.25, 0.5, 0.9], np.float32)[:, None, None, None]
EXTENTS = np.array([0.25, 0.5, 0.75, 1])
EXTENT_PRIOR = np.array([1, 1, 1, 3]) / 6
# Products fall into this many bands of popularity, since some people like only hits and some none.
BANDS = 4
# Two shelves are one voice to this power of their cosine, so only near copies are.
LIKENESS = 6
# Each estimate changes what it was made from, so it is repeated. The cap needs once more.
PASSES = 2


def honesty(model: Model) -> Floats:
    """For each adviser, the chance that it has not copied from this member's shelf."""
    matrix, chances = model.matrix, np.ones(len(model.matrix.members), np.float32)
    best = np.argsort(-model.grades, kind="stable")[: limits.SHELF_LIKES]
    columns = model.rated[best[model.grades[best] > 0]]
    if not len(columns):
        return chances
    columns = columns[np.argsort(-matrix.counts[columns], kind="stable")]
    unshared = min(model.likes, limits.SHELF_LIKES) - len(columns)
    shared = np.pad(matrix.dense(columns)[: len(chances)] == 1, ((0, 0), (0, unshared)))
    # Where each extent ends. Products that are equally popular stay together.
    ranks = -np.pad(matrix.counts[columns], (0, unshared))
    ends = ranks.searchsorted(ranks[np.ceil(EXTENTS * len(ranks)).astype(int) - 1], "right") - 1
    bands = _bands(matrix)
    sizes = matrix.likes_by(bands, BANDS)
    sizes = (0.8 * sizes + 0.2 * sizes.mean(axis=1, keepdims=True)).astype(np.float32)
    sizes = sizes[:, np.append(bands[columns], np.full(unshared, BANDS - 1))]
    for _ in range(PASSES):
        # Each product's part of its band, on the other shelves that seem honest.
        backing, total = (chances @ it - chances[:, None] * it for it in (shared, sizes))
        expected = sizes * (backing + 0.5) / (total + 1)
        odds = _evidence(shared, expected, ends) * model.params.copying
        chances = (1 / (1 + odds)).astype(np.float32)
    return chances


def capped(model: Model, belief: Floats) -> Floats:
    """Lowers it for an adviser that, with those whose shelves are like its own, weighs too much."""
    likeness, weights = model.matrix.cosines**LIKENESS, model.ridge(belief)[: len(belief)]
    # The more honest advisers there are, the more the best of them stands out.
    limit = model.params.cap * (len(belief) + 10) ** 0.25 * np.quantile(abs(weights), 0.75) + 1e-6
    for _ in range(PASSES + 1):
        weights = model.ridge(belief)[: len(belief)]
        belief = (belief * limit / (likeness @ weights.clip(0)).clip(limit)).astype(np.float32)
    return belief


def _bands(matrix: LikeMatrix) -> Indices:
    """Each column's. The first has the most popular products, and all have as many likes."""
    order = np.argsort(-matrix.counts, kind="stable")
    counts, bands = matrix.counts[order], np.empty_like(order)
    bands[order] = (counts.cumsum() - counts) * BANDS // counts.sum()
    return bands


def _evidence(shared: Floats, expected: Floats, ends: Indices) -> Floats:
    """For each row, how many times likelier its cells are if it copies, up to one of `ends`."""
    rates = expected * AFFINITIES
    by_chance = -np.expm1(-rates)
    honest = np.where(shared, np.log(by_chance), -rates).sum(axis=-1) + AFFINITY_PRIOR
    affinity = np.exp(honest - honest.max(axis=0))
    gains = np.log1p(COPIED * (shared / by_chance - 1)).cumsum(axis=-1)
    ratios = np.exp(gains[..., ends].clip(max=30)).mean(axis=0) @ EXTENT_PRIOR
    evidence: Floats = np.average(ratios, axis=0, weights=affinity)
    return evidence
