"""Holds the signed shelves of members who are offline, and passes them on unaltered."""

from collections.abc import Sequence
from contextlib import suppress

from peer import limits
from peer.bounded import ConcurrencyLimit
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.node.directory import Directory
from peer.node.tracker_sync import TrackerSync
from peer.protocol.identity import Verifier
from peer.protocol.messages import Done, KeptShelves
from peer.protocol.statements import UNKNOWN_VERSION, Membership, SignedShelf
from peer.shelf import Member
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore

# A sweep reads every shelf. Until then, those that have expired are only withheld.
SWEEP_SECONDS = 600


class Keeper:
    def __init__(
        self, store: RatingStore, verifier: Verifier, sync: TrackerSync, directory: Directory
    ) -> None:
        self.held = 0
        self._store = store
        self._verifier = verifier
        self._sync = sync
        self._directory = directory
        self._purged: frozenset[Member] = frozenset()
        self._next_sweep = 0
        self._away = True  # It may have missed deposits.
        self._depositing = ConcurrencyLimit(limits.DEPOSITS_AT_ONCE)

    async def deposit(self, membership: Membership, signed: bytes) -> Done:
        """A member can deposit only its own shelf, and only a newer one replaces it."""
        member = membership.member
        if len(signed) > limits.SHELF_BYTES:
            raise ProtocolError(Cause.OVERSIZED)
        shelf = self._verifier.open(signed, member, SignedShelf)

        def check(version: int, held: bytes | None) -> None:
            if held is None and self.held >= limits.SHELVES_KEPT:
                raise RemoteRefusal("keeper_full")
            if version >= shelf.version and held != signed:
                raise RemoteRefusal(Cause.STALE)

        try:
            with self._depositing.slot(member):
                replaced = await self._store.kept.put(
                    member, shelf.version, membership.until, signed, check
                )
        except StorageError:
            raise RemoteRefusal("storage") from None
        if replaced is None:
            self.held += 1
        elif not self._verifier.open(replaced, member, SignedShelf).listed <= shelf.listed:
            with suppress(StorageError):
                await self._store.database.scrub()
        return Done()

    async def fetch(self, wanted: Sequence[tuple[Member, int]]) -> KeptShelves:
        try:
            shelves = await self._store.kept.get(wanted, self._sync.now)
        except StorageError:
            raise RemoteRefusal("storage") from None
        pairs = zip(wanted, shelves, strict=True)
        return KeptShelves([None if key in self._sync.revoked else it for (key, _), it in pairs])

    async def purge(self) -> None:
        """Delete the shelves of members who have left, been revoked, expired or replaced them."""
        revoked, now = self._sync.gone, self._sync.now
        in_touch = self._sync.problem is None
        sweep = now >= self._next_sweep or (self._away and in_touch)
        self._away = not in_touch
        if revoked is self._purged and not sweep:
            return
        held = await self._store.kept.versions() if sweep else {}
        current = await self._directory.versions(list(held))
        outdated = [it for it in held.items() if it[1] < current[it[0]] < UNKNOWN_VERSION]
        self.held = await self._store.kept.delete(revoked - self._purged, outdated, now)
        await self._store.database.scrub()
        self._purged = revoked
        if sweep:
            self._next_sweep = now + SWEEP_SECONDS
