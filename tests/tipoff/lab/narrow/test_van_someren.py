"""The claims of van Someren, Hollink and ten Hagen, "Greedy recommending is not always optimal"."""

from functools import cache
from random import Random

import numpy as np
import pytest

from peer.catalogue import Catalogue
from tipoff.lab.narrow import simulate_narrow, van_someren
from tipoff.lab.narrow.people import Person, arc, line_audience, rated_audience
from tipoff.lab.narrow.van_someren import (
    comparisons_scale,
    main_axis,
    past_comparisons,
    ratings_scale,
)
from tipoff.lab.worlds import Scenario, World
from tipoff.narrow import Reply
from tipoff.narrow.embedding import unit


@cache
def on_a_line(method, popularity, products):
    return simulate_narrow(
        Scenario(), top=products, runs=40, method=method, perception=f"line-{popularity}"
    )


def questions(*case):
    report = on_a_line(*case)
    assert report.found == 1
    return report.mean_questions


def recommender(kind, popularity):
    audience = line_audience(np.array(popularity, float))
    return kind(audience.offered, audience.demand, audience.points)


def rank_agreement(points):
    """How well a scale of one dimension follows the true order, whichever way it runs."""
    angles = np.arctan2(points[:, 1], points[:, 0])
    return abs(np.corrcoef(angles, np.arange(len(angles)))[0, 1])


def test_section_2_a_greedy_recommender_locks_in_its_early_favourites():
    options = {"top": 20, "runs": 1500, "method": "lock-in", "perception": "line-single"}
    shares = [simulate_narrow(Scenario(seed=seed), **options).found for seed in range(6)]
    # The one product that everyone wants is shown from the start, or never.
    assert set(shares) <= {0, 1}
    assert shares.count(0) >= 4


def test_section_2_epsilon_greedy_exploration_frees_it():
    options = {"top": 20, "runs": 1500, "method": "epsilon-greedy", "perception": "line-single"}
    shares = [simulate_narrow(Scenario(seed=seed), **options).found for seed in range(6)]
    assert min(shares) > 0.5


def test_equation_1_with_its_minus_sign_is_the_bits_needed_to_name_the_target():
    assert line_audience(np.ones(64)).entropy == pytest.approx(6)
    assert line_audience(np.array([2.0, 1, 1])).entropy == pytest.approx(1.5)


@pytest.mark.parametrize("popularity", ["linear", "uniform"])
def test_equation_1_is_near_for_binary_search_and_optimistic_for_poorer_strategies(popularity):
    entropy = on_a_line("exploratory", popularity, 256).entropy
    # Two products shown are two chances of a hit, so a search can beat one bit a question.
    assert entropy - 2.5 < questions("exploratory", popularity, 256) < entropy
    assert questions("greedy", popularity, 256) > 4 * entropy


def test_section_3_2_ratings_give_a_scale_of_one_dimension():
    likes = [frozenset(range(max(0, end - 25), min(40, end))) for end in range(1, 65)]
    world = World(Catalogue.of([str(product) for product in range(40)]), likes)
    assert rank_agreement(ratings_scale(rated_audience(world, 40))) > 0.95


def test_section_3_2_past_comparisons_give_a_scale_of_one_dimension():
    comparisons = past_comparisons(line_audience(np.ones(30)), 0, Random(0))
    assert rank_agreement(main_axis(comparisons_scale(comparisons, 30, 3, Random(0)))) > 0.95


@pytest.mark.parametrize("source", ["ratings", "comparisons"])
def test_section_3_2_tastes_with_several_dimensions_need_a_scale_of_several(tastes, source):
    several, one = (
        simulate_narrow(tastes, top=60, runs=60, method="exploratory", map_from=name).found
        for name in (source, f"{source}-1d")
    )
    assert several > one + 0.2


@pytest.mark.parametrize("reply", [Reply.FIRST, Reply.SECOND])
def test_section_3_3_non_adaptive_follows_popularity_whatever_the_answers(reply):
    search = recommender(van_someren.NonAdaptive, [3, 6, 1, 5, 2, 4])
    shown = []
    while pair := search.pair():
        shown.append(pair)
        search.answer(reply)
    assert shown == [(1, 3), (5, 0), (4, 2)]


@pytest.mark.parametrize(("reply", "then"), [(Reply.FIRST, (0, 2)), (Reply.SECOND, (5, 3))])
def test_section_3_4_greedy_shows_two_operas_to_someone_who_preferred_the_opera(reply, then):
    points = arc(np.array([0, 1, 2, 10, 11, 12]))
    search = van_someren.Greedy(np.arange(6), np.array([2.0, 9, 1, 5, 8, 6]), points)
    assert search.pair() == (1, 4)
    search.answer(reply)
    assert search.pair() == then


def test_section_3_4_adapting_shortens_the_search_when_answers_change_the_probabilities():
    assert questions("greedy", "shuffled", 256) < questions("non-adaptive", "shuffled", 256) / 4


def test_section_4_exploratory_shows_the_likeliest_on_each_side_of_the_centre_of_mass():
    assert set(recommender(van_someren.ExploratoryPeaks, [1, 9, 8, 2, 3, 7, 4, 5]).pair()) == {1, 5}


def test_section_4_elimination_is_sound_only_at_the_midpoint_between_the_two_shown():
    audience = line_audience(np.arange(100, 0, -1.0))
    search = recommender(van_someren.ExploratoryPeaks, audience.demand)
    assert sorted(search.pair()) == [0, 29]
    # Product 20 is on product 0's side of the centre of mass, yet closer to product 29.
    person = Person(audience.points, 20, 0, Random(0))
    assert search.pair()[person.reply(*search.pair()) is Reply.SECOND] == 29
    assert person.search(search, max_questions=50)


def test_section_5_exploratory_shows_the_best_and_its_mirror_in_the_centre_of_mass():
    assert recommender(van_someren.Exploratory, np.ones(100)).pair() == (0, 99)
    # With linear popularity the centre is at 29.3, so the mirror is not the least popular.
    assert recommender(van_someren.Exploratory, np.arange(100, 0, -1)).pair() in [(0, 59), (0, 60)]


def test_section_5_with_linear_popularity_greedy_is_no_better_than_non_adaptive():
    assert questions("greedy", "linear", 256) == questions("non-adaptive", "linear", 256)


@pytest.mark.parametrize("popularity", ["linear", "uniform"])
@pytest.mark.parametrize("method", ["exploratory", "exploratory-peaks"])
def test_section_5_greedy_recommending_is_not_always_optimal(method, popularity):
    assert questions(method, popularity, 256) < questions("greedy", popularity, 256) / 4


def test_section_5_exploratory_gains_more_when_popularity_differs_less():
    uniform, linear = (
        questions("greedy", popularity, 256) - questions("exploratory", popularity, 256)
        for popularity in ("uniform", "linear")
    )
    assert uniform > linear


def test_section_5_in_several_dimensions_an_answer_eliminates_half_of_the_clusters():
    rng = np.random.default_rng(0)
    kind = np.repeat(np.arange(van_someren.CLUSTERS), 10)
    points = unit(
        rng.normal(size=(van_someren.CLUSTERS, 8))[kind] + 0.01 * rng.normal(size=(160, 8))
    )
    search = van_someren.Clusters(np.arange(160), np.ones(160), points)
    preferred, _ = search.pair()
    search.answer(Reply.FIRST)
    assert len(set(kind[search.left])) == van_someren.CLUSTERS / 2
    assert len(search.left) == 79
    assert kind[preferred] in kind[search.left]


@pytest.mark.parametrize("popularity", ["linear", "uniform"])
def test_section_6_the_gain_is_small_for_short_searches_and_grows_with_the_catalogue(popularity):
    gains = [
        questions("greedy", popularity, size) - questions("exploratory", popularity, size)
        for size in (8, 64, 256)
    ]
    assert abs(gains[0]) < 1
    assert 5 < gains[1] < gains[2] / 3
