"""`trust` against `paper` in whole simulated swarms."""

from statistics import mean

import pytest
from msgspec.structs import replace

from tests.support.paths import DATA
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario

FILMS = DATA / "movielens-small/ratings.csv"
SMALL = Scenario(strategy="trust", products=1000, types=2, good=10, peers=60)


def probes(scenario, runs):
    world = scenario.world()
    outcomes = [Simulation(scenario, world, run).run() for run in range(runs)]
    spent = [count for outcome in outcomes for count in outcome.probes]
    assert all(all(outcome.satisfied) for outcome in outcomes)
    assert sum(sum(outcome.asks) for outcome in outcomes) <= 40 * sum(spent)
    return mean(spent)


def share_of_paper(scenario, runs):
    return probes(scenario, runs) / probes(replace(scenario, strategy="paper"), 10)


@pytest.mark.parametrize("attack", ["promote", "scatter", "clique", "mimic", "nuke", "turncoat"])
def test_a_cold_swarm_that_is_half_liars_needs_fewer_probes_than_the_paper(attack):
    assert share_of_paper(replace(SMALL, malicious=0.5, attack=attack), runs=2) < 1


@pytest.mark.slow
@pytest.mark.skipif(not FILMS.exists(), reason="needs MovieLens in ../shared/data")
@pytest.mark.parametrize(
    ("malicious", "attack", "most"),
    [
        (0, "scatter", 0.35),
        (0.5, "mimic", 0.35),
        (0.5, "spite", 0.5),
        (0.5, "turncoat", 0.5),
        (0.5, "tailor", 0.5),
    ],
)
def test_a_newcomer_to_real_tastes_needs_a_fraction_of_the_papers_probes(malicious, attack, most):
    films = Scenario(strategy="trust", ratings=str(FILMS), peers=120, workload="newcomer")
    scenario = replace(films, malicious=malicious, attack=attack, padded=True)
    assert share_of_paper(scenario, runs=1) < most


def test_a_run_repeats_exactly_from_its_seed():
    scenario = replace(SMALL, peers=20, products=200, malicious=0.5, attack="clique")
    first, second = (Simulation(scenario, scenario.world(), 0).run().probes for _ in range(2))
    assert first == second
