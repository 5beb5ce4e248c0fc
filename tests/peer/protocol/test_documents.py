"""docs/protocol.md says what the code does."""

import re
from types import SimpleNamespace

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from peer.errors import Cause
from peer.protocol import messages, noise, statements
from peer.protocol.codec import Message, pack
from peer.protocol.invite import Invite
from peer.protocol.link import HELLO, WELCOME, OutgoingLink, body_of
from peer.protocol.messages import AskTip, Data
from peer.protocol.statements import SignedShelf, Statement, Tip
from peer.shelf import Shelf
from tests.support.paths import ROOT
from tests.support.swarm import products
from tests.support.wire import ALICE, BOB, SWARM, Host, hello, membership_of

DOCS = ROOT / "docs"
CATALOGUE = products(1000)


def vectors(monkeypatch):
    ephemerals = (X25519PrivateKey.from_private_bytes(bytes([fill]) * 32) for fill in (1, 2))
    monkeypatch.setattr(noise, "X25519PrivateKey", SimpleNamespace(generate=ephemerals.__next__))
    host, tip = Host(), BOB.sign(Tip.of(700, 1, CATALOGUE))
    host.reply = lambda question: Data(tip)
    handshake = hello(ALICE)
    welcome = host.receive(HELLO + handshake.message)
    handshake.finish(body_of(welcome, WELCOME))
    link = OutgoingLink(handshake)
    link.seal(b"")
    _, question = link.seal(pack(AskTip()))
    binary = {
        "swarm": SWARM,
        "context": ALICE.context,
        "alice_key": ALICE.key,
        "alice_x25519_key": ALICE.x25519_key,
        "bob_key": BOB.key,
        "bob_x25519_key": BOB.x25519_key,
        "alice_certificate": ALICE.certificate,
        "alice_membership": membership_of(ALICE),
        "bob_tip": tip,
        "bob_shelf": BOB.sign(SignedShelf.of(1, Shelf.of([700, 3], [5]), CATALOGUE)),
        "hello": HELLO + handshake.message,
        "welcome": welcome,
        "handshake_hash": handshake.hash,
        "question": question,
        "answer": host.receive(question),
    }
    invite = Invite(SWARM, bytes(range(16)), ["http://192.0.2.1:7465"]).encode()
    return {name: value.hex() for name, value in binary.items()} | {"invite": invite}


def test_the_test_vectors_are_what_the_code_produces(monkeypatch):
    block = (DOCS / "protocol.md").read_text().split("```text\n")[-1].split("```")[0]
    printed = re.findall(r"^(\w+) =((?:\n  \w+)+)", block, re.MULTILINE)
    assert {name: "".join(value.split()) for name, value in printed} == vectors(monkeypatch)


def test_every_message_is_documented_with_its_fields_in_order_and_so_is_every_cause():
    page = (DOCS / "protocol.md").read_text()
    kinds = {
        kind
        for kind in [*vars(messages).values(), *vars(statements).values()]
        if isinstance(kind, type) and issubclass(kind, Message)
    }
    for kind in kinds - {Message, Statement}:
        shape = ", ".join([f'"{kind.__struct_config__.tag}"', *kind.__struct_fields__])
        assert f"`[{shape}]`" in page
    assert [cause for cause in Cause if f"`{cause}`" not in page] == []
