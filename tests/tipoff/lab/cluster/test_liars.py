"""Live peers in worker processes, outnumbered four to one."""

import pytest
from msgspec.structs import replace

from tests.support.waiting import eventually
from tipoff.lab.attacks import CARRIERS
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.network import Conditions
from tipoff.lab.sim.experiment import simulate
from tipoff.lab.trace.lines import AnswerLine, read
from tipoff.lab.worlds import Scenario

pytestmark = pytest.mark.slow


def scenario(**options):
    """Two newcomers among twenty. Alone, each needs 1,430 probes for its three finds."""
    return Scenario(products=10000, types=1, peers=20, workload="newcomer", want=3, **options)


def assert_far_better_than_alone(result):
    assert (result.honest, result.malicious, result.satisfied) == (20, 80, 1)
    assert result.answers > 0
    assert result.mean_probes < result.solo / 5


@pytest.mark.parametrize(("strategy", "attack"), [("paper", "scatter"), ("trust", "mimic")])
async def test_four_liars_for_each_honest_peer_from_the_start(strategy, attack):
    played = scenario(strategy=strategy, attack=attack, malicious=0.8)
    async with local_cluster(played, played.world(), in_turns=True) as controller:
        await controller.populate()
        await controller.search()
        assert_far_better_than_alone(await controller.finished())


async def test_four_liars_for_each_honest_peer_that_turn_late():
    played = scenario()
    async with local_cluster(played, played.world()) as controller:
        await controller.populate()
        await controller.search()
        assert (await controller.finished()).malicious == 0
        await controller.inject("sleeper", 80)  # These give good tips first, and then turn.
        await controller.run_again()
        assert_far_better_than_alone(await controller.finished())
        assert [run.run for run in controller.earlier] == [0]


async def test_liars_answer_honestly_until_they_turn():
    played = Scenario(products=9000, types=1, good=9, peers=2, workload="warm", want=6)
    async with local_cluster(played, played.world(), pace=0.2, traced=True) as controller:
        await controller.populate()
        await controller.inject("promote", 1, turn=3600)
        await controller.inject("promote", 1, turn=0.3)
        await controller.search()
        await eventually(lambda: controller.state.run.probes)

        def lied():
            """For each liar, whether it has shown the 50 products of `promote`."""
            lines = [line for *_, line in read(controller.traces.path(0))]
            shown = [it for it in lines if isinstance(it, AnswerLine) and it.attack and it.likes]
            liars = sorted({it.member for it in shown})
            return [any(len(it.likes) == 50 for it in shown if it.member == n) for n in liars]

        await eventually(lambda: lied() == [False, True])


async def test_the_controller_plays_churn_and_windows_by_its_clock():
    network = Conditions().changed({"churn": "300ms", "partition": "300ms", "outage": "300ms-1h"})
    played = Scenario(products=100, types=1, peers=2, strategy="solo", network=network)
    async with local_cluster(played, played.world()) as controller:
        await controller.populate()
        assert not controller.network.conditions.in_force
        await controller.search()
        assert (controller.network.partitioned, controller.network.outage) == (True, False)
        await eventually(lambda: 0 in controller.network.away)
        await eventually(lambda: 0 not in controller.network.away and controller.network.outage)
        assert not controller.network.partitioned
        assert (await controller.finished()).satisfied == 1


@pytest.mark.parametrize("attack", CARRIERS)
async def test_nine_bad_carriers_in_ten_cost_no_more_probes_than_their_lies_do(attack):
    played = Scenario(products=10000, types=1, peers=10, workload="warm", want=5, malicious=0.9)
    [simulated] = simulate([replace(played, attack="promote")], 10, jobs=1)
    played = replace(played, attack=attack)
    async with local_cluster(played, played.world()) as controller:
        await controller.populate()
        await controller.search()
        result = await controller.finished()
    assert (result.malicious, result.satisfied) == (90, 1)
    assert result.answers == result.asks or attack == "stall"  # Its own shelf goes unread.
    assert result.mean_probes < 1.5 * simulated.mean_probes
    assert bool(result.rejected) == (attack == "stall")
