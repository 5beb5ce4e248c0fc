"""Chooses the members with whom authors leave their shelves, and from whom readers get them.

The choice follows from who is online, so every replica makes the same one.
"""

from heapq import nsmallest

from peer import limits
from peer.protocol.statements import slice_of

# The lowest is chosen: how hard the member is to reach, when it joined, and its key.
Rank = tuple[int, float, bytes]


def slices_for(members: int) -> int:
    """A power of two, so that half of the carriers stay when it doubles."""
    slices = 1
    while slices < limits.SLICES and members > slices * limits.SHELVES_CARRIED * 3 // 4:
        slices *= 2
    return slices


class CarrierTable:
    """A newcomer displaces only a carrier that is harder to reach than itself."""

    def __init__(self) -> None:
        self._ranks: list[dict[bytes, Rank]] = [{} for _ in range(limits.SLICES)]
        # For each of the smallest slices. None when it has to be worked out again.
        self._best: list[list[Rank] | None] = [[] for _ in range(limits.SLICES)]
        self._chosen: dict[int, list[bytes]] = {}

    def put(self, key: bytes, rank: Rank | None) -> None:
        """None if the member is offline, or does not carry."""
        part = slice_of(key, limits.SLICES)
        ranks, best = self._ranks[part], self._best[part]
        if (earlier := ranks.pop(key, None)) != rank and best is not None:
            if earlier in best:
                self._best[part] = None
            elif rank:
                self._best[part] = sorted([*best, rank])[: limits.CARRIERS]
            if self._best[part] != best:
                self._chosen.clear()
        if rank:
            ranks[key] = rank

    def chosen(self, slices: int) -> list[bytes]:
        if slices not in self._chosen:
            best = [
                nsmallest(limits.CARRIERS, ranks.values()) if known is None else known
                for known, ranks in zip(self._best, self._ranks, strict=True)
            ]
            self._best[:] = best
            self._chosen[slices] = [
                key
                for first in range(slices)
                for *_, key in sorted(it for part in best[first::slices] for it in part)[
                    : limits.CARRIERS
                ]
            ]
        return self._chosen[slices]
