"""The running peer as its owner's calls see it, and the form of a call."""

import asyncio
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from msgspec import Meta, Struct

from peer.node import MembershipState, Node, PublishResult
from tipoff.app.contributing import Contributor
from tipoff.app.lookup import Lookup, MatcherCache
from tipoff.app.reconciling import UnmatchedRows

Value = TypeVar("Value")
Count = Annotated[int, Meta(ge=0, lt=2**31)]

SUPERSEDED = (
    "Another copy of this home has changed your shelf, so this copy shares nothing. "
    "Use the other one, or make this the one that counts, on its page or with `tipoff share`."
)
REFUSALS = {"keeper_full": "it is full", "storage": "it cannot write to its disk"}


class Call(Struct, Generic[Value], frozen=True, forbid_unknown_fields=True):
    """One operation. Its fields are the arguments, and `run` is called where the peer runs.

    Other processes and the page post it as JSON to /api/PATH, and send it again if that peer stops.
    So it must be safe to run twice. None may run a command: the judge stays with the caller.
    """

    path: ClassVar[str]

    async def run(self, service: "Service") -> Value:
        raise NotImplementedError


class Delivery(Struct, frozen=True):
    keepers: int  # Those online, and those away that may hold an earlier shelf.
    reached: int  # Of those, the ones that have the shelf as it now stands.
    # One line for the member, unless the change has reached everyone it should.
    warning: str | None
    delivered: bool  # Members are no longer given any earlier shelf.
    superseded: bool  # It will not be sent later either.


class Service:
    def __init__(self, node: Node, matchers: MatcherCache | None = None) -> None:
        self.node = node
        self.lookup = Lookup(node.store, matchers)
        self.unmatched = UnmatchedRows(node.store, self.lookup)
        self.contributor = Contributor(node, self.lookup, self.unmatched)
        self.stopping = asyncio.Event()  # Set by `tipoff stop`.
        self._state: dict[type, Any] = {}
        node.add_job(self.unmatched.rematch)
        node.add_job(self.contributor.add_waiting)

    async def call(self, call: Call[Value]) -> Value:
        return await call.run(self)

    def state(self, kind: type[Value]) -> Value:
        """The one instance of a class in which a feature keeps things between its calls."""
        if kind not in self._state:
            self._state[kind] = kind()
        return self._state[kind]  # type: ignore[no-any-return]

    def drop_state(self, kind: type) -> None:
        """Free its memory, as a restart would."""
        self._state.pop(kind, None)

    async def deliver(self) -> Delivery:
        """Publish the shelf now, and say how far it got."""
        publisher = self.node.publisher
        # A peer that runs for one command has only just tried the tracker.
        result = await publisher.publish(redial=self.node.settings.serve)
        withdrawn = self.node.status().membership is not MembershipState.ACTIVE
        delivered = withdrawn or result.recorded
        warning, superseded = self._warning(result, delivered), publisher.superseded
        return Delivery(
            result.keepers, result.reached, warning, delivered, superseded and not delivered
        )

    def _warning(self, result: PublishResult, delivered: bool) -> str | None:
        status = self.node.status()
        if status.membership is MembershipState.ENDED:
            return "You are no longer a member, so this stays on your machine."
        if status.membership is MembershipState.REFUSED:
            return f"{status.problem} Members see this only once you are back."
        if self.node.publisher.superseded:
            return SUPERSEDED
        serving, missed = self.node.settings.serve, result.keepers - result.reached
        retry = "This peer keeps trying." if serving else "It is sent when you are next online."
        which = "The keeper" if result.keepers == 1 else f"{missed} of {result.keepers} keepers"
        if result.refusal:
            why = REFUSALS.get(result.refusal, result.refusal)
            trouble = f"{which} did not store your shelf ({why})"
        else:
            trouble = f"{which} could not be reached"
        if not delivered:
            tracker = "The tracker has not recorded this change"
            causes = f"{tracker}, and {trouble[0].lower()}{trouble[1:]}" if missed else tracker
            return f"{causes}, so members may still see your old shelf. {retry}"
        if missed:
            return f"{trouble}. Members no longer use your old shelf, but may miss the new. {retry}"
        if not (result.keepers or result.carriers or serving):
            return (
                "No member was reached who could pass this on, so others learn of it only while "
                "your peer runs (`tipoff join --background`)."
            )
        return None
