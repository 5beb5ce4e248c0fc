"""The recommenders of van Someren, Hollink and ten Hagen, "Greedy recommending is not always
optimal".

Section 4 eliminates at the centre of probability mass, but an answer only says on which side of
the midpoint between the two shown the target lies. These eliminate at that midpoint, so a person
who never errs never loses their target. Only `Clusters` eliminates by another rule.
The scales on which they place products, of one dimension or several, are those of section 3.2.
"""

from random import Random

import numpy as np

from tipoff.lab.narrow.people import TIE, Audience, Person, arc
from tipoff.narrow import Reply
from tipoff.narrow.embedding import Floats, Indices, Mask, factorise, unit

# Partners tried as the mirror image of the best product, evenly spread over those that are left.
MIRRORS = 256
CLUSTERS = 16
CLUSTERING_ROUNDS = 8

EPSILON = 0.1

# The learning phase: searches for each product on offer, and random pairs put in each.
PAST_SEARCHES = 5
PAST_QUESTIONS = 20
FITTING_ROUNDS = 150
BATCH = 20_000


class NonAdaptive:
    """Section 3.3: the two most popular products not yet shown, whatever the answers."""

    def __init__(self, products: Indices, prior: Floats, points: Floats) -> None:
        self.products, self.prior, self.points = products, prior, points
        self.left: Indices = np.argsort(-prior, kind="stable")  # Likeliest first, throughout.
        self._shown = (0, 0)
        # A product as close to both survives either answer, even on a map in single precision.
        self._tie = max(TIE, 8 * float(np.finfo(points.dtype).eps))

    def pair(self) -> tuple[int, int] | None:
        if not len(self.left):
            return None
        self._shown = self.choose() if len(self.left) > 2 else (self.left[0], self.left[-1])
        return int(self.products[self._shown[0]]), int(self.products[self._shown[1]])

    def answer(self, reply: Reply) -> None:
        closer, farther = self._shown if reply is Reply.FIRST else self._shown[::-1]
        self.left = self.left[
            self.kept(closer, farther) & (self.left != closer) & (self.left != farther)
        ]

    def choose(self) -> tuple[int, int]:
        return self.left[0], self.left[1]

    def kept(self, closer: int, farther: int) -> Mask:
        return np.ones(len(self.left), bool)


class Greedy(NonAdaptive):
    """Section 3.4: the two likeliest products, given the answers."""

    def kept(self, closer: int, farther: int) -> Mask:
        margins: Floats = self.points[self.left] @ (self.points[closer] - self.points[farther])
        return margins >= -self._tie


class Exploratory(Greedy):
    """Section 5: the likeliest product, and its mirror image in the centre of probability mass.

    The mirror image is the partner that puts the midpoint nearest that centre, so the two rules of
    elimination agree. That definition also holds in several dimensions.
    """

    def choose(self) -> tuple[int, int]:
        best, others = self.left[0], self.left[1:]
        partners = others[:: len(others) // MIRRORS + 1]
        margins = (self.points[best] - self.points[partners]) @ self.points[others].T
        imbalance = np.abs(
            (margins > self._tie) @ self.prior[others] - self.prior[others].sum() / 2
        )
        return best, partners[imbalance.argmin()]


class ExploratoryPeaks(Greedy):
    """Section 4: the likeliest product on each side of the centre of probability mass."""

    def choose(self) -> tuple[int, int]:
        side = halve(self.points[self.left], self.prior[self.left])
        return self.left[side][0], self.left[~side][0]


class Clusters(NonAdaptive):
    """The end of section 5: an answer eliminates half of the clusters.

    Each half is stood for by its most typical product. What is left is clustered afresh.
    """

    def choose(self) -> tuple[int, int]:
        points, prior = self.points[self.left], self.prior[self.left]
        cluster, centres = cluster_points(points, prior)
        if len(centres) == 1:
            cluster, centres = np.arange(len(points)), points
        self._side = halve(centres, np.ones(len(centres)))[cluster]
        first, second = (
            self.left[half][(points[half] @ (prior[half] @ points[half])).argmax()]
            for half in (self._side, ~self._side)
        )
        return first, second

    def kept(self, closer: int, farther: int) -> Mask:
        if len(self.left) <= 2:
            return super().kept(closer, farther)
        result: Mask = self._side == (closer == self._shown[0])
        return result


def halve(points: Floats, mass: Floats) -> Mask:
    """Which points lie before the centre of mass on the main axis. Neither side is empty."""
    centred = points - np.average(points, axis=0, weights=mass)
    axis = np.linalg.eigh((centred.T * mass) @ centred)[1][:, -1]
    order = np.argsort(centred @ axis, kind="stable")
    before = np.cumsum(mass[order])[:-1]
    side = np.zeros(len(points), bool)
    side[order[: np.abs(before - mass.sum() / 2).argmin() + 1]] = True
    return side


def cluster_points(points: Floats, mass: Floats) -> tuple[Indices, Floats]:
    """Weighted k-means on the sphere: each point's cluster, and the clusters' centres."""
    centres = points[:: -(-len(points) // CLUSTERS)]
    for _ in range(CLUSTERING_ROUNDS):
        used, cluster = np.unique((points @ centres.T).argmax(axis=1), return_inverse=True)
        centres = unit(((cluster == np.arange(len(used))[:, None]) * mass) @ points)
    return cluster, centres


class ClickLearner:
    """Section 2: shows each visitor the two products with the best click rates so far.

    With chance `epsilon` a random other product takes the second place. It starts with no clicks,
    so its first favourites are an accident.
    """

    def __init__(self, products: Indices, epsilon: float, rng: Random) -> None:
        self._products = rng.sample(products.tolist(), len(products))
        self._epsilon = epsilon
        self._rng = rng
        self._clicks = np.zeros(len(products))
        self._showings = np.zeros(len(products))

    def visit(self, person: Person) -> bool:
        """Whether the person was shown their target. If not, they must still click on one."""
        order = np.argsort(-self._clicks / np.maximum(self._showings, 1), kind="stable")
        explores = len(order) > 2 and self._rng.random() < self._epsilon
        shown = [order[0], order[self._rng.randrange(2, len(order)) if explores else 1]]
        pair = [self._products[place] for place in shown]
        found = person.target in pair
        clicked = pair.index(person.target) if found else person.reply(*pair) is Reply.SECOND
        self._showings[shown] += 1
        self._clicks[shown[clicked]] += 1
        return found


def ratings_scale(audience: Audience) -> Floats:
    """Every product's place on the axis along which tastes differ most."""
    likes, size = audience.likes, audience.catalogue.size
    # The first component is what all tastes share, so the scale is the angle towards the second.
    points = unit(factorise(likes, np.ones(len(likes)), size, 2))
    return main_axis(points[audience.offered])


def main_axis(points: Floats) -> Floats:
    """Products in order along the first principal component, evenly spaced."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1:].sum(axis=1)
    return arc(np.argsort(np.argsort(along, kind="stable")))


def past_comparisons(audience: Audience, wrong: float, rng: Random) -> Indices:
    """Rows of (target, closer, farther), as places among the products on offer."""
    offered = audience.offered
    points, places = audience.points[offered], range(len(offered))
    targets = audience.targets(PAST_SEARCHES * len(offered), rng)
    rows = []
    for target in np.searchsorted(offered, targets).tolist():
        person = Person(points, target, wrong, rng)
        for _ in range(PAST_QUESTIONS):
            pair = rng.sample(places, 2)
            rows.append([target, *(pair if person.reply(*pair) is Reply.FIRST else pair[::-1])])
    return np.array(rows)


def comparisons_scale(comparisons: Indices, size: int, dimensions: int, rng: Random) -> Floats:
    """Points that agree with as many comparisons as they can: a logistic loss, by RMSprop."""
    generator = np.random.default_rng(rng.getrandbits(64))
    points = unit(generator.standard_normal((size, dimensions)))
    mean_square = np.zeros((size, 1))
    for progress in np.arange(FITTING_ROUNDS) / FITTING_ROUNDS:
        batch = generator.choice(comparisons, min(BATCH, len(comparisons)), replace=False).T
        target, closer, farther = points[batch]
        between = closer - farther
        margin = np.einsum("ij,ij->i", between, target)
        # The loss sharpens as the points converge: a sharp one from the start leaves them tangled.
        pull = (1 - np.tanh((1 + 7 * progress) * margin))[:, None]
        forces = np.vstack([pull * between, pull * target, -pull * target])
        step = np.column_stack([np.bincount(batch.ravel(), force, size) for force in forces.T])
        mean_square += (np.sum(step**2, axis=1, keepdims=True) - mean_square) * (
            0.2 if progress else 1
        )
        points = unit(points + 0.4 * (1 - progress) * step / np.sqrt(mean_square + 1e-12))
    return points
