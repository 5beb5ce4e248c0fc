"""The control API: how other commands and the page reach the process that runs the peer."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from aiohttp import web

from peer import limits
from peer.bounded import LRU
from peer.transport.addresses import Endpoint
from tipoff.app.service import Call, Service
from tipoff.web.guard import API, answer_call, guarded_app, json_response, serving

# Every `Call` in these modules is served.
MODULES = (
    *("backup", "health", "import_export", "members", "narrowing", "products", "together"),
    *("ratings", "searching", "sharing", "suggestions", "swarm", "unmatched"),
)
PAGE = Path(__file__).parents[1] / "web" / "page"
# Long enough to copy a link into a browser.
CODE_SECONDS = 600
# Each `tipoff open` makes two, of which one is usually left unused.
CODES = 32


class PageCodes:
    """A link to the page carries a code in place of the token. Each code works once."""

    def __init__(self) -> None:
        self._deadlines: LRU[str, float] = LRU(CODES)

    def issue(self, now: float) -> str:
        self._deadlines.put(code := secrets.token_urlsafe(24), now + CODE_SECONDS)
        return code

    def redeem(self, code: str, now: float) -> bool:
        return now < self._deadlines.pop(code, now)


class IssuePageCode(Call[str], frozen=True):
    path = "page/code"

    async def run(self, service: Service) -> str:
        return service.state(PageCodes).issue(time.time())


@asynccontextmanager
async def serve_control(service: Service, token: str) -> AsyncIterator[Endpoint]:
    async def handle(request: web.Request) -> web.Response:
        if request.match_info["path"] not in calls():
            raise web.HTTPNotFound
        return await answer_call(request, calls()[request.match_info["path"]], service.call)

    async def enter(request: web.Request) -> web.Response:
        """Anyone on the machine can call this, so it reads no body."""
        shown = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not service.state(PageCodes).redeem(shown, time.time()):
            raise web.HTTPUnauthorized(text="That link has been used, or is out of date.")
        return json_response(token)

    app = guarded_app(token, PAGE, limits.CALL_BYTES)
    app.router.add_post(API + "{path:.+}", handle)
    app.router.add_post("/enter", enter)
    async with serving(app, Endpoint("127.0.0.1", 0)) as endpoint:
        yield endpoint


@cache
def calls() -> dict[str, type[Call[Any]]]:
    """Most runners are never called, so they need not import these."""
    for module in MODULES:
        import_module(f"tipoff.app.{module}")
    return {it.path: it for it in Call.__subclasses__()}
