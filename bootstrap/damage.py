"""Moves a damaged SQLite store out of the way of a restore."""

import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from bootstrap.sqlite import FILE
from peer.storage.database import StorageError

# The file goes first. Left without its journal, it might pass for a sound but older store.
SUFFIXES = ("", "-wal", "-shm")


def set_aside_if_damaged(folder: Path) -> Path | None:
    """Returns where it went. A journal whose file was deleted goes too, and is not reported."""
    path = folder / FILE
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
