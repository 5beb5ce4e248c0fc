from contextlib import suppress
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from peer import limits
from peer.errors import ProtocolError
from peer.profile import Opinion, Profile
from peer.protocol.codec import pack
from peer.protocol.messages import DepositProfile
from peer.protocol.profile import OVERHEAD, SignedProfile, _encode
from tests.support.swarm import products
from tests.support.wire import ALICE, repeatable

CATALOGUE = products(20_000)


def test_entries_are_as_the_protocol_page_says():
    profile = Profile({300: Opinion.LOVED, 0: Opinion.SEEN, 2: Opinion.DISLIKED}, {2: "No"})
    signed = SignedProfile.of(1, 2, profile, CATALOGUE)
    assert signed.entries == bytes([0, 8 + 1, (8 * 297 + 4) % 128 + 128, (8 * 297 + 4) // 128])
    assert signed.profile(CATALOGUE) == profile


def test_the_largest_profile_fits_in_a_question_and_keeps_the_latest():
    listed = Random(1).sample(range(CATALOGUE.size), 12_000)
    profile = Profile(dict.fromkeys(listed, Opinion.LIKED), dict.fromkeys(listed, "😀" * 200))
    statement = SignedProfile.of(2**63 - 1, 2**63 - 1, profile, CATALOGUE)
    signed, read = ALICE.sign(statement), statement.profile(CATALOGUE)
    assert len(signed) <= limits.PROFILE_BYTES
    assert len(pack(DepositProfile(2**63 - 1, signed))) + 100 < limits.QUESTION_BYTES
    assert read.opinions.keys() == set(listed[: limits.PROFILE_PRODUCTS])
    assert list(read.notes) == listed[: len(read.notes)] != []


def test_products_leave_room_for_notes_however_they_are_spread():
    far = range(0, limits.PRODUCTS - 17 * limits.PROFILE_PRODUCTS, 2049)
    near = range(far[-1] + 17, limits.PRODUCTS, 17)[: limits.PROFILE_PRODUCTS - len(far)]
    entries = _encode(dict.fromkeys([*far, *near], Opinion.LOVED))
    assert len(entries) + OVERHEAD < limits.PROFILE_BYTES * 3 / 4


def test_it_is_read_against_the_readers_catalogue():
    opinions = dict.fromkeys([1, 2, 3, 19_999], Opinion.LOVED)
    signed = SignedProfile.of(1, 1, Profile(opinions, {2: "a\x1b\u202eb", 3: "c"}), CATALOGUE)
    behind = products(100).joining(5, 2).retiring(["p3"])
    assert signed.profile(behind) == Profile({1: Opinion.LOVED, 5: Opinion.LOVED}, {5: "ab"})


@pytest.mark.parametrize("entries", [b"\x80", b"\xff" * 4 + b"\x01", bytes(10_001)])
def test_bad_entries_are_refused(entries):
    with pytest.raises(ProtocolError):
        SignedProfile(1, 1, entries, []).profile(CATALOGUE)


@repeatable
@given(st.binary(max_size=20), st.binary(max_size=24))
def test_any_bytes_give_products_of_the_catalogue_or_a_refusal(entries, prefixes):
    with suppress(ProtocolError):
        read = SignedProfile(1, 1, entries, [(2**40, "x")], prefixes).profile(CATALOGUE)
        assert all(0 <= product < CATALOGUE.size for product in [*read.opinions, *read.notes])
