"""The default store: one SQLite file, which the tracker and the owner's commands share."""

import json
import sqlite3
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from msgspec import convert
from msgspec.structs import astuple

from bootstrap import limits
from bootstrap.store.base import (
    Dump,
    InviteRecord,
    LastSeen,
    MemberRecord,
    ProposalRecord,
    Revoked,
    Store,
    SwarmLost,
    TooManyRevocations,
    Versions,
    new_member,
)
from peer.errors import Cause, RemoteRefusal
from peer.protocol.messages import ShelfClaim
from peer.storage.database import Database, StorageError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

FILE = "tracker.db"
# The file is moved first. Left without its journal, it might pass for a sound but older store.
SUFFIXES = ("", "-wal", "-shm")

# The table `tickets` holds invites, and `sightings` when each member was last seen.
MIGRATIONS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE versions (catalogue INTEGER NOT NULL, revocations INTEGER NOT NULL);
    INSERT INTO versions VALUES (0, 0);
    CREATE TABLE tickets (
        digest BLOB PRIMARY KEY, name TEXT NOT NULL, uses_left INTEGER, expires REAL,
        ephemeral INTEGER NOT NULL, revoked INTEGER NOT NULL
    );
    CREATE TABLE members (
        key BLOB PRIMARY KEY, name TEXT NOT NULL, ticket BLOB NOT NULL, joined REAL NOT NULL,
        until INTEGER, revoked INTEGER NOT NULL
    );
    CREATE INDEX members_ending ON members (until) WHERE until IS NOT NULL;
    CREATE INDEX members_revoked ON members (key) WHERE revoked;
    CREATE TABLE sightings (
        key BLOB PRIMARY KEY, seen REAL NOT NULL, online_until REAL NOT NULL,
        route TEXT NOT NULL, keeper INTEGER NOT NULL
    );
    CREATE TABLE pages (digest BLOB PRIMARY KEY, page BLOB NOT NULL);
    CREATE TABLE proposals (
        id TEXT NOT NULL, backer BLOB NOT NULL, row TEXT NOT NULL, PRIMARY KEY (backer, id)
    );
    CREATE INDEX proposals_by_id ON proposals (id)
    """,
    """
    ALTER TABLE versions ADD COLUMN epochs BLOB NOT NULL DEFAULT x'';
    ALTER TABLE versions ADD COLUMN epoch_start INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE versions ADD COLUMN stamp BLOB NOT NULL DEFAULT x'';
    UPDATE versions SET stamp = randomblob(8);
    ALTER TABLE tickets ADD COLUMN closed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE members ADD COLUMN recovered INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE members ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE members ADD COLUMN token BLOB NOT NULL DEFAULT x'';
    ALTER TABLE members ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE members ADD COLUMN revision INTEGER NOT NULL DEFAULT 0
    """,
]

ADD_INVITE = "INSERT OR IGNORE INTO tickets VALUES (?, ?, ?, ?, ?, ?, ?)"
ADD_MEMBER = "INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
DROP_REVOKED_PROPOSALS = (
    "DELETE FROM proposals WHERE backer IN (SELECT key FROM members WHERE revoked)"
)
RESTAMP = "UPDATE versions SET stamp = randomblob(8)"


def _writes(
    work: Callable[Concatenate["SqliteStore", Connection, Arguments], Result],
) -> Callable[Concatenate["SqliteStore", Arguments], Coroutine[Any, Any, Result]]:
    """The method is one transaction. Its caller awaits it, and gives no `db`."""
    return lambda self, /, *args, **kw: self._write(lambda db: work(self, db, *args, **kw))


class SqliteStore(Store):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._seed: bytes | None = None

    @classmethod
    async def open(cls, folder: Path) -> Self:
        return cls(await Database.open(folder / FILE, MIGRATIONS, shared=True))

    async def close(self) -> None:
        await self._database.close()

    async def setting(self, name: str) -> bytes | None:
        return await self._read(lambda db: _setting(db, name))

    async def set_setting(self, name: str, value: bytes, *, replace: bool = True) -> None:
        conflict = "REPLACE" if replace else "IGNORE"
        await self._change(f"INSERT OR {conflict} INTO settings VALUES (?, ?)", [(name, value)])

    @_writes
    def swap_setting(self, db: Connection, name: str, old: bytes, new: bytes) -> bool:
        if (_setting(db, name) or b"") != old:
            return False
        db.execute("REPLACE INTO settings VALUES (?, ?)", (name, new))
        db.execute(RESTAMP)
        return True

    async def versions(self) -> Versions:
        return await self._read(_versions)

    async def add_invite(self, invite: InviteRecord) -> None:
        await self._change(ADD_INVITE, [astuple(invite)])

    async def invites(self) -> list[InviteRecord]:
        return await self._read(_invites)

    @_writes
    def admit(
        self, db: Connection, digest: bytes, key: bytes, now: float, lifetime: int
    ) -> MemberRecord:
        return _member(db, key) or _add(db, new_member(_invite(db, digest), key, now, lifetime))

    @_writes
    def readmit(self, db: Connection, member: MemberRecord) -> MemberRecord:
        if stored := _member(db, member.key):
            return stored
        if (invite := _invite(db, member.invite)) and invite.revoked:
            raise RemoteRefusal(Cause.REVOKED)
        return _add(db, member)

    @_writes
    def claim(self, db: Connection, key: bytes, claim: ShelfClaim) -> MemberRecord | None:
        db.execute(
            """UPDATE members SET version = ?, token = ?, confirmed = 1, revision = revision + 1
            WHERE key = ? AND NOT revoked AND token IN (?, ?) AND version <= ?""",
            (claim.version, claim.token, key, claim.token, claim.replaces, claim.version),
        )
        return _member(db, key)

    async def member(self, key: bytes) -> MemberRecord | None:
        return await self._read(lambda db: _member(db, key))

    async def members(self) -> list[MemberRecord]:
        return await self._read(_members)

    async def renew(self, key: bytes, until: int) -> None:
        await self._change("UPDATE members SET until = max(until, ?) WHERE key = ?", [(until, key)])

    @_writes
    def expire(self, db: Connection, now: float) -> list[bytes]:
        rows = db.execute("SELECT key, revoked FROM members WHERE until < ?", (now,)).fetchall()
        if any(revoked for _, revoked in rows):
            db.execute(RESTAMP)
        due = [(key,) for key, _ in rows]
        db.executemany("DELETE FROM members WHERE key = ?", due)
        db.executemany("DELETE FROM sightings WHERE key = ?", due)
        db.executemany("DELETE FROM proposals WHERE backer = ?", due)
        return [key for (key,) in due]

    @_writes
    def revoke(self, db: Connection, keys: Sequence[bytes], invite: bytes | None = None) -> int:
        update = "UPDATE members SET revoked = 1 WHERE NOT revoked AND"
        members = max(0, db.executemany(f"{update} key = ?", zip(keys)).rowcount)
        if invite is not None:
            members += db.execute(f"{update} ticket = ?", (invite,)).rowcount
        update = "UPDATE tickets SET revoked = 1 WHERE NOT revoked AND digest = ?"
        if db.execute(update, (invite,)).rowcount or members:
            (total,) = db.execute("SELECT count(*) FROM members WHERE revoked").fetchone()
            if total > limits.REVOCATIONS:
                raise TooManyRevocations
            db.execute(f"{RESTAMP}, revocations = revocations + 1")
            db.execute(DROP_REVOKED_PROPOSALS)
        return members

    async def revocations(self) -> Revoked:
        return await self._read(_revocations)

    async def record_last_seen(self, seen: Mapping[bytes, LastSeen]) -> None:
        rows = [(key, *astuple(it), key) for key, it in seen.items()]
        query = "REPLACE INTO sightings SELECT ?, ?, ?, ?, ? FROM members WHERE key = ?"
        await self._change(query, rows)

    async def last_seen(self) -> dict[bytes, LastSeen]:
        return await self._read(_last_seen)

    @_writes
    def publish(
        self,
        db: Connection,
        version: int,
        manifest: bytes,
        pages: Mapping[bytes, bytes],
        settings: Mapping[str, bytes] = {},
    ) -> bool:
        advance = f"{RESTAMP}, catalogue = ? WHERE catalogue < ?"
        if not db.execute(advance, (version, version)).rowcount:
            return False
        stored = {digest for (digest,) in db.execute("SELECT digest FROM pages")}
        db.executemany("DELETE FROM pages WHERE digest = ?", zip(stored - pages.keys()))
        db.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?)", pages.items())
        changed = {**settings, "contents": manifest}
        db.executemany("REPLACE INTO settings VALUES (?, ?)", changed.items())
        return True

    async def page(self, digest: bytes) -> bytes | None:
        query = "SELECT page FROM pages WHERE digest = ?"
        return await self._read(lambda db: _blob(db, query, digest))

    @_writes
    def propose(self, db: Connection, key: bytes, rows: Mapping[str, Mapping[str, str]]) -> bool:
        own = db.execute("SELECT id FROM proposals WHERE backer = ?", (key,))
        backed = {id for (id,) in own}
        new = [(id, key, json.dumps(row)) for id, row in rows.items() if id not in backed]
        (total,) = db.execute("SELECT count(*) FROM proposals").fetchone()
        room = min(limits.PROPOSALS_PER_MEMBER - len(backed), limits.PROPOSALS - total)
        if len(new) <= room:
            db.executemany("INSERT INTO proposals VALUES (?, ?, ?)", new)
        return len(new) <= room

    async def proposal_records(self) -> list[ProposalRecord]:
        return await self._read(_proposals)

    async def remove_proposals(self, ids: Sequence[str]) -> None:
        await self._change("DELETE FROM proposals WHERE id = ?", list(zip(ids)))

    async def dump(self) -> Dump:
        return await self._read(_dump)

    @_writes
    def merge(self, db: Connection, dump: Dump, epochs: bytes) -> bool:
        seed, new = _setting(db, "seed"), dump.versions
        if _versions(db).epochs != epochs or (seed and dump.settings.get("seed", seed) != seed):
            return False
        db.executemany("INSERT OR IGNORE INTO settings VALUES (?, ?)", dump.settings.items())
        db.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?)", dump.pages.items())
        _merge_invites(db, dump.invites)
        _merge_members(db, dump.members)
        db.executemany(
            "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?)",
            ((key, *astuple(it)) for key, it in dump.last_seen.items()),
        )
        db.executemany(
            "INSERT OR IGNORE INTO proposals VALUES (?, ?, ?)",
            ((it.id, it.backer, json.dumps(it.row)) for it in dump.proposals),
        )
        db.execute(DROP_REVOKED_PROPOSALS)
        db.execute(
            f"{RESTAMP}, catalogue = max(catalogue, ?), revocations = max(revocations + 1, ?)",
            (new.catalogue, new.revocations),
        )
        if new.epochs != epochs:
            begin = "UPDATE versions SET epochs = ?, epoch_start = ?"
            db.execute(begin, (new.epochs, new.epoch_start))
            db.execute("UPDATE members SET confirmed = 0, revision = revision + 1")
        return True

    async def _change(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        await self._write(lambda db: db.executemany(query, rows))

    async def _read(self, work: Callable[[Connection], Result]) -> Result:
        return await self._database.read(lambda db: work(self._checked(db)))

    async def _write(self, work: Callable[[Connection], Result]) -> Result:
        return await self._database.write(lambda db: work(self._checked(db)))

    def _checked(self, db: Connection) -> Connection:
        """The file may have been replaced, and an empty one must not pass for an empty swarm."""
        seed = _setting(db, "seed")
        if self._seed not in (None, seed):
            raise SwarmLost(self._database.path)
        self._seed = seed
        return db


def _blob(db: Connection, query: str, key: object) -> bytes | None:
    row = db.execute(query, (key,)).fetchone()
    return row[0] if row else None


def _setting(db: Connection, name: str) -> bytes | None:
    return _blob(db, "SELECT value FROM settings WHERE name = ?", name)


def _versions(db: Connection) -> Versions:
    return Versions(*db.execute("SELECT * FROM versions").fetchone())


def _invites(db: Connection, clause: str = "ORDER BY rowid", *values: bytes) -> list[InviteRecord]:
    rows = db.execute(f"SELECT * FROM tickets {clause}", values)
    return [convert(row, InviteRecord, strict=False) for row in rows]


def _invite(db: Connection, digest: bytes) -> InviteRecord | None:
    return next(iter(_invites(db, "WHERE digest = ?", digest)), None)


def _members(db: Connection, clause: str = "ORDER BY rowid", *values: bytes) -> list[MemberRecord]:
    rows = db.execute(f"SELECT * FROM members {clause}", values)
    return [convert((*row[:7], row[7:10], row[10]), MemberRecord, strict=False) for row in rows]


def _member(db: Connection, key: bytes) -> MemberRecord | None:
    return next(iter(_members(db, "WHERE key = ?", key)), None)


def _last_seen(db: Connection) -> dict[bytes, LastSeen]:
    rows = db.execute("SELECT * FROM sightings")
    return {row[0]: convert(row[1:], LastSeen, strict=False) for row in rows}


def _proposals(db: Connection) -> list[ProposalRecord]:
    rows = db.execute("SELECT * FROM proposals ORDER BY rowid")
    return [ProposalRecord(id, backer, json.loads(row)) for id, backer, row in rows]


def _revocations(db: Connection) -> Revoked:
    keys = "SELECT key FROM members WHERE revoked AND until IS"
    invites = """SELECT digest FROM tickets WHERE revoked OR closed
        OR (uses_left = 0 AND digest IN (SELECT ticket FROM members WHERE revoked))"""
    queries = f"{keys} NULL", f"{keys} NOT NULL", invites
    found = ({value for (value,) in db.execute(query)} for query in queries)
    return Revoked(_versions(db).revocations, *found)


def _dump(db: Connection) -> Dump:
    settings = dict(db.execute("SELECT * FROM settings"))
    pages = dict(db.execute("SELECT * FROM pages"))
    records = _invites(db), _members(db), _last_seen(db)
    return Dump(_versions(db), settings, *records, pages, _proposals(db))


def _add(db: Connection, member: MemberRecord) -> MemberRecord:
    spend = "UPDATE tickets SET uses_left = uses_left - 1 WHERE digest = ? AND uses_left > 0"
    if db.execute(spend, (member.invite,)).rowcount:
        db.execute(RESTAMP)  # If the invite is now used up, it may belong on the revocation list.
    db.execute(ADD_MEMBER, _row(member))
    return member


def _merge_invites(db: Connection, invites: Sequence[InviteRecord]) -> None:
    db.executemany(
        """UPDATE tickets SET uses_left = min(uses_left, ?), revoked = max(revoked, ?),
        closed = max(closed, ?) WHERE digest = ?""",
        ((it.uses_left, it.revoked, it.closed, it.digest) for it in invites),
    )
    db.executemany(ADD_INVITE, map(astuple, invites))


def _merge_members(db: Connection, members: Sequence[MemberRecord]) -> None:
    db.executemany(
        """UPDATE members SET revoked = max(revoked, ?), recovered = max(recovered, ?)
        WHERE key = ?""",
        ((it.revoked, it.recovered, it.key) for it in members),
    )
    db.executemany(
        """UPDATE members SET version = ?, token = ?, revision = revision + 1
        WHERE key = ? AND version < ?""",
        ((it.shelf.version, it.shelf.token, it.key, it.shelf.version) for it in members),
    )
    db.executemany(ADD_MEMBER, map(_row, members))


def _row(member: MemberRecord) -> tuple[Any, ...]:
    *fields, shelf, revision = astuple(member)
    return *fields, *astuple(shelf), revision


def set_aside_if_damaged(folder: Path, file: str = FILE) -> Path | None:
    """Make way for a restore, and return where the file went.

    A journal whose file was deleted goes too, and is not reported.
    """
    path = folder / file
    try:
        present = [suffix for suffix in SUFFIXES if Path(f"{path}{suffix}").exists()]
        if not present or ("" in present and not _is_damaged(path)):
            return None
        names = (folder / f"damaged-{number}.db" for number in count(1))
        aside = next(name for name in names if not any(folder.glob(f"{name.name}*")))
        for suffix in SUFFIXES:
            if (part := Path(f"{path}{suffix}")).exists():
                part.rename(f"{aside}{suffix}")
    except OSError as error:
        raise StorageError(
            f"Cannot move the damaged {path} aside: {error.strerror}. "
            "Stop the tracker, check that the folder can be written, and try again."
        ) from None
    return aside if "" in present else None


def _is_damaged(path: Path) -> bool:
    if not path.stat().st_size:
        return True
    try:
        # Read-only, so that nothing is written into a file that may yet be salvaged.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            return bool(db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        # Any other failure, such as a lock or a full disk, says nothing of the file.
        return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
