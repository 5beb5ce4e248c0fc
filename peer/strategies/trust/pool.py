"""The dossiers held: about a megabyte at most, whatever the size of the swarm."""

import numpy as np

from peer.ratings import RatingLogView
from peer.shelf import Member, Products, Shelf
from peer.strategies.trust.dossier import Change, Dossier

ADVISERS = 512
LISTINGS = 100_000  # Likes and misses on the advisers' shelves, in all.
SEEKERS = 128
GRUDGES = 1024


class Pool:
    def __init__(self, log: RatingLogView) -> None:
        self._log = log
        # Members who like something, and members who do not yet. The latest heard come last.
        self.advisers: dict[Member, Dossier] = {}
        self.seekers: dict[Member, Dossier] = {}
        # The doubt of members whose shelves were let go, so that they do not come back clean.
        self.grudges: dict[Member, float] = {}
        self._listings = 0

    def file(self, member: Member, shelf: Shelf | None) -> Change:
        """Take in one answer. A member that is offline keeps the shelf it had."""
        if shelf is None:
            if member in self.seekers:
                self.seekers[member] = self.seekers.pop(member)  # It has had its turn.
            return Change.NONE
        if dossier := self.remove(member):
            change = dossier.update(shelf, self._log.ratings, self._log.catalogue.retired)
        else:
            dossier, change = Dossier.of(shelf, self._log.ratings), Change.NEWS
            dossier.doubt = self.grudges.pop(member, 0.0)
        self.add(member, dossier)
        return change

    def add(self, member: Member, dossier: Dossier) -> None:
        if len(dossier.shelf.likes):
            self.advisers[member] = dossier
            self._listings += _length(dossier)
        else:
            self.seekers[member] = dossier

    def remove(self, member: Member) -> Dossier | None:
        if dossier := self.advisers.pop(member, None):
            self._listings -= _length(dossier)
            return dossier
        return self.seekers.pop(member, None)

    def trim(self) -> None:
        """Let go of the advisers that count least, and of the seekers longest unheard."""
        if self._overfull():
            for member in sorted(self.advisers, key=lambda each: self.advisers[each].worth):
                self.let_go(member)
                if not self._overfull():
                    break
        while len(self.seekers) > SEEKERS:
            self.let_go(next(iter(self.seekers)))
        while len(self.grudges) > GRUDGES:
            del self.grudges[next(iter(self.grudges))]

    def misses(self) -> Products:
        """What members have found bad, with repeats."""
        dossiers = (*self.advisers.values(), *self.seekers.values())
        listed = [dossier.shelf.misses for dossier in dossiers if not dossier.doubt]
        return np.concatenate(listed) if listed else np.empty(0, np.int32)

    def _overfull(self) -> bool:
        return len(self.advisers) > ADVISERS or self._listings > LISTINGS

    def let_go(self, member: Member) -> None:
        dossier = self.remove(member)
        if dossier and dossier.doubt:
            self.grudges[member] = dossier.doubt


def _length(dossier: Dossier) -> int:
    return len(dossier.shelf.likes) + len(dossier.shelf.misses)
