"""Where a recommender's map comes from."""

import numpy as np
from msgspec import structs

from peer.shelf import Shelf
from tipoff.lab.narrow.people import PERCEIVED_AXES, Population
from tipoff.lab.narrow.scaling import comparisons_scale, main_axis, past_comparisons, ratings_scale
from tipoff.lab.scenario import Scenario
from tipoff.lab.simulator import Simulation
from tipoff.lab.world import World
from tipoff.narrow import ProductMap, build_map
from tipoff.narrow.productmap import BLEND_SHARES, EXACT, ROUGH, TASTE_SHARES, View
from tipoff.narrow.vectors import Floats


def ratings_map(population: Population) -> ProductMap:
    """The product's own builder, given every rating that the recommender may see."""
    none = np.zeros(0, np.int32)
    shelves = [(Shelf(liked.astype(np.int32), none), 1.0) for liked in population.likes]
    return build_map(population.catalogue, shelves)


def ratings_line_map(population: Population) -> ProductMap:
    return scaled_map(population, ratings_scale(population), ratings_map(population).prior)


def true_map(population: Population) -> ProductMap:
    offered = population.offered
    prior = np.maximum(population.demand[offered], 1e-12)
    return scaled_map(population, population.points[offered], prior)


def comparisons_map(
    population: Population, wrong: float, line: bool, scenario: Scenario
) -> ProductMap:
    rng, size = scenario.rng("past searches"), len(population.offered)
    comparisons = past_comparisons(population, wrong, rng)
    points = comparisons_scale(comparisons, size, PERCEIVED_AXES, rng)
    sought = np.bincount(comparisons[:, 0], minlength=size) + 1.0
    return scaled_map(population, main_axis(points) if line else points, sought / sought.sum())


def scaled_map(population: Population, points: Floats, prior: Floats) -> ProductMap:
    views = [View.of(points, EXACT, TASTE_SHARES), View.of(points, ROUGH, BLEND_SHARES)]
    return ProductMap(population.offered, prior, views)


def gathered_shelves(scenario: Scenario, world: World, number: int) -> list[tuple[Shelf, float]]:
    """What one newcomer holds after its first search, among the scenario's liars."""
    simulation = Simulation(structs.replace(scenario, workload="newcomer"), world, number)
    user, search = next(iter(simulation.searches.items()))
    while probe := simulation.choose(user):
        simulation.probe(user, probe.product)
    return [(shelf, weight) for _, shelf, weight in search.strategy.shelves()]
