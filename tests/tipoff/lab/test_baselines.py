from itertools import islice

import numpy as np
import pytest

from tests.tipoff.lab.command import simulate
from tipoff.lab.baselines.central import EASE_PENALTY, Ease, Popular
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario


def cast_of(**options):
    scenario = Scenario(strategy="solo", workload="newcomer", **options)
    return Simulation(scenario, scenario.world(), 0).population


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_ease_gives_the_scores_of_its_textbook_form(shape):
    likes = (np.random.default_rng(0).random(shape) < 0.3).astype(np.float32)
    inverse = np.linalg.inv(likes.T @ likes + EASE_PENALTY * np.eye(shape[1]))
    weights = np.eye(shape[1]) - inverse / np.diag(inverse)
    row = likes[0]
    scores = Ease(cast_of(peers=4)).fit(likes)(row)
    assert scores[row == 0] == pytest.approx((row @ weights)[row == 0], abs=1e-5)


def test_most_popular_ranks_by_what_the_logs_hold_and_not_by_the_searchers_own_tastes(ratings):
    population = cast_of(ratings=str(ratings))
    advice, holders = Popular(population).advice(0), []
    for product in islice(advice, 60):
        holders.append(sum(product in log.ratings for log in population.logs))
        population.logs[0].record(product, population.world.judge(0, product))
    assert holders == sorted(holders, reverse=True)
    assert holders[-1] > 0


@pytest.mark.parametrize("model", ["ease", "als"])
def test_a_model_of_taste_beats_most_popular(model):
    if model == "als":
        pytest.importorskip("implicit")
    popular, learned = simulate(
        f"--strategy popular,{model} --types 8 --peers 88 --products 500 --workload warm --runs 1"
    )
    assert learned["mean_probes"] < popular["mean_probes"] / 2


@pytest.mark.parametrize("model", ["popular", "ease"])
def test_shills_cost_a_central_newcomer_all_fifty_of_their_products(model):
    clean, shilled = simulate(
        f"--strategy {model} --peers 40 --products 500 --workload newcomer --attack promote "
        "--sweep 0,0.5 --want 1"
    )
    assert shilled["mean_probes"] - clean["mean_probes"] == pytest.approx(50, abs=2)


def test_a_central_recommender_learns_from_finds_when_it_starts_with_nothing():
    report = simulate("--strategy popular --peers 200 --products 2000 --runs 2")
    assert report["mean_probes"] < report["solo"] / 10


def test_als_fits_shills_who_are_all_alike():
    pytest.importorskip("implicit")
    options = "--strategy als --types 4 --peers 100 --malicious 0.5 --attack promote --runs 1"
    assert simulate(options)["satisfied"] == 1
