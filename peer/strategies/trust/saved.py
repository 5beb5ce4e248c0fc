"""What has been learned, as versioned msgpack."""

import msgspec
import numpy as np
from msgspec import Struct

from peer.shelf import Member, Shelf
from peer.strategies.trust.dossier import Dossier
from peer.strategies.trust.pool import Pool
from peer.strategies.trust.record import Record

VERSION = 1
PRODUCT = "<i4"


class _Entry(Struct, array_like=True):
    member: Member
    likes: bytes
    misses: bytes
    hindsight: bytes
    doubt: float
    checked: bool
    helped: bool
    worth: float
    withdrawn: tuple[int, ...] = ()
    charged: float = 0.0
    version: int = 0

    @classmethod
    def of(cls, member: Member, dossier: Dossier) -> "_Entry":
        likes = dossier.shelf.likes.astype(PRODUCT).tobytes()
        misses = dossier.shelf.misses.astype(PRODUCT).tobytes()
        entry = cls(member, likes, misses, *msgspec.structs.astuple(dossier)[1:])
        entry.version = dossier.shelf.version
        return entry

    def dossier(self) -> Dossier:
        likes = np.frombuffer(self.likes, PRODUCT).astype(np.int32)
        misses = np.frombuffer(self.misses, PRODUCT).astype(np.int32)
        if len(likes) != len(self.hindsight):
            raise ValueError("a shelf does not match its provenance")
        return Dossier(Shelf(likes, misses, self.version), *msgspec.structs.astuple(self)[3:-1])


class _Saved(Struct):
    version: int
    record: Record
    entries: list[_Entry]
    grudges: dict[Member, float]


def encode(pool: Pool, record: Record) -> bytes:
    entries = [_Entry.of(*held) for held in (pool.advisers | pool.seekers).items()]
    return msgspec.msgpack.encode(_Saved(VERSION, record, entries, pool.grudges))


def decode(saved: bytes, pool: Pool) -> Record | None:
    """Fill `pool`, or return None if the bytes are damaged or of another version."""
    try:
        state = msgspec.msgpack.decode(saved, type=_Saved)
        dossiers = {entry.member: entry.dossier() for entry in state.entries}
    except (msgspec.DecodeError, ValueError):
        return None
    if state.version != VERSION:
        return None
    for member, dossier in dossiers.items():
        pool.remove(member)
        pool.add(member, dossier)
    pool.grudges.update(state.grudges)
    pool.trim()
    return state.record
