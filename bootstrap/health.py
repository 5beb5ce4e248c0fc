"""Keeps the tracker's background work going through failures that nobody foresaw."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from bootstrap import limits
from peer.bounded import RateLimiter

logger = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self._failing: set[str] = set()
        self._complaints = RateLimiter(limits.LOG_RATE)

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """One round of a loop. If it fails, the tracker is unhealthy until a round succeeds."""
        try:
            yield
        except Exception:
            self.report(work, working=False)
            if self._complaints.allows(work):
                logger.exception("A failure in %s. It will be tried again.", work)
        else:
            self.report(work, working=True)

    def report(self, work: str, *, working: bool) -> None:
        (self._failing.discard if working else self._failing.add)(work)

    def page(self, _: web.BaseRequest) -> web.Response:
        if failing := ", ".join(sorted(self._failing)):
            return web.Response(status=503, text=f"Failing: {failing}. See the log.\n")
        return web.Response(text="ok\n")
