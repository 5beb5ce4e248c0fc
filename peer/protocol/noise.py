"""Noise_IK_25519_ChaChaPoly_SHA256, as in revision 34 of the Noise Protocol Framework.

<- s
...
-> e, es, s, ss
<- e, ee, se
"""

from functools import lru_cache
from hashlib import sha256

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from peer.errors import Cause, ProtocolError

NAME = b"Noise_IK_25519_ChaChaPoly_SHA256"
KEY_BYTES = 32
TAG_BYTES = 16

# Setting one up costs as much as sealing a short message. Only busy links gain from keeping it.
_cipher = lru_cache(maxsize=128)(ChaCha20Poly1305)


def encrypt(key: bytes, counter: int, plaintext: bytes, bound: bytes = b"") -> bytes:
    return _cipher(key).encrypt((counter << 32).to_bytes(12, "little"), plaintext, bound)


def decrypt(key: bytes, counter: int, sealed: bytes, bound: bytes = b"") -> bytes:
    try:
        return _cipher(key).decrypt((counter << 32).to_bytes(12, "little"), sealed, bound)
    except InvalidTag:
        raise ProtocolError(Cause.BAD_SEAL) from None


class _Handshake:
    """The specification's SymmetricState. In IK each key is used once, so its nonce is 0."""

    def __init__(self, static: X25519PrivateKey, prologue: bytes, responder: bytes) -> None:
        self._static = static
        self.hash = self._chain = NAME
        self._key = b""
        self._mix_hash(prologue)
        self._mix_hash(responder)

    def split(self) -> tuple[bytes, bytes]:
        """The keys for questions and for answers."""
        return self._hkdf(b"")

    def _hkdf(self, material: bytes) -> tuple[bytes, bytes]:
        keys = HKDF(SHA256(), 2 * KEY_BYTES, self._chain, None).derive(material)
        return keys[:KEY_BYTES], keys[KEY_BYTES:]

    def _mix_hash(self, data: bytes) -> None:
        self.hash = sha256(self.hash + data).digest()

    def _mix_key(self, private: X25519PrivateKey, public: bytes) -> None:
        try:
            shared = private.exchange(X25519PublicKey.from_public_bytes(public))
        except ValueError:
            raise ProtocolError(Cause.BAD_SEAL, "not a usable X25519 key") from None
        self._chain, self._key = self._hkdf(shared)

    def _new_ephemeral(self) -> tuple[X25519PrivateKey, bytes]:
        private = X25519PrivateKey.generate()
        public = private.public_key().public_bytes_raw()
        self._mix_hash(public)
        return private, public

    def _encrypt(self, plaintext: bytes) -> bytes:
        sealed = encrypt(self._key, 0, plaintext, self.hash)
        self._mix_hash(sealed)
        return sealed

    def _decrypt(self, sealed: bytes) -> bytes:
        plaintext = decrypt(self._key, 0, sealed, self.hash)
        self._mix_hash(sealed)
        return plaintext


class HandshakeInitiator(_Handshake):
    def __init__(
        self, static: X25519PrivateKey, prologue: bytes, remote: bytes, payload: bytes
    ) -> None:
        super().__init__(static, prologue, remote)
        self._ephemeral, ephemeral = self._new_ephemeral()
        self._mix_key(self._ephemeral, remote)
        sealed_static = self._encrypt(static.public_key().public_bytes_raw())
        self._mix_key(static, remote)
        self.message = ephemeral + sealed_static + self._encrypt(payload)

    def finish(self, message: bytes) -> bytes:
        ephemeral = message[:KEY_BYTES]
        self._mix_hash(ephemeral)
        self._mix_key(self._ephemeral, ephemeral)
        self._mix_key(self._static, ephemeral)
        return self._decrypt(message[KEY_BYTES:])


class HandshakeResponder(_Handshake):
    def __init__(self, static: X25519PrivateKey, prologue: bytes, message: bytes) -> None:
        super().__init__(static, prologue, static.public_key().public_bytes_raw())
        static_ends = 2 * KEY_BYTES + TAG_BYTES
        self.ephemeral = message[:KEY_BYTES]
        self._mix_hash(self.ephemeral)
        self._mix_key(static, self.ephemeral)
        self.remote = self._decrypt(message[KEY_BYTES:static_ends])
        self._mix_key(static, self.remote)
        self.payload = self._decrypt(message[static_ends:])

    def finish(self, payload: bytes) -> bytes:
        private, ephemeral = self._new_ephemeral()
        self._mix_key(private, self.ephemeral)
        self._mix_key(private, self.remote)
        return ephemeral + self._encrypt(payload)
