"""The loopback API: how other commands and the page reach the process that runs the peer."""

import os
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from msgspec.structs import asdict

from peer import limits
from peer.transport.addresses import Endpoint
from tipoff.app.browsing import Browse, browse
from tipoff.app.calls import ControlEndpoint, describe
from tipoff.app.service import Service
from tipoff.web import Failure
from tipoff.web.codes import Codes
from tipoff.web.guard import API, answer_call, guarded_app, json_response, serving

PAGE = Path(__file__).parents[1] / "web" / "page"
CODE_PATH = API + "page/code"


@asynccontextmanager
async def open_door(service: Service) -> AsyncIterator[ControlEndpoint]:
    async def handle(request: web.Request) -> web.Response:
        group, name = request.match_info["group"], request.match_info["name"]
        if (call := describe(group, name)) is None:
            missing = f"The running peer has no {group}.{name}. Stop it and join again."
            return json_response(Failure(missing), status=400)
        method = getattr(getattr(service, group), name)
        return await answer_call(request, call.arguments, lambda it: method(**asdict(it)))

    async def history(request: web.Request) -> web.Response:
        return await answer_call(request, Browse, partial(browse, service.ratings))

    async def code(request: web.Request) -> web.Response:
        return json_response(codes.issue(time.time()))

    async def enter(request: web.Request) -> web.Response:
        """Anyone on the machine can call this, so it reads no body."""
        shown = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not codes.redeem(shown, time.time()):
            raise web.HTTPUnauthorized(text="That link has been used, or is out of date.")
        return json_response(token)

    token, codes = secrets.token_urlsafe(32), Codes()
    app = guarded_app(token, PAGE, limits.CALL_BYTES)
    app.router.add_post(API + "{group}.{name}", handle)
    app.router.add_post(API + "page/history", history)
    app.router.add_post(CODE_PATH, code)
    app.router.add_post("/enter", enter)
    async with serving(app, Endpoint("127.0.0.1", 0)) as endpoint:
        yield ControlEndpoint(endpoint.url, token, os.getpid())
