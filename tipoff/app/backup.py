"""A home's backup: one zip file, with each log, the tracker's swarm and its hosted members."""

import asyncio
import io
import os
import re
import shutil
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp
from typing import IO

from bootstrap import accounts
from bootstrap import backup as swarm_backup
from bootstrap.admin import open_admin
from bootstrap.store import uses_shared_store
from bootstrap.store.sqlite import FILE as TRACKER_FILE
from bootstrap.store.sqlite import set_aside_if_damaged
from peer.errors import TipoffError
from peer.node import NotJoined
from peer.protocol.identity import fingerprint
from peer.storage.database import Database, StorageError, storage_error
from peer.storage.files import replacing
from peer.storage.formats import MIGRATIONS
from peer.storage.home import Home
from peer.storage.rating_store import FILE, RatingStore
from tipoff.app.hosting import OFFLINE, has_peer, locked
from tipoff.app.ipc import open_service
from tipoff.app.service import Call, Service
from tipoff.app.swarm import GetStatus

COMMENT = b"Tipoff backup 1"
SWARM = "tracker/swarm.msgpack"
OWN_LOG = f"peer/{FILE}"
KEEPER_LOG = f"tracker/keeper/peer/{FILE}"
ACCOUNTS = f"tracker/{accounts.FILE}"
HOSTED_LOG = re.compile(f"tracker/hosted/({accounts.ID_PATTERN})/{OWN_LOG}")


@dataclass
class BackupContents:
    swarm: str | None = None  # Its fingerprint, if the home has a tracker.
    logs: list[str] = field(default_factory=list)  # By their paths within the home.
    hosted: int = 0  # Members' homes.
    left_out: list[str] = field(default_factory=list)  # Why each hosted log that is missing is.


@dataclass
class RestoredHome:
    swarm: swarm_backup.RestoredSwarm | None = None
    logs: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  # Backups of the logs that were replaced.
    hosted: int = 0


class SnapshotLog(Call[str], frozen=True):
    """Copy the log, beside itself, and return the copy's path. The caller deletes it."""

    path = "backup.snapshot"

    async def run(self, service: Service) -> str:
        database = service.node.store.database
        folder = None if database.read_only else database.path.parent
        try:
            descriptor, name = mkstemp(".partial", "snapshot-", folder)
        except OSError as error:
            raise storage_error(database.path, error) from None
        os.close(descriptor)
        try:
            await database.copy_to(Path(name))
        except BaseException:
            await asyncio.to_thread(Path(name).unlink)
            raise
        return name


async def back_up(home: Home, store_url: str | None, target: IO[bytes]) -> BackupContents:
    """It works while the tracker and the peer run."""
    _require_store(home, store_url, "")
    contents = BackupContents()
    with _archive(target) as archive:
        if store_url or (home.tracker / TRACKER_FILE).exists():
            async with open_admin(home.tracker, store_url) as admin:
                archive.writestr(SWARM, await swarm_backup.snapshot(admin))
                contents.swarm = fingerprint(admin.identity.swarm)
        for each in (home, home.keeper, *home.inactive_homes()):
            with suppress(NotJoined):
                contents.logs.append(await _add_log(archive, home, each))
        for account in await _add_accounts(archive, home):
            try:
                await _add_log(archive, home, home.hosted(account.id))
                contents.hosted += 1
            except TipoffError as error:  # One damaged log must not cost all the rest their backup.
                why = f"{home.hosted(account.id).root} has no log." * isinstance(error, NotJoined)
                contents.left_out.append(why or str(error))
    if not (contents.swarm or contents.logs):
        raise TipoffError(f"{home.root} has no log and no swarm to back up. Check --home.")
    return contents


def packed_log(log: Path) -> bytes:
    """A backup of a home that has only this log."""
    with _archive(packed := io.BytesIO()) as archive:
        archive.write(log, OWN_LOG)
    return packed.getvalue()


@contextmanager
def unpacked(source: Path, name: str) -> Iterator[dict[str, Path]]:
    """A backup's files, by their paths within a home. A bare log.db is a backup too."""
    with TemporaryDirectory(prefix="tipoff-restore-") as folder:
        try:
            if zipfile.is_zipfile(source):
                files = _extract(source, Path(folder), name)
            else:
                files = {OWN_LOG: Path(shutil.copyfile(source, Path(folder, FILE)))}
                if (recent := source.with_name(f"{source.name}-wal")).exists():
                    shutil.copyfile(recent, Path(folder, f"{FILE}-wal"))
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
            raise _not_a_backup(name) from None
        except OSError as error:
            raise TipoffError(f"Cannot read {name}: {error.strerror}.") from None
        yield files


async def check(
    home: Home, store_url: str | None, files: dict[str, Path], name: str, replace_logs: bool
) -> tuple[dict[str, Home], list[str]]:
    """Where each log that is to be restored will go, and the logs that are left as they are.

    Restoring a swarm must not undo its owner's later ratings, so a log that works then stays
    unless `replace_logs` is set. Raises if the backup cannot be used.
    """
    if SWARM in files:
        _require_store(home, store_url, " To move the swarm into SQLite, use another --home.")
    elif files.keys() <= {KEEPER_LOG}:
        raise TipoffError(f"{name} holds no swarm and no member's log. Nothing has changed.")
    places, kept = await _hosted_places(home, files, name), []
    for path, file in files.items():
        if path in (SWARM, ACCOUNTS) or HOSTED_LOG.fullmatch(path):
            continue
        swarm = await _swarm_of_backup(file, name)
        if path == KEEPER_LOG:
            place = home.keeper
        elif await _swarm_of(home) == swarm or (path == OWN_LOG and not await _swarm_of(home)):
            place = home
        else:
            place = home.inactive(swarm)
        wanted = path != KEEPER_LOG and (replace_logs or SWARM not in files)
        if wanted or not await _swarm_of(place):
            places[path] = place
        elif path != KEEPER_LOG:  # A keeper has no ratings.
            kept.append(path)
    return places, kept


async def restore(
    home: Home, store_url: str | None, files: dict[str, Path], places: dict[str, Home]
) -> RestoredHome:
    """No peer may be running in any of the `places`."""
    restored = RestoredHome()
    async with AsyncExitStack() as stack:
        for place in places.values():
            await stack.enter_async_context(locked(place))
        if SWARM in files:
            data = files[SWARM].read_bytes()
            restored.swarm = await swarm_backup.restore(home.tracker, store_url, data)
        for path, place in places.items():
            try:
                if earlier := await _replace_log(place.peer / FILE, files[path]):
                    restored.set_aside.append(str(earlier))
            except OSError as error:
                raise storage_error(place.peer / FILE, error) from None
            if HOSTED_LOG.fullmatch(path):
                restored.hosted += 1
            else:
                restored.logs.append((place.peer / FILE).relative_to(home.root).as_posix())
        if ACCOUNTS in files:
            await asyncio.to_thread(set_aside_if_damaged, home.tracker, accounts.FILE)
            async with (
                accounts.open_accounts(home.tracker) as present,
                accounts.open_accounts(files[ACCOUNTS].parent, FILE) as backed_up,
            ):
                await present.merge(backed_up)
    return restored


def _archive(target: IO[bytes]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    archive.comment = COMMENT
    return archive


async def _add_log(archive: zipfile.ZipFile, home: Home, place: Home) -> str:
    async with open_service(place, OFFLINE) as service:
        snapshot = Path(await service.call(SnapshotLog()))
    try:
        name = (place.peer / FILE).relative_to(home.root).as_posix()
        await asyncio.to_thread(archive.write, snapshot, name)
    finally:
        await asyncio.to_thread(snapshot.unlink)
    return name


async def _add_accounts(archive: zipfile.ZipFile, home: Home) -> list[accounts.HostedAccount]:
    if not accounts.has_accounts(home.tracker):
        return []
    async with accounts.open_accounts(home.tracker) as present:
        with TemporaryDirectory() as folder:
            await present.database.copy_to(copy := Path(folder, accounts.FILE))
            archive.write(copy, ACCOUNTS)
        return await present.all()


async def _hosted_places(home: Home, files: dict[str, Path], name: str) -> dict[str, Home]:
    """A hosted log is its member's, so one that works stays, and one that was deleted stays so."""
    if ACCOUNTS not in files:
        return {}
    try:
        async with accounts.open_accounts(files[ACCOUNTS].parent, FILE) as backed_up:
            await backed_up.all()
    except StorageError:
        raise _not_a_backup(name) from None
    deleted, places = [], {}
    if accounts.has_accounts(home.tracker):
        with suppress(StorageError):
            async with accounts.open_accounts(home.tracker) as present:
                deleted = await present.deleted()
    for path, file in files.items():
        found = HOSTED_LOG.fullmatch(path)
        if found and found[1] not in deleted and not await _swarm_of(home.hosted(found[1])):
            await _swarm_of_backup(file, name)
            places[path] = home.hosted(found[1])
    return places


def _require_store(home: Home, store_url: str | None, otherwise: str) -> None:
    if not store_url and uses_shared_store(home.tracker):
        raise TipoffError(
            f"The tracker of {home.root} keeps its swarm in Valkey or Redis. "
            f"Add --store URL, as for `tipoff tracker`.{otherwise}"
        )


def _extract(source: Path, folder: Path, name: str) -> dict[str, Path]:
    with zipfile.ZipFile(source) as archive:
        if archive.comment != COMMENT:
            if archive.comment.startswith(COMMENT[:-1]):
                raise TipoffError(f"{name} is from a newer Tipoff. Upgrade, then restore.")
            raise _not_a_backup(name)
        files = {}
        # The names only say what each file is. None is used as a path to write to.
        for number, path in enumerate(archive.namelist()):
            files[path] = folder / str(number) / FILE
            files[path].parent.mkdir()
            with archive.open(path) as packed, files[path].open("wb") as file:
                shutil.copyfileobj(packed, file)
        return files


async def _swarm_of_backup(file: Path, name: str) -> str:
    try:
        log = await RatingStore.open(file.parent)
    except (StorageError, sqlite3.Error):
        raise _not_a_backup(name) from None
    try:
        intact = await log.is_intact()
    finally:
        await log.database.close()
    if not intact or "account" not in log.state:
        raise _not_a_backup(name)
    return fingerprint(log.state["account"].swarm)


async def _swarm_of(home: Home) -> str | None:
    """None if it has no log that can be used."""
    with suppress(NotJoined, StorageError):
        if has_peer(home):
            async with open_service(home, OFFLINE) as service:
                return (await service.call(GetStatus())).swarm
    return None


async def _replace_log(log: Path, backup: Path) -> Path | None:
    """Returns where the log that was there has been kept. There is a whole log at every moment."""
    earlier, recent = None, log.with_name(f"{FILE}-wal")
    with replacing(log) as new:
        await asyncio.to_thread(shutil.copyfile, backup, new)
        if await asyncio.to_thread(log.exists):
            with suppress(StorageError):  # Closing it brings in its write-ahead log.
                await (await Database.open(log, MIGRATIONS, shared=False)).close()
            earlier = _unused(log.with_name(time.strftime("log-before-%Y%m%d-%H%M%S.db")))
            with replacing(earlier) as copy:
                await asyncio.to_thread(shutil.copyfile, log, copy)
            with suppress(FileNotFoundError):
                recent.rename(f"{earlier}-wal")
        recent.unlink(missing_ok=True)  # SQLite would apply it to the new file.
    return earlier


def _unused(path: Path) -> Path:
    while path.exists():
        path = path.with_stem(f"{path.stem}+")
    return path


def _not_a_backup(name: str) -> TipoffError:
    return TipoffError(
        f"{name} is damaged, or is not a backup. Give a file that `tipoff backup` made, or a "
        "log.db. Nothing has changed."
    )
