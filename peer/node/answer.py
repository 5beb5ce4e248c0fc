"""Answers members' questions with whatever the responder says."""

from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.node.keeper import Keeper
from peer.node.publisher import ShelfPublisher
from peer.node.tracker_sync import TrackerSync
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Origin, Reply
from peer.protocol.messages import AskKeptShelves, AskShelf, AskTip, Data, Deposit, Done

DONE = Done()


class RequestHandler:
    def __init__(
        self, swarm: bytes, publisher: ShelfPublisher, presence: TrackerSync, keeper: Keeper | None
    ) -> None:
        self.answered = 0
        self._swarm = swarm
        self._publisher = publisher
        self._presence = presence
        self._keeper = keeper

    def serve(self, caller: Caller, question: Message, origin: Origin) -> Reply:
        if caller.key == self._swarm:
            return DONE  # The tracker may learn that this key answers here, and nothing more.
        membership = caller.membership
        if membership is None or (membership.until and membership.until < self._presence.now):
            raise ProtocolError(Cause.NOT_A_MEMBER)
        if caller.key in self._presence.revoked:
            raise ProtocolError(Cause.REVOKED)
        if self._presence.outside:
            raise RemoteRefusal("gone")
        self.answered += 1
        match question:
            case AskTip() | AskShelf() if self._publisher.withheld:
                raise RemoteRefusal("gone")
            case AskTip():
                return Data(self._publisher.signer.tip(caller.key))
            case AskShelf(have=have):
                version, signed = self._publisher.signer.shelf(caller.key)
                return DONE if version == have else Data(signed)
            case Deposit() | AskKeptShelves() if self._keeper is None:
                raise RemoteRefusal("not_a_keeper")
            case Deposit(display=display) if self._keeper:
                return self._keeper.deposit(membership, display)
            case AskKeptShelves(wanted=wanted) if self._keeper:
                return self._keeper.fetch(wanted)
        return DONE
