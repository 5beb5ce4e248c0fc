"""A keeper's copies of members' signed profiles."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from peer import limits
from peer.errors import Cause, RemoteRefusal
from peer.shelf import Member
from peer.storage.database import Database


class KeptProfileTable:
    """What is replaced or deleted is scrubbed from the disk, since it may have been withdrawn."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, members: Sequence[Member]) -> list[bytes | None]:
        query = "SELECT profile FROM kept_profiles WHERE member = ?"
        rows = await self._database.read(
            lambda db: [db.execute(query, (member,)).fetchone() for member in members]
        )
        return [row and row[0] for row in rows]

    async def put(self, member: Member, version: int, signed: bytes) -> None:
        def store(db: Connection) -> bool:
            query = "SELECT version FROM kept_profiles WHERE member = ?"
            held = db.execute(query, (member,)).fetchone()
            (count,) = db.execute("SELECT count(*) FROM kept_profiles").fetchone()
            if held is None and count >= limits.NAMES:
                raise RemoteRefusal("keeper_full")
            if held and held[0] > version:
                raise RemoteRefusal(Cause.STALE)
            db.execute("REPLACE INTO kept_profiles VALUES (?, ?, ?)", (member, version, signed))
            return held is not None

        if await self._database.write(store):
            await self._database.scrub()

    async def versions(self) -> dict[Member, int]:
        query = "SELECT member, version FROM kept_profiles"
        return await self._database.read(lambda db: dict(db.execute(query)))

    async def delete(self, versions: Iterable[tuple[Member, int]]) -> None:
        """Each member's profile, unless it is of a later version than this."""
        query = "DELETE FROM kept_profiles WHERE member = ? AND version <= ?"
        if rows := list(versions):
            await self._database.write(lambda db: db.executemany(query, rows))
            await self._database.scrub()
