"""Seeded fleets. benchmarks/mirrors.py measures the same with real runners."""

import pytest

from peer.errors import TipoffError
from tests.support.paths import DATA
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.sim.fleet import FleetSimulation, fleet_totals, summarise_fleet
from tipoff.lab.worlds import Scenario
from tipoff.lab.worlds.fleet import FleetOptions

LOWEST = {"lowest": True, "budget": 5}
SCARCE = {"servers": 200, "working": 5}
PLANETLAB = DATA / "planetlab" / "PlanetLabData_1"


def scenario_of(**options):
    fleet = {name: options.pop(name) for name in FleetOptions.__struct_fields__ if name in options}
    return Scenario(workload="fleet", fleet=FleetOptions(**fleet), **options)


def measured(runs=2, **options):
    world = (scenario := scenario_of(**options)).world()
    totals = [fleet_totals(scenario, world, number) for number in range(runs)]
    return summarise_fleet(scenario, world, totals)


@pytest.mark.parametrize("regions", [1, 2])
def test_runners_converge_on_the_quickest_of_their_region(regions):
    options = {"peers": 50, "regions": regions, **LOWEST}
    assert measured(**options).quickest >= 0.9
    assert measured(strategy="solo", **options).quickest < 0.6


@pytest.mark.parametrize(
    "options", [LOWEST | {"peers": 80}, SCARCE | {"peers": 80}, SCARCE | {"peers": 600, "runs": 1}]
)
def test_few_of_the_next_forty_probe_a_dead_favourite_however_large_the_fleet(options):
    report = measured(deaths=1, **options)
    assert 1 <= report.dead_probes <= 4
    assert report.satisfied == 1


def test_servers_that_died_long_apart_are_not_taken_for_false_reports():
    assert measured(1, peers=350, deaths=4, **LOWEST).dead_probes <= 4


def test_a_server_that_recovers_becomes_the_favourite_again():
    scenario = scenario_of(peers=140, deaths=1, recovery=10, **LOWEST)
    (simulation := FleetSimulation(scenario, scenario.world(), 0)).run()
    assert simulation.chosen[-10:] == [simulation.deaths[70]] * 10


def test_a_server_that_flaps_ranks_below_steady_ones():
    options = {"servers": 4, "slowest": 1, "flapping": 1, "runs": 4}
    assert measured(**options).flapping < measured(strategy="solo", **options).flapping / 2


def test_runners_spread_over_equal_servers():
    report = measured(slowest=1)
    assert report.busiest <= 0.25
    assert report.mean_probes <= 1.3


@pytest.mark.parametrize("together", [1, 50])
def test_a_few_working_servers_are_found_at_once(together):
    assert measured(together=together, **SCARCE).mean_probes < 3


@pytest.mark.parametrize("attack", ["promote", "nuke", "blackout", "blackout:b=1,k=100,f=0"])
def test_liars_neither_hide_them_nor_raise_the_asks(attack):
    report = measured(1, malicious=0.5, attack=attack, liars_first=True, **SCARCE)
    assert (report.satisfied, report.mean_probes < 8, report.asks_per_probe <= 40) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("attack", ["undercut", "blackout:v=10", "blackout:v=10,h=1,b=0"])
def test_with_half_lying_about_costs_runners_still_do_better_than_alone(attack):
    options = {"peers": 60, "runs": 1, **LOWEST}
    alone = measured(strategy="solo", **options)
    assert measured(malicious=0.5, attack=attack, **options).median_cost < alone.median_cost


@pytest.mark.parametrize("liars", [2, 5])
def test_a_few_liars_who_renew_false_failures_cannot_keep_the_quickest_hidden(liars):
    peers, attack = 200 + liars, "blackout:b=0,v=2,f=0"
    options = {"malicious": liars / peers, "attack": attack, "liars_first": True, **LOWEST}
    scenario = scenario_of(peers=peers, **options)
    (simulation := FleetSimulation(scenario, scenario.world(), 0)).run()
    assert simulation.ranks[-50:].count(0) >= 45


def test_costs_come_from_a_file_in_which_zero_is_a_failure(tmp_path):
    (path := tmp_path / "costs.txt").write_text("0 7 9\n5,0,3\n\n0 0 4\n")
    assert measured(costs=str(path), lowest=True, budget=3).median_cost == 4
    path.write_text("1 2\n3\n")
    with pytest.raises(TipoffError, match="one number for each server"):
        measured(costs=str(path))


@pytest.mark.slow
@pytest.mark.skipif(not PLANETLAB.exists(), reason="needs the PlanetLab round-trip times")
@pytest.mark.parametrize(("budget", "milliseconds"), [(5, 20), (8, 15)])
def test_planetlab_hosts_find_a_near_server(budget, milliseconds):
    report = simulate(f"--workload fleet --lowest --budget {budget} --costs", PLANETLAB)
    assert report["median_cost"] <= milliseconds


def test_the_command_shows_only_the_figures_that_apply():
    status, out, _ = run("--workload fleet --peers 20 --deaths 1 --strategy trust,solo --jobs 1")
    assert (status, "Probe the dead" in out, "Flapping" in out) == (0, True, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--servers 5", "Add --workload fleet"),
        ("--workload fleet --lowest", "Add --budget"),
        ("--workload fleet --working 31", "from 1 to 30"),
        ("--workload fleet --types 2", "--types does not apply"),
        ("--workload fleet --schedule rounds", "--schedule does not apply"),
        ("--workload fleet --costs x --regions 2", "Drop it, or --costs"),
        ("--workload fleet --recovery 2", "Add --deaths"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, message):
    status, _, err = run(options)
    assert (status, message in err) == (2, True)
