"""What the tracker gives members to hold, so that it can believe them after a restore."""

import hmac

from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import Struct
from msgspec.structs import replace

from bootstrap.store import FIRST_EPOCH, Enrolment, Revoked
from peer import limits
from peer.protocol.codec import pack, unpack
from peer.protocol.statements import INVITE_BYTES, RevocationPart, Revocations

# A record is padded to a multiple of this, so that its length does not give the name's away.
RECORD_BLOCK = 128
# Of a reply, for the revocation list's tags, signature and envelope.
LIST_OVERHEAD = 8192


class MemberRecord(Struct, array_like=True, frozen=True):
    name: str
    ticket: bytes
    joined: float
    epoch: bytes = FIRST_EPOCH  # The store's, when the standing was signed.
    padding: bytes = b""


class Evidence:
    """The same input gives the same bytes, on every replica and across restarts."""

    def __init__(self, seed: bytes) -> None:
        self._cipher = AESSIV(hmac.digest(seed, b"member record", "sha512"))
        self._tag_key = hmac.digest(seed, b"revocation tag", "sha256")

    def seal(self, member: Enrolment, epoch: bytes) -> bytes:
        """Sealed, because the name is the owner's private label for the member."""
        record = MemberRecord(member.name, member.ticket, member.joined, epoch)
        padded = replace(record, padding=bytes(-len(pack(record)) % RECORD_BLOCK))
        return self._cipher.encrypt(pack(padded), [member.key])

    def unseal(self, sealed: bytes, key: bytes) -> MemberRecord:
        """For the record of a standing whose signature and member have been checked."""
        return unpack(self._cipher.decrypt(sealed, [key]), MemberRecord)

    def revocations(self, revoked: Revoked) -> Revocations:
        keys = b"".join([*sorted(revoked.lasting), *sorted(revoked.ephemeral)])
        room = max(0, limits.TRACKER_REPLY_BYTES - LIST_OVERHEAD - len(keys)) // INVITE_BYTES
        invites = sorted({digest[:INVITE_BYTES] for digest in revoked.tickets})[:room]
        untagged = Revocations(revoked.number, keys, len(revoked.lasting), b"".join(invites))
        return replace(untagged, tags=tuple(map(self._tag, untagged.parts())))

    def is_genuine(self, part: RevocationPart) -> bool:
        return hmac.compare_digest(part.tag, self._tag(part))

    def _tag(self, part: RevocationPart) -> bytes:
        return hmac.digest(self._tag_key, pack((part.number, part.kind, part.items)), "sha256")[:16]
