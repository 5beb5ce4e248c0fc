"""Saves what a peer has learned of other members. Losing the last of it costs only some asks."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from peer.storage.rating_store import RatingStore

logger = logging.getLogger(__name__)

# Saves come a second apart at first, when there is most to lose, and slow down to this.
LONGEST_SECONDS = 60


class Memory:
    def __init__(self, store: RatingStore, checkpoints: Callable[[], Mapping[str, bytes]]) -> None:
        self._store = store
        self._checkpoints = checkpoints
        self._unsaved = asyncio.Event()

    def touch(self) -> None:
        self._unsaved.set()

    async def save(self) -> None:
        if not self._unsaved.is_set() or self._store.database.read_only:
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
                self.touch()

    async def run(self) -> None:
        delay = 1
        while await self._unsaved.wait():
            await asyncio.sleep(delay)
            await self.save()
            delay = min(4 * delay, LONGEST_SECONDS)
