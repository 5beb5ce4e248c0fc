"""Holds the signed shelves of members who are offline, and passes them on unaltered."""

import sqlite3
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
from peer.storage.database import Database, StorageError

# A sweep reads every shelf. Until then, those that have expired are only withheld.
SWEEP_SECONDS = 600


class Keeper:
    def __init__(
        self, database: Database, verifier: Verifier, presence: TrackerSync, directory: Directory
    ) -> None:
        self.held = 0
        self._database = database
        self._verifier = verifier
        self._presence = presence
        self._directory = directory
        self._purged: frozenset[bytes] = frozenset()
        self._next_sweep = 0
        self._away = True  # It may have missed deposits.
        self._depositing = ConcurrencyLimit(limits.DEPOSITS_AT_ONCE)

    async def deposit(self, membership: Membership, signed: bytes) -> Done:
        """A member can deposit only its own shelf, and only a newer one replaces it."""
        member = membership.member
        if len(signed) > limits.DISPLAY_BYTES:
            raise ProtocolError(Cause.OVERSIZED)
        display = self._verifier.open(signed, member, SignedShelf)

        def store(db: sqlite3.Connection) -> bytes | None:
            query = "SELECT version, display FROM kept WHERE member = ?"
            version, held = db.execute(query, (member,)).fetchone() or (-1, None)
            if held is None and self.held >= limits.SHELVES_KEPT:
                raise RemoteRefusal("keeper_full")
            if version >= display.version and held != signed:
                raise RemoteRefusal(Cause.STALE)
            row = (member, display.version, membership.until, signed)
            db.execute("REPLACE INTO kept VALUES (?, ?, ?, ?)", row)
            return bytes(held) if held else None

        try:
            with self._depositing.turn(member):
                replaced = await self._database.write(store)
        except StorageError:
            raise RemoteRefusal("storage") from None
        if replaced is None:
            self.held += 1
        elif not self._verifier.open(replaced, member, SignedShelf).listed <= display.listed:
            with suppress(StorageError):
                await self._database.scrub()
        return Done()

    async def fetch(self, wanted: Sequence[tuple[bytes, int]]) -> KeptShelves:
        now = self._presence.now
        query = """
            SELECT display FROM kept
            WHERE member = ? AND version > ? AND (until IS NULL OR until >= ?)
        """
        try:
            rows = await self._database.read(
                lambda db: [db.execute(query, (*each, now)).fetchone() for each in wanted]
            )
        except StorageError:
            raise RemoteRefusal("storage") from None
        return KeptShelves(
            [
                row[0] if row and member not in self._presence.revoked else None
                for (member, _), row in zip(wanted, rows, strict=True)
            ]
        )

    async def purge(self) -> None:
        """Delete the shelves of members who have left, been revoked, expired or replaced them."""
        revoked, now = self._presence.revoked, self._presence.now
        in_touch = self._presence.problem is None
        sweep = now >= self._next_sweep or (self._away and in_touch)
        self._away = not in_touch
        if revoked is self._purged and not sweep:
            return
        outdated = await self._outdated() if sweep else []

        def delete(db: sqlite3.Connection) -> int:
            db.executemany("DELETE FROM kept WHERE member = ?", zip(revoked - self._purged))
            db.executemany("DELETE FROM kept WHERE member = ? AND version = ?", outdated)
            db.execute("DELETE FROM kept WHERE until < ?", (now,))
            return int(db.execute("SELECT count(*) FROM kept").fetchone()[0])

        self.held = await self._database.write(delete)
        await self._database.scrub()
        self._purged = revoked
        if sweep:
            self._next_sweep = now + SWEEP_SECONDS

    async def _outdated(self) -> list[tuple[bytes, int]]:
        query = "SELECT member, version FROM kept"
        held = await self._database.read(lambda db: dict(db.execute(query)))
        current = await self._directory.versions(list(held))
        return [it for it in held.items() if it[1] < current[it[0]] < UNKNOWN_VERSION]
