"""Chooses the store, and opens it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from bootstrap.office import Office
from bootstrap.sqlite import FILE, SqliteStore
from bootstrap.store import NoSwarm, Store
from peer.errors import TipoffError


async def open_store(folder: Path, url: str | None = None, *, create: bool = False) -> Store:
    if url:
        if find_spec("redis") is None:
            raise TipoffError(
                "--store needs the Valkey client. In the clone, run: pip install '.[valkey]'"
            )
        from bootstrap.valkey import ValkeyStore

        return await ValkeyStore.open(url, create=create)
    if not create and not (folder / FILE).exists():
        raise NoSwarm(
            f"No tracker keeps its swarm in {folder.parent}. "
            "Run this on the tracker's machine, with the tracker's --home."
        )
    return await SqliteStore.open(folder)


@asynccontextmanager
async def open_office(
    folder: Path, url: str | None = None, *, found: bool = False
) -> AsyncIterator[Office]:
    """With `found`, the store and its swarm are created if need be."""
    store = await open_store(folder, url, create=found)
    try:
        yield await Office.open(store, found=found)
    finally:
        await store.close()


@contextmanager
def sole_tracker(folder: Path) -> Iterator[None]:
    """Two trackers on one SQLite file would each sample only their own half of the swarm."""
    lock = FileLock(folder / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise TipoffError(
            f"A tracker is already running from {folder.parent}. Stop it, give this one its own "
            "--home, or share a swarm with --store redis://..."
        ) from None
    try:
        yield
    finally:
        lock.release()
