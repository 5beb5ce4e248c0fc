"""Sections 1 and 3: the SVD method needs conditions that A_cntr and A_dist do not."""

from tests.tipoff.lab.command import simulate


def satisfied(options):
    world = "--peers 120 --products 200 --good 8 --runs 4"
    reports = simulate(f"--strategy svd,svd-fit,committee,paper {world} {options}")
    return {report["strategy"]: report["satisfied"] for report in reports}


def test_svd_works_where_types_are_separate_and_their_number_is_known():
    assert min(satisfied("--types 4 --want 8").values()) == 1


def test_svd_fails_where_types_overlap_and_a_cntr_and_a_dist_do_not():
    shares = satisfied("--types 4 --want 8 --shared 4")
    assert shares["svd"] < 0.7
    assert shares["committee"] == shares["paper"] == 1
    # Overlap defeats matching a user with one singular vector, and not the SVD as such.
    assert shares["svd-fit"] == 1


def test_svd_fails_where_there_is_no_gap_and_a_cntr_and_a_dist_do_not():
    shares = satisfied("--types 6 --cover 4 --gamma 0.01")
    assert max(shares["svd"], shares["svd-fit"]) < 0.75
    assert shares["committee"] > 0.95
    assert shares["paper"] == 1


def test_svd_serves_the_dominant_types_where_there_is_a_gap():
    assert satisfied("--types 6 --cover 4 --gamma 0.01 --skew 3")["svd"] > 0.9
