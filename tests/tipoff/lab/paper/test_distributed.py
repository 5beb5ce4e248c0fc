"""Section 4.2: A_dist under asynchronous schedules."""

from math import log

import pytest

from tests.tipoff.lab.command import simulate
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.theory import group_bound, theorem_bound
from tipoff.lab.worlds import Group, Scenario

ONE_TYPE = "--strategy paper --types 1 --peers 100 --products 2000 --good 10 --malicious 0.5"


def exact_total(users, members, products, good):
    """With `found` users satisfied, a probe succeeds with chance (good/n + found/m) / 2."""
    return sum(2 / (good / products + found / members) for found in range(users))


@pytest.mark.slow
def test_theorem_4_1_the_total_against_junk_is_its_exact_value():
    exact = exact_total(100, 200, 2000, 10)
    assert round(exact) == 2075
    report = simulate(f"{ONE_TYPE} --runs 200")
    # The formula lets a user probe a product twice, which is worth a few percent.
    assert report["mean_probes"] * 100 == pytest.approx(exact, rel=0.04)
    assert report["satisfied"] == 1


def test_theorem_4_1_is_shown_as_proved_because_the_printed_logarithm_is_too_small():
    exact = exact_total(20, 40, 2000, 10)
    printed = 2 * (2000 / 10 + 40 * log(20))
    proved = group_bound(Group(range(20), frozenset(range(10))), 2000, 40)
    assert (round(printed), round(exact), round(proved)) == (640, 662, 684)


@pytest.mark.parametrize("schedule", ["random", "round-robin", "adversarial"])
@pytest.mark.parametrize("attack", ["scatter", "promote", "spite", "silent"])
def test_theorem_4_1_holds_under_every_schedule_and_adversary(schedule, attack):
    report = simulate(f"{ONE_TYPE} --good 40 --schedule {schedule} --attack {attack} --runs 8")
    assert report["satisfied"] == 1
    assert report["mean_probes"] < report["bound"] < report["solo"] / 2


def test_theorem_4_1_holds_when_nine_members_in_ten_lie():
    report = simulate(f"{ONE_TYPE} --peers 40 --malicious 0.9 --runs 10")
    assert report["malicious"] == 360
    assert report["mean_probes"] < report["bound"] < report["solo"]


def test_an_adversarial_schedule_makes_one_user_carry_out_the_whole_search():
    alone = simulate(f"{ONE_TYPE} --good 2 --schedule adversarial --runs 5")
    together = simulate(f"{ONE_TYPE} --good 2 --schedule round-robin --runs 5")
    assert alone["max_probes"] > 4 * together["max_probes"]


@pytest.mark.parametrize(("schedule", "seen"), [("round-robin", [0, 1, 2]), ("rounds", [0, 0, 0])])
def test_turns_see_earlier_probes_and_synchronous_rounds_do_not(schedule, seen):
    scenario = Scenario(strategy="solo", peers=3, budget=1, schedule=schedule)
    probes_before = []

    class Watched(Simulation):
        def choose(self, user):
            probes_before.append(sum(len(log.ratings) for log in self.logs))
            return super().choose(user)

    Watched(scenario, scenario.world(), 0).run()
    assert probes_before[:3] == seen


def test_corollary_4_1_bounds_overlapping_special_interest_groups():
    scenario = Scenario(types=5, interests=2, peers=200, products=3000, good=5)
    world = scenario.world()
    assert sum(len(group.users) for group in world.groups) == 2 * 200
    assert all(group.products < world.likes[user] for group in world.groups for user in group.users)
    largest = max(len(group.users) for group in world.groups)
    corollary = 2 * 5 * (3000 / 5 + 400 * sum(1 / found for found in range(1, largest))) / 200

    report = simulate(
        "--strategy paper --types 5 --interests 2 --peers 200 --products 3000 --good 5 "
        "--malicious 0.5 --runs 3"
    )
    assert report["bound"] == theorem_bound(world, 400)
    assert report["mean_probes"] < report["bound"] <= corollary < report["solo"]


@pytest.mark.parametrize(
    "options", ["--want 2", "--workload warm", "--workload newcomer", "--bribe 1", "--noise 0.4"]
)
def test_the_bound_is_not_shown_where_the_theorem_says_nothing(options):
    report = simulate(f"--strategy paper --peers 80 --products 100 --runs 1 {options}")
    assert report["bound"] is None


def test_users_of_esoteric_taste_only_work_more():
    scenario = Scenario(strategy="paper", types=30, skew=2, peers=200, products=1000, good=5)
    world = scenario.world()
    outcome = Simulation(scenario, world, 0).run()
    assert all(outcome.satisfied)
    common = [outcome.probes[user] for user in world.groups[0].users]
    rare = [outcome.probes[group.users[0]] for group in world.groups if len(group.users) == 1]
    assert sum(rare) / len(rare) > 5 * sum(common) / len(common)
