import pytest

from peer.rating import GOOD
from tests.support.swarm import run_search


@pytest.mark.parametrize("strategy", ["paper", "trust"])
async def test_a_tip_travels_between_peers(swarm, strategy):
    author, reader = await swarm.join(), await swarm.join(strategy=strategy)
    await author.record({7: GOOD})
    reader._rng.seed(1)
    search = await run_search(reader, {7})
    assert search.found == [7]
    assert search.answers > 0
    assert search.probes < 25  # Searching alone takes 500.
