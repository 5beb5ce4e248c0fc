"""What a peer keeps in its log besides ratings."""

from typing import Literal, TypedDict

from msgspec import Struct

from peer.catalogue import ProductName
from peer.protocol.statements import RevocationPart, ShelfRecord, SignedShelf
from peer.shelf import Member
from peer.strategies import DEFAULT
from peer.transport.addresses import Endpoint

# In place of a grade: watched or read, or on the list of things to try, which is never shared.
Mark = Literal["seen", "wanted"]


class Settings(Struct, frozen=True, kw_only=True):
    """How a peer is to run."""

    online: bool = True  # If not, it only reads its log.
    serve: bool = True  # If not, it asks without being asked, and has no port.
    listen: Endpoint | None = None
    advertise: str | None = None
    keeper: bool = False
    strategy: str = ""  # Empty if none was named, which is not the same as naming the default.


class Account(Struct):
    """Who this member is, and which swarm it belongs to."""

    seed: bytes
    swarm: bytes
    urls: list[str]
    invite: bytes  # A hash, to tell a new invite from the one already used.
    joined: bool = False
    ended: bool = False  # It left or was revoked, so this key is spent.
    settings: Settings = Settings(strategy=DEFAULT)
    port: int = 0  # Reused, so that what others remember of this peer stays true.


class Publication(Struct, frozen=True):
    """How far this copy of the home has got in publishing its shelf."""

    record: ShelfRecord = ShelfRecord()  # The last that the tracker granted to this copy.
    shelf: SignedShelf = SignedShelf(0, b"", b"")  # What that record stands for.
    changes: int = 0  # The log's count of changes at that time.
    unanswered: tuple[bytes, ...] = ()  # The tokens of claims that the tracker may have granted.
    reserved: int = 0  # Versions up to this one may have been signed.
    superseded: bool = False  # Another copy has published since.


class PendingProbe(Struct, frozen=True):
    """A product that a person has been asked to try."""

    product: ProductName
    why: str
    adviser: Member | None


class PeerState(TypedDict, total=False):
    account: Account
    publication: Publication
    changes: int  # Rises with each change to a rating that is not private.
    # As the tracker signed them: its last `AnnounceReply`, `CatalogueManifest` and `Revocations`.
    standing: bytes
    contents: bytes
    revocations: bytes
    lost_revocations: list[RevocationPart]  # Of earlier lists, with keys that the latest lacks.
    keepers: set[Member]  # All that may hold a shelf of this member's.
    pending: PendingProbe
    forgotten: set[str]  # The ids of products that an import must not bring back unasked.
    marks: list[tuple[ProductName, Mark]]  # Oldest first.
    private_marks: list[ProductName]  # From a private import, so left out of a profile.
    notes: list[tuple[ProductName, str]]  # Oldest first. Each is as private as its rating.
    name: str | None  # Empty if it was taken off, and None if this key has never had one.
    names: bytes  # The tracker's last `Names`, as it signed them.
    brought_back: dict[Member, int]  # For each lost key that this one replaces, how many ratings.
    settled: dict[str, ProductName]  # By an imported row's key, what the member said that it is.
    unmatched_unapproved: bool  # Unmatched rows are from before this member joined again.
    matched: bytes  # Names the catalogue against which unmatched rows were last tried.
