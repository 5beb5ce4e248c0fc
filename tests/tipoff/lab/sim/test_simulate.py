import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.paths import DATA
from tests.tipoff.lab.command import run, simulate

SMALL = "--peers 40 --products 300 --good 5"
FILMS = DATA / "movielens-small" / "ratings.csv"


def test_the_json_report_has_the_promised_fields():
    report = simulate(f"--strategy paper {SMALL} --malicious 0.2 --workload newcomer --want 2")
    counts = [report[name] for name in ("honest", "malicious", "products", "searchers", "runs")]
    assert counts == [40, 10, 300, 4, 10]
    assert report["satisfied"] == 1
    assert report["mean_probes"] == pytest.approx(sum(report["run_means"]) / 10)
    assert report["interval"][0] < report["mean_probes"] < report["interval"][1]
    assert 0.3 < report["asks_per_probe"] < 1.5
    assert report["solo"] == pytest.approx(2 * 301 / 6)


def test_with_no_world_option_it_runs_the_books_and_says_that_readers_are_generated():
    status, out, _ = run("--strategy paper --jobs 1")
    assert status == 0
    assert "real public-domain books and 60 generated readers" in out
    assert "Searching alone takes" in out


def test_a_seed_repeats_exactly_whatever_the_number_of_processes():
    options = "--strategy paper,trust,ease --peers 8 --malicious 0.5 --attack mimic --runs 2 --seed"
    spread = subprocess.run(
        [
            sys.executable,
            "-m",
            "tipoff",
            "simulate",
            *options.split(),
            "7",
            "--jobs",
            "2",
            "--json",
        ],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONHASHSEED": "random"},
    )
    assert json.loads(spread.stdout) == simulate(f"{options} 7")
    assert spread.stderr == b""


def test_another_seed_gives_other_runs():
    first, second = (simulate(f"--strategy paper --runs 3 --seed {seed}") for seed in (0, 1))
    assert set(first["run_means"]).isdisjoint(second["run_means"])


def test_a_mistake_found_in_a_worker_is_one_line():
    status, _, err = run("--strategy committee --products 100000 --cover 100 --runs 2 --jobs 2")
    assert (status, err.count("\n")) == (2, 1)
    assert "Lower --cover" in err


def test_one_command_compares_strategies_over_a_sweep_and_draws_it(tmp_path):
    path = tmp_path / "sweep.svg"
    reports = simulate(f"--strategy paper,solo --sweep 0,0.75 {SMALL} --runs 3 --plot", path)
    cases = [(report["strategy"], report["malicious"]) for report in reports]
    assert cases == [("paper", 0), ("solo", 0), ("paper", 120), ("solo", 120)]
    assert reports[0]["mean_probes"] < reports[2]["mean_probes"]
    assert reports[2] == simulate(f"--strategy paper --malicious 0.75 {SMALL} --runs 3")
    assert {"paper", "solo", "alone"} <= set(ElementTree.parse(path).getroot().itertext())


def test_a_comparison_is_drawn_as_a_png(tmp_path):
    simulate(f"--strategy paper,solo {SMALL} --runs 1 --plot", tmp_path / "bars.png")
    assert (tmp_path / "bars.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "shown"),
    [("--strategy paper --schedule rounds", "Lemma 4.2"), ("--strategy committee", "Theorem 3.1")],
)
def test_the_table_names_the_claims_that_a_run_bears_on(options, shown):
    assert shown in run(f"{options} {SMALL} --runs 1")[1]


def test_a_budget_leaves_searchers_unsatisfied():
    report = simulate(f"--strategy solo {SMALL} --budget 10")
    assert report["max_probes"] == 10
    assert report["satisfied"] == pytest.approx(1 - (1 - 5 / 300) ** 10, abs=0.05)


@pytest.mark.parametrize("strategy", ["paper", "solo", "popular", "ease"])
def test_a_searcher_who_wants_more_than_exists_tries_each_product_once_and_stops(strategy):
    report = simulate(f"--strategy {strategy} --peers 4 --products 30 --good 2 --want 3 --runs 1")
    assert (report["satisfied"], report["mean_probes"], report["solo"]) == (0, 30, 30)


def test_a_swarm_of_one_searches_alone():
    report = simulate("--strategy paper --peers 1 --runs 1")
    assert (report["satisfied"], report["asks_per_probe"], report["interval"]) == (1, 0, None)


def test_this_or_that_reports_how_many_were_found_and_in_how_many_questions(ratings):
    status, out, err = run(
        "--workload narrow --top 40 --wrong 0.1 --runs 5 --json --ratings", ratings
    )
    assert status == 0, err
    report = json.loads(out)
    assert (report["products"], report["runs"], report["wrong"]) == (40, 5, 0.1)
    assert report["found"] > 0.5
    assert report["mean_questions"] >= 1


@pytest.mark.skipif(not FILMS.exists(), reason="MovieLens is not in ../shared/data")
@pytest.mark.slow
def test_newcomers_to_movielens_cost_what_an_independent_simulator_found():
    paper, ease = simulate("--strategy paper,ease --workload newcomer --ratings", FILMS)
    assert (paper["honest"], paper["products"]) == (465, 9724)
    assert paper["mean_probes"] == pytest.approx(152, rel=0.1)
    assert ease["mean_probes"] == pytest.approx(26.2, rel=0.02)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--malicious 1", "--malicious"),
        ("--malicious nan", "--malicious"),
        ("--malicious 0.9999999", "--malicious"),
        ("--peers 0", "--peers"),
        ("--want 0", "--want"),
        ("--budget -1", "--budget"),
        ("--runs 0", "--runs"),
        ("--runs 1000000000", "--runs"),
        ("--jobs 0", "--jobs"),
        ("--products 1000000000", "--products"),
        ("--products 10", "--good"),
        ("--shared 20", "--shared"),
        ("--interests 5", "--interests"),
        ("--noise 2", "--noise"),
        ("--grades --products 500000", "--grades"),
        ("--good-from 3", "--ratings"),
        ("--ratings any.csv --types 3", "--types"),
        ("--ratings missing.csv", "missing.csv"),
        ("--catalog any.csv --products 5", "--catalog"),
        ("--workload tepid", "newcomer"),
        ("--schedule never", "round-robin"),
        ("--strategy best", "committee"),
        ("--strategy nowhere:Nothing", "nowhere"),
        ("--attack rude", "scatter"),
        ("--attack tailor:x=1", "k (camps"),
        ("--attack tailor:g=1.5", "whole number from 0 to 256"),
        ("--attack tailor:c=nan", "from 0 to 1"),
        ("--attack tailor:d=0", "from 1 to"),
        ("--attack tailor:g=1,g=2", "once"),
        ("--attack tailor:3", "tailor:g=3"),
        ("--attack tailor:", "tailor:g=3"),
        ("--attack mimic:g=3", "takes none"),
        ("--attack mimic,rude --malicious 0.5", "'rude'"),
        ("--attack mimic,nuke", "--malicious"),
        ("--attack mimic,nuke --malicious 0.5 --plot chart.png", "one attack"),
        ("--strategy ease:penalty=3", "--workload list"),
        ("--workload list --strategy ease:penalty=0", "penalty"),
        ("--workload list --strategy committee", "ridge"),
        ("--workload list --want 3", "--want"),
        ("--workload list --schedule rounds", "--schedule"),
        ("--sweep half", "--sweep"),
        ("--sweep 0,1", "--sweep"),
        ("--sweep 0,0.5 --malicious 0.5", "--sweep"),
        ("--blind", "--budget"),
        ("--blind --budget 5 --strategy ease", "--blind"),
        ("--cover 3", "committee"),
        ("--strategy committee --gamma 0", "--gamma"),
        ("--strategy committee --workload warm", "--workload"),
        ("--top 5", "narrow"),
        ("--workload narrow --sweep 0,0.5", "--sweep"),
        ("--plot chart.doc", ".png"),
        ("--plot no/such/folder/chart.png", "folder"),
    ],
)
def test_bad_options_get_one_line_that_names_them(options, named):
    status, out, err = run(options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert named in err
