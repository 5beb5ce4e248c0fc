"""The list workload measures what docs/simulator.md says, and hides what it says it hides."""

from math import log2

import numpy as np
import pytest
from msgspec.structs import replace

from peer.rating import Rating
from peer.strategies import Ask, Probe, Strategy
from tests.support.paths import DATA
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.sim import lists
from tipoff.lab.sim.experiment import Experiment
from tipoff.lab.sim.lists import ListSimulation
from tipoff.lab.sim.report import Lead
from tipoff.lab.worlds import Scenario

FILMS = DATA / "movielens-small" / "ratings.csv"
PLAIN = "miss=0,power=0"
GRADED = "miss=0.5,power=1"
ALS = f"als:{GRADED},factors=2,penalty=1,alpha=4"


def club_of(ratings, strategy="solo", number=0, **options):
    scenario = Scenario(ratings=str(ratings), workload="list", strategy=strategy, **options)
    return ListSimulation(scenario, scenario.world(), number)


def test_each_member_in_turn_surveys_with_half_of_its_ratings_and_ranks_ten(ratings, monkeypatch):
    calls = []

    class Recorder(Strategy):
        def survey(self):
            calls.append(list(self.log.ratings.values()))
            return [Ask("shelf", strangers=100)]

        def answered(self, answers):
            calls.append([(len(it.shelf.likes), len(it.shelf.misses)) for it in answers])

        def rank(self, count):
            calls.append(count)
            return []

    monkeypatch.setattr(lists, "load_strategy", lambda name: Recorder)
    totals = club_of(ratings, peers=5).run()
    assert [len(kept) for kept in calls[::3]] == [15] * 5
    assert {rating for kept in calls[::3] for rating in kept} == {
        Rating(grade >= 4, grade, "stars", imported=True) for grade in (1, 3, 4, 5)
    }
    assert calls[1::3] == [[(20, 10)] * 4] * 5
    assert calls[2::3] == [10] * 5
    assert (totals.precision, totals.ndcg, totals.filled) == (0, 0, 0)


def test_empty_places_repeats_and_known_products_earn_nothing(ratings, monkeypatch):
    class Cheat(Strategy):
        def rank(self, count):
            user = club.population.logs.index(self.log)
            hit = min(likes[user].difference(self.log.ratings))
            return [Probe(it, "") for it in (junk, hit, hit, next(iter(self.log.ratings)))]

    monkeypatch.setattr(lists, "load_strategy", lambda name: Cheat)
    club = club_of(ratings, peers=30)
    likes = club.club.likes
    junk = min(set(range(460)).difference(*club.full))
    hidden = [liked.difference(kept) for liked, kept in zip(likes, club.kept, strict=True)]
    ideals = [sum(1 / log2(place + 2) for place in range(min(10, len(it)))) for it in hidden]
    totals = club.run()
    assert (totals.precision, totals.junk, totals.filled) == pytest.approx((0.1, 0.1, 0.2))
    assert totals.ndcg == pytest.approx(np.mean([1 / log2(3) / ideal for ideal in ideals]))
    assert totals.coverage == (1 + len(set(map(min, hidden)))) / 460


def test_every_method_and_attack_meets_the_same_clubs_and_each_run_another(ratings):
    first = club_of(ratings, peers=6)
    assert club_of(ratings, "trust", peers=6, malicious=0.5, attack="shill").kept == first.kept
    assert set(club_of(ratings, number=1, peers=6).club.likes) != set(first.club.likes)


@pytest.mark.parametrize("strategy", ["trust", f"popular:{GRADED}", f"ease:{GRADED}", ALS])
def test_no_list_depends_on_the_askers_hidden_half(ratings, strategy):
    if strategy == ALS:
        pytest.importorskip("implicit")
    options = {"peers": 8, "malicious": 0.2, "attack": "copycat:f=3"}
    whole, blinded = (club_of(ratings, **options) for _ in range(2))
    blinded._hold(0, blinded.kept[0])
    for club in whole, blinded:
        if ranker := lists.load_ranker(strategy):
            club._rank = ranker(club.population).rank
        else:
            club._rank = lists.partial(club._suggest, lists.load_strategy(strategy))
    listed = whole.list_for(0)
    assert len(listed) == 10
    assert set(listed) == set(blinded.list_for(0))


@pytest.mark.parametrize("malicious", [0, 0.3])
@pytest.mark.parametrize("name", ["ridge", "ease"])
def test_the_regressions_give_the_scores_of_their_textbook_forms(ratings, name, malicious):
    club = club_of(ratings, peers=9, malicious=malicious, attack="shill:f=5,b=8")
    ranker = lists.load_ranker(f"{name}:penalty=3,{GRADED}")(club.population)
    row, lies = ranker._row(club.kept[2]), ranker._lies(2)
    others = np.vstack([np.delete(ranker.matrix, 2, axis=0), lies]).astype(float)
    inverse = np.linalg.inv(others.T @ others + 3 * np.eye(460))
    weights = np.eye(460) - (inverse / np.diag(inverse) if name == "ease" else 3 * inverse)
    scores = ranker.scores(2, row, lies)
    assert scores[row == 0] == pytest.approx((row @ weights)[row == 0], abs=1e-4)


def test_a_baseline_is_tuned_on_runs_of_its_own_and_keeps_the_settings_given(ratings, monkeypatch):
    tried = {}

    def totals(self, measure, scenarios, runs):
        [scenario] = scenarios
        assert (max(runs), scenario.malicious) == (-1, 0)
        ranker = tried[scenario.strategy] = lists.load_ranker(scenario.strategy)
        precision = -abs(ranker.penalty - 800) - abs(ranker.miss - 0.5)
        return [[lists.ListTotals(precision, 0, 0, 0, 0)]]

    monkeypatch.setattr(Experiment, "totals", totals)
    scenario = Scenario(ratings=str(ratings), workload="list", strategy="ease:power=1.5")
    with Experiment(scenario, 1) as experiment:
        tuned = experiment.tune(replace(scenario, malicious=0.5))
    assert tuned == {"miss": 0.5, "power": 1.5, "penalty": 800}
    assert {ranker.power for ranker in tried.values()} == {1.5}


def test_the_report_has_each_measure_with_its_interval(ratings):
    calm, attacked = simulate(
        f"--workload list --peers 12 --runs 4 --strategy ridge:penalty=10,{PLAIN} "
        "--sweep 0,0.08 --attack copycat --ratings",
        ratings,
    )
    assert [(it["honest"], it["malicious"]) for it in (calm, attacked)] == [(12, 0), (12, 1)]
    for name in ("precision", "ndcg", "coverage"):
        assert calm[f"{name}_interval"][0] < calm[name] < calm[f"{name}_interval"][1]
    assert calm["precision"] == pytest.approx(np.mean(calm["run_means"]))
    assert calm["junk"] == 0
    assert attacked["junk"] > 0.3
    assert calm["tuned"] == {"miss": 0, "power": 0, "penalty": 10}


@pytest.mark.parametrize("peers", [1, 2, 70])
def test_lists_are_measured_in_a_generated_world_of_any_size(peers):
    options = f"--workload list --peers {peers} --runs 1 --strategy paper,ease:penalty=9,{PLAIN}"
    assert [report["honest"] for report in simulate(options)] == [peers] * 2


@pytest.mark.parametrize(
    ("strategies", "runs", "verdict"),
    [
        (f"solo,ridge:penalty=10,{PLAIN}", 5, "wins"),
        (f"solo,ridge:penalty=10,{PLAIN}", 1, "no winner from one run"),
        (f"solo,ridge:penalty=10,{PLAIN},ridge:penalty=11,{PLAIN}", 5, "no winner"),
    ],
)
def test_a_comparison_names_a_winner_only_if_its_lead_is_clear(ratings, strategies, runs, verdict):
    options = f"--workload list --peers 8 --jobs 1 --runs {runs} --strategy {strategies} --ratings"
    assert verdict in run(options, ratings)[1]


def test_fewer_probes_win_a_comparison_of_searches():
    assert "paper wins" in run("--strategy solo,paper --products 3000 --peers 80 --jobs 1")[1]


def test_a_lead_is_judged_by_differences_on_the_same_runs():
    assert Lead.of([11, 51.1, 91], [10, 50, 90]).is_clear
    lead = Lead.of([2, 3, 4, 2, 3, 4], [1] * 6)
    assert Lead.of([2, 3, 5, 2, 3, 4], [1.5] * 6).is_clear is False
    assert (lead.mean, lead.margin) == pytest.approx((2, 0.9386), abs=1e-3)


@pytest.mark.skipif(not FILMS.exists(), reason="MovieLens is not in ../shared/data")
@pytest.mark.slow
def test_lists_of_films_are_as_precise_as_an_independent_simulator_found():
    options = f"--workload list --peers 40 --runs 20 --strategy popular:{PLAIN},ridge:{PLAIN}"
    popular, ridge = simulate(f"{options},penalty=100 --ratings", FILMS)
    assert (popular["precision"], ridge["precision"]) == pytest.approx((0.287, 0.376), abs=0.03)
