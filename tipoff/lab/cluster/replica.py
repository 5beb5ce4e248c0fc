"""A container that hosts one test peer, and outlasts its controller."""

import asyncio
import logging
import time
from random import Random

from peer.errors import TipoffError
from tipoff.lab.cluster.client import NoCluster
from tipoff.lab.cluster.orders import Assignment
from tipoff.lab.cluster.volume import Volume
from tipoff.lab.cluster.worker import Worker

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 4


async def serve_as_replica(volume: Volume, name: str, url: str, attack: str | None) -> None:
    """Returns only when a liar is dismissed."""
    with volume.claim("liar" if attack else "peer", name) as slot:
        logger.info("This replica is %s", slot.folder.name)
        assignment = Assignment(url, str(slot.folder), [slot.number], attack, replica=True)
        async with Worker(assignment) as worker:
            await _keep_attending(worker, url)
        logger.info("Dismissed")


async def _keep_attending(worker: Worker, url: str) -> None:
    rng, wait, reported = Random(), FIRST_RETRY_SECONDS, None
    while True:
        began, trouble = time.monotonic(), None
        try:
            await worker.attend()
        except NoCluster:
            trouble = f"Waiting for the dashboard at {url}"
        except TipoffError as error:
            trouble = str(error)
        if worker.dismissed:
            return
        if trouble and trouble != reported:
            logger.warning("%s", trouble)
        reported = trouble
        if time.monotonic() - began > LONGEST_RETRY_SECONDS:
            wait = FIRST_RETRY_SECONDS
        await asyncio.sleep(wait * rng.uniform(0.5, 1))
        wait = min(wait * 2, LONGEST_RETRY_SECONDS)
