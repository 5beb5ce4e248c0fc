"""Headless Chromium, with tabs that fail a test on any script error or CSP violation."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.waiting import DEADLINE

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # A name that some site has pointed at this machine. No other name is looked up.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=DEADLINE * 1000)
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


@asynccontextmanager
async def tab(browser, url, *, refusals=False, **options):
    """With `refusals`, the test means some requests to fail, which the console also reports."""
    complaints = []

    def hear(message):
        expected = refusals and message.text.startswith("Failed to load resource")
        if message.type == "error" and not expected:
            complaints.append(message.text)

    options.setdefault("reduced_motion", "reduce")
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(DEADLINE * 1000)
        page = await context.new_page()
        page.on("console", hear)
        page.on("pageerror", complaints.append)
        await page.goto(url)
        try:
            yield page
        finally:
            assert not complaints


async def fits(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


async def reads(page, url, **options):
    """Whether a script on `page` is shown the answer. The request is sent either way."""
    script = """async ([url, options]) => {
        await fetch(url, {...options, mode: "no-cors"}).catch(() => {});
        return fetch(url, options).then((answer) => answer.ok, () => false);
    }"""
    return await page.evaluate(script, [url, options])
