"""Keys, and the signing and checking of statements."""

import secrets
from hashlib import sha256
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError
from peer.protocol.codec import VERSION, pack, unpack
from peer.protocol.statements import KeyCertificate, Statement

Kind = TypeVar("Kind", bound=Statement)

SIGNATURE_BYTES = 64
PROTOCOL = pack("tipoff")

# Anyone can sign for a key of small order, and OpenSSL accepts them. These are their encodings,
# as libsodium lists them, and then every encoding that is not canonical.
_WEAK_ENCODINGS = (
    "00" * 32,
    "01" + "00" * 31,
    "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
    "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    "ec" + "ff" * 30 + "7f",
    *(f"{first:x}" + "ff" * 30 + "7f" for first in range(0xED, 0x100)),
)
WEAK_KEYS = frozenset(
    key[:-1] + bytes([key[-1] | sign_bit])
    for key in map(bytes.fromhex, _WEAK_ENCODINGS)
    for sign_bit in (0, 0x80)
)


def new_seed() -> bytes:
    return secrets.token_bytes(32)


def fingerprint(key: bytes) -> str:
    """How a member is named to people."""
    return key[:6].hex()


def context(swarm: bytes) -> bytes:
    """Leads every signed statement and handshake, so none is good in another swarm or version."""
    return PROTOCOL + pack(VERSION) + pack(swarm)


class Identity:
    """A member of `swarm` or, with no swarm given, the tracker: a swarm is its tracker's key."""

    def __init__(self, seed: bytes, swarm: bytes | None = None) -> None:
        self._signing = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = self._signing.public_key().public_bytes_raw()
        self.swarm = swarm or self.key
        self.context = context(self.swarm)
        # A separate key for key exchange, derived so that the seed is all there is to store.
        secret = HKDF(SHA256(), 32, salt=None, info=b"tipoff x25519").derive(seed)
        self.x25519_secret = X25519PrivateKey.from_private_bytes(secret)
        self.x25519_key = self.x25519_secret.public_key().public_bytes_raw()
        self.certificate = self.sign(KeyCertificate(self.x25519_key))

    def sign(self, statement: Statement) -> bytes:
        body = self.context + pack(statement)
        return self._signing.sign(body) + body


class Verifier:
    """Checks one swarm's statements, and remembers them so as to check each only once."""

    def __init__(self, swarm: bytes) -> None:
        self.swarm = swarm
        self._context = context(swarm)
        self._checked: LRU[tuple[bytes, bytes], bool] = LRU(limits.SIGNATURES_CACHED)

    def forget(self) -> None:
        self._checked.clear()

    def open(self, signed: bytes, signer: bytes, kind: type[Kind]) -> Kind:
        name = signer, sha256(signed).digest()
        if not self._checked.use(name):
            self._check(signed, signer)
            self._checked.put(name, True)
        return self.reopen(signed, kind)

    def reopen(self, signed: bytes, kind: type[Kind]) -> Kind:
        """For a statement that `open` has accepted before."""
        return unpack(signed[SIGNATURE_BYTES + len(self._context) :], kind)

    def _check(self, signed: bytes, signer: bytes) -> None:
        if signer in WEAK_KEYS:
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
