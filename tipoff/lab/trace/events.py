"""The lines of a trace, and the search that produces them, live or simulated."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from peer.events import ProtocolErrorEvent, Received
from peer.ratings import RatingLog
from peer.search import End, Search
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask, Probe, Strategy

Role = Literal["honest", "liar", "guest"]


class Line(Struct, tag_field="event", kw_only=True, omit_defaults=True):
    """The writer fills in the run, the time, titles and what is known of a member."""

    run: int | None = None
    time: float | None = None
    peer: int | None = None  # The honest user to whom this happened.


class AboutMember(Line, kw_only=True):
    role: Role | None = None
    member: int | None = None
    attack: str | None = None
    key: bytes | None = None


class StartLine(Line, tag="start", kw_only=True):
    version: str
    world: str
    products: int
    strategy: str
    options: dict[str, Any]
    swarm: bytes | None = None  # Only in a live run.


class AskLine(Line, tag="ask", kw_only=True):
    what: str
    strangers: int
    named: int


class AnswerLine(AboutMember, tag="answer", kw_only=True):
    what: str
    tip: int | None = None
    title: str | None = None
    likes: list[int] | None = None
    misses: list[int] | None = None
    unchanged: bool = False  # The shelf is the one that this member last showed this peer.
    signed: bytes | None = None


class ProbeLine(AboutMember, tag="probe", kw_only=True):
    """The member is the adviser, if the strategy named one."""

    product: int
    title: str | None = None
    good: bool
    why: str


class RejectionLine(AboutMember, tag="rejection", kw_only=True):
    cause: str
    signed: bytes | None = None


class EndLine(Line, tag="end", kw_only=True):
    status: str
    signed: bytes | None = None  # The tracker's signature on the run's other lines.


PeerLine = AskLine | AnswerLine | ProbeLine | RejectionLine
AnyLine = StartLine | PeerLine | EndLine


class Tracer:
    """Turns what happens to one honest peer in one run into lines."""

    def __init__(self, peer: int, emit: Callable[[PeerLine], None]) -> None:
        self._peer = peer
        self._emit = emit
        self._what = ""
        self._probe: Probe | None = None
        self._signed: dict[Member, bytes] = {}
        self._shelves: dict[Member, Shelf] = {}

    def received(self, event: Received) -> None:
        self._signed[event.member] = event.signed

    def rejected(self, event: ProtocolErrorEvent) -> None:
        signed = self._signed.pop(event.member, None) if event.member else None
        cause = event.cause.value
        self._emit(RejectionLine(peer=self._peer, key=event.member, cause=cause, signed=signed))

    def chose(self, action: Ask | Probe | End) -> None:
        if isinstance(action, Probe):
            self._probe = action
        elif isinstance(action, Ask):
            self._what, named = action.what, len(action.members)
            self._emit(
                AskLine(
                    peer=self._peer, what=action.what, strangers=int(action.strangers), named=named
                )
            )

    def answered(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            member, shelf = answer.member, answer.shelf
            line = AnswerLine(peer=self._peer, key=member, what=self._what)
            line.tip = None if answer.tip is None else int(answer.tip)
            line.signed = self._signed.get(member)
            if shelf is not None and _is_same(shelf, self._shelves.get(member)):
                line.unchanged = True
            elif shelf is not None:
                self._shelves[member] = shelf
                line.likes, line.misses = shelf.likes.tolist(), shelf.misses.tolist()
            self._emit(line)
        self._signed.clear()

    def probed(self, product: int, good: bool) -> None:
        # The members of a committee probe without having chosen to.
        probe, self._probe = self._probe or Probe(product, "it is on the committee"), None
        product, why = int(product), str(probe.why)  # A plug-in may give NumPy's kind of integer.
        self._emit(
            ProbeLine(peer=self._peer, key=probe.adviser, product=product, good=good, why=why)
        )


class TracedSearch(Search, kw_only=True):
    tracer: Tracer

    def next(self, strategy: Strategy, log: RatingLog) -> Ask | Probe | End:
        self.tracer.chose(action := super().next(strategy, log))
        return action

    def answered(self, answers: Sequence[Answer]) -> None:
        self.tracer.answered(answers)
        super().answered(answers)

    def probed(self, product: int, good: bool) -> None:
        self.tracer.probed(product, good)
        super().probed(product, good)


def _is_same(shelf: Shelf, other: Shelf | None) -> bool:
    return shelf is other or (
        other is not None
        and np.array_equal(shelf.likes, other.likes)
        and np.array_equal(shelf.misses, other.misses)
    )
