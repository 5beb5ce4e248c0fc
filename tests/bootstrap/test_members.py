from itertools import permutations
from random import Random

import pytest

from bootstrap.members import Sampler
from tests.bootstrap.checks import looks_uniform


def test_the_statistical_test_notices_a_member_with_double_weight():
    members = list(range(12))
    assert looks_uniform(Random(0).choices(members, k=1200), members)
    assert not looks_uniform(Random(0).choices([0, *members], k=1200), members)


async def test_neither_announcing_often_nor_being_relayed_changes_a_members_odds(swarm, guests):
    members = [await make() for make in (guests.direct, guests.relayed) * 6]
    asker = await guests.direct()
    for _ in range(100):
        await members[0].announce()
    swarm.tracker.members.rng = Random(1)
    drawn = [key for _ in range(400) for key in await asker.sample(3)]
    assert looks_uniform(drawn, [member.key for member in members])


@pytest.mark.parametrize("size", [3, 6], ids=["most of the sampler", "little of the sampler"])
def test_every_ordered_sample_is_equally_likely_after_churn(size):
    keys, sampler, rng = [bytes([number]) for number in range(size + 3)], Sampler(), Random(2)
    for key in keys * 2:
        sampler.put(key, key, None)
    for key in (keys.pop(), keys.pop(0)):
        sampler.discard(key)
    asker = keys.pop(1)
    samples = [sampler.sample(2, asker, None, rng) for _ in range(3000)]
    assert {population for population, _ in samples} == {size}
    drawn = [tuple(contacts) for _, contacts in samples]
    assert looks_uniform(drawn, list(permutations(keys, 2)))


async def test_the_longest_standing_lasting_members_are_the_keepers(guests):
    members = [await guests.member(ephemeral=True), *[await guests.member() for _ in range(4)]]
    for member in reversed(members):
        reply = await member.announce(await member.listen(), keeper=True)
    assert [it.key for it in reply.keepers] == [it.key for it in members[1:4]]
