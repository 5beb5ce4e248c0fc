"""A profile as its author signs it."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Self

from msgspec import Meta

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError
from peer.profile import Opinion, Profile, one_line
from peer.protocol.codec import Array, pack
from peer.protocol.statements import Count, Prefixes, Statement, common_size, prefixes_of

# An entry is the gap from the last index, and then this many bits of opinion.
OPINION_BITS = 3
ENTRY_BYTES = 4
# Of `PROFILE_BYTES`, for the signature, the context, the numbers and the prefixes.
OVERHEAD = 512

Note = Annotated[str, Meta(max_length=limits.NOTE_CHARS)]

_OPINIONS = dict(enumerate(Opinion))


class SignedProfile(Statement, frozen=True, tag="profile"):
    """By a member that has a name. `version` is that of its shelf record at the tracker."""

    version: Count
    revision: Count  # Orders the profiles of one version.
    entries: bytes
    notes: Array[tuple[Count, Note]]
    prefixes: Prefixes = b""

    @classmethod
    def of(cls, version: int, revision: int, profile: Profile, catalogue: Catalogue) -> Self:
        """The latest products, and the latest notes for which that leaves room."""
        opinions = dict(islice(profile.opinions.items(), limits.PROFILE_PRODUCTS))
        entries, notes = _encode(opinions), []
        room = limits.PROFILE_BYTES - OVERHEAD - len(entries)
        for note in islice(profile.notes.items(), limits.ARRAY_ITEMS):
            if note[0] in opinions and (room := room - len(pack(note))) >= 0:
                notes.append(note)
        listed = sorted(opinions, reverse=True)
        ends = (listed[2**power - 1] for power in range(len(listed).bit_length()))
        return cls(version, revision, entries, notes, prefixes_of(ends, catalogue))

    @property
    def age(self) -> tuple[int, int]:
        """The later of two profiles has the higher."""
        return self.version, self.revision

    def profile(self, catalogue: Catalogue) -> Profile:
        """The part of it whose indices mean the same in this catalogue."""
        listed = dict(islice(_decode(self.entries), limits.PROFILE_PRODUCTS + 1))
        if len(listed) > limits.PROFILE_PRODUCTS:
            raise ProtocolError(Cause.OVERSIZED, "a profile has too many products")
        size = common_size(self.prefixes, max(listed), catalogue) if listed else 0
        known = {at: catalogue.canonical(at) for at in listed if at < size}
        known = {at: kept for at, kept in known.items() if kept not in catalogue.retired}
        notes = {known[at]: one_line(text) for at, text in self.notes if at in known}
        return Profile({kept: listed[at] for at, kept in known.items()}, notes)


def _encode(opinions: Mapping[int, Opinion]) -> bytes:
    """Each entry in LEB128: seven bits a byte, the lowest first."""
    data, last = bytearray(), -1
    for product in sorted(opinions):
        value, last = (product - last - 1) << OPINION_BITS | opinions[product], product
        while value > 0x7F:
            data.append(value & 0x7F | 0x80)
            value >>= 7
        data.append(value)
    return bytes(data)


def _decode(data: bytes) -> Iterator[tuple[int, Opinion]]:
    product, value, length = -1, 0, 0
    for byte in data:
        value, length = value | (byte & 0x7F) << 7 * length, length + 1
        if byte <= 0x7F:
            gap, opinion = divmod(value, 1 << OPINION_BITS)
            product, value, length = product + gap + 1, 0, 0
            yield product, _OPINIONS.get(opinion, Opinion.SEEN)
        elif length == ENTRY_BYTES:
            break
    if length:
        raise ProtocolError(Cause.MALFORMED, "an entry is too long or cut short")
