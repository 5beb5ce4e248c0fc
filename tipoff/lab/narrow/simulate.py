"""Runs many searches by simulated people, and reports how they went."""

from collections.abc import Collection
from random import Random
from statistics import fmean, median

import numpy as np
from msgspec import Struct, structs
from threadpoolctl import threadpool_limits

from peer.errors import UsageError
from peer.shelf import Shelf
from tipoff.lab.narrow import van_someren
from tipoff.lab.narrow.people import (
    PERCEIVED_AXES,
    Audience,
    Person,
    Recommender,
    line_audience,
    rated_audience,
)
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario, World
from tipoff.narrow import Narrowing, ProductMap, build_map
from tipoff.narrow.productmap import BLEND_SHARES, EXACT, ROUGH, TASTE_SHARES, View

PUBLISHED = {
    "non-adaptive": van_someren.NonAdaptive,
    "greedy": van_someren.Greedy,
    "exploratory": van_someren.Exploratory,
    "exploratory-peaks": van_someren.ExploratoryPeaks,
    "clusters": van_someren.Clusters,
}
LEARNERS = {"lock-in": 0.0, "epsilon-greedy": van_someren.EPSILON}
METHODS = ("bayes", *PUBLISHED, *LEARNERS)
LINES = ("line-linear", "line-uniform", "line-shuffled", "line-single")
PERCEPTIONS = ("shared", "other-half", *LINES)
MAPS = (
    "auto",
    "ratings",
    "ratings-1d",
    "comparisons",
    "comparisons-1d",
    "peer",
    "catalogue",
    "truth",
)

MAX_QUESTIONS = 120
# A million products is the largest map that is benchmarked, and a million searches take hours.
MAX_TOP = MAX_RUNS = 1_000_000
# The learning phase holds a hundred comparisons for each product in memory.
MAX_COMPARED = 20_000
# Peers whose maps are tried in turn, so that no one peer's luck decides the result.
PEERS = 5


class NarrowReport(Struct, frozen=True, kw_only=True):
    method: str
    perception: str
    map_from: str
    wrong: float
    products: int
    runs: int
    entropy: float  # Of the target, in bits: the paper's estimate of the questions needed.
    patience: int  # Questions before the person gives up.
    found: float
    # A search that fails counts as `patience` questions, so losing targets never looks quick.
    mean_questions: float
    median_questions: float
    mean_when_found: float | None


def simulate_narrow(
    scenario: Scenario,
    *,
    top: int = 2000,
    wrong: float = 0.0,
    runs: int = 500,
    method: str = "bayes",
    perception: str = "shared",
    map_from: str = "auto",
    patience: int | None = None,
) -> NarrowReport:
    """Search for `runs` targets among the `top` most liked products. Repeats from the seed.

    `wrong` is the chance, from 0 to 1, that a comparison is reversed. `patience` is 120 questions
    by default, and unbounded for `non-adaptive` and on a line.

    method:
        bayes               the product's own
        non-adaptive        the most popular not yet shown
        greedy              the two likeliest, with elimination
        exploratory         the likeliest and its mirror in the centre of mass (section 5)
        exploratory-peaks   the likeliest on each side of the centre of mass (section 4)
        clusters            an answer eliminates half of the clusters
        lock-in             one pair a visitor, by click rates learned from earlier visitors
        epsilon-greedy      the same, with a random product one time in ten
    perception:
        shared              people judge by an SVD of everyone's likes
        other-half          by one half of the users; the recommender sees only the other half
        line-linear         `top` products on one scale, with popularity falling along it
        line-uniform        the same, equally popular
        line-shuffled       linear popularity that has nothing to do with position
        line-single         everyone wants the same product
    map_from:
        auto                `truth` on a line, otherwise `ratings`
        ratings             the product's map, from all the ratings that the recommender may see
        ratings-1d          those ratings, scaled to one dimension
        comparisons         scaled from the answers in earlier searches
        comparisons-1d      the same, in one dimension
        peer                the product's map, from what a newcomer gathers among the liars
        catalogue           the product's map, with no shelves at all
        truth               the person's own map, and the true popularity
    """
    _check_choice("method", method, METHODS)
    _check_choice("perception", perception, PERCEPTIONS)
    _check_choice("map-from", map_from, MAPS)
    _check_range("top", top, 2, MAX_COMPARED if "comparisons" in map_from else MAX_TOP)
    _check_range("runs", runs, 1, MAX_RUNS)
    _check_range("wrong", wrong, 0, 1)
    if patience is not None:
        _check_range("patience", patience, 1, MAX_TOP)
    if map_from == "auto":
        map_from = "truth" if perception in LINES else "ratings"
    if perception in LINES and map_from in ("ratings", "ratings-1d", "peer"):
        raise UsageError(f"{perception} has no ratings. Use --map-from truth or comparisons-1d.")
    if perception == "other-half" and map_from == "peer":
        raise UsageError("A peer gathers from both halves of the users. Use --perception shared.")

    # The matrices are small, so more threads would only wait on each other.
    with threadpool_limits(1):
        world = None if perception in LINES else scenario.world()
        audience = _audience(scenario, world, perception, top)
        products = len(audience.offered)
        if products < 2:
            raise UsageError("This or that needs two products or more. Use a larger world.")
        people = (
            Person(audience.points, target, wrong, scenario.rng("person", run))
            for run, target in enumerate(audience.targets(runs, scenario.rng("targets")))
        )
        rng = scenario.rng("recommender")
        if method in LEARNERS:
            learner = van_someren.ClickLearner(audience.offered, LEARNERS[method], rng)
            patience = 1
            lengths = [1 if learner.visit(person) else None for person in people]
        else:
            unbounded = method == "non-adaptive" or perception in LINES
            patience = patience or ((products + 1) // 2 if unbounded else MAX_QUESTIONS)
            maps = _maps_from(map_from, audience, scenario, world, wrong, runs)
            lengths = [
                person.search(_recommender(method, maps[run % len(maps)], rng), patience)
                for run, person in enumerate(people)
            ]
    found = [length for length in lengths if length]
    spent = [length or patience for length in lengths]
    return NarrowReport(
        method=method,
        perception=perception,
        map_from=map_from,
        wrong=wrong,
        products=products,
        runs=runs,
        entropy=audience.entropy,
        patience=patience,
        found=len(found) / runs,
        mean_questions=fmean(spent),
        median_questions=float(median(spent)),
        mean_when_found=fmean(found) if found else None,
    )


def _check_choice(option: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise UsageError(f"There is no --{option} {value!r}. Choose from {', '.join(allowed)}.")


def _check_range(option: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise UsageError(f"--{option} cannot be {value}. Give a number from {low} to {high:,}.")


def _audience(scenario: Scenario, world: World | None, perception: str, top: int) -> Audience:
    rng = scenario.rng("population")
    if world:
        return rated_audience(world, top, rng if perception == "other-half" else None)
    popularity = np.arange(top, 0, -1.0)
    if perception == "line-uniform":
        popularity = np.ones(top)
    elif perception == "line-shuffled":
        popularity = popularity[rng.sample(range(top), top)]
    elif perception == "line-single":
        popularity = np.eye(1, top, rng.randrange(top))[0]
    return line_audience(popularity)


def _recommender(method: str, productmap: ProductMap, rng: Random) -> Recommender:
    if method in PUBLISHED:
        return PUBLISHED[method](productmap.products, productmap.prior, productmap.views[0].points)
    return Narrowing(productmap, rng)


def _maps_from(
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
        points, prior = van_someren.ratings_scale(audience), ratings_map(audience).prior
    else:
        rng = scenario.rng("past searches")
        comparisons = van_someren.past_comparisons(audience, wrong, rng)
        points = van_someren.comparisons_scale(comparisons, len(offered), PERCEIVED_AXES, rng)
        points = van_someren.main_axis(points) if source == "comparisons-1d" else points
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
