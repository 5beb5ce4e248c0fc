"""Other members' signed shelves, which every peer holds and passes on unaltered.

A peer holds those that it has read, and those that their authors have deposited with it. A keeper
differs only in that every member deposits with it, and that it writes each deposit to disk.
"""

import asyncio
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from peer import limits
from peer.bounded import LRU, ConcurrencyLimit
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.node.directory import Directory
from peer.node.tracker_sync import TrackerSync
from peer.protocol.gate import Reply
from peer.protocol.identity import Verifier
from peer.protocol.messages import Done, KeptShelves
from peer.protocol.statements import UNKNOWN_VERSION, Membership, SignedShelf
from peer.shelf import Member, Shelf
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore

Wanted = Sequence[tuple[Member, int]]  # Each member, and the version that is not new enough.

# A shelf is passed on for this long after its author or the tracker has said that it is current.
UNCHECKED_SECONDS = 10
# A peer that authors deposit with hears of most changes from them, so it waits this long instead.
# It checks all its shelves as often, and saves them at least as often.
SWEEP_SECONDS = 600


@contextmanager
def using_disk() -> Iterator[None]:
    """While answering a member, who is told only that the disk failed."""
    try:
        yield
    except StorageError:
        raise RemoteRefusal("storage") from None


class HeldShelf(Struct, gc=False):
    """The newest version seen. The number outlasts the shelf, to keep older ones out."""

    version: int
    signed: bytes = b""
    until: int | None = None  # The end of the membership with which it was deposited.
    checked: float = -math.inf  # When it was last known to be current.
    shelf: Shelf | None = None  # As it reads against this peer's catalogue, once it has been read.
    cut_short: int | None = None  # The catalogue's size then, if it lacked some of the products.


class ShelfStore:
    def __init__(
        self,
        store: RatingStore,
        verifier: Verifier,
        sync: TrackerSync,
        directory: Directory,
        keeper: bool,
        clock: Callable[[], float],
    ) -> None:
        self.held: LRU[Member, HeldShelf] = LRU(limits.SHELVES_CACHED)
        self.on_disk = 0
        self._store = store
        self._verifier = verifier
        self._sync = sync
        self._directory = directory
        self._keeper = keeper
        self._clock = clock
        self._purged: frozenset[Member] = frozenset()
        self._changes = self._saved_changes = 0
        self._next_save = -math.inf
        self._checking = asyncio.Lock()
        self._next_sweep = 0
        self._away = True  # It may have missed deposits.
        self._depositing = ConcurrencyLimit(limits.DEPOSITS_AT_ONCE)

    @property
    def takes_deposits(self) -> bool:
        return self._keeper or self._sync.is_carrier

    def save_versions(self) -> bytes:
        return msgspec.msgpack.encode({key: held.version for key, held in self.held.items()})

    def restore_versions(self, saved: bytes) -> None:
        """Call it after `restore`, since versions are saved more often."""
        for member, version in msgspec.msgpack.decode(saved, type=dict[bytes, int]).items():
            if version > self.version(member):
                self.held.put(member, HeldShelf(version))

    async def save(self) -> None:
        """A keeper has written its own as they came."""
        if (changes := self._changes) != self._saved_changes and not self._keeper:
            shelves = [(key, it.signed, it.until) for key, it in self.held.items() if it.signed]
            with suppress(StorageError):
                await self._store.save_checkpoints({"shelves": msgspec.msgpack.encode(shelves)})
                await self._store.database.scrub()
                self._saved_changes = changes

    async def save_if_due(self) -> None:
        """A carrier may hold the only copies, and may be killed. A fuller one saves less often."""
        if self._has_deposits and (now := self._clock()) >= self._next_save:
            self._next_save = now + SWEEP_SECONDS * len(self.held) / limits.SHELVES_CARRIED
            await self.save()

    def restore(self, saved: bytes) -> None:
        shelves = msgspec.msgpack.decode(saved, type=list[tuple[bytes, bytes, int | None]])
        if self.takes_deposits:
            self.held.capacity = limits.SHELVES_CARRIED
        for member, signed, until in shelves:
            with suppress(ProtocolError):
                version = self._verifier.reopen(signed, SignedShelf).version
                self.held.put(member, HeldShelf(version, signed, until))

    async def restore_kept(self) -> None:
        """A keeper's gauges come from memory, and must not start empty."""
        latest = await self._store.kept.latest(limits.SHELVES_CACHED)
        for member, version, signed, until in reversed(latest):
            if version >= self.version(member):
                self.held.put(member, HeldShelf(version, signed, until))

    def version(self, member: Member) -> int:
        return held.version if (held := self.held.get(member)) else 0

    def usable_version(self, member: Member) -> int:
        """Of the shelf that `read` would give, or 0."""
        held = self.held.get(member)
        return held.version if held and (held.signed or held.shelf) else 0

    def put(self, member: Member, signed: bytes) -> HeldShelf:
        """Raises `ProtocolError` unless it is the member's own, and no older than any seen."""
        version = self._verifier.open(signed, member, SignedShelf).version
        if version < self.version(member):
            raise ProtocolError(Cause.STALE)
        self.held.put(member, held := HeldShelf(version, signed))
        self._changes += 1
        return held

    def read(self, held: HeldShelf, catalogue: Catalogue) -> Shelf:
        statement = self._verifier.reopen(held.signed, SignedShelf)
        if len(held.signed) > limits.SHELF_BYTES:  # Padded, so not worth holding or passing on.
            held.signed = b""
        held.shelf = shelf = statement.shelf(catalogue)
        listed = len(statement.likes) + len(statement.misses)
        held.cut_short = (
            catalogue.size if shelf.likes.nbytes + shelf.misses.nbytes < listed else None
        )
        return shelf

    def forget_readings(self) -> None:
        """They were read against another catalogue."""
        for held in self.held.values():
            held.shelf = None

    def drop_before(self, member: Member, version: int) -> None:
        """Its author has replaced it."""
        if (held := self.held.get(member)) and held.version < version:
            self._changes += bool(held.signed)
            held.signed, held.shelf = b"", None

    def deposit(self, membership: Membership, signed: bytes) -> Reply:
        """A member can deposit only its own shelf, and only a newer one replaces it."""
        if len(signed) > limits.SHELF_BYTES:
            raise ProtocolError(Cause.OVERSIZED)
        version = self._verifier.open(signed, membership.member, SignedShelf).version
        if self._keeper:
            return self._keep(membership, version, signed)
        if version < self.version(membership.member):
            raise RemoteRefusal(Cause.STALE)
        return self._hold(membership, version, signed)

    def fetch(self, wanted: Wanted) -> Reply:
        if self._keeper:
            return self._fetch_kept(wanted)
        if self._unchecked(wanted):
            return self._fetch_checked(wanted)
        return KeptShelves(self._from_memory(wanted))

    async def purge(self) -> None:
        """Drop the shelves of members who have left, been revoked, expired or replaced them."""
        revoked, now = self._sync.gone, self._sync.now
        in_touch = self._sync.problem is None and self.takes_deposits
        sweep = self._has_deposits and (now >= self._next_sweep or (self._away and in_touch))
        self._away = not in_touch
        if revoked is self._purged and not sweep:
            return
        for member in self.held.keys() & revoked:
            del self.held[member]
            self._changes += 1
        kept = await self._store.kept.versions() if sweep and self._keeper else {}
        in_memory = (member for member, held in self.held.items() if held.signed)
        current = await self._check([*in_memory, *kept]) if sweep else {}
        if self._keeper:
            outdated = [it for it in kept.items() if it[1] < current[it[0]] < UNKNOWN_VERSION]
            self.on_disk = await self._store.kept.delete(revoked - self._purged, outdated, now)
            await self._store.database.scrub()
        self._purged = revoked
        if sweep:
            self._next_sweep = now + SWEEP_SECONDS

    @property
    def _has_deposits(self) -> bool:
        """It is a carrier or a keeper, or has been one since it started."""
        return self.takes_deposits or self.held.capacity == limits.SHELVES_CARRIED

    def _unchecked(self, wanted: Wanted) -> list[Member]:
        since = self._clock() - (SWEEP_SECONDS if self.takes_deposits else UNCHECKED_SECONDS)
        return [
            member
            for member, _ in wanted
            if (held := self.held.get(member)) and held.checked < since and held.signed
        ]

    async def _check(self, members: Sequence[Member]) -> dict[Member, int]:
        """Drop those of their shelves that they have replaced. Returns their current versions."""
        began, current = self._clock(), await self._directory.versions(list(set(members)))
        for member, version in current.items():
            self.drop_before(member, version)
            if held := self.held.get(member):
                held.checked = began
        return current

    def _hold(self, membership: Membership, version: int, signed: bytes) -> Done:
        # Authors may learn that this peer is a carrier before it does.
        self.held.capacity = limits.SHELVES_CARRIED
        if version >= self.version(membership.member):
            held = HeldShelf(version, signed, membership.until, checked=self._clock())
            self.held.put(membership.member, held)
            self._changes += 1
        return Done()

    async def _keep(self, membership: Membership, version: int, signed: bytes) -> Done:
        member = membership.member

        def check(kept_version: int, kept: bytes | None) -> None:
            if kept is None and self.on_disk >= limits.SHELVES_KEPT:
                raise RemoteRefusal("keeper_full")
            if kept_version >= version and kept != signed:
                raise RemoteRefusal(Cause.STALE)

        with using_disk(), self._depositing.slot(member):
            old = await self._store.kept.put(member, version, membership.until, signed, check)
        self._hold(membership, version, signed)
        if old is None:
            self.on_disk += 1
        else:
            before, after = (self._verifier.reopen(it, SignedShelf) for it in (old, signed))
            if not before.listed <= after.listed:
                with suppress(StorageError):
                    await self._store.database.scrub()
        return Done()

    def _from_memory(self, wanted: Wanted) -> list[bytes | None]:
        revoked, now = self._sync.revoked, self._sync.now
        return [
            held.signed
            if (held := self.held.get(member))
            and held.version > have
            and 0 < len(held.signed) <= limits.SHELF_BYTES
            and (held.until or now) >= now
            and member not in revoked
            else None
            for member, have in wanted
        ]

    async def _fetch_checked(self, wanted: Wanted) -> KeptShelves:
        async with self._checking:  # Or a member could spend this peer's rate at the tracker.
            await self._check(self._unchecked(wanted))
        return KeptShelves(self._from_memory(wanted))

    async def _fetch_kept(self, wanted: Wanted) -> KeptShelves:
        shelves = self._from_memory(wanted)
        pairs = zip(wanted, shelves, strict=True)
        newer = [(key, self.version(key) if held else have) for (key, have), held in pairs]
        with using_disk():
            kept = await self._store.kept.get(newer, self._sync.now)
        for place, signed in enumerate(kept):
            if signed and wanted[place][0] not in self._sync.revoked:
                shelves[place] = signed
        return KeptShelves(shelves)
