import json
import subprocess
import sys

import pytest

from benchmarks.adversary import ParameterSearch, worst_cases
from tests.support.paths import ROOT
from tests.tipoff.lab.command import simulate
from tipoff.lab.attacks import load_attack
from tipoff.lab.parameters import split_settings
from tipoff.lab.sim.experiment import Experiment
from tipoff.lab.worlds import Scenario


def adversary(options, *more):
    command = [sys.executable, "-m", "benchmarks.adversary", *options.split(), *more]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def search_of(attacks, harm):
    def evaluate(candidates, number):
        return [harm(*split_settings(candidate), number) for candidate in candidates]

    return ParameterSearch(Scenario(attack=attacks), evaluate)


@pytest.mark.parametrize("budget", [3, 4, 7, 20, 61])
def test_a_search_keeps_to_its_budget_and_to_the_parameters_given(budget):
    search = search_of("copycat,tailor:g=7,mimic", lambda name, settings, number: len(settings))
    finalists = search.run(budget)
    assert budget - 2 <= search.spent <= budget
    assert {it.partition(":")[0] for it in finalists} == {"copycat", "tailor", "mimic"}
    assert {load_attack(it).gifts for it in search.harms if "tailor" in it} == {7}


def test_a_search_finds_a_peak_and_is_not_fooled_by_one_lucky_run():
    def harm(name, settings, number):
        lucky = 3 * (number == 0 and name == "copycat" and settings["f"] == "0")
        return lucky + (name == "tailor") * ((settings.get("k") == "4") + (settings["c"] == "0.5"))

    worst = load_attack(search_of("copycat:c=1,tailor", harm).run(200)[0])
    assert (worst.camps, worst.share) == (4, 0.5)


def test_finalists_are_measured_on_runs_that_the_search_never_saw(monkeypatch):
    numbers, totals = [], Experiment.totals

    def recording(self, measure, scenarios, runs):
        numbers.append(set(runs))
        return totals(self, measure, scenarios, runs)

    monkeypatch.setattr(Experiment, "totals", recording)
    scenario = Scenario(
        books=True, peers=10, strategy="paper", workload="newcomer", malicious=0.5, attack="shill"
    )
    found = worst_cases(scenario, "probes", 8, 2, 1)
    assert numbers[-1].isdisjoint(set().union(*numbers[:-1]))
    assert [it.value for it in found.worst] == sorted(it.value for it in found.worst)[::-1]


@pytest.mark.slow
def test_simulate_repeats_the_worst_case_found_for_a_list(ratings):
    options = "--workload list --peers 30 --strategy ridge:penalty=10,miss=0,power=0 --runs 2"
    done = adversary(f"{options} --evaluations 4 --metric junk --jobs 2 --json --ratings", ratings)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    worst = found["worst"][0]
    again = simulate(f"{options} --malicious 0.1 --attack {worst['attack']} --ratings", ratings)
    assert worst["value"] == again["junk"] > found["no_liars"]["value"]


def test_a_mistake_is_one_line():
    done = adversary("--metric junk")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
