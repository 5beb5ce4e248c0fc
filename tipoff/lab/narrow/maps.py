"""Where a recommender's map comes from.

The scales, of one dimension or several, are those of section 3.2 of van Someren et al.
"""

from random import Random

import numpy as np
from msgspec import structs

from peer.shelf import Shelf
from tipoff.lab.narrow.people import PERCEIVED_AXES, Audience, Person, arc
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario, World
from tipoff.narrow import ProductMap, Reply, build_map
from tipoff.narrow.embedding import Floats, Indices, factorise, unit
from tipoff.narrow.productmap import BLEND_SHARES, EXACT, ROUGH, TASTE_SHARES, View

# Peers whose maps are tried in turn, so that no one peer's luck decides the result.
PEERS = 5
# The learning phase: searches for each product on offer, and random pairs put in each.
PAST_SEARCHES = 5
PAST_QUESTIONS = 20
FITTING_ROUNDS = 150
BATCH = 20_000


def maps_from(
    source: str,
    audience: Audience,
    scenario: Scenario,
    world: World | None,
    wrong: float,
    runs: int,
) -> list[ProductMap]:
    """The maps that `--map-from` names. Searches use them in turn."""
    catalogue, offered = audience.catalogue, audience.offered
    if source == "peer" and world:
        peers = range(min(PEERS, runs))
        return [build_map(catalogue, _gathered_shelves(scenario, world, peer)) for peer in peers]
    if source == "catalogue":
        return [build_map(catalogue, ())]
    if source == "ratings":
        return [ratings_map(audience)]
    if source == "truth":
        points, prior = audience.points[offered], np.maximum(audience.demand[offered], 1e-12)
    elif source == "ratings-1d":
        points, prior = ratings_scale(audience), ratings_map(audience).prior
    else:
        rng = scenario.rng("past searches")
        comparisons = past_comparisons(audience, wrong, rng)
        points = comparisons_scale(comparisons, len(offered), PERCEIVED_AXES, rng)
        points = main_axis(points) if source == "comparisons-1d" else points
        sought = np.bincount(comparisons[:, 0], minlength=len(offered)) + 1.0
        prior = sought / sought.sum()
    views = [View.of(points, EXACT, TASTE_SHARES), View.of(points, ROUGH, BLEND_SHARES)]
    return [ProductMap(offered, prior, views)]


def ratings_map(audience: Audience) -> ProductMap:
    """The product's own builder, given every rating that the recommender may see."""
    none = np.zeros(0, np.int32)
    shelves = [(Shelf(liked.astype(np.int32), none), 1.0) for liked in audience.likes]
    return build_map(audience.catalogue, shelves)


def _gathered_shelves(scenario: Scenario, world: World, number: int) -> list[tuple[Shelf, float]]:
    """What one newcomer holds after its first search, among the scenario's liars."""
    simulation = Simulation(structs.replace(scenario, workload="newcomer"), world, number)
    user, strategy = next(iter(simulation.strategies.items()))
    while simulation.step(user):
        pass
    return [(shelf, weight) for _, shelf, weight in strategy.shelves()]


def ratings_scale(audience: Audience) -> Floats:
    """Every product's place on the axis along which tastes differ most."""
    likes, size = audience.likes, audience.catalogue.size
    # The first component is what all tastes share, so the scale is the angle towards the second.
    points = unit(factorise(likes, np.ones(len(likes)), size, 2))
    return main_axis(points[audience.offered])


def main_axis(points: Floats) -> Floats:
    """Products in order along the first principal component, evenly smean_squared."""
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
