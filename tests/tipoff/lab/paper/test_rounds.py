"""Section 4.3: individual costs in synchronous rounds."""

import pytest

from tests.tipoff.lab.command import simulate
from tipoff.lab.theory import Span, count_rounds, phase_bounds
from tipoff.lab.worlds import Group

ROUNDS = "--strategy paper --schedule rounds --products 2000 --good 10"


@pytest.fixture(scope="module")
def large_type():
    return simulate(f"{ROUNDS} --types 1 --peers 1000 --malicious 0.5 --runs 5")["rounds"]


def test_theorem_4_2_half_of_a_group_is_satisfied_in_time(large_type):
    half = large_type["half"]
    assert 1 < half["rounds"] <= half["bound"]


def test_lemma_4_1_every_phase_ends_in_time(large_type):
    phases = large_type["phases"]
    assert len(phases) == 5
    assert all(1 <= phase["rounds"] <= phase["bound"] for phase in phases)
    assert sum(phase["bound"] for phase in phases) == large_type["half"]["bound"]


def test_lemma_4_2_the_rest_follow_once_half_recommend_the_groups_products(large_type):
    assert 1 < large_type["tail"]["rounds"] <= large_type["tail"]["bound"]


def test_corollary_4_2_everyone_in_a_type_is_satisfied_in_time(large_type):
    everyone = large_type["everyone"]
    assert large_type["half"]["rounds"] < everyone["rounds"] <= everyone["bound"]


def test_theorem_4_2_a_larger_group_shares_the_search():
    few, many = (
        simulate(f"{ROUNDS} --types 1 --good 1 --peers {peers} --runs 3")["rounds"]["half"]
        for peers in (10, 1000)
    )
    assert few["bound"] is None  # The theorem needs 32c ln m users.
    assert many["rounds"] < few["rounds"] / 3


def test_theorem_4_2_covers_any_group_and_corollary_4_2_only_a_type():
    rounds = simulate(f"{ROUNDS} --types 3 --interests 2 --peers 1200 --runs 1")["rounds"]
    assert rounds["half"]["rounds"] <= rounds["half"]["bound"]
    assert rounds["everyone"]["bound"] is None


def test_lemma_4_1_phase_lengths_are_those_of_the_proof():
    # c = 2, ln m = 7.6009, alpha = 1/2, beta = 1/200 and q = 5, worked by hand.
    group = Group(range(1000), frozenset(range(10)))
    assert phase_bounds(group, members=2000, products=2000) == [13, 1946, 32, 32, 730]


def test_phases_end_when_recommendations_reach_each_threshold():
    group = Group(range(1000), frozenset(range(10)))
    moments = list(range(1, 1001))  # One user a round.
    rounds = count_rounds(group, moments, moments, members=2000, products=2000, is_type=True)
    # The thresholds are 1, then 2^k c ln m = 61, 122 and 244, then half of the group.
    assert [phase.rounds for phase in rounds.phases] == [1, 60, 61, 122, 256]
    assert rounds.tail == Span(500, 122)
