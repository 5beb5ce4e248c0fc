from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tipoff.lab.narrow.people import rated_audience
from tipoff.lab.narrow.simulate import ratings_map
from tipoff.narrow import Narrowing, Reply
from tipoff.narrow.belief import ViewPosterior
from tipoff.narrow.productmap import View


def evidence(drifts, answers):
    """The log odds of a product a little east over one a little west, told that east is closer."""
    points = np.array([[1.0], [-1.0], [0.1], [-0.1]])
    view = View.of(points, np.array([0.01, 0.01, 0.1, 0.1]), {0.005: 1}, drifts=drifts)
    posterior = ViewPosterior(view, np.array([-np.inf, -np.inf, 0, 0], np.float32))
    for _ in range(answers):
        posterior.compared(0, 1)
    assert view.points.tolist() == [[1.0], [-1.0], [0.1], [-0.1]]
    return posterior.log[0, 2] - posterior.log[0, 3]


def test_answers_that_point_the_same_way_add_little_where_the_idea_drifts():
    assert evidence(False, 10) == pytest.approx(10 * evidence(False, 1), rel=1e-4)
    assert evidence(True, 1) < evidence(True, 10) < 3 * evidence(True, 1)


def demand_covered(productmap):
    """The share of the prior that is shown in 50 questions to a person who tosses a coin."""
    prior = dict(zip(productmap.products.tolist(), productmap.prior, strict=True))
    rng, covered = Random(0), 0
    for _ in range(20):
        search = Narrowing(productmap, rng)
        for _ in range(50):
            covered += sum(prior[product] for product in search.pair())
            search.answer(rng.choice([Reply.FIRST, Reply.SECOND]))
    return covered / 20


def test_answers_that_say_nothing_bring_the_search_back_towards_popularity(tastes):
    productmap = ratings_map(rated_audience(tastes.world(), 300))
    without_noise = replace(productmap, views=productmap.views[:2])
    by_popularity = np.sort(productmap.prior)[-100:].sum()
    assert demand_covered(productmap) > 0.7 * by_popularity > demand_covered(without_noise)
