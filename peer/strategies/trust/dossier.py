"""What is known of one member: its shelf, when it said what, and whether it stands by its word."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from enum import Enum, auto
from itertools import compress
from typing import Self

from msgspec import Struct

from peer import limits
from peer.rating import Rating
from peer.shelf import Shelf

# Doubt divides a member's say by e to its power. People do forget a like or change their minds,
# so one withdrawal only halves it. That the like to vanish should be the very one that has just
# failed the asker is a coincidence of one in twenty at best.
WITHDRAWAL = 0.7
COVER_UP = 3.0
MOST_DOUBT = 6.0  # Low enough that a member can earn its way back.
# A full shelf has to drop a like to show another, so this many may go between two answers.
TURNOVER = 16


class Change(Enum):
    NONE = auto()
    NEWS = auto()
    WITHDRAWAL = auto()


class Dossier(Struct, gc=False):
    shelf: Shelf
    # For each like, 1 if it was first listed when the asker's own like was there to be copied.
    hindsight: bytes
    doubt: float = 0.0
    checked: bool = False  # It has answered again, so its conduct has been seen.
    helped: bool = False  # A product that it was backing has proved good.
    worth: float = 1.0  # Its say in the latest decision, where 1 is average.
    # The likes that it last withdrew, and the doubt that this added. It may only have heard of
    # their retirement before the asker did.
    withdrawn: tuple[int, ...] = ()
    charged: float = 0.0

    @classmethod
    def of(cls, shelf: Shelf, ratings: Mapping[int, Rating]) -> Self:
        likes = shelf.likes.tolist()
        return cls(shelf, _flags(likes, _copyable(likes, ratings)))

    def update(
        self, shelf: Shelf, ratings: Mapping[int, Rating], retired: AbstractSet[int]
    ) -> Change:
        if self.withdrawn and all(like in retired for like in self.withdrawn):
            self.doubt, self.withdrawn = max(self.doubt - self.charged, 0.0), ()
        old, self.shelf, self.checked = self.shelf, shelf, True
        if shelf.likes.tobytes() == old.likes.tobytes():
            return Change.NONE if shelf.misses.tobytes() == old.misses.tobytes() else Change.NEWS
        likes, before = shelf.likes.tolist(), old.likes.tolist()
        foretold = set(before).difference(compress(before, self.hindsight))
        self.hindsight = _flags(likes, _copyable(likes, ratings) - foretold)

        # A retired product leaves every shelf, whatever its author thinks of it.
        withdrawn = set(before).difference(likes) - retired
        excused = TURNOVER if len(likes) == limits.SHELF_LIKES else 0
        doubt = WITHDRAWAL * max(0, len(withdrawn) - excused)
        failed = {like for like in withdrawn if like in ratings and not ratings[like].good}
        # Owning up to a miss is no cover-up: it is what honest members do when a server dies.
        if failed and failed.difference(shelf.misses.tolist()):
            doubt += COVER_UP
        if doubt and len(withdrawn) <= TURNOVER:
            self.withdrawn, self.charged = tuple(withdrawn), min(doubt, MOST_DOUBT - self.doubt)
        self.blame(doubt)
        return Change.WITHDRAWAL if doubt else Change.NEWS

    def blame(self, doubt: float) -> None:
        self.doubt = min(self.doubt + doubt, MOST_DOUBT)

    def credit(self, like: int) -> None:
        """One of its likes has proved good. A second verdict on a copied like earns nothing."""
        if not self.hindsight[self.shelf.likes.tolist().index(like)]:
            self.helped = True
            self.doubt = max(self.doubt - WITHDRAWAL, 0.0)


def _copyable(likes: list[int], ratings: Mapping[int, Rating]) -> set[int]:
    rated = filter(ratings.__contains__, likes)
    return {like for like in rated if ratings[like].good and not ratings[like].private}


def _flags(likes: list[int], chosen: set[int]) -> bytes:
    return bytes(map(chosen.__contains__, likes)) if chosen else bytes(len(likes))
