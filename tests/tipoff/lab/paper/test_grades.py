"""Sections 5.1 and 5.3: numeric grades, no test for good, and noisy types."""

from math import sqrt

import pytest

from tests.tipoff.lab.command import simulate
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario

WORLD = "--types 2 --peers 100 --products 1000 --good 10"


def test_section_5_1_a_dist_keeps_its_bound_with_numeric_grades():
    report = simulate(f"--strategy paper {WORLD} --grades --malicious 0.5 --runs 5")
    assert report["satisfied"] == 1
    assert report["mean_probes"] < report["bound"] < report["solo"]


def test_section_5_1_a_tip_is_the_best_graded_product_so_far():
    scenario = Scenario(strategy="solo", peers=4, products=100, grades=True, want=5)
    world = scenario.world()
    simulation = Simulation(scenario, world, 0)
    simulation.run()
    for user, log in enumerate(simulation.logs):
        best = max(log.ratings, key=lambda product: world.grade(user, product))
        assert simulation.population.responders[user].tip(b"") == best


def test_section_3_a_cntr_works_as_stated_for_numeric_grades():
    assert simulate(f"--strategy committee {WORLD} --grades --runs 2")["satisfied"] == 1


def test_section_5_1_with_no_test_for_good_the_best_after_a_budget_is_good():
    paper, solo = simulate(f"--strategy paper,solo {WORLD} --blind --budget 50 --runs 3")
    assert paper["mean_probes"] == paper["max_probes"] == paper["solo"] == 50
    assert paper["satisfied"] > 0.99
    assert solo["satisfied"] == pytest.approx(1 - (1 - 10 / 1000) ** 50, abs=0.08)


def test_with_no_test_for_good_no_log_holds_a_verdict():
    scenario = Scenario(strategy="paper", peers=4, products=100, blind=True, budget=100)
    simulation = Simulation(scenario, scenario.world(), 0)
    assert all(simulation.run().satisfied)
    assert not any(rating.good for log in simulation.logs for rating in log.ratings.values())


def test_section_5_3_noise_of_the_assumed_size_leaves_the_types_as_they_were():
    shape = {"types": 2, "peers": 100, "products": 1000, "good": 10}
    noisy = Scenario(**shape, noise=0.9 / sqrt(100 + 1000)).world()
    assert noisy.likes == Scenario(**shape).world().likes
    liked = min(noisy.likes[0])
    assert noisy.grade(0, liked) != noisy.grade(2, liked)


def test_section_5_3_stronger_noise_breaks_types_and_leaves_groups_that_a_dist_serves():
    world = Scenario(types=2, peers=100, products=1000, good=10, noise=0.12).world()
    assert len(set(world.likes)) > 50
    assert all(
        group.products <= world.likes[user] for group in world.groups for user in group.users
    )
    report = simulate(f"--strategy paper {WORLD} --noise 0.12 --runs 3")
    assert report["satisfied"] == 1
    assert report["mean_probes"] < min(report["bound"], report["solo"] / 2)
