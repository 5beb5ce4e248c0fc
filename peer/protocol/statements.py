"""What members and the tracker sign. A statement can be stored, and passed on by anyone."""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Literal, Self
from weakref import ref

import numpy as np
from msgspec import Meta, Struct

from peer import limits
from peer.catalogue import DIGEST_BYTES, Catalogue
from peer.errors import Cause, ProtocolError
from peer.protocol.codec import Array, Message
from peer.shelf import MEASUREMENT, NO_MEASUREMENTS, Measurements, Products, Shelf

Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Url = Annotated[str, Meta(max_length=limits.URL_CHARS)]
# A signed certificate or membership. The tracker stores certificates and hands them to everyone.
Credential = Annotated[bytes, Meta(max_length=limits.CREDENTIAL_BYTES)]
Token = Annotated[bytes, Meta(max_length=16)]
Name = Annotated[str, Meta(max_length=limits.SHOWN_NAME_CHARS)]

# In place of a member's shelf version, when the tracker cannot tell which shelf is current.
UNKNOWN_VERSION = 2**63 - 1
# An invite is listed by this much of the hash of its secret.
INVITE_BYTES = 8
# Of a revocation list, as much as fits in one question.
PART_BYTES = limits.QUESTION_BYTES // 2

# A shelf names the prefixes of its catalogue that end with its highest index, its second highest,
# and so on. A reader that lacks its newest products can then still use the others.
PREFIX_RANKS = (0, 1, 2, 3, 4, 5, 6, 7, 11, 15, 23, 31, 47, 63, 95, 127, 191, 255)
_PREFIX = struct.Struct(f"<I{DIGEST_BYTES}s")
Prefixes = Annotated[bytes, Meta(max_length=_PREFIX.size * len(PREFIX_RANKS))]
_NO_PRODUCTS = np.frombuffer(b"", "<i4")


def content_digest(signed: bytes) -> bytes:
    """Tells statements apart when their numbers cannot, since a restore sets those back."""
    return sha256(signed).digest()[:16]


def slice_of(member: bytes, slices: int) -> int:
    """A carrier carries the shelves of the members in its own slice."""
    return member[0] % slices


class Statement(Message, frozen=True):
    pass


class KeyCertificate(Statement, frozen=True, tag="card"):
    """By a member, or the tracker: this X25519 key is mine."""

    x25519_key: Key


class Membership(Statement, frozen=True):
    """By the tracker. `until` is by the tracker's clock, and only ephemeral members have one."""

    member: Key
    until: Count | None


class Announcement(Statement, frozen=True):
    """By a member. With no port, it only wants news, and is not sampled as live."""

    port: Annotated[int, Meta(ge=1, le=65535)] | None
    advertise: Url | None = None
    keeper: bool = False
    run: Token = b""  # From a peer that offers to carry shelves: random, and new at each start.


class Contact(Struct, array_like=True, frozen=True, gc=False):
    """With no address, the member is reached through the relay. With no certificate, it is offline.

    No shelf of its is to be used that is older than `version`. `latest` is the version that it
    shows everyone at this moment, or 0 if only the member itself can say.
    """

    key: Key
    certificate: Credential = b""
    address: Url | None = None
    version: Count = 0
    latest: Count = 0
    empty: bool = False  # The latest shelf has nothing on it.


class Carrier(Struct, array_like=True, frozen=True, gc=False):
    contact: Contact
    run: Token  # When it changes, the carrier may have lost what it held.


class ShelfRecord(Struct, array_like=True, frozen=True, gc=False):
    """A member's current shelf, as the tracker has it."""

    version: Count = 0
    token: Token = b""  # Drawn at random by the copy of the member's home that claimed it.
    confirmed: bool = True  # False from a restore of the tracker until the member's next claim.


class Sample(Statement, frozen=True):
    """By the tracker: distinct members in random order, from `population` besides the asker."""

    population: Count
    contacts: Array[Contact]


class AnnounceReply(Statement, frozen=True, tag="standing"):
    """By the tracker, in reply to an announcement."""

    now: Count
    interval: Annotated[float, Meta(gt=0, le=3600)]
    membership: Credential
    route: Literal["direct", "relay", "none"]
    detail: str  # The address that answered, or why none did.
    catalogue: Count
    revocations: Count
    live: Count
    members: Count
    keepers: Annotated[list[Contact], Meta(max_length=limits.KEEPERS)]
    catalogue_digest: Token = b""
    revocations_digest: Token = b""
    shelf: ShelfRecord | None = None
    record: bytes = b""  # The tracker's record of this member, sealed so that only it can read it.
    may_add: bool = False  # The tracker takes this member's `Add`.
    own_keepers: Count = 0  # Of `live` and of `members`, those that the tracker itself runs.
    milliseconds: Annotated[int, Meta(ge=0, le=999)] = 0  # Past `now`.
    name: Name | None = None  # This member's. It is None only from a tracker that has no names.
    succession: Credential = b""  # Signed, if this member has a lost key's shelf to fetch.
    slices: Annotated[int, Meta(ge=0, le=256)] = 0  # 0 from a tracker that takes no `Have`.
    carriers: Annotated[tuple[Carrier, ...], Meta(max_length=limits.ARRAY_ITEMS)] = ()
    latest: Count = 0  # As this member last said in a `Have`.


class Names(Statement, frozen=True):
    """By the tracker: the members who show a name."""

    names: Annotated[list[tuple[Key, Name]], Meta(max_length=limits.NAMES)]


class Succession(Statement, frozen=True):
    """By the tracker: this member replaces the key `former`, whose last shelf had this version."""

    member: Key
    former: Key
    version: Count


class RevocationPart(Struct, array_like=True, frozen=True):
    """A piece of a revocation list that a tracker can recognise as its own."""

    number: Count
    kind: Literal["members", "ephemeral", "invites"]
    items: Annotated[bytes, Meta(max_length=PART_BYTES)]
    tag: Token = b""

    def listed(self) -> list[bytes]:
        return _split(self.items, INVITE_BYTES if self.kind == "invites" else 32)


class Revocations(Statement, frozen=True):
    """By the tracker: the keys of everyone who has left or been revoked, end to end."""

    number: Count
    keys: bytes
    lasting: Count = 0  # The keys after this many are ephemeral, and drop off as they expire.
    invites: bytes = b""  # Those that must admit nobody again, end to end.
    # One for each of `parts`.
    tags: Annotated[tuple[Token, ...], Meta(max_length=limits.ARRAY_ITEMS)] = ()
    # Of the keys, those whose shelves keepers are to hold for a successor.
    replaced: Annotated[tuple[Key, ...], Meta(max_length=limits.REPLACEMENTS)] = ()

    @property
    def members(self) -> frozenset[bytes]:
        return frozenset(_split(self.keys, 32))

    def parts(self) -> Iterator[RevocationPart]:
        tags, end = iter(self.tags), 32 * self.lasting
        for items in _split(self.keys[:end], PART_BYTES):
            yield RevocationPart(self.number, "members", items, next(tags, b""))
        for items in _split(self.keys[end:], PART_BYTES):
            yield RevocationPart(self.number, "ephemeral", items, next(tags, b""))
        for items in _split(self.invites, PART_BYTES):
            yield RevocationPart(self.number, "invites", items, next(tags, b""))


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


class CatalogueManifest(Statement, frozen=True, tag="contents"):
    """By the tracker: the catalogue's columns, and the SHA-256 of each of its pages."""

    version: Count
    columns: Annotated[list[str], Meta(max_length=limits.COLUMNS)]
    pages: Array[Key]


class Tip(Statement, frozen=True):
    """By a member: its best product so far, if it has tried any."""

    product: Count | None
    prefixes: Prefixes = b""
    version: Count = 0  # Of the shelf that the tracker last recorded for it.

    @classmethod
    def of(cls, product: int | None, version: int, catalogue: Catalogue) -> Self:
        return cls(product, prefixes_of(() if product is None else (product,), catalogue), version)

    def read(self, catalogue: Catalogue) -> int | None:
        """The product, if its index means the same in this catalogue."""
        product = self.product
        if product is None or product >= common_size(self.prefixes, product, catalogue):
            return None
        return catalogue.canonical(product)


class SignedShelf(Statement, frozen=True, tag="display", omit_defaults=True):
    """By a member: one version of its shelf, as little-endian 32-bit product indices."""

    version: Count
    likes: Annotated[bytes, Meta(max_length=4 * limits.SHELF_LIKES)]
    misses: Annotated[bytes, Meta(max_length=4 * limits.SHELF_MISSES)]
    prefixes: Prefixes = b""
    measurements: bytes = b""

    @classmethod
    def of(cls, version: int, shelf: Shelf, catalogue: Catalogue) -> Self:
        likes, misses = (part.astype("<i4").tobytes() for part in (shelf.likes, shelf.misses))
        listed = sorted(shelf.products, reverse=True)
        ends = (listed[rank] for rank in PREFIX_RANKS if rank < len(listed))
        return cls(
            version, likes, misses, prefixes_of(ends, catalogue), shelf.measurements.tobytes()
        )

    @property
    def listed(self) -> set[bytes]:
        return {*_split(self.likes, 4), *_split(self.misses, 4)}

    def shelf(self, catalogue: Catalogue) -> Shelf:
        """The part of it whose indices mean the same in this catalogue."""
        if len(self.likes) % 4 or len(self.misses) % 4:
            raise ProtocolError(Cause.MALFORMED, "a shelf is whole 32-bit integers")
        listed = np.frombuffer(self.likes + self.misses, "<i4")
        (ordered := listed.copy()).sort()
        if b"\1" in (ordered[1:] == ordered[:-1]).tobytes():  # Quicker than `any`.
            raise ProtocolError(Cause.MALFORMED, "a shelf names each product once")
        likes, misses = _indices(self.likes), _indices(self.misses)
        measured = self._measured(set(listed.tolist())) if self.measurements else NO_MEASUREMENTS
        if len(ordered):
            if ordered.item(0) < 0:
                raise ProtocolError(Cause.OUTSIDE_CATALOGUE)
            highest = ordered.item(-1)
            if highest >= (size := common_size(self.prefixes, highest, catalogue)):
                likes, misses = likes[likes < size], misses[misses < size]
                measured = measured[measured["product"] < size]
            if catalogue.duplicates and not catalogue.duplicates.keys().isdisjoint(listed.tolist()):
                joined = Shelf.of(
                    *(map(catalogue.canonical, it.tolist()) for it in (likes, misses))
                )
                likes, misses = joined.likes, joined.misses
                # What was measured of a duplicate says nothing of the server that is kept.
                measured = measured[~np.isin(measured["product"], list(catalogue.duplicates))]
        return Shelf(likes, misses, self.version, measured)

    def _measured(self, listed: set[int]) -> Measurements:
        size = len(self.measurements)
        if size % MEASUREMENT.itemsize or size + 4 * len(listed) > limits.SHELF_LISTED_BYTES:
            raise ProtocolError(Cause.MALFORMED, "measurements are cut short, or too many")
        measured = np.frombuffer(self.measurements, MEASUREMENT)
        if len(listed.intersection(measured["product"].tolist())) < len(measured):
            raise ProtocolError(Cause.MALFORMED, "each measurement is of another listed product")
        return measured


def _indices(packed: bytes) -> Products:
    """An array's header outweighs a short list, and a peer holds hundreds that are empty."""
    return np.frombuffer(packed, "<i4") if packed else _NO_PRODUCTS


def prefixes_of(ends: Iterable[int], catalogue: Catalogue) -> bytes:
    return b"".join([_prefix(ref(catalogue), max(product + 1, 0)) for product in ends])


@lru_cache(maxsize=4096)
def _prefix(weak: ref[Catalogue], size: int) -> bytes:
    """Cached, because the same few products are named over and over, and each costs a hash."""
    catalogue = weak()
    assert catalogue is not None
    return _PREFIX.pack(*catalogue.prefix(min(size, catalogue.size)))


def common_size(prefixes: bytes, highest: int, catalogue: Catalogue) -> int:
    """How many products the author's catalogue is known to have in common with this one."""
    if len(prefixes) % _PREFIX.size:
        raise ProtocolError(Cause.MALFORMED, "a prefix is cut short")
    if highest >= (_PREFIX.unpack_from(prefixes)[0] if prefixes else limits.PRODUCTS):
        raise ProtocolError(Cause.OUTSIDE_CATALOGUE)
    if not prefixes:  # The field is optional.
        return catalogue.size
    for size, digest in _PREFIX.iter_unpack(prefixes):
        if _PREFIX.pack(size, digest) == _prefix(ref(catalogue), size):
            return int(size)
    return 0
