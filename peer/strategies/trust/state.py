"""What `trust` saves. Its ratings are in the log, so all of this can be learned again."""

import msgspec
import numpy as np
from msgspec import Struct

from peer.shelf import Member, Products, Shelf
from peer.strategies.trust.advisers import Advisers

VERSION = 2


class Progress(Struct):
    """A person's probe spans restarts, so this does too."""

    salt: bytes  # For drawing lots. It is fixed, so that asking again draws the same.
    misses: int = 0  # Since the last find, or the last step of the paper's algorithm.
    failures: int = 0  # The misses that advisers have named since the last find.
    advised: int | None = None  # The last product that one named.
    by_paper: int | None = None  # The last that the paper's algorithm did.


class _Entry(Struct, array_like=True):
    member: Member
    likes: bytes
    misses: bytes
    version: int | bytes  # Version 1 had other data from here on, which no longer has a use.


class _Saved(Struct):
    version: int
    entries: list[_Entry]
    progress: Progress | None = None
    debts: dict[Member, float] = {}
    suggested: dict[int, list[Member]] = {}


def encode(advisers: Advisers, progress: Progress) -> bytes:
    entries = [
        _Entry(member, _packed(shelf.likes), _packed(shelf.misses), shelf.version)
        for member, shelf in advisers.shelves.items()
    ]
    saved = _Saved(VERSION, entries, progress, advisers.debts, advisers.suggested)
    return msgspec.msgpack.encode(saved)


def decode(data: bytes, advisers: Advisers) -> Progress | None:
    """Fills `advisers`, unless the data is damaged or of a later version."""
    try:
        saved = msgspec.msgpack.decode(data, type=_Saved)
        shelves = {it.member: _shelf(it) for it in saved.entries}
    except ValueError:
        return None
    if saved.version > VERSION:
        return None
    for member, shelf in shelves.items():
        advisers.put(member, shelf, drawn=True)
    advisers.debts, advisers.suggested = saved.debts, saved.suggested
    return saved.progress


def _packed(products: Products) -> bytes:
    return products.astype("<i4").tobytes()


def _shelf(entry: _Entry) -> Shelf:
    likes, misses = (
        np.frombuffer(it, "<i4").astype(np.int32) for it in (entry.likes, entry.misses)
    )
    return Shelf(likes, misses, entry.version if isinstance(entry.version, int) else 0)
