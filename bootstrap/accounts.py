"""Who may sign in to the hosted pages: accounts, their devices, and links that add a device.

The tracker and the owner's commands share the file. It holds only hashes of cookies and links.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal

from msgspec import Struct

from peer.protocol.identity import fingerprint
from peer.storage.database import Database

FILE = "accounts.db"
# It names the account's folder.
ID_PATTERN = "[0-9a-f]{16}"
# The one account that is no member's, and has no home.
ORGANISER = "organiser"
# Signing in on one more signs out the one that has gone unused for longest.
DEVICES = 10
# A browser that did not get the answer may use its link again for this long.
RETRY_SECONDS = 600

MIGRATIONS = (
    """
    CREATE TABLE site (url TEXT NOT NULL);
    CREATE TABLE accounts (
        id TEXT PRIMARY KEY, key BLOB NOT NULL, revoked REAL, deleted INTEGER NOT NULL
    );
    CREATE TABLE devices (
        digest BLOB PRIMARY KEY, account TEXT NOT NULL, label TEXT NOT NULL,
        added REAL NOT NULL, used REAL, link BLOB NOT NULL
    );
    CREATE TABLE links (
        digest BLOB PRIMARY KEY, purpose TEXT NOT NULL, account TEXT NOT NULL,
        expires REAL, claim BLOB
    )
    """,
)

# To become a member, to sign in one more device, or to take a home to another computer.
Purpose = Literal["join", "device", "move"]


class HostedAccount(Struct, frozen=True):
    id: str
    key: bytes  # The member's.
    revoked: float | None  # When the host saw that the membership had ended.
    deleted: int  # 1 once its home is gone. The row stays, so that no backup brings that back.


class Device(Struct, frozen=True):
    """A browser that is signed in."""

    digest: bytes  # Of its cookie.
    account: str
    label: str
    added: float
    used: float | None
    link: bytes  # The digest of the one that signed it in.

    @property
    def id(self) -> str:
        return fingerprint(self.digest)


class WebLink(Struct, frozen=True):
    digest: bytes  # Of its code. For a link that joins, this is also its invite's digest.
    purpose: Purpose
    account: str
    expires: float | None
    claim: bytes | None  # Names the browser that has used it.


class Accounts:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def url(self) -> str | None:
        """Where the pages are, if the tracker was last started with them."""
        return next((url for (url,) in await self._rows("SELECT url FROM site")), None)

    async def set_url(self, url: str | None) -> None:
        def store(db: Connection) -> None:
            db.execute("DELETE FROM site")
            db.executemany("INSERT INTO site VALUES (?)", [(url,)] * bool(url))

        await self.database.write(store)

    async def all(self) -> list[HostedAccount]:
        """Those whose homes are here."""
        rows = await self._rows("SELECT * FROM accounts WHERE NOT deleted")
        return [HostedAccount(*row) for row in rows]

    async def deleted(self) -> list[str]:
        return [it for (it,) in await self._rows("SELECT id FROM accounts WHERE deleted")]

    async def get(self, account: str) -> HostedAccount | None:
        rows = await self._rows("SELECT * FROM accounts WHERE id = ?", account)
        return HostedAccount(*rows[0]) if rows else None

    async def put(self, account: str, key: bytes) -> None:
        """No session outlasts the key that it was for."""

        def store(db: Connection) -> None:
            db.execute("REPLACE INTO accounts VALUES (?, ?, NULL, 0)", (account, key))
            _sign_out_everywhere(db, account)

        await self.database.write(store)

    async def revoke(self, account: HostedAccount, now: float) -> None:
        """End its sessions, unless it has been given another key meanwhile."""

        def store(db: Connection) -> None:
            query = "UPDATE accounts SET revoked = ? WHERE id = ? AND key = ?"
            if db.execute(query, (now, account.id, account.key)).rowcount:
                _sign_out_everywhere(db, account.id)

        await self.database.write(store)

    async def delete(self, account: str) -> None:
        def store(db: Connection) -> None:
            db.execute("UPDATE accounts SET deleted = 1 WHERE id = ?", (account,))
            for table in ("devices", "links"):
                db.execute(f"DELETE FROM {table} WHERE account = ?", (account,))

        await self.database.write(store)

    async def add_link(
        self, purpose: Purpose, account: str, expires: float | None, secret: bytes = b""
    ) -> str:
        """Returns its code. It replaces the account's last link for this purpose."""
        secret = secret or secrets.token_bytes(16)

        def store(db: Connection) -> None:
            db.execute("DELETE FROM links WHERE account = ? AND purpose = ?", (account, purpose))
            row = sha256(secret).digest(), purpose, account, expires
            db.execute("INSERT INTO links VALUES (?, ?, ?, ?, NULL)", row)

        await self.database.write(store)
        return secret.hex()

    async def link(self, secret: bytes, now: float) -> WebLink | None:
        query = "SELECT * FROM links WHERE digest = ? AND coalesce(expires > ?, 1)"
        rows = await self._rows(query, sha256(secret).digest(), now)
        return WebLink(*rows[0]) if rows else None

    async def joining(self) -> dict[bytes, str]:
        """For each invite that has a link, the account that it leads to."""
        return dict(await self._rows("SELECT digest, account FROM links WHERE purpose = 'join'"))

    async def claim(self, link: WebLink, claim: bytes) -> bool:
        """Only one browser gets a link, however many try at once."""
        query = "UPDATE links SET claim = ?1 WHERE digest = ?2 AND coalesce(claim = ?1, 1)"
        return await self.database.write(
            lambda db: db.execute(query, (claim, link.digest)).rowcount > 0
        )

    async def sign_in(self, link: WebLink, label: str, now: float) -> str | None:
        """Returns the cookie, or None if the link has been cancelled meanwhile."""
        cookie = secrets.token_urlsafe(32)

        def store(db: Connection) -> str | None:
            query = "UPDATE links SET expires = min(coalesce(expires, ?1), ?1) WHERE digest = ?2"
            if not db.execute(query, (now + RETRY_SECONDS, link.digest)).rowcount:
                return None
            db.execute("DELETE FROM devices WHERE link = ?", (link.digest,))
            db.execute(
                """DELETE FROM devices WHERE digest IN (
                    SELECT digest FROM devices WHERE account = ?
                    ORDER BY coalesce(used, added) DESC LIMIT -1 OFFSET ?
                )""",
                (link.account, DEVICES - 1),
            )
            row = _digest(cookie), link.account, label, now, link.digest
            db.execute("INSERT INTO devices VALUES (?, ?, ?, ?, NULL, ?)", row)
            return cookie

        return await self.database.write(store)

    async def device(self, cookie: str) -> Device | None:
        rows = await self._rows("SELECT * FROM devices WHERE digest = ?", _digest(cookie))
        return Device(*rows[0]) if rows else None

    async def devices(self, account: str) -> list[Device]:
        rows = await self._rows("SELECT * FROM devices WHERE account = ? ORDER BY added", account)
        return [Device(*row) for row in rows]

    async def note_use(self, device: Device, now: float) -> None:
        """Its cookie has arrived, so its link is spent for good."""

        def store(db: Connection) -> None:
            db.execute("UPDATE devices SET used = ? WHERE digest = ?", (now, device.digest))
            db.execute("DELETE FROM links WHERE digest = ?", (device.link,))

        await self.database.write(store)

    async def sign_out(self, device: Device) -> None:
        """Whoever has the device may have made a link with it, so those end too."""

        def store(db: Connection) -> None:
            db.execute("DELETE FROM devices WHERE digest = ?", (device.digest,))
            db.execute("DELETE FROM links WHERE digest = ?", (device.link,))
            _cancel_own_links(db, device.account)

        await self.database.write(store)

    async def expire(self, now: float, unused_since: float) -> None:
        def store(db: Connection) -> None:
            db.execute("DELETE FROM links WHERE expires <= ?", (now,))
            db.execute("DELETE FROM devices WHERE coalesce(used, added) < ?", (unused_since,))

        await self.database.write(store)

    async def merge(self, backup: "Accounts") -> None:
        """Add the accounts that are missing here. What has ended since the backup stays ended."""
        url = await backup._rows("SELECT * FROM site")
        tables = {
            table: await backup._rows(f"SELECT {owner}, * FROM {table}")
            for table, owner in (("accounts", "id"), ("devices", "account"), ("links", "account"))
        }

        def store(db: Connection) -> None:
            known = {it for (it,) in db.execute("SELECT id FROM accounts")}
            if known or db.execute("SELECT 1 FROM devices").fetchall():
                known.add(ORGANISER)
            for table, rows in tables.items():
                for account, *row in rows:
                    if account not in known:
                        places = ", ".join("?" * len(row))
                        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({places})", row)
            db.executemany("INSERT INTO site SELECT ? WHERE NOT EXISTS (SELECT 1 FROM site)", url)

        await self.database.write(store)

    async def _rows(self, query: str, *values: object) -> list[Any]:
        return await self.database.read(lambda db: db.execute(query, values).fetchall())


def has_accounts(folder: Path) -> bool:
    return (folder / FILE).exists()


@asynccontextmanager
async def open_accounts(folder: Path, name: str = FILE) -> AsyncIterator[Accounts]:
    """`folder` is the tracker's part of a home."""
    database = await Database.open(folder / name, MIGRATIONS, shared=True)
    try:
        yield Accounts(database)
    finally:
        await database.close()


def new_account_id() -> str:
    return secrets.token_hex(8)


def _digest(cookie: str) -> bytes:
    return sha256(cookie.encode(errors="replace")).digest()


def _sign_out_everywhere(db: Connection, account: str) -> None:
    db.execute("DELETE FROM devices WHERE account = ?", (account,))
    _cancel_own_links(db, account)


def _cancel_own_links(db: Connection, account: str) -> None:
    db.execute("DELETE FROM links WHERE account = ? AND purpose != 'join'", (account,))
