from collections import Counter
from itertools import pairwise
from random import Random

import pytest

from peer.node.directory import LazySample
from peer.protocol.statements import Contact, Sample

MEMBERS = [Contact(bytes([number]) * 32) for number in range(20)]


def test_draws_from_small_samples_are_uniform_and_independent():
    rng, drawn, urn = Random(0), [], None
    while len(drawn) < 40_000:
        if urn is None or (one := urn.draw(1, rng)) is None:
            urn = LazySample(Sample(20, rng.sample(MEMBERS, 16)), expires=0)
        else:
            drawn += one
    assert all(count == pytest.approx(2000, rel=0.1) for count in Counter(drawn).values())
    # Dealing a sample out like cards would almost never repeat a member.
    repeats = sum(first == second for first, second in pairwise(drawn))
    assert repeats == pytest.approx(2000, rel=0.1)


def test_one_draw_never_repeats_a_member_and_is_cut_to_the_swarm():
    urn = LazySample(Sample(20, MEMBERS), expires=0)
    assert sorted(it.key for it in urn.draw(128, Random(0))) == [it.key for it in MEMBERS]
    assert LazySample(Sample(0, []), expires=0).draw(5, Random(0)) == []
