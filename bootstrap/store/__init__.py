"""Chooses the store, opens it, and notes beside it which swarm it held."""

from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from bootstrap.store.base import NoSwarm, Store
from bootstrap.store.sqlite import FILE, SqliteStore
from peer.errors import TipoffError
from peer.protocol.identity import fingerprint
from peer.storage.files import write_atomically


async def open_store(
    folder: Path, url: str | None = None, *, create: bool = False, seconds: float | None = None
) -> Store:
    """`seconds` is how long a server may take over one operation, if not the usual."""
    if url:
        if find_spec("redis") is None:
            raise TipoffError(
                "--store needs the Valkey client. In the clone, run: pip install '.[valkey]'"
            )
        from bootstrap.store.valkey import ValkeyStore

        return await ValkeyStore.open(url, create=create, seconds=seconds)
    if not create and not (folder / FILE).exists():
        raise NoSwarm(
            f"No tracker keeps its swarm in {folder.parent}. "
            "Run this on the tracker's machine, with the tracker's --home."
        )
    return await SqliteStore.open(folder)


def remember_swarm(folder: Path, url: str | None, swarm: bytes) -> None:
    """Beside the store, so that a store that has been emptied is told from a new one."""
    with suppress(OSError):  # A replica needs no disk.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_marker(folder, url), fingerprint(swarm).encode())


def remembered_swarm(folder: Path, url: str | None) -> str | None:
    with suppress(OSError, ValueError, ImportError):  # Opening the store will name a bad URL.
        return _marker(folder, url).read_text().strip()
    return None


def uses_shared_store(folder: Path) -> bool:
    """Whether this folder's tracker has only ever been run with `--store`."""
    return any(folder.glob("swarm-*")) and not (folder / "swarm").exists()


def _marker(folder: Path, url: str | None) -> Path:
    if not url:
        return folder / "swarm"
    from bootstrap.store.valkey_client import location

    return folder / f"swarm-{sha256(location(url).encode()).hexdigest()[:12]}"


def lock_store(folder: Path) -> AbstractContextManager[object]:
    """Two trackers on one SQLite file would each sample only their own half of the swarm."""
    try:
        return FileLock(folder / "lock", blocking=False).acquire()
    except Timeout:
        raise TipoffError(
            f"A tracker is already running from {folder.parent}. Stop it, give this one its own "
            "--home, or share a swarm with --store redis://..."
        ) from None
