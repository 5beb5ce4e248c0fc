"""The map of products: how likely each is to be wanted, and a few measures of "closer"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peer.catalogue import Catalogue
from peer.shelf import Shelf
from tipoff.narrow.embedding import Floats, Indices, Mask, column_points, factorise, lengths, unit

# The taste view keeps the main components as they are. The blend keeps more, and shrinks all but
# the first few: another sample of members would give different weak ones.
TASTE_AXES = 11
BLEND_AXES = 24
FULL_AXES = 4
SHRINK_POWER = 2.5
# Left alone, the blend's axes would describe whoever likes the most obscure products. So the
# influence of a product is (likes / (likes + INFLUENCE_LIKES)) ** INFLUENCE_POWER.
INFLUENCE_LIKES = 10
INFLUENCE_POWER = 0.7
# With this many trusted likes, a product's place owes half to them and half to its columns.
HALF_RATED_LIKES = 6
# A shelf that weighs less than this is left out: any weight at all would place a product.
MIN_WEIGHT = 1e-3
# What the columns count for in the blend in their own right, beside what they predict of taste.
COLUMNS_WEIGHT = 0.3
# A search holds this many numbers a product for each view that drifts. More predict no better.
DRIFT_AXES = 20

# Variances of a dot product between two points.
EXACT = 1e-12
ROUGH = 0.03
UNPLACED = 0.12
# In the blend: the variance of an unrated product, the trusted likes that halve it, and what stays.
UNRATED = 0.09
HALF_VARIANCE_LIKES = 7
LEAST_VARIANCE = 0.0035
# The noisy view is the blend, with this many times the variance.
NOISE_FACTOR = 6

# How many people are expected to judge by each view, before their answers say which, by how often
# they give the answer they did not mean. A rough view already explains odd answers. At one half
# the answers say nothing, and the search falls back on popularity. Only the ratios matter.
Shares = Mapping[float, float]
TASTE_SHARES = {0.005: 0.1, 0.1: 0.8, 0.25: 0.005}
BLEND_SHARES = {0.005: 0.45, 0.15: 0.03}
NOISY_SHARES = {0.005: 0.06, 0.5: 0.6}
COLUMNS_SHARES = {0.005: 0.012, 0.15: 0.006, 0.5: 0.002}
# At least this part of the prior is spread evenly, so that every product can be reached.
EVEN_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class View:
    """One measure of "closer": the larger the dot product of two points, the closer they are."""

    points: Floats
    variance: Floats  # For each product, of a person's idea of it around its point.
    shares: Shares
    drifts: bool  # Whether a search follows how the person's idea of the target strays.

    @classmethod
    def of(
        cls,
        points: Floats,
        variance: Floats | float,
        shares: Shares,
        scale: float = 1,
        *,
        drifts: bool = False,
    ) -> "View":
        """A product at the origin has no place in this view, and gets a large variance."""
        variances = np.where(lengths(points) > 0, variance, np.maximum(variance, UNPLACED))
        scaled = {error_rate: share * scale for error_rate, share in shares.items()}
        return cls(points, variances.astype(np.float32), scaled, drifts)


@dataclass(frozen=True, eq=False)
class ProductMap:
    """Immutable, so searches can share it. Every array has a row for each of `products`."""

    products: Indices  # Those on offer, by their index in the catalogue.
    prior: Floats
    views: Sequence[View]


def build_map(catalogue: Catalogue, shelves: Iterable[tuple[Shelf, float]]) -> ProductMap:
    """Each shelf comes with a weight from 0 to 1 for how far it is trusted."""
    offered = np.ones(catalogue.size, bool)
    offered[list(catalogue.retired)] = False
    products = np.flatnonzero(offered)
    likes, weights = _trusted_likes(shelves, offered)
    support, likers = np.zeros((2, len(products)))
    for liked, weight in zip(likes, weights, strict=True):
        support[liked] += weight
        likers[liked] += 1
    prior = _prior(support, likers)
    described = column_points(catalogue.columns, products)
    views = []
    if likes:
        # In a young swarm the shelves cover little of what people want, and the columns lead.
        covered = float(prior @ (likers > 1)) + EVEN_SHARE
        taste = unit(factorise(likes, weights, len(products), TASTE_AXES).astype(np.float32))
        blend = _blend(likes, weights, described, support)
        variance = LEAST_VARIANCE + UNRATED * HALF_VARIANCE_LIKES / (support + HALF_VARIANCE_LIKES)
        views += [
            View.of(taste, EXACT, TASTE_SHARES, covered**2),
            View.of(blend, variance, BLEND_SHARES, covered, drifts=True),
            View.of(blend, NOISE_FACTOR * variance, NOISY_SHARES, covered, drifts=True),
        ]
    if described.size or not likes:
        views.append(View.of(described, ROUGH, COLUMNS_SHARES))
    return ProductMap(products, prior, views)


def _trusted_likes(
    shelves: Iterable[tuple[Shelf, float]], offered: Mask
) -> tuple[list[Indices], Floats]:
    """Likes as places among the products on offer, without the shelves that say nothing."""
    place = np.cumsum(offered) - 1
    likes: list[Indices] = []
    weights = []
    for shelf, weight in shelves:
        # A member with a newer catalogue may like products that this one lacks.
        liked = shelf.likes[shelf.likes < len(offered)]
        liked = liked[offered[liked]]
        if weight > MIN_WEIGHT and len(liked):
            likes.append(place[liked])
            weights.append(weight)
    return likes, np.array(weights, float)


def _prior(support: Floats, likers: Floats) -> Floats:
    """Trusted likes, smoothed by Good and Turing's rule: the products that nobody has rated are
    together as likely as those that one member has."""
    unrated = support[likers == 1].sum() / (1 + np.count_nonzero(likers == 0))
    even = EVEN_SHARE * (support.sum() or 1) / max(1, len(support))
    prior: Floats = support + max(min(unrated, 1), even)
    prior /= prior.sum()
    return prior


def _blend(likes: list[Indices], weights: Floats, described: Floats, support: Floats) -> Floats:
    """Taste where the shelves show it, and elsewhere the taste that the columns predict."""
    rated = support > 0
    influence = (support / (support + INFLUENCE_LIKES)) ** INFLUENCE_POWER
    factors = factorise(likes, weights, len(support), BLEND_AXES, influence / influence.max())
    factors = factors[rated]
    strengths = lengths(factors.T)
    taste = unit(factors * np.minimum(strengths / strengths[:FULL_AXES].min(), 1) ** SHRINK_POWER)
    reliance = (support / (support + HALF_RATED_LIKES)).astype(np.float32)[:, None]
    features = np.column_stack(
        [described, np.ones_like(reliance), np.log1p(support, dtype=np.float32)]
    )
    weighted = (features[rated] * reliance[rated]).T.astype(float)
    ridge = weighted @ features[rated] + np.eye(features.shape[1])
    fit = np.linalg.solve(ridge, weighted @ taste)
    points = (1 - reliance) * (features @ fit.astype(np.float32))
    points[rated] += reliance[rated] * taste
    points = np.hstack([points, COLUMNS_WEIGHT * described])
    main_axes = np.linalg.eigh(points.T @ points)[1][:, -DRIFT_AXES:]
    result: Floats = points @ main_axes
    return result
