"""Chooses the store, and opens it."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from bootstrap.admin import Admin
from bootstrap.sqlite import FILE, SqliteStore
from bootstrap.store import NoSwarm, Store
from peer.errors import TipoffError
from peer.protocol.identity import fingerprint
from peer.storage.files import write_atomically

logger = logging.getLogger(__name__)


async def open_store(
    folder: Path, url: str | None = None, *, create: bool = False, seconds: float | None = None
) -> Store:
    """`seconds` is how long a server may take over one operation, if not the usual."""
    if url:
        if find_spec("redis") is None:
            raise TipoffError(
                "--store needs the Valkey client. In the clone, run: pip install '.[valkey]'"
            )
        from bootstrap.valkey import ValkeyStore

        return await ValkeyStore.open(url, create=create, seconds=seconds)
    if not create and not (folder / FILE).exists():
        raise NoSwarm(
            f"No tracker keeps its swarm in {folder.parent}. "
            "Run this on the tracker's machine, with the tracker's --home."
        )
    return await SqliteStore.open(folder)


@asynccontextmanager
async def open_admin(
    folder: Path, url: str | None = None, *, create: bool = False
) -> AsyncIterator[Admin]:
    """With `create`, a swarm is created if need be, but never in place of one that is lost."""
    earlier = _remembered_swarm(folder, url)
    fix = f"Run `tipoff restore FILE`, or move {folder} aside to found a new swarm."
    if not url and (path := folder / FILE).is_file() and not path.stat().st_size:
        raise NoSwarm(f"{path} is empty, so its swarm is lost. {fix}")
    async with AsyncExitStack() as stack:
        try:
            store = await open_store(folder, url, create=create and not earlier)
            stack.push_async_callback(store.close)
            admin = await Admin.open(store, create=create and not earlier)
        except NoSwarm:
            if not earlier:
                raise
            where = "The store" if url else folder / FILE
            raise NoSwarm(f"{where} has lost the swarm {earlier}. {fix}") from None
        if create and earlier != (swarm := fingerprint(admin.identity.swarm)):
            if earlier:
                logger.warning("The store holds the swarm %s, and held %s before", swarm, earlier)
            remember_swarm(folder, url, admin.identity.swarm)
        yield admin


def remember_swarm(folder: Path, url: str | None, swarm: bytes) -> None:
    """Beside the store, so that a store that has been emptied is told from a new one."""
    with suppress(OSError):  # A replica needs no disk.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_marker(folder, url), fingerprint(swarm).encode())


def _remembered_swarm(folder: Path, url: str | None) -> str | None:
    with suppress(OSError, ValueError, ImportError):  # Opening the store will name a bad URL.
        return _marker(folder, url).read_text().strip()
    return None


def _marker(folder: Path, url: str | None) -> Path:
    if not url:
        return folder / "swarm"
    from bootstrap.valkey.connection import location

    return folder / f"swarm-{sha256(location(url).encode()).hexdigest()[:12]}"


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
