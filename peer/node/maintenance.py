"""A peer's background work, apart from announcing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn

from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore
from peer.tasks import wait_for_event

logger = logging.getLogger(__name__)

# With the tracker away nothing wakes the jobs, but verdicts still expire and keepers come back.
ROUND_SECONDS = 30
# Checkpoints come a second apart at first, when there is most to lose, and slow down to this.
CHECKPOINT_SECONDS = 300

Job = Callable[[], Awaitable[object]]


class Maintenance:
    """Runs its jobs after each change to the log, and after each reply from the tracker."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self._due = asyncio.Event()

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> NoReturn:
        """A job that fails holds up no other, and is tried again in the next round."""
        while True:
            await wait_for_event(self._due, ROUND_SECONDS)
            self._due.clear()
            for job in self.jobs:
                try:
                    await job()
                except StorageError:
                    pass  # The member hears of it from the next command that writes.
                except Exception:
                    logger.exception("A background job failed")


class Checkpointer:
    """Saves what a peer has learned of other members. Losing the last of it costs only asks."""

    def __init__(self, store: RatingStore, checkpoints: Callable[[], Mapping[str, bytes]]) -> None:
        self._store = store
        self._checkpoints = checkpoints
        self._unsaved = asyncio.Event()

    def mark_changed(self) -> None:
        self._unsaved.set()

    async def save(self) -> None:
        if not self._unsaved.is_set() or self._store.read_only:
            return
        self._unsaved.clear()
        saved = False
        try:
            await self._store.save_checkpoints(self._checkpoints())
            saved = True
        except Exception as error:
            logger.warning("What was learned of other members is not saved: %s", error)
        finally:
            if not saved:
                self.mark_changed()

    async def run(self) -> None:
        delay = 1
        while await self._unsaved.wait():
            await asyncio.sleep(delay)
            await self.save()
            delay = min(8 * delay, CHECKPOINT_SECONDS)
