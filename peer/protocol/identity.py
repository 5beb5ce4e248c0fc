"""Keys, and the signing and checking of statements."""

import secrets
from contextlib import suppress
from hashlib import sha256, sha512
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError
from peer.protocol.codec import VERSION, pack, unpack
from peer.protocol.statements import KeyCertificate, Statement

Kind = TypeVar("Kind", bound=Statement)

SIGNATURE_BYTES = 64
# Cards, memberships and tips are this short, and are remembered whole. Longer ones go by hash.
REMEMBERED_BYTES = 256
PROTOCOL = pack("tipoff")
FIELD = 2**255 - 19
# The y of each point of small order, as libsodium lists them in `ge25519_has_small_order`.
_ORDER_8 = 2707385501144840649318225287225658788936804267575313519463743609750303402022
SMALL_ORDER = frozenset((0, 1, FIELD - 1, _ORDER_8, FIELD - _ORDER_8))


def new_seed() -> bytes:
    return secrets.token_bytes(32)


def fingerprint(key: bytes) -> str:
    """How a member is named to people."""
    return key[:6].hex()


def context(swarm: bytes) -> bytes:
    """Leads every signed statement and handshake, so none is good in another swarm or version."""
    return PROTOCOL + pack(VERSION) + pack(swarm)


def is_weak(key: bytes) -> bool:
    """Anyone can sign for a key of small order. OpenSSL takes those, and y of FIELD or more too."""
    return (y := _y_of(key)) >= FIELD or y in SMALL_ORDER


def _y_of(key: bytes) -> int:
    return int.from_bytes(key, "little") % 2**255


def are_twins(key: bytes, box: bytes) -> bool:
    """Whether an Ed25519 and an X25519 key are one point, by RFC 7748's u = (1 + y) / (1 - y)."""
    y, u = _y_of(key), int.from_bytes(box, "little")
    return (u * (1 - y) - (1 + y)) % FIELD == 0


class Identity:
    """A member of `swarm` or, with no swarm given, the tracker: a swarm is its tracker's key."""

    def __init__(self, seed: bytes, swarm: bytes | None = None) -> None:
        self._signing = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = self._signing.public_key().public_bytes_raw()
        self.swarm = swarm or self.key
        self.context = context(self.swarm)
        # The scalar that Ed25519 itself derives from the seed: see `are_twins`.
        self.box = X25519PrivateKey.from_private_bytes(sha512(seed).digest()[:32])
        self.card = self.sign(KeyCertificate(self.box.public_key().public_bytes_raw()))

    def sign(self, statement: Statement) -> bytes:
        body = self.context + pack(statement)
        return self._signing.sign(body) + body


class Verifier:
    """Checks one swarm's statements, and remembers them so as to check each only once."""

    def __init__(self, swarm: bytes) -> None:
        self.swarm = swarm
        self._context = context(swarm)
        self._short: LRU[tuple[bytes, bytes], Statement] = LRU(limits.SIGNATURES_CACHED)
        self._long: LRU[tuple[bytes, bytes], bool] = LRU(limits.SIGNATURES_CACHED)

    def forget(self) -> None:
        self._short.clear()
        self._long.clear()

    def open(self, signed: bytes, signer: bytes, kind: type[Kind]) -> Kind:
        if len(signed) > REMEMBERED_BYTES:
            name = signer, sha256(signed).digest()
            if not self._long.use(name):
                self._check(signed, signer)
                self._long.put(name, True)
            return self._read(signed, kind)
        statement = self._short.use((signer, signed))
        if not isinstance(statement, kind):
            self._check(signed, signer)
            statement = self._read(signed, kind)
            self._short.put((signer, signed), statement)
        return statement

    def box_on(self, card: bytes, owner: bytes) -> bytes:
        """A twin is provably its owner's, which spares first contact two of its four checks."""
        if card.startswith(self._context, SIGNATURE_BYTES) and not is_weak(owner):
            with suppress(ProtocolError):
                if are_twins(owner, box := self._read(card, KeyCertificate).box):
                    return box
        return self.open(card, owner, KeyCertificate).box

    def _check(self, signed: bytes, signer: bytes) -> None:
        if is_weak(signer):
            raise ProtocolError(Cause.BAD_SIGNATURE, "anyone can sign for that key")
        signature, body = signed[:SIGNATURE_BYTES], signed[SIGNATURE_BYTES:]
        try:
            Ed25519PublicKey.from_public_bytes(signer).verify(signature, body)
        except InvalidSignature:
            raise ProtocolError(Cause.BAD_SIGNATURE) from None
        if not body.startswith(self._context):
            if body.startswith(PROTOCOL) and not body.startswith(PROTOCOL + pack(VERSION)):
                raise ProtocolError(Cause.VERSION, "made by another version of Tipoff")
            raise ProtocolError(Cause.BAD_SIGNATURE, "made for another swarm")

    def _read(self, signed: bytes, kind: type[Kind]) -> Kind:
        return unpack(signed[SIGNATURE_BYTES + len(self._context) :], kind)
