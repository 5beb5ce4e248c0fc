"""The seam between deciding and doing.

A strategy is a synchronous object with no I/O and no clock, so the simulator and the live peer
drive the same code. It is not a coroutine, because a person's probe lasts days and spans restarts.
"""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Literal

from msgspec import Struct

from peer.ratings import RatingLogView
from peer.shelf import Member, Shelf


class Ask(Struct, frozen=True, gc=False):
    """Ask `members`, and `strangers` distinct others drawn uniformly from the whole swarm.

    `latest` adds those whose shelves changed last. Liars can arrange to be all of them.
    """

    what: Literal["tip", "shelf"]
    strangers: int = 0
    members: tuple[Member, ...] = ()
    latest: int = 0


class Goal(Struct, frozen=True, gc=False):
    """What a strategy is told of a search for measurements. Times are by the tracker's clock."""

    began: float
    now: float
    lowest: bool  # It spends its budget, and keeps what costs least.
    budget: int | None
    probes: int  # Made so far, or under way.
    want: int
    found: tuple[int, ...]


class Probe(Struct, frozen=True, gc=False):
    product: int
    why: str
    adviser: Member | None = None  # The member whose word counted most, if anyone's did.
    disputed: bool = False  # Members call it down, so the verdict is shared as following a failure.


class Answer(Struct, frozen=True, gc=False):
    """Both fields are None if the member was silent, broke the protocol or had nothing to say."""

    member: Member
    tip: int | None = None
    shelf: Shelf | None = None

    @property
    def is_empty(self) -> bool:
        return self.tip is None and self.shelf is None


class Strategy:
    goal: Goal | None = None  # Set before each step. None in a search for tastes.

    def __init__(self, log: RatingLogView, rng: Random) -> None:
        self.log = log
        self.rng = rng

    def next(self) -> Ask | Probe | None:
        """What to do now, or None when nothing is left. A probe may never be carried out."""
        raise NotImplementedError

    def answered(self, answers: Sequence[Answer]) -> None:
        """The result of an `Ask`: one answer for each member asked. It may be empty."""

    def probed(self, product: int, good: bool) -> None:
        """A first-hand verdict, already in the log. It need not be one that was proposed."""

    def survey(self) -> Iterable[Ask]:
        """What to ask so that `rank` is well informed. Each is answered before the next."""
        return ()

    def rank(self, count: int) -> list[Probe]:
        """The open products most worth probing, best first, from what is already known."""
        return []

    def shelves(self) -> Iterable[tuple[Member, Shelf, float]]:
        """The shelves held, each with a weight from 0 to 1 for how far it is believed."""
        return ()

    def drop(self, member: Member) -> None:
        """The member has left, been revoked or replaced its shelf, so that no longer counts."""

    def save(self) -> bytes:
        """What has been learned, for `restore` after a restart."""
        return b""

    def restore(self, saved: bytes) -> None: ...

    def explore(self) -> Probe | None:
        product = self.log.random_open(self.rng)
        return None if product is None else Probe(product, "picked at random")
