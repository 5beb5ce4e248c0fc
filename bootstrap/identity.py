"""The tracker's key, and all that is derived from it.

Besides signing, it seals records and tags revocations for members to hold, so that it can believe
them when they are handed back after a restore.
"""

import hmac
from typing import cast

from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from bootstrap.store.base import FIRST_EPOCH, MemberRecord, Revoked
from peer import limits
from peer.protocol.codec import pack, unpack
from peer.protocol.identity import Identity, Verifier
from peer.protocol.statements import (
    INVITE_BYTES,
    CatalogueManifest,
    Contact,
    RevocationPart,
    Revocations,
    Sample,
)

# A record is padded to a multiple of this, so that its length does not give the name's away.
RECORD_BLOCK = 128
# Of a reply, for the revocation list's tags, signature and envelope.
LIST_OVERHEAD = 8192


class SealedRecord(Struct, array_like=True, frozen=True):
    name: str
    invite: bytes
    joined: float
    epoch: bytes = FIRST_EPOCH  # The store's, when the announce reply was signed.
    padding: bytes = b""


class TrackerIdentity(Identity):
    """The same input gives the same bytes, on every replica and across restarts."""

    def __init__(self, seed: bytes) -> None:
        super().__init__(seed)
        self.verifier = Verifier(self.swarm)
        self._seed = seed
        self._cipher = AESSIV(hmac.digest(seed, b"member record", "sha512"))
        self._tag_key = hmac.digest(seed, b"revocation tag", "sha256")

    def sign_sample(self, population: int, contacts: list[Raw]) -> bytes:
        """As `sign` does for a `Sample`, from contacts that are encoded already."""
        body = self.context + msgpack.encode(Sample(population, cast(list[Contact], contacts)))
        return self._signing.sign(body) + body

    def open_manifest(self, signed: bytes) -> CatalogueManifest:
        """Version 0, which has no products, if none has been signed yet."""
        if not signed:
            return CatalogueManifest(0, ["id", "title"], [])
        return self.verifier.open(signed, self.key, CatalogueManifest)

    def invite_secret(self, nonce: bytes) -> bytes:
        """For the invite that the tracker prints, which it must be able to print again."""
        return hmac.digest(self._seed, b"printed invite " + nonce, "sha256")[:16]

    def seal(self, member: MemberRecord, epoch: bytes) -> bytes:
        """Sealed, because the name is the owner's private label for the member."""
        record = SealedRecord(member.name, member.invite, member.joined, epoch)
        padded = replace(record, padding=bytes(-len(pack(record)) % RECORD_BLOCK))
        return self._cipher.encrypt(pack(padded), [member.key])

    def unseal(self, sealed: bytes, key: bytes) -> SealedRecord:
        """For the record in an announce reply whose signature and member have been checked."""
        return unpack(self._cipher.decrypt(sealed, [key]), SealedRecord)

    def revocations(self, revoked: Revoked, replaced: tuple[bytes, ...] = ()) -> Revocations:
        keys = b"".join([*sorted(revoked.lasting), *sorted(revoked.ephemeral)])
        room = max(0, limits.TRACKER_REPLY_BYTES - LIST_OVERHEAD - len(keys)) // INVITE_BYTES
        invites = sorted({digest[:INVITE_BYTES] for digest in revoked.invites})[:room]
        untagged = Revocations(revoked.number, keys, len(revoked.lasting), b"".join(invites))
        return replace(untagged, tags=tuple(map(self._tag, untagged.parts())), replaced=replaced)

    def is_genuine(self, part: RevocationPart) -> bool:
        return hmac.compare_digest(part.tag, self._tag(part))

    def _tag(self, part: RevocationPart) -> bytes:
        return hmac.digest(self._tag_key, pack((part.number, part.kind, part.items)), "sha256")[:16]
