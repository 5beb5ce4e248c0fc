"""Answers members' questions with what the responder says, signed."""

from collections.abc import Callable

from msgspec.structs import replace

from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.node.shelf_store import ShelfStore
from peer.node.tracker_sync import TrackerSync
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Origin, Reply
from peer.protocol.identity import Identity
from peer.protocol.messages import (
    PROFILE_QUESTIONS,
    AskKeptShelves,
    AskShelf,
    AskTip,
    Data,
    Deposit,
    Done,
)
from peer.protocol.statements import Membership, SignedShelf, Tip
from peer.ratings import RatingLog, Responder
from peer.shelf import Member, Shelf

DONE = Done()
SIGNED_TIPS = 256


class Signer:
    """Gives each tip and shelf its version, and signs it once."""

    def __init__(self, identity: Identity, log: RatingLog, responder: Responder) -> None:
        self.responder = responder
        self.same_for_all = True  # Every asker is given the same shelf.
        self.last_version = 0
        self._identity = identity
        self._log = log
        self._tips: LRU[Tip, bytes] = LRU(SIGNED_TIPS)
        self._recorded = 0  # The version that the tracker has.
        self._shelf: Shelf | None = None
        self._statement: SignedShelf | None = None
        self._signed = b""

    @property
    def is_empty(self) -> bool:
        """Whether the last shelf that was signed is."""
        return not (self._statement and (self._statement.likes or self._statement.misses))

    def restart(self, recorded: int, statement: SignedShelf | None, last_version: int) -> None:
        """`statement` keeps its version for as long as the responder's shelf is the same."""
        self._recorded, self.last_version = recorded, last_version
        self._shelf, self._statement, self._signed = None, statement, b""

    def tip(self, asker: Member) -> bytes:
        tip = Tip.of(self.responder.tip(asker), self._recorded, self._log.catalogue)
        signed = self._tips.use(tip)
        if signed is None:
            self._tips.put(tip, signed := self._identity.sign(tip))
        return signed

    def shelf(self, asker: Member) -> tuple[int, bytes]:
        """The version of the shelf for this asker, and the signed shelf."""
        shelf, statement = self.responder.shelf(asker), self._statement
        if shelf is not self._shelf or statement is None or not self._signed:
            new = SignedShelf.of(self.last_version + 1, shelf or Shelf.of(), self._log.catalogue)
            if statement is None or statement != replace(new, version=statement.version):
                self.last_version, statement, self._signed = new.version, new, b""
            self._shelf, self._statement = shelf, statement
            self._signed = self._signed or self._identity.sign(statement)
        return statement.version, self._signed

    def empty_shelf(self) -> bytes:
        self.last_version += 1
        return self._identity.sign(SignedShelf(self.last_version, b"", b""))


class RequestHandler:
    """While `withheld` says so, it gives out no tip or shelf of its own."""

    def __init__(
        self,
        swarm: bytes,
        signer: Signer,
        sync: TrackerSync,
        shelves: ShelfStore,
        withheld: Callable[[], bool],
        serve_profiles: Callable[[Membership, Message], Reply],
    ) -> None:
        self.served = 0
        self._swarm = swarm
        self._signer = signer
        self._sync = sync
        self._shelves = shelves
        self._withheld = withheld
        self._serve_profiles = serve_profiles

    def serve(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        if caller.key == self._swarm:
            return DONE  # The tracker may learn that this key answers here, and nothing more.
        membership = caller.membership
        if membership is None or (membership.until and membership.until < self._sync.now):
            raise ProtocolError(Cause.NOT_A_MEMBER)
        if caller.key in self._sync.revoked:
            raise ProtocolError(Cause.REVOKED)
        if not self._sync.is_member:
            raise RemoteRefusal("gone")
        self.served += 1
        match question:
            case AskTip() | AskShelf() if self._withheld():
                raise RemoteRefusal("gone")
            case AskTip():
                return Data(self._signer.tip(caller.key))
            case AskShelf(have=have):
                version, signed = self._signer.shelf(caller.key)
                return DONE if version == have else Data(signed)
            case Deposit(signed):
                return self._shelves.deposit(membership, signed)
            case AskKeptShelves(wanted):
                return self._shelves.fetch(wanted)
            case _ if isinstance(question, PROFILE_QUESTIONS):
                return self._serve_profiles(membership, question)
        return DONE
