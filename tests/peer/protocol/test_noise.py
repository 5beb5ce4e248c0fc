"""Our handshake against `noiseprotocol`, which shares no code with it."""

import pytest
from noise.connection import Keypair, NoiseConnection

from peer.errors import ProtocolError
from peer.protocol import noise
from peer.protocol.gate import IncomingLink
from peer.protocol.link import ANSWER, QUESTION, OutgoingLink
from tests.support.wire import ALICE, BOB, MALLORY, member


def independent(identity, remote=None):
    connection = NoiseConnection.from_name(b"Noise_IK_25519_ChaChaPoly_SHA256")
    connection.set_prologue(identity.context)
    connection.set_keypair_from_private_bytes(
        Keypair.STATIC, identity.x25519_secret.private_bytes_raw()
    )
    if remote:
        connection.set_as_initiator()
        connection.set_keypair_from_public_bytes(Keypair.REMOTE_STATIC, remote.x25519_key)
    else:
        connection.set_as_responder()
    connection.start_handshake()
    return connection


def test_our_initiator_talks_to_an_independent_responder():
    theirs = independent(BOB)
    ours = noise.HandshakeInitiator(ALICE.x25519_secret, ALICE.context, BOB.x25519_key, b"hello")
    assert theirs.read_message(ours.message) == b"hello"
    assert ours.finish(bytes(theirs.write_message(b"welcome"))) == b"welcome"
    assert ours.hash == theirs.get_handshake_hash()
    link = OutgoingLink(ours)
    for _ in range(300):  # Past one byte of nonce, where byte order starts to matter.
        number, envelope = link.seal(b"question")
        assert theirs.decrypt(envelope[18:]) == b"question"
        assert link.open(number, ANSWER + theirs.encrypt(b"answer")) == b"answer"


def test_our_responder_talks_to_an_independent_initiator():
    theirs = independent(ALICE, BOB)
    ours = noise.HandshakeResponder(
        BOB.x25519_secret, BOB.context, bytes(theirs.write_message(b"hello"))
    )
    assert (ours.payload, ours.remote) == (b"hello", ALICE.x25519_key)
    assert theirs.read_message(ours.finish(b"welcome")) == b"welcome"
    link = IncomingLink(ours)
    assert link.id == theirs.get_handshake_hash()[:8]
    for number in range(300):
        envelope = QUESTION + link.id + number.to_bytes(8) + theirs.encrypt(b"question")
        assert link.open(envelope) == (number, b"question")
        assert theirs.decrypt(link.seal(number, b"answer")[2:]) == b"answer"


@pytest.mark.parametrize("reader", [MALLORY, member("bob", swarm=bytes(32))])
def test_a_hello_opens_only_for_its_member_in_its_swarm(reader):
    message = noise.HandshakeInitiator(
        ALICE.x25519_secret, ALICE.context, BOB.x25519_key, b"hello"
    ).message
    with pytest.raises(ProtocolError, match="bad_seal"):
        noise.HandshakeResponder(reader.x25519_secret, reader.context, message)


@pytest.mark.parametrize("point", [0, 1, 2**255 - 20])
def test_a_key_of_small_order_is_refused(point):
    with pytest.raises(ProtocolError, match="not a usable"):
        noise.HandshakeInitiator(
            ALICE.x25519_secret, ALICE.context, point.to_bytes(32, "little"), b""
        )
