from random import Random

import pytest

from bootstrap.carriers import CarrierTable, slices_for
from peer import limits


@pytest.mark.parametrize(("members", "slices"), [(1, 1), (12_288, 1), (30_000, 4), (10**6, 8)])
def test_a_swarm_has_more_slices_as_it_grows(members, slices):
    assert slices_for(members) == slices


def test_each_slice_has_its_best_members_whatever_the_order_in_which_they_came_and_went():
    rng, table, online = Random(0), CarrierTable(), {}
    joined = {rng.randbytes(32): rng.random() for _ in range(60)}
    for _ in range(2000):
        key = rng.choice(list(joined))
        online[key] = rank = rng.choice((None, (rng.randrange(3), joined[key], key)))
        table.put(key, rank)
        if rng.random() < 0.3:
            slices, ranked = rng.choice((1, 2, 8)), sorted(filter(None, online.values()))
            parts = [[it for *_, it in ranked if it[0] % slices == at] for at in range(slices)]
            assert table.chosen(slices) == [it for part in parts for it in part[: limits.CARRIERS]]
