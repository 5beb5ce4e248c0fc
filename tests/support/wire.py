"""Members with fixed keys, and a gate to talk to with no sockets."""

import logging
from collections import Counter
from hashlib import sha256

import pytest
from hypothesis import settings

from peer.protocol import noise
from peer.protocol.codec import pack, unpack_message
from peer.protocol.gate import Gate, Origin
from peer.protocol.identity import Identity, Verifier
from peer.protocol.link import HELLO, WELCOME, LinkClient, OutgoingLink, body_of
from peer.protocol.messages import PEER_QUESTIONS, REPLIES, Done, Hello, Ping
from peer.protocol.statements import Contact, Membership

TRACKER = Identity(sha256(b"tracker").digest())
SWARM = TRACKER.key
PING = pack(Ping())

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def member(name, swarm=SWARM):
    return Identity(sha256(name.encode()).digest(), swarm)


def membership_of(identity):
    return TRACKER.sign(Membership(identity.key, None))


def links_of(identity):
    links = LinkClient(identity, Verifier(identity.swarm))
    links.present(membership_of(identity))
    return links


ALICE, BOB, MALLORY = map(member, ("alice", "bob", "mallory"))


class Host:
    """Bob's gate. Its clock stands still until a test moves it."""

    contact = Contact(BOB.key, BOB.certificate)

    def __init__(self, **options):
        self.now = 0
        self.served = []
        self.rejected = Counter()
        self.reply = lambda question: Done()
        self.gate = Gate(
            BOB, Verifier(SWARM), PEER_QUESTIONS, self._serve, self.reject, self._clock, **options
        )

    def _clock(self):
        return self.now

    def _serve(self, caller, question, origin):
        self.served.append((caller.key, question))
        return self.reply(question)

    def reject(self, cause):
        self.rejected[cause] += 1

    def receive(self, envelope, address="192.0.2.1"):
        return self.gate.receive(envelope, Origin(address))

    async def route(self, envelope, often):
        return self.receive(envelope)

    def link(self, asker=ALICE, address="192.0.2.1"):
        handshake = hello(asker)
        handshake.finish(body_of(self.receive(HELLO + handshake.message, address), WELCOME))
        return OutgoingLink(handshake)

    def ask(self, link, question=PING):
        number, envelope = link.seal(question)
        return unpack_message(link.open(number, self.receive(envelope)), REPLIES)


def hello(asker=ALICE, payload=None, **changes):
    fields = {
        "key": asker.key,
        "certificate": asker.certificate,
        "membership": membership_of(asker),
    }
    if payload is None:
        payload = pack(Hello(**fields | {"question": PING} | changes))
    return noise.HandshakeInitiator(asker.x25519_secret, asker.context, BOB.x25519_key, payload)


@pytest.fixture(autouse=True)
def quiet_log(caplog):
    """Whatever another machine sends, it must not be able to write to our log."""
    yield
    records = caplog.get_records("call")
    assert not [each.getMessage() for each in records if each.levelno >= logging.WARNING]
