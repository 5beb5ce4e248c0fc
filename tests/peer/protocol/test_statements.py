import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError
from peer.protocol import identity
from peer.protocol.identity import Verifier, are_twins
from peer.protocol.statements import KeyCertificate, Membership, Revocations, SignedShelf, Tip
from peer.shelf import Shelf
from tests.support.swarm import products
from tests.support.wire import ALICE, MALLORY, SWARM, box_of, member

# Short statements and long ones are remembered in different ways.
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
    assert cause_of(Verifier(SWARM).box_on, newer.card, ALICE.key) == Cause.VERSION


@short_and_long
def test_a_signature_is_checked_once(statement, monkeypatch):
    verifier, signed = Verifier(SWARM), ALICE.sign(statement)
    verifier.open(signed, ALICE.key, type(statement))
    monkeypatch.setattr(identity, "Ed25519PublicKey", None)
    assert verifier.open(signed, ALICE.key, type(statement)) == statement


def test_every_box_key_is_the_twin_of_its_own_signing_key_alone():
    members = [member(str(number)) for number in range(30)]
    for one in members:
        assert [other for other in members if are_twins(one.key, box_of(other))] == [one]


def test_a_box_key_that_is_no_twin_needs_its_owners_signature():
    verifier = Verifier(SWARM)
    box = X25519PrivateKey.from_private_bytes(bytes(range(32))).public_key().public_bytes_raw()
    assert verifier.box_on(ALICE.sign(KeyCertificate(box)), ALICE.key) == box
    for forged in (MALLORY.sign(KeyCertificate(box)), MALLORY.card):
        assert cause_of(verifier.box_on, forged, ALICE.key) == Cause.BAD_SIGNATURE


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
    assert len(ALICE.sign(display)) <= limits.DISPLAY_BYTES
