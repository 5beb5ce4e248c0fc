"""The chores that follow each change to the log, and each piece of news from the tracker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from peer.storage.database import StorageError
from peer.tasks import wait_for_event

logger = logging.getLogger(__name__)

# With the tracker away there is no news, but verdicts still expire and keepers still come back.
LONGEST_SECONDS = 30

Chore = Callable[[], Awaitable[object]]


class Upkeep:
    def __init__(self) -> None:
        self.chores: list[Chore] = []
        self._due = asyncio.Event()

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> NoReturn:
        """A chore that fails holds up no other, and is tried again in the next round."""
        while True:
            await wait_for_event(self._due, LONGEST_SECONDS)
            self._due.clear()
            for chore in self.chores:
                try:
                    await chore()
                except StorageError:
                    pass  # The member hears of it from the next command that writes.
                except Exception:
                    logger.exception("A background chore failed")
