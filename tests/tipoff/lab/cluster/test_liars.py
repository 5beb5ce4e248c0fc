"""Live peers in worker processes, outnumbered four to one."""

import pytest

from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.worlds import Scenario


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
