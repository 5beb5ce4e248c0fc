"""The default store: one SQLite file, which the tracker and the owner's commands share."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self, TypeVar

from msgspec.structs import astuple

from bootstrap import limits
from bootstrap.store import (
    Backing,
    Bus,
    Dump,
    Enrolment,
    Proposal,
    Revoked,
    Sighting,
    SwarmLost,
    Ticket,
    TooManyRevocations,
    Versions,
    enrol,
)
from peer.errors import Cause, RemoteRefusal
from peer.protocol.messages import ShelfClaim
from peer.protocol.statements import ShelfRecord
from peer.storage.database import Database

Result = TypeVar("Result")

FILE = "tracker.db"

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

ADD_TICKET = "INSERT OR IGNORE INTO tickets VALUES (?, ?, ?, ?, ?, ?, ?)"
ADD_MEMBER = "INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
DROP_REVOKED_PROPOSALS = (
    "DELETE FROM proposals WHERE backer IN (SELECT key FROM members WHERE revoked)"
)
RESTAMP = "UPDATE versions SET stamp = randomblob(8)"


class SqliteStore:
    def __init__(self, database: Database) -> None:
        self.bus: Bus | None = None
        self._database = database
        self._seed: bytes | None = None

    @classmethod
    async def open(cls, folder: Path) -> Self:
        return cls(await Database.open(folder / FILE, MIGRATIONS, shared=True))

    async def close(self) -> None:
        await self._database.close()

    async def setting(self, name: str) -> bytes | None:
        rows = await self._select("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    async def set_setting(self, name: str, value: bytes, *, replace: bool = True) -> None:
        conflict = "REPLACE" if replace else "IGNORE"
        await self._change(f"INSERT OR {conflict} INTO settings VALUES (?, ?)", [(name, value)])

    async def versions(self) -> Versions:
        return await self._read(_versions)

    async def add_ticket(self, ticket: Ticket) -> None:
        await self._change(ADD_TICKET, [astuple(ticket)])

    async def tickets(self) -> list[Ticket]:
        return await self._read(_tickets)

    async def admit(self, digest: bytes, key: bytes, now: float, lifetime: int) -> Enrolment:
        def admit(db: Connection) -> Enrolment:
            return _member(db, key) or _add(db, enrol(_ticket_of(db, digest), key, now, lifetime))

        return await self._write(admit)

    async def readmit(self, enrolment: Enrolment) -> Enrolment:
        def readmit(db: Connection) -> Enrolment:
            if enrolled := _member(db, enrolment.key):
                return enrolled
            if (ticket := _ticket_of(db, enrolment.ticket)) and ticket.revoked:
                raise RemoteRefusal(Cause.REVOKED)
            return _add(db, enrolment)

        return await self._write(readmit)

    async def claim(self, key: bytes, claim: ShelfClaim) -> Enrolment | None:
        def compare_and_set(db: Connection) -> Enrolment | None:
            db.execute(
                """UPDATE members SET version = ?, token = ?, confirmed = 1, revision = revision + 1
                WHERE key = ? AND NOT revoked AND token IN (?, ?) AND version <= ?""",
                (claim.version, claim.token, key, claim.token, claim.replaces, claim.version),
            )
            return _member(db, key)

        return await self._write(compare_and_set)

    async def member(self, key: bytes) -> Enrolment | None:
        return await self._read(lambda db: _member(db, key))

    async def members(self) -> list[Enrolment]:
        return await self._read(_members)

    async def renew(self, key: bytes, until: int) -> None:
        await self._change("UPDATE members SET until = max(until, ?) WHERE key = ?", [(until, key)])

    async def expire(self, now: float) -> list[bytes]:
        def expire(db: Connection) -> list[bytes]:
            rows = db.execute("SELECT key, revoked FROM members WHERE until < ?", (now,)).fetchall()
            if any(revoked for _, revoked in rows):
                db.execute(RESTAMP)
            due = [(key,) for key, _ in rows]
            db.executemany("DELETE FROM members WHERE key = ?", due)
            db.executemany("DELETE FROM sightings WHERE key = ?", due)
            db.executemany("DELETE FROM proposals WHERE backer = ?", due)
            return [key for (key,) in due]

        return await self._write(expire)

    async def revoke(self, keys: Sequence[bytes], ticket: bytes | None = None) -> int:
        def revoke(db: Connection) -> int:
            update = "UPDATE members SET revoked = 1 WHERE NOT revoked AND"
            count = max(0, db.executemany(f"{update} key = ?", zip(keys)).rowcount)
            voided = 0
            if ticket is not None:
                void = "UPDATE tickets SET revoked = 1 WHERE NOT revoked AND digest = ?"
                voided = db.execute(void, (ticket,)).rowcount
                count += db.execute(f"{update} ticket = ?", (ticket,)).rowcount
            if count or voided:
                (total,) = db.execute("SELECT count(*) FROM members WHERE revoked").fetchone()
                if total > limits.REVOCATIONS:
                    raise TooManyRevocations
                db.execute(f"{RESTAMP}, revocations = revocations + 1")
                db.execute(DROP_REVOKED_PROPOSALS)
            return count

        return await self._write(revoke)

    async def revocations(self) -> Revoked:
        def read(db: Connection) -> Revoked:
            keys = "SELECT key FROM members WHERE revoked AND until IS"
            tickets = """SELECT digest FROM tickets WHERE revoked OR closed
                OR (uses_left = 0 AND digest IN (SELECT ticket FROM members WHERE revoked))"""
            queries = f"{keys} NULL", f"{keys} NOT NULL", tickets
            found = ({value for (value,) in db.execute(query)} for query in queries)
            return Revoked(_versions(db).revocations, *found)

        return await self._read(read)

    async def record_sightings(self, sightings: Mapping[bytes, Sighting]) -> None:
        rows = [(key, *astuple(sighting), key) for key, sighting in sightings.items()]
        query = "REPLACE INTO sightings SELECT ?, ?, ?, ?, ? FROM members WHERE key = ?"
        await self._change(query, rows)

    async def sightings(self) -> dict[bytes, Sighting]:
        return await self._read(_sightings)

    async def publish(self, version: int, contents: bytes, pages: Mapping[bytes, bytes]) -> bool:
        def publish(db: Connection) -> bool:
            advance = f"{RESTAMP}, catalogue = ? WHERE catalogue < ?"
            if not db.execute(advance, (version, version)).rowcount:
                return False
            stored = {digest for (digest,) in db.execute("SELECT digest FROM pages")}
            db.executemany("DELETE FROM pages WHERE digest = ?", zip(stored - pages.keys()))
            db.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?)", pages.items())
            db.execute("REPLACE INTO settings VALUES ('contents', ?)", (contents,))
            return True

        return await self._write(publish)

    async def page(self, digest: bytes) -> bytes | None:
        rows = await self._select("SELECT page FROM pages WHERE digest = ?", digest)
        return rows[0][0] if rows else None

    async def propose(self, key: bytes, rows: Mapping[str, Mapping[str, str]]) -> bool:
        def propose(db: Connection) -> bool:
            backed = {
                id for (id,) in db.execute("SELECT id FROM proposals WHERE backer = ?", (key,))
            }
            new = [(id, key, json.dumps(row)) for id, row in rows.items() if id not in backed]
            (total,) = db.execute("SELECT count(*) FROM proposals").fetchone()
            room = min(limits.PROPOSALS_PER_MEMBER - len(backed), limits.PROPOSALS - total)
            if len(new) <= room:
                db.executemany("INSERT INTO proposals VALUES (?, ?, ?)", new)
            return len(new) <= room

        return await self._write(propose)

    async def proposals(self) -> list[Proposal]:
        # With min(), SQLite takes `row` from the first proposal, so a later backer cannot edit it.
        rows = await self._select(
            "SELECT id, row, count(*), min(rowid) FROM proposals GROUP BY id ORDER BY 3 DESC, 4"
        )
        return [Proposal(id, json.loads(row), backers) for id, row, backers, _ in rows]

    async def settle(self, ids: Sequence[str]) -> None:
        await self._change("DELETE FROM proposals WHERE id = ?", list(zip(ids)))

    async def dump(self) -> Dump:
        def dump(db: Connection) -> Dump:
            proposals = db.execute("SELECT * FROM proposals ORDER BY rowid").fetchall()
            return Dump(
                _versions(db),
                dict(db.execute("SELECT * FROM settings")),
                *(_tickets(db), _members(db), _sightings(db)),
                dict(db.execute("SELECT * FROM pages")),
                [Backing(id, backer, json.loads(row)) for id, backer, row in proposals],
            )

        return await self._read(dump)

    async def merge(self, dump: Dump, epochs: bytes) -> bool:
        def merge(db: Connection) -> bool:
            seed, new = _seed(db), dump.versions
            if _versions(db).epochs != epochs or (seed and dump.settings.get("seed", seed) != seed):
                return False
            db.executemany("INSERT OR IGNORE INTO settings VALUES (?, ?)", dump.settings.items())
            db.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?)", dump.pages.items())
            _merge_tickets(db, dump.tickets)
            _merge_members(db, dump.members)
            db.executemany(
                "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?)",
                ((key, *astuple(sighting)) for key, sighting in dump.sightings.items()),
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

        return await self._write(merge)

    async def _select(self, query: str, *values: object) -> list[Any]:
        return await self._read(lambda db: db.execute(query, values).fetchall())

    async def _change(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        await self._write(lambda db: db.executemany(query, rows))

    async def _read(self, work: Callable[[Connection], Result]) -> Result:
        return await self._database.read(lambda db: work(self._checked(db)))

    async def _write(self, work: Callable[[Connection], Result]) -> Result:
        return await self._database.write(lambda db: work(self._checked(db)))

    def _checked(self, db: Connection) -> Connection:
        """The file may have been replaced, and an empty one must not pass for an empty swarm."""
        seed = _seed(db)
        if self._seed not in (None, seed):
            raise SwarmLost(self._database.path)
        self._seed = seed
        return db


def _seed(db: Connection) -> bytes | None:
    row = db.execute("SELECT value FROM settings WHERE name = 'seed'").fetchone()
    return row[0] if row else None


def _versions(db: Connection) -> Versions:
    return Versions(*db.execute("SELECT * FROM versions").fetchone())


def _tickets(db: Connection) -> list[Ticket]:
    return list(map(_ticket, db.execute("SELECT * FROM tickets ORDER BY rowid")))


def _ticket_of(db: Connection, digest: bytes) -> Ticket | None:
    row = db.execute("SELECT * FROM tickets WHERE digest = ?", (digest,)).fetchone()
    return _ticket(row) if row else None


def _members(db: Connection) -> list[Enrolment]:
    return list(map(_enrolment, db.execute("SELECT * FROM members ORDER BY rowid")))


def _member(db: Connection, key: bytes) -> Enrolment | None:
    row = db.execute("SELECT * FROM members WHERE key = ?", (key,)).fetchone()
    return _enrolment(row) if row else None


def _sightings(db: Connection) -> dict[bytes, Sighting]:
    return {
        key: Sighting(seen, online_until, route, bool(keeper))
        for key, seen, online_until, route, keeper in db.execute("SELECT * FROM sightings")
    }


def _add(db: Connection, enrolment: Enrolment) -> Enrolment:
    spend = "UPDATE tickets SET uses_left = uses_left - 1 WHERE digest = ? AND uses_left > 0"
    if db.execute(spend, (enrolment.ticket,)).rowcount:
        db.execute(RESTAMP)  # If the ticket is now used up, it may belong on the revocation list.
    db.execute(ADD_MEMBER, _row(enrolment))
    return enrolment


def _merge_tickets(db: Connection, tickets: Sequence[Ticket]) -> None:
    db.executemany(
        """UPDATE tickets SET uses_left = min(uses_left, ?), revoked = max(revoked, ?),
        closed = max(closed, ?) WHERE digest = ?""",
        ((it.uses_left, it.revoked, it.closed, it.digest) for it in tickets),
    )
    db.executemany(ADD_TICKET, map(astuple, tickets))


def _merge_members(db: Connection, members: Sequence[Enrolment]) -> None:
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


def _ticket(row: Any) -> Ticket:
    digest, name, uses_left, expires, ephemeral, revoked, closed = row
    return Ticket(digest, name, uses_left, expires, bool(ephemeral), bool(revoked), bool(closed))


def _enrolment(row: Any) -> Enrolment:
    key, name, ticket, joined, until, revoked, recovered, version, token, confirmed, revision = row
    shelf = ShelfRecord(version, token, bool(confirmed))
    return Enrolment(
        key, name, ticket, joined, until, bool(revoked), bool(recovered), shelf, revision
    )


def _row(enrolment: Enrolment) -> tuple[Any, ...]:
    *fields, shelf, revision = astuple(enrolment)
    return *fields, *astuple(shelf), revision
