"""Questions and replies. They travel only inside a sealed link."""

from typing import Annotated

from msgspec import Meta, Struct

from peer import limits
from peer.protocol.codec import Array, Message
from peer.protocol.statements import Count, Credential, Key, Name, RevocationPart, Token

Keys = Annotated[list[Key], Meta(max_length=limits.ASKS_PER_STEP)]
Cell = Annotated[str, Meta(max_length=limits.CELL_CHARS)]
Cells = Annotated[list[tuple[Cell, Cell]], Meta(max_length=limits.COLUMNS)]


class Hello(Message, frozen=True):
    """Opens a link. An eavesdropper can send it again, so it may carry only a read."""

    key: Key
    certificate: Credential
    membership: Credential | None
    question: bytes


class Ping(Message, frozen=True):
    pass


# To a peer.


class AskTip(Message, frozen=True):
    pass


class AskShelf(Message, frozen=True):
    have: Count = 0


class Deposit(Message, frozen=True):
    """To a carrier or keeper: hold this signed shelf of mine."""

    shelf: bytes


class AskKeptShelves(Message, frozen=True, tag="askkept"):
    """These members' shelves, where newer than these versions."""

    wanted: Annotated[list[tuple[Key, Count]], Meta(max_length=limits.SHELVES_PER_BATCH)]


class AskProfiles(Message, frozen=True):
    """Your own profile or, of a keeper, others', except those that have these digests."""

    wanted: Annotated[list[tuple[Key, Token]], Meta(max_length=limits.PROFILES_PER_BATCH)]


class DepositProfile(Message, frozen=True):
    """To a keeper: hold this signed profile of mine, or none, in place of any up to `version`."""

    version: Count
    profile: bytes | None


class AskFormer(Message, frozen=True):
    """To a keeper: the shelf and the profile of the key that this `Succession` says I replace."""

    succession: Credential


# To the tracker.


class Join(Message, frozen=True):
    secret: Annotated[bytes, Meta(max_length=32)]


class ShelfClaim(Struct, array_like=True, frozen=True):
    """Record this version as my current shelf, if the record's token is still `replaces`."""

    version: Count
    token: Token
    replaces: Token


class Announce(Message, frozen=True):
    announcement: bytes
    claim: ShelfClaim | None = None


class Have(Message, frozen=True):
    """This is the version of the shelf that I now show everyone. With 0, they must ask me."""

    version: Count
    empty: bool = False


class Recover(Message, frozen=True):
    """You signed this `AnnounceReply` for me, and have since lost some of what it says."""

    reply: bytes


class RecoverRevocations(Message, frozen=True):
    """You revoked these, and no longer list them all."""

    part: RevocationPart


class Attach(Message, frozen=True):
    """Relay my questions down the WebSocket that this came on."""


class Goodbye(Message, frozen=True):
    """I am going offline."""


class Leave(Message, frozen=True):
    """Revoke me."""


class AskSample(Message, frozen=True):
    count: Annotated[int, Meta(ge=1, le=limits.ASKS_PER_STEP)]
    offline_too: bool = False
    latest: bool = False  # In place of a random draw, those who last claimed a shelf version.


class Locate(Message, frozen=True):
    members: Keys
    brief: bool = False  # Only their versions are wanted.


class AskManifest(Message, frozen=True, tag="askcontents"):
    pass


class AskPage(Message, frozen=True):
    digest: Key


class AskRevocations(Message, frozen=True):
    pass


class Relay(Message, frozen=True):
    to: Key
    envelope: bytes


class Propose(Message, frozen=True):
    """Products for the owner to approve, each as (column, value) pairs."""

    products: Array[Cells]


class Add(Message, frozen=True):
    """To a club: products for the catalogue at once, in the form of `Propose`."""

    products: Array[Cells]


class SetName(Message, frozen=True):
    """Show members this name for me or, if it is empty, none."""

    name: Name


class AskNames(Message, frozen=True):
    have: Token = b""


class Succeeded(Message, frozen=True):
    """I have what keepers held of this key's, so they can delete it."""

    former: Key


# Replies.


class Done(Message, frozen=True):
    """Also "unchanged", in reply to `AskShelf`."""


class Data(Message, frozen=True):
    """A signed statement, a catalogue page or a relayed envelope, according to the question."""

    data: bytes


class KeptShelves(Message, frozen=True, tag="kept"):
    """For each member asked about, its signed shelf, or None if nothing newer is held."""

    shelves: Array[bytes | None]


class ErrorReply(Message, frozen=True, tag="refusal"):
    reason: Annotated[str, Meta(pattern=r"\A[a-z_]{1,32}\Z")]


READS = Ping | AskTip | AskShelf | AskKeptShelves
PROFILE_QUESTIONS = AskProfiles | DepositProfile | AskFormer
PEER_QUESTIONS = READS | Deposit | PROFILE_QUESTIONS
TRACKER_QUESTIONS = (
    Ping | Join | Announce | Attach | Goodbye | Leave | AskSample | Locate | Relay | Propose
) | (AskManifest | AskPage | AskRevocations | Recover | RecoverRevocations | Add)
TRACKER_QUESTIONS |= SetName | AskNames | Succeeded | Have
REPLIES = Done | Data | KeptShelves | ErrorReply
