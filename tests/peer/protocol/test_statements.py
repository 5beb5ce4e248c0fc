from hashlib import sha512

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError
from peer.protocol import identity
from peer.protocol.identity import Identity, Verifier
from peer.protocol.statements import KeyCertificate, Membership, Revocations, SignedShelf, Tip
from peer.shelf import Shelf
from tests.support.swarm import products
from tests.support.wire import ALICE, MALLORY, SWARM, member

STATEMENTS = [Tip(7), SignedShelf(1, bytes(range(200)), bytes(range(100)))]
short_and_long = pytest.mark.parametrize("statement", STATEMENTS, ids=["short", "long"])


def cause_of(action, *arguments):
    with pytest.raises(ProtocolError) as caught:
        action(*arguments)
    return caught.value.cause


@short_and_long
def test_a_remembered_statement_is_still_bound_to_its_signer_and_kind(statement):
    verifier, signed, kind = Verifier(SWARM), ALICE.sign(statement), type(statement)
    for _ in range(2):
        assert verifier.open(signed, ALICE.key, kind) == statement
        assert cause_of(verifier.open, signed, MALLORY.key, kind) == Cause.BAD_SIGNATURE
        for other in (KeyCertificate, Membership, Revocations):
            assert cause_of(verifier.open, signed, ALICE.key, other) == Cause.MALFORMED


@short_and_long
def test_no_byte_of_a_statement_can_be_changed(statement):
    verifier, signed, kind = Verifier(SWARM), ALICE.sign(statement), type(statement)
    verifier.open(signed, ALICE.key, kind)
    for place in range(len(signed)):
        changed = bytearray(signed)
        changed[place] ^= 1
        assert cause_of(verifier.open, bytes(changed), ALICE.key, kind) == Cause.BAD_SIGNATURE


@short_and_long
def test_a_statement_is_no_good_in_another_swarm(statement):
    signed = member("alice", swarm=bytes(32)).sign(statement)
    assert cause_of(Verifier(SWARM).open, signed, ALICE.key, type(statement)) == Cause.BAD_SIGNATURE


def test_a_statement_is_no_good_in_another_version(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(identity, "VERSION", 2)
        newer = member("alice")
    assert cause_of(Verifier(SWARM).open, newer.sign(Tip(7)), ALICE.key, Tip) == Cause.VERSION
    assert (
        cause_of(Verifier(SWARM).open, newer.certificate, ALICE.key, KeyCertificate)
        == Cause.VERSION
    )


@short_and_long
def test_a_signature_is_checked_once(statement, monkeypatch):
    verifier, signed = Verifier(SWARM), ALICE.sign(statement)
    verifier.open(signed, ALICE.key, type(statement))
    monkeypatch.setattr(identity, "Ed25519PublicKey", None)
    assert verifier.open(signed, ALICE.key, type(statement)) == statement


def test_the_x25519_key_comes_from_the_seed_but_is_not_the_signing_secret():
    seed = bytes(range(32))
    signing_secret = X25519PrivateKey.from_private_bytes(sha512(seed).digest()[:32])
    assert Identity(seed).x25519_key == Identity(seed).x25519_key
    assert Identity(seed).x25519_key != signing_secret.public_key().public_bytes_raw()


def test_a_certificate_needs_its_owners_signature_even_if_it_names_the_right_key():
    verifier = Verifier(SWARM)
    assert (
        verifier.open(ALICE.certificate, ALICE.key, KeyCertificate).x25519_key == ALICE.x25519_key
    )
    for forged in (
        MALLORY.sign(KeyCertificate(ALICE.x25519_key)),
        bytes(64) + ALICE.certificate[64:],
    ):
        assert cause_of(verifier.open, forged, ALICE.key, KeyCertificate) == Cause.BAD_SIGNATURE


@pytest.mark.parametrize(
    ("likes", "misses", "cause"),
    [
        (b"\1\0\0", b"\0", Cause.MALFORMED),
        (b"\1\0\0\0", b"\1\0\0\0", Cause.MALFORMED),
        (b"\xff\xff\xff\xff", b"", Cause.OUTSIDE_CATALOGUE),
        (b"", b"\x0a\0\0\0", Cause.OUTSIDE_CATALOGUE),
    ],
)
def test_a_shelf_names_products_of_the_catalogue_once_each(likes, misses, cause):
    prefixes = SignedShelf.of(1, Shelf.of([9]), products(10)).prefixes
    assert cause_of(SignedShelf(1, likes, misses, prefixes).shelf, products(20)) == cause


def read(likes, misses, authors, readers):
    shelf = SignedShelf.of(1, Shelf.of(likes, misses), authors).shelf(readers)
    return shelf.likes.tolist(), shelf.misses.tolist()


def test_a_reader_whose_catalogue_is_behind_uses_the_rest_of_a_shelf():
    assert read([700, 1000, 3], [999], products(1001), products(1000)) == ([700, 3], [999])
    unnamed = SignedShelf(1, (1000).to_bytes(4, "little"), (3).to_bytes(4, "little"))
    assert unnamed.shelf(products(1000)).products == [3]


@pytest.mark.parametrize("other", [("cats", "Cats"), ("dune", "Cats"), ("cats", "Dune")])
def test_an_index_is_never_read_against_another_catalogue(other):
    before = products(100).merged(Catalogue.of(["dune"], ["Dune"]))
    after = products(100).merged(Catalogue.of(*zip(other)))
    assert read([100, 7], [8], before, after) == ([7], [8])
    assert Tip.of(100, 1, before).read(after) is None
    assert Tip.of(99, 1, before).read(after) == 99


def test_renaming_or_retiring_a_product_leaves_shelves_readable():
    edited = products(100).merged(Catalogue.of(["p7"], ["Seven"])).retiring(["p8"])
    assert read([99, 7], [8], products(100), edited) == ([99, 7], [8])


def test_the_largest_shelf_fits_a_keeper():
    likes, misses = range(limits.SHELF_LIKES), range(500, 500 + limits.SHELF_MISSES)
    display = SignedShelf.of(2**63 - 2, Shelf.of(likes, misses), products(1000))
    assert len(ALICE.sign(display)) <= limits.SHELF_BYTES
