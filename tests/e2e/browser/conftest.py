import pytest_asyncio
from aiohttp import web

from peer.transport.addresses import Endpoint
from tests.e2e.browser.browser import chromium
from tipoff.web.guard import serving


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def other_site():
    """A blank page on another port of this machine: the nearest that a stranger can be."""

    async def blank(request):
        return web.Response(text="<!doctype html><title>Other</title>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/{anything:.*}", blank)
    async with serving(app, Endpoint("127.0.0.1", 0)) as endpoint:
        yield endpoint.url
