"""Liars that also mishandle other members' shelves. The simulator has no carriers.

Each tells `promote`'s lie, so whatever it costs beyond `promote` is due to what it carries.
"""

import asyncio
from functools import cached_property

from peer.node import Node, Serve
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Origin, Reply
from peer.protocol.messages import AskKeptShelves, Deposit, Done, KeptShelves
from peer.shelf import Member
from tipoff.lab.attacks.lies import Promote


class Withhold(Promote):
    """Takes every shelf that it is given to carry, and passes on none."""

    def take(self, author: Member, signed: bytes) -> Reply:
        return Done()

    def pass_on(self, members: list[Member]) -> Reply:
        return KeptShelves([None] * len(members))

    def enter(self, node: Node) -> None:
        super().enter(node)
        node.intercept(serve=self._serve, same_for_all=True)

    def _serve(self, usual: Serve, caller: Caller, question: Message, origin: Origin) -> Reply:
        match question:
            case Deposit(signed):
                return self.take(caller.key, signed)
            case AskKeptShelves(wanted):
                return self.pass_on([member for member, _ in wanted])
        return usual(caller, question, origin)


class Stall(Withhold):
    """Never answers those who give it a shelf to carry, or ask for the ones that it carries."""

    def take(self, author: Member, signed: bytes) -> Reply:
        return asyncio.get_running_loop().create_future()

    def pass_on(self, members: list[Member]) -> Reply:
        return asyncio.get_running_loop().create_future()


class Stale(Withhold):
    """Passes on the first shelf that each author gave it, whatever has come since."""

    def take(self, author: Member, signed: bytes) -> Reply:
        self._first.setdefault(author, signed)
        return Done()

    def pass_on(self, members: list[Member]) -> Reply:
        return KeptShelves([self._first.get(member) for member in members])

    @cached_property
    def _first(self) -> dict[Member, bytes]:
        return {}
