"""Nobody holds the secret of an Ed25519 key of small order, and anybody can sign for it."""

import pytest

from peer.errors import Cause, ProtocolError
from peer.protocol.codec import pack
from peer.protocol.identity import WEAK_KEYS, Verifier
from peer.protocol.statements import KeyCertificate
from tests.support.wire import ALICE, SWARM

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
def test_a_certificate_that_needed_no_secret_is_refused(key):
    # With R the neutral point and S zero, at least one message in eight verifies.
    verifier = Verifier(SWARM)
    for number in range(64):
        body = ALICE.context + pack(KeyCertificate(number.to_bytes(32)))
        with pytest.raises(ProtocolError, match=Cause.BAD_SIGNATURE):
            verifier.open(NEUTRAL + bytes(32) + body, key, KeyCertificate)


def test_only_the_canonical_encoding_of_a_point_is_a_key():
    assert (3).to_bytes(32, "little") not in WEAK_KEYS
    assert {y.to_bytes(32, "little") for y in range(2**255 - 19, 2**255)} <= WEAK_KEYS
