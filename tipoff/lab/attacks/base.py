"""An attack is a responder with an oracle. Subclass `Attack` and override `lie`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from random import Random
from typing import TYPE_CHECKING

from peer import limits
from peer.shelf import Member, Shelf
from tipoff.lab.attacks.oracle import Oracle

if TYPE_CHECKING:
    from peer.node import Node
    from peer.protocol.statements import Contact


class Attack:
    """One liar. `number` tells it from its fellows."""

    def __init__(self, oracle: Oracle, number: int, rng: Random, padded: bool = False) -> None:
        self.oracle = oracle
        self.number = number
        self.rng = rng
        self.padded = padded

    def tip(self, asker: Member) -> int | None:
        return next(iter(self.oracle.junk(asker, 1, self.rng)), None)

    def lie(self, asker: Member) -> Shelf | None:
        """The shelf to show this asker."""
        return None

    def shelf(self, asker: Member) -> Shelf | None:
        shelf = self.lie(asker)
        return self._pad(shelf) if self.padded and shelf is not None else shelf

    def enter(self, node: "Node") -> None:
        """Take over a live peer."""
        node.signer.responder = self

    async def pester(self, victim: "Contact") -> None:
        """Called now and then on a live peer, for attacks that do not wait to be asked."""

    @cached_property
    def double(self) -> int:
        """The honest user whom this liar means to resemble."""
        return self.rng.randrange(len(self.oracle.logs))

    def echo(self, asker: Member, bait: Sequence[int], misses: Iterable[int] | None) -> Shelf:
        """The asker's own likes with `bait` after them, and by default the asker's misses."""
        own = self.oracle.log(asker).shelf()
        return Shelf.of(
            chain(own.likes[: limits.SHELF_LIKES - len(bait)].tolist(), bait),
            own.misses.tolist() if misses is None else misses,
        )

    @cached_property
    def _padding(self) -> list[int]:
        pool = self.oracle.unliked
        return self.rng.sample(pool, min(len(pool), limits.SHELF_LIKES + limits.SHELF_MISSES))

    def _pad(self, shelf: Shelf) -> Shelf:
        """Add junk until the shelf is as long as its double's, so length gives nothing away."""
        honest = self.oracle.logs[self.double].shelf()
        likes = max(0, len(honest.likes) - len(shelf.likes))
        misses = max(0, len(honest.misses) - len(shelf.misses))
        return Shelf.of(
            shelf.likes.tolist() + self._padding[:likes],
            shelf.misses.tolist() + self._padding[len(self._padding) - misses :],
        )
