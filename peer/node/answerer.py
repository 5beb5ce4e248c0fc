"""Answers members' questions with whatever the responder says."""

from peer.errors import Cause, Refused, Rejected
from peer.node.keeper import Keeper
from peer.node.presence import Presence
from peer.node.publisher import ShelfPublisher
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Origin, Reply
from peer.protocol.messages import AskKept, AskShelf, AskTip, Data, Deposit, Done

DONE = Done()


class Answerer:
    def __init__(
        self, swarm: bytes, publisher: ShelfPublisher, presence: Presence, keeper: Keeper | None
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
            raise Rejected(Cause.NOT_A_MEMBER)
        if caller.key in self._presence.revoked:
            raise Rejected(Cause.REVOKED)
        if self._presence.outside:
            raise Refused("gone")
        self.answered += 1
        match question:
            case AskTip() | AskShelf() if self._publisher.withheld:
                raise Refused("gone")
            case AskTip():
                return Data(self._publisher.signer.tip(caller.key))
            case AskShelf(have=have):
                version, signed = self._publisher.signer.shelf(caller.key)
                return DONE if version == have else Data(signed)
            case Deposit() | AskKept() if self._keeper is None:
                raise Refused("not_a_keeper")
            case Deposit(display=display) if self._keeper:
                return self._keeper.deposit(membership, display)
            case AskKept(wanted=wanted) if self._keeper:
                return self._keeper.fetch(wanted)
        return DONE
