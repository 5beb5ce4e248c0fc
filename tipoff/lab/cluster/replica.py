"""A container that hosts one test peer, and the folder that all the containers share.

swarms/DIGEST/    a home for each world ever run: the tracker's store, and the guest's peer
current           a link to the one in use, which is every container's TIPOFF_HOME
replicas/peer-N/  the keys and logs of whichever container holds that slot; likewise liar-N
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain, count
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from peer.errors import TipoffError
from peer.storage.home import Home
from tipoff.lab.cluster.client import NoCluster
from tipoff.lab.cluster.messages import Assignment
from tipoff.lab.cluster.worker import Worker
from tipoff.lab.worlds import World

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 4


class Slot(NamedTuple):
    number: int
    folder: Path


@dataclass(frozen=True)
class Volume:
    root: Path

    @property
    def current(self) -> Home:
        return Home(self.root / "current")

    def home_of(self, world: World) -> Home:
        """Logs mean nothing under other products or tastes, so each world has its own swarm."""
        contents = [world.catalogue.columns, [sorted(likes) for likes in world.likes]]
        return Home(self.root / "swarms" / sha256(msgspec.json.encode(contents)).hexdigest()[:12])

    def make_current(self, home: Home) -> None:
        link = self.root / "current.new"
        link.unlink(missing_ok=True)
        link.symlink_to(home.root.relative_to(self.root), target_is_directory=True)
        link.replace(self.current.root)

    @contextmanager
    def claim(self, kind: str, owner: str) -> Iterator[Slot]:
        """The slot that `owner` last held if it is free, or else the lowest free one.

        The kernel releases the lock when its holder dies, however it dies.
        """
        replicas = self.root / "replicas"
        held = (
            int(path.parent.name.removeprefix(f"{kind}-"))
            for path in replicas.glob(f"{kind}-*/owner")
            if path.read_text() == owner
        )
        for number in chain(sorted(held), count()):
            folder = replicas / f"{kind}-{number}"
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / "lock", blocking=False)
            with suppress(Timeout):
                lock.acquire()
                break
        try:
            (folder / "owner").write_text(owner)
            yield Slot(number, folder)
        finally:
            lock.release()


async def serve_as_replica(volume: Volume, name: str, url: str, attack: str | None) -> None:
    """Returns only when a liar is dismissed."""
    with volume.claim("liar" if attack else "peer", name) as slot:
        logger.info("This replica is %s", slot.folder.name)
        assignment = Assignment(url, str(slot.folder), [slot.number], attack, replica=True)
        async with Worker(assignment) as worker:
            await _keep_connecting(worker, url)
        logger.info("Dismissed")


async def _keep_connecting(worker: Worker, url: str) -> None:
    rng, wait, reported = Random(), FIRST_RETRY_SECONDS, None
    while True:
        began, problem = time.monotonic(), None
        try:
            await worker.connect()
        except NoCluster:
            problem = f"Waiting for the dashboard at {url}"
        except TipoffError as error:
            problem = str(error)
        if worker.dismissed:
            return
        if problem and problem != reported:
            logger.warning("%s", problem)
        reported = problem
        if time.monotonic() - began > LONGEST_RETRY_SECONDS:
            wait = FIRST_RETRY_SECONDS
        await asyncio.sleep(wait * rng.uniform(0.5, 1))
        wait = min(wait * 2, LONGEST_RETRY_SECONDS)
