from itertools import combinations
from statistics import fmean, mean

import pytest

from peer.catalogue import Catalogue
from tipoff.lab.theory import solo_curve, solo_probes, theorem_bound
from tipoff.lab.worlds import Scenario, Start, World


@pytest.mark.parametrize("want", [1, 2, 3])
def test_the_curve_matches_a_count_of_every_order_of_probing(want):
    size, goods = 9, [2, 4]
    catalogue = Catalogue.of([str(product) for product in range(size)])
    world = World(catalogue, [frozenset(range(good)) for good in goods])

    def expected(good, steps):
        orders = list(combinations(range(1, size + 1), good))
        ends = [order[want - 1] if want <= good else size + 1 for order in orders]
        return mean(min(end, steps) for end in ends), mean(end <= steps for end in ends)

    curve = solo_curve(world, Start([[], []], [0, 1]), want, None)
    assert len(curve) == size
    for steps, point in enumerate(curve, 1):
        each = [expected(good, steps) for good in goods]
        assert point == pytest.approx([mean(column) for column in zip(*each, strict=True)])


@pytest.mark.parametrize(("workload", "budget"), [("cold", None), ("warm", None), ("warm", 300)])
def test_the_curve_ends_at_the_mean_cost_of_searching_alone(workload, budget):
    scenario = Scenario(peers=20, workload=workload)
    world = scenario.world()
    task = world, scenario.start(world, 0), scenario.wanted, budget
    assert solo_curve(*task)[-1][0] == pytest.approx(solo_probes(*task))


@pytest.mark.parametrize("want", [1, 2, 3, 4])
@pytest.mark.parametrize("budget", [None, 1, 2, 5, 8, 50])
def test_the_cost_of_searching_alone_is_the_mean_over_every_order(want, budget):
    world = World(Catalogue.of(list("abcdefghij")), [frozenset({0, 1, 2, 3})])
    # One like is known, which leaves three good products among nine.
    costs = [places[want - 1] if want <= 3 else 9 for places in combinations(range(1, 10), 3)]
    expected = fmean(min(cost, budget or cost) for cost in costs)
    assert solo_probes(world, Start([[0]], [0]), want, budget) == pytest.approx(expected)


def test_the_bound_for_some_users_is_that_of_a_world_of_them_alone():
    many, few = (Scenario(types=2, peers=peers).world() for peers in (20, 6))
    assert theorem_bound(many, 9, set(range(6))) == theorem_bound(few, 9) != theorem_bound(many, 9)
    assert theorem_bound(many, 9, set()) is None
