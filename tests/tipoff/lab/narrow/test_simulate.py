import pytest
from msgspec.structs import replace

from peer.errors import UsageError
from tests.support.paths import DATA
from tipoff.lab.narrow import MAPS, METHODS, PERCEPTIONS, simulate_narrow
from tipoff.lab.worlds import Scenario

FILMS = DATA / "movielens-small" / "ratings.csv"
SMALL = Scenario(products=40, types=4, good=6, peers=20, want=1)


def test_with_a_person_who_never_errs_the_default_is_about_as_quick_as_elimination(tastes):
    ours, greedy = (simulate_narrow(tastes, runs=100, method=name) for name in ("bayes", "greedy"))
    assert ours.found == greedy.found == 1
    assert ours.mean_questions < greedy.mean_questions + 0.5


@pytest.mark.parametrize("person", [{"wrong": 0.1}, {"wrong": 0.25}, {"perception": "other-half"}])
def test_the_default_finds_what_elimination_loses(tastes, person):
    ours, greedy = (
        simulate_narrow(tastes, runs=40, method=name, patience=60, **person)
        for name in ("bayes", "greedy")
    )
    assert ours.found >= 0.95
    assert greedy.found <= 0.75


def test_the_default_uses_the_answers_even_when_the_persons_map_differs(tastes):
    ours, blind = (
        simulate_narrow(tastes, runs=40, method=name, perception="other-half")
        for name in ("bayes", "non-adaptive")
    )
    assert ours.mean_questions < blind.mean_questions / 2


@pytest.mark.skipif(not FILMS.exists(), reason="MovieLens is not in ../shared/data")
def test_a_film_among_2000_is_found_in_eight_and_a_half_questions():
    report = simulate_narrow(Scenario(ratings=str(FILMS)), runs=300)
    assert report.entropy == pytest.approx(10.3, abs=0.05)
    assert report.found == 1
    assert report.mean_questions <= 8.5


def test_a_search_that_fails_counts_as_the_persons_whole_patience():
    options = {"top": 10, "runs": 10, "perception": "line-uniform", "patience": 2}
    report = simulate_narrow(Scenario(), method="non-adaptive", **options)
    assert (report.found, report.mean_when_found, report.mean_questions) == (0.4, 1.5, 1.8)


def test_a_seed_repeats_exactly_and_another_differs(tastes):
    first, again, other = (
        simulate_narrow(replace(tastes, seed=seed), runs=20, wrong=0.2) for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    "choice",
    [
        *({"method": name} for name in METHODS),
        *({"perception": name} for name in PERCEPTIONS),
        *({"map_from": name} for name in MAPS),
    ],
    ids=str,
)
def test_every_name_works_in_a_generated_world(choice):
    report = simulate_narrow(SMALL, top=15, runs=15, **choice)
    assert report.products == 15
    assert report.found > 0 or report.patience == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("top", [2, 3])
def test_every_method_copes_with_the_smallest_catalogues(method, top):
    assert simulate_narrow(SMALL, top=top, runs=6, method=method, wrong=0.5).found > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "psychic"}, "--method"),
        ({"perception": "x"}, "--perception"),
        ({"map_from": "x"}, "--map-from"),
        ({"top": 1}, "--top"),
        ({"top": 10**9}, "--top"),
        ({"runs": 0}, "--runs"),
        ({"wrong": 1.5}, "--wrong"),
        ({"wrong": float("nan")}, "--wrong"),
        ({"patience": 0}, "--patience"),
        ({"perception": "line-linear", "map_from": "peer"}, "no ratings"),
        ({"perception": "other-half", "map_from": "peer"}, "both halves"),
    ],
)
def test_a_bad_value_is_refused_by_name(options, cause):
    with pytest.raises(UsageError, match=cause):
        simulate_narrow(SMALL, **options)
