"""Background tasks that end with their owner, and timeouts."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Future[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def close(self) -> None:
        # A task that has not begun would drop the coroutines it was given without awaiting them.
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:  # The owner cannot wait, and its tasks must still end.
            self._cancel()
            raise
        while self._running:
            self._cancel()
            await asyncio.wait(self._running)

    def _cancel(self) -> None:
        for task in self._running:
            task.cancel()

    def _finished(self, task: asyncio.Future[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed", exc_info=error)


async def gather(work: Sequence[Awaitable[Result]]) -> list[Result]:
    """As `asyncio.gather`, but one alone, which is the usual case, costs no task."""
    return [await work[0]] if len(work) == 1 else await asyncio.gather(*work)


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False


@asynccontextmanager
async def timeout_on(
    event: asyncio.Event, when: float | None = None
) -> AsyncIterator[asyncio.Timeout]:
    """As `asyncio.timeout_at`, but the time is also up as soon as `event` is set."""

    async def watch() -> None:
        await event.wait()
        with suppress(RuntimeError):  # The block is already ending.
            timeout.reschedule(0)

    tasks = Tasks()
    try:
        async with asyncio.timeout_at(when) as timeout:
            tasks.start(watch())
            yield timeout
    finally:
        await tasks.close()


SLICES = 16

# A timer for each would be a twelfth of the cost of an ask, so timeouts of one length share one.
_timeouts: WeakKeyDictionary[object, dict[float, set["StallTolerantTimeout"]]] = WeakKeyDictionary()


class StallTolerantTimeout:
    """As `asyncio.timeout`, but the wait is counted in slices, and a late slice counts as one.

    When the event loop is stalled or overloaded, a plain timeout fires with the answer lying
    unread in the socket. Here a stall of any length uses up a sixteenth of the wait, and the loop
    polls its sockets at least sixteen times before giving up.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancelling = task, task.cancelling()
        self._start(self._seconds)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._group.remove(self)
        only_ours = self._left <= 0 and self._task.uncancel() <= self._cancelling
        if only_ours and kind is asyncio.CancelledError:
            raise TimeoutError from None

    def restart(self, seconds: float) -> None:
        self._group.remove(self)
        self._start(seconds)

    def _start(self, seconds: float) -> None:
        loop = self._task.get_loop()
        groups = _timeouts.get(loop) or _timeouts.setdefault(loop, {})
        self._left = SLICES + (seconds in groups)  # A slice that is under way does not count.
        if seconds not in groups:
            groups[seconds] = set()
            loop.call_later(seconds / SLICES, self._tick, seconds)
        self._group = groups[seconds]
        self._group.add(self)

    @staticmethod
    def _tick(seconds: float) -> None:
        loop = asyncio.get_running_loop()
        groups = _timeouts[loop]
        for timeout in groups[seconds]:
            timeout._left -= 1
            if timeout._left == 0:
                timeout._task.cancel()
        if groups[seconds]:
            loop.call_later(seconds / SLICES, StallTolerantTimeout._tick, seconds)
        else:
            del groups[seconds]


def in_thread(work: Callable[[], Result]) -> asyncio.Future[Result]:
    """Unlike `asyncio.to_thread`, work that never ends does not keep the process from exiting."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
