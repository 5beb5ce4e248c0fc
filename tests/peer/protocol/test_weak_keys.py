"""Nobody holds the secret of an Ed25519 key of small order, and anybody can sign for it."""

from itertools import product

import pytest

from peer.errors import Cause, ProtocolError
from peer.protocol.codec import pack
from peer.protocol.identity import FIELD, Verifier, is_weak
from peer.protocol.statements import KeyCertificate
from tests.support.wire import ALICE, SWARM, box_of, member

# libsodium's list, whose last two are non-canonical. Each may also have the sign bit set.
LISTED = [
    "00" * 32,
    "01" + "00" * 31,
    "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
    "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    *(first + "ff" * 30 + "7f" for first in ("ec", "ed", "ee")),
]
WEAK = [
    key[:31] + bytes([key[31] | sign]) for key in map(bytes.fromhex, LISTED) for sign in (0, 128)
]
NEUTRAL = WEAK[2]


@pytest.mark.parametrize("key", WEAK, ids=bytes.hex)
def test_a_card_that_needed_no_secret_is_refused(key):
    # With R the neutral point and S zero, at least one message in eight verifies.
    boxes = [box_of(member(str(number))) for number in range(64)]
    verifier = Verifier(SWARM)
    opening = (
        lambda card: verifier.open(card, key, KeyCertificate),
        lambda card: verifier.box_on(card, key),
    )
    for box, believe in product(boxes, opening):
        with pytest.raises(ProtocolError) as raised:
            believe(NEUTRAL + bytes(32) + ALICE.context + pack(KeyCertificate(box)))
        assert raised.value.cause is Cause.BAD_SIGNATURE


def test_a_weak_key_is_not_believed_for_having_a_twin():
    twin = (1).to_bytes(32, "little")
    with pytest.raises(ProtocolError):
        Verifier(SWARM).box_on(ALICE.sign(KeyCertificate(twin)), bytes(32))


def test_only_the_canonical_encoding_of_a_point_is_a_key():
    assert not is_weak((3).to_bytes(32, "little"))
    assert is_weak((FIELD + 3).to_bytes(32, "little"))
