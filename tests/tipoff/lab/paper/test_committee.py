"""Sections 3 and 5.2: A_cntr and type covers."""

from math import ceil, log

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.catalogue import Catalogue
from tests.tipoff.lab.command import simulate
from tipoff.lab.theory import covered, effective
from tipoff.lab.worlds import World

FOUR_TYPES = "--types 4 --peers 200 --products 200 --good 2"
type_sizes = st.lists(st.integers(1, 40), min_size=1, max_size=12)
repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def world_of(sizes):
    likes = [frozenset({kind}) for kind, size in enumerate(sizes) for _ in range(size)]
    return World(Catalogue.of([str(kind) for kind in range(len(sizes))]), likes)


@pytest.mark.parametrize("gamma", [0.05, 0.5])
def test_theorem_3_1_the_whole_cover_is_satisfied_with_probability_1_minus_gamma(gamma):
    report = simulate(f"--strategy committee {FOUR_TYPES} --gamma {gamma} --runs 40")
    cover, size = report["cover"], ceil(4 * log(4 / gamma))
    assert (cover["committee"], cover["share"]) == (size, 1)
    assert cover["served"] >= 1 - gamma
    assert max(report["run_means"]) * 200 <= size * (200 + 200)


def test_a_committee_that_is_too_small_misses_types():
    report = simulate(f"--strategy committee {FOUR_TYPES} --cover 2 --gamma 0.6 --runs 3")
    assert report["cover"]["committee"] == 3
    assert report["satisfied"] <= 3 / 4


def test_theorem_3_2_a_user_expects_k_probes_and_its_share_of_the_committees():
    report = simulate(f"--strategy committee {FOUR_TYPES} --peers 2000 --runs 5")
    cover = report["cover"]
    committee_share = cover["committee"] * 200 / 2000
    assert committee_share + 1 < cover["mean_probes"] <= cover["probes_bound"]
    assert cover["probes_bound"] < committee_share + 4.2
    assert report["max_probes"] == 200  # The paper's own critique: a member tries everything.


def test_theorem_3_1_needs_neither_separate_types_nor_a_gap():
    report = simulate(
        "--strategy committee --types 20 --skew 1 --shared 2 --good 3 --peers 300 --products 100 "
        "--cover 12 --runs 10"
    )
    assert 0.4 < report["cover"]["share"] < 0.7
    assert report["cover"]["served"] == 1


def test_bribing_the_committee_defeats_a_cntr_and_the_same_bribes_do_not_defeat_a_dist():
    committee, paper = simulate(
        f"--strategy committee,paper {FOUR_TYPES} --peers 400 --products 500 --bribe 18 --runs 2"
    )
    assert committee["satisfied"] == 18 / 400  # Only those who tried everything themselves.
    assert paper["satisfied"] == 1
    assert paper["mean_probes"] < paper["solo"] / 2


@repeatable
@given(type_sizes, st.integers(1, 30))
def test_lemma_5_1_a_type_cover_makes_the_users_effective(sizes, k):
    world, members = world_of(sizes), sum(sizes)
    users = len(covered(world, k, members))
    assert effective(world, -(-users * k // members), members) >= users / members


@repeatable
@given(type_sizes, st.integers(1, 12), st.floats(0.01, 1))
def test_lemma_5_1_effective_users_have_a_type_cover(sizes, k, epsilon):
    world, members = world_of(sizes), sum(sizes)
    share = effective(world, k, members)
    assert len(covered(world, k / (share * epsilon), members)) >= (1 - epsilon) * share * members


def test_corollary_5_1_a_committee_sized_from_effectiveness_satisfies_nearly_that_share():
    world = "--strategy committee --types 30 --skew 1.5 --good 2 --peers 400 --products 100"
    share = simulate(f"{world} --cover 3 --runs 1")["cover"]["effective"]
    epsilon = 0.25
    cover = simulate(f"{world} --cover {ceil(3 / (share * epsilon))} --runs 10")["cover"]
    assert cover["share"] >= (1 - epsilon) * share
    assert cover["served"] >= cover["served_bound"]
    assert cover["mean_probes"] <= cover["probes_bound"]
