"""A versioned SQLite file whose transactions run off the event loop and are durable on return."""

import asyncio
import atexit
import errno
import shutil
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from peer.errors import TipoffError
from peer.storage.files import replacing

Result = TypeVar("Result")
# Statements with semicolons between them, or a function for what SQL cannot do.
Migration = str | Callable[[sqlite3.Connection], None]

OLDEST_SQLITE = (3, 8, 8)  # The first whose checkpoint can empty the write-ahead log.
RESTORE = "Put a backup in its place with `tipoff restore FILE`."

_blanks: dict[tuple[Migration, ...], sqlite3.Connection] = {}
_blank_lock = threading.Lock()


class StorageError(TipoffError):
    """The change was not made, and everything stored before it is intact."""


class Database:
    """The format version is the number of `migrations` applied, so only ever append to them.

    A file that is not `shared` with other processes needs one open file fewer.
    """

    def __init__(self, path: Path, migrations: Sequence[Migration], shared: bool) -> None:
        self.path = path
        self.read_only = False
        self._migrations = migrations
        self._shared = shared
        self._lock = threading.Lock()

    @classmethod
    async def open(cls, path: Path, migrations: Sequence[Migration], *, shared: bool) -> Self:
        database = cls(path, migrations, shared)
        await database._run(database._open)
        return database

    @classmethod
    async def open_in_memory(cls, path: Path, migrations: Sequence[Migration]) -> Self:
        """For a file that cannot be written, and so cannot be migrated or recovered in place."""
        database = cls(path, migrations, shared=False)
        await database._run(database._load)
        return database

    async def read(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        return await self._transaction("BEGIN", work)

    async def write(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        if self.read_only:
            raise storage_error(self.path, OSError(errno.EROFS, "it is read-only"))
        return await self._transaction("BEGIN IMMEDIATE", work)

    async def size(self) -> int:
        """In bytes. Unlike the file's, it falls when rows are deleted."""

        def measure(db: sqlite3.Connection) -> int:
            names = "page_count", "freelist_count", "page_size"
            pages, free, size = (db.execute(f"PRAGMA {it}").fetchall()[0][0] for it in names)
            return int((pages - free) * size)

        return await self.read(measure)

    async def scrub(self) -> None:
        """What has been deleted stays in the write-ahead log until this empties it."""
        await self._run(lambda: self._connection.executescript("PRAGMA wal_checkpoint(TRUNCATE)"))

    async def copy_to(self, path: Path) -> None:
        """One file, as of one moment."""

        def copy() -> None:
            with closing(sqlite3.connect(path)) as target:
                self._connection.backup(target)
                target.executescript("PRAGMA journal_mode = DELETE")

        await self._run(copy, path)

    async def close(self) -> None:
        await self._run(lambda: self._connection.close())

    async def _transaction(
        self, begin: str, work: Callable[[sqlite3.Connection], Result]
    ) -> Result:
        def transact() -> Result:
            # A restore may have put another file here. What went to the old one would be lost.
            if self._shared and self.path.stat().st_ino != self._inode:
                replaced = self._connection
                self._open()
                replaced.close()
            with self._connection:
                self._connection.execute(begin)
                result = work(self._connection)
            if not self._shared:  # A process may hold many, each with a cache of up to 2 MB.
                self._connection.execute("PRAGMA shrink_memory")
            return result

        return await self._run(transact)

    async def _run(self, work: Callable[[], Result], path: Path | None = None) -> Result:
        def locked() -> Result:
            with self._lock:
                return work()

        try:
            return await asyncio.to_thread(locked)
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise storage_error(path or self.path, error) from error

    def _open(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            # Whole or not at all, so an empty file always means that its contents were lost.
            with replacing(self.path) as new, closing(_connect(new)) as connection:
                connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
                if self._shared:
                    self._migrate(connection)
                else:
                    self._copy_blank(connection)
        inode = self.path.stat().st_ino
        connection = _connect(self.path)
        try:
            connection.execute(f"PRAGMA locking_mode = {'NORMAL' if self._shared else 'EXCLUSIVE'}")
            self._check(connection)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                "PRAGMA fullfsync = ON;"  # On macOS a plain fsync stops at the drive's cache.
            )
            self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._inode = connection, inode

    def _copy_blank(self, connection: sqlite3.Connection) -> None:
        """A process may start thousands of peers, and migrating is most of the cost of each."""
        with _blank_lock:
            if (migrations := tuple(self._migrations)) not in _blanks:
                self._migrate(blank := _connect(":memory:"))
                atexit.register(blank.close)
                _blanks[migrations] = blank
            _blanks[migrations].backup(connection)

    def _load(self) -> None:
        with TemporaryDirectory() as folder:
            for path in (self.path, *self.path.parent.glob(f"{self.path.name}-wal")):
                shutil.copyfile(path, Path(folder, path.name))
            with closing(_connect(Path(folder, self.path.name))) as copy:
                self._check(copy)
                self._migrate(copy)
                self._connection = _connect(":memory:")
                copy.backup(self._connection)

    def _check(self, connection: sqlite3.Connection) -> None:
        version = _version(connection)
        if not version:
            raise StorageError(f"{self.path} is empty, so what it held has been lost. {RESTORE}")
        if version > len(self._migrations):
            raise TipoffError(
                f"{self.path} has format {version}, and this Tipoff reads up to "
                f"{len(self._migrations)}. Upgrade Tipoff."
            )

    def _migrate(self, connection: sqlite3.Connection) -> None:
        if _version(connection) == len(self._migrations):
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Another process may have gone first.
            for migration in self._migrations[_version(connection) :]:
                if isinstance(migration, str):
                    execute_all(connection, migration)
                else:
                    migration(connection)
            connection.execute(f"PRAGMA user_version = {len(self._migrations)}")


def execute_all(connection: sqlite3.Connection, statements: str) -> None:
    """Unlike `executescript`, it stays inside the transaction."""
    for statement in statements.split(";"):
        connection.execute(statement)


def storage_error(path: Path, error: sqlite3.DatabaseError | OSError) -> StorageError:
    if isinstance(error, OSError):
        code, said = errno.errorcode.get(error.errno or 0, ""), error.strerror
    else:
        code, said = getattr(error, "sqlite_errorname", ""), str(error)
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return StorageError(f"{path} is damaged ({said}). {RESTORE}")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StorageError(f"Another program is holding {path}. Close it, and try again.")
    if code in ("SQLITE_FULL", "ENOSPC", "EDQUOT") or _is_full(path):
        return StorageError(f"Cannot write {path}: the disk is full. Make room, and try again.")
    return StorageError(f"Cannot use {path}: {said}. Check that it is there and can be written.")


def _is_full(path: Path) -> bool:
    """SQLite reports some writes to a full disk as plain I/O errors."""
    with suppress(OSError):
        disk = shutil.disk_usage(path.parent)
        return disk.total > 0 and disk.free < 64 * 1024
    return False


def _connect(path: Path | str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise TipoffError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Tipoff needs "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or later. Use a newer Python."
        )
    return sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)


def _version(connection: sqlite3.Connection) -> int:
    with closing(connection.execute("PRAGMA user_version")) as cursor:
        return int(cursor.fetchone()[0])
