"""Keeps other web sites, and other users of the machine, away from a page and its API."""

import hmac
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from peer import limits
from peer.errors import TipoffError, UsageError
from peer.transport.addresses import Endpoint, bind
from peer.transport.connections import accepting
from peer.transport.server import logger
from tipoff.web import Failure

Arguments = TypeVar("Arguments")

API = "/api/"
LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; manifest-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"  # The browser refuses to read any string as markup.
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def guarded_app(
    token: str, static: Path | None, body_bytes: int, hosts: Collection[str] = LOCAL_HOSTS
) -> web.Application:
    """Serves `static` with its index.html at /, and the shared files under /shared/.

    Every path under /api/ needs `Authorization: Bearer TOKEN`. A cookie would not do, because
    browsers send it to every port of the same host.
    """
    expected = f"Bearer {token}".encode()

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another name here means that some site has pointed its own DNS at this machine.
        if hostname(request.host) not in hosts:
            raise web.HTTPForbidden(text="Open this page as 127.0.0.1 or localhost.")
        refuse_other_sites(request, f"http://{request.host}")
        shown = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path.startswith(API) and not hmac.compare_digest(shown, expected):
            raise web.HTTPUnauthorized(text="The token is missing or out of date.")
        return await handler(request)

    app = page_app(guard, static, body_bytes)
    if static and static.is_dir():

        async def index(request: web.Request) -> web.FileResponse:
            return web.FileResponse(static / "index.html")

        app.router.add_get("/", index)
    return app


def page_app(
    guard: Middleware, static: Path | None, body_bytes: int, headers: Mapping[str, str] = HEADERS
) -> web.Application:
    """Every request passes `guard`, and every response has `headers`."""

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(headers)

    app = web.Application(middlewares=[guard], client_max_size=body_bytes)
    app.on_response_prepare.append(add_headers)
    if static and static.is_dir():
        app.router.add_static("/static", static)
        app.router.add_static("/shared", Path(__file__).with_name("static"))
    return app


@asynccontextmanager
async def serving(app: web.Application, listen: Endpoint) -> AsyncIterator[Endpoint]:
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=logger,
        auto_decompress=False,
        keepalive_timeout=limits.IDLE_SOCKET_SECONDS,
        shutdown_timeout=limits.DIAL_SECONDS,
    )
    with bind(listen) as bound:
        endpoint = Endpoint(*bound.getsockname()[:2])
        await runner.setup()
        assert runner.server
        try:
            async with accepting(bound, runner.server):
                yield endpoint
        finally:
            await runner.cleanup()


async def answer_call(
    request: web.Request,
    arguments: type[Arguments],
    carry_out: Callable[[Arguments], Awaitable[object]],
) -> web.Response:
    """JSON in and JSON out. A user's mistake comes back as a `Failure`, with status 400."""
    try:
        try:
            asked = msgspec.json.decode(await request.read() or b"{}", type=arguments)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UsageError(f"Bad arguments for {request.path}: {error}.") from None
        return json_response(await carry_out(asked))
    except TipoffError as error:
        return json_response(Failure.of(error), status=400)


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def refuse_other_sites(request: web.Request, own: str, pages: Collection[str] = ("/",)) -> None:
    """A link may lead to a page. Images and scripts send no Origin, but do say who wants them."""
    headers = request.headers
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if headers.get("Origin", own) != own or (foreign and request.path not in pages):
        raise web.HTTPForbidden(text="Other web sites may not use this page.")


def hostname(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
