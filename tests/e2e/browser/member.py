"""A member with the peer's page open."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
from playwright.async_api import expect

from tests.e2e.browser.browser import tab
from tipoff.app.control import IssuePageCode
from tipoff.app.hosting import read_endpoint


@asynccontextmanager
async def reader(browser, club, ratings=(), **options):
    """A new member, with its page open."""
    node = await club.join(name := f"reader{len(club.services)}", control=True)
    try:
        await node.record(dict(ratings))
        await club.catch_up()
        control = read_endpoint(club.home(name))
        owner = {"Authorization": f"Bearer {control.token}"}
        async with aiohttp.request(
            "POST", control.url + f"/api/{IssuePageCode.path}", headers=owner
        ) as reply:
            link = f"{control.url}/#code={await reply.json()}"
        async with tab(browser, link, **options) as page:
            await expect(page.locator("nav")).to_be_visible()
            yield page, SimpleNamespace(node=node, log=node.log, control=control, link=link)
    finally:
        if node in club._running:
            await club.stop(node)


def press(within, name):
    return within.get_by_role("button", name=name, exact=True).click()


def visit(page, name):
    return page.get_by_role("link", name=name, exact=True).click()
