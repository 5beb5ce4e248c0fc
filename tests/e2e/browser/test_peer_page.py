import asyncio
import os
import re
import stat

import aiohttp
import pytest
import pytest_asyncio
from playwright.async_api import expect

from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from tests.e2e.browser.browser import HOSTILE, fits, reads, tab
from tests.e2e.browser.member import press, reader, visit
from tests.support.swarm import Swarm
from tests.support.waiting import eventually
from tipoff.app.background import stop_peer
from tipoff.app.control import CODE_SECONDS, IssuePageCode, PageCodes
from tipoff.app.hosting import read_endpoint
from tipoff.app.import_export import ExportLog
from tipoff.app.swarm import GetStatus

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIKED = range(6)
TITLES = [f"{HOSTILE}{'w' * 80} {n}" if n in LIKED else f"Product {n}" for n in range(300)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def club(tmp_path_factory):
    """Three friends, who like the products whose titles are markup."""
    async with Swarm(tmp_path_factory.mktemp("club")) as swarm:
        await swarm.start_tracker(Catalogue.of([f"p{n}" for n in range(len(TITLES))], TITLES))
        for _ in range(3):
            await (await swarm.join()).record(dict.fromkeys(LIKED, GOOD))
        yield swarm


async def product_in(row):
    return TITLES.index(await row.locator("h3").text_content())


@pytest.mark.slow
async def test_suggestions_are_explained_and_take_every_kind_of_verdict(browser, club):
    async with reader(browser, club, viewport={"width": 320, "height": 640}) as (page, me):
        rows = page.locator("#suggestions .product")
        await expect(rows.first).to_contain_text(HOSTILE)
        await expect(rows.first.locator(".why")).to_contain_text("member")
        await expect(page.locator("main img, main script")).to_have_count(0)
        assert await fits(page)
        good, bad, hidden, skipped = [await product_in(rows.nth(at)) for at in range(4)]
        await press(rows.nth(0), "Good")
        await press(rows.nth(1), "Bad")
        await press(rows.nth(2), "Private")
        await press(rows.nth(2), "5 stars")
        await press(rows.nth(3), "Skip")
        await eventually(lambda: len(me.log.ratings) == 3 and skipped in me.log.skipped)
        secret = Rating(True, 5, "stars", private=True)
        assert dict(me.log.ratings) == {good: GOOD, bad: BAD, hidden: secret}
        assert me.log.shelf().likes.tolist() == [good]
        await press(rows.nth(3), "Undo")
        await eventually(lambda: me.log.is_open(skipped))


@pytest.mark.slow
async def test_the_keyboard_alone_finds_a_product_and_rates_it(browser, club):
    async with reader(browser, club) as (page, me):
        for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        await expect(page.get_by_label("Title, author or id")).to_be_focused()
        await page.keyboard.type("prod 217")
        await expect(page.locator("#results h3")).to_have_text(["Product 217"])
        for key in ("Tab", "Tab", "Tab", "End", "ArrowLeft", "Enter"):
            await page.keyboard.press(key)
        await expect(page.locator("#results .states")).to_have_text("Good, 4 stars")
        await expect(page.locator(":focus")).to_have_css("outline-style", "solid")
        assert dict(me.log.ratings) == {217: Rating(True, 4, "stars")}


@pytest.mark.slow
async def test_history_is_paged_filtered_changed_and_exported(browser, club):
    ratings = dict.fromkeys(range(100, 170), BAD) | {200: Rating(True, 9, "ten", private=True)}
    async with reader(browser, club, ratings) as (page, me):
        await visit(page, "History")
        rows = page.locator("#entries .product")
        await expect(page.locator("#exposure")).to_contain_text("70 of your 71 ratings; 1 private")
        await press(page, "Older")
        await expect(page.locator("#position")).to_have_text("31 to 60 of 71")
        await page.get_by_label("Show").select_option("private")
        await expect(rows.locator("h3")).to_have_text(["Product 200"])
        await press(rows, "Private")
        await expect(page.locator("#exposure")).to_contain_text("71 of your 71")
        assert me.log.ratings[200] == Rating(True, 9, "ten")

        await page.get_by_label("Show").select_option("shelf")
        await page.get_by_label("Words of the title").fill("123")
        await expect(rows.locator("h3")).to_have_text(["Product 123"])
        await press(rows, "Forget")
        await expect(rows).to_contain_text("Forgotten (was bad)")
        async with page.expect_download() as download:
            await press(page, "Export CSV")
        exported = (await (await download.value).path()).read_bytes()
        assert exported == await club.services[me.node].call(ExportLog())
        assert b"Product 124" in exported
        assert b"Product 123" not in exported


async def test_an_import_shares_nothing_until_it_is_confirmed(browser, club):
    table = "title,rating\nProduct 50,5\nProduct 51,2\nProduct 52,\nÉmile <b>,4\n"
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "mine.csv"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    async with reader(browser, club, refusals=True) as (page, me):
        await page.evaluate(drop, "")
        await expect(page.locator("#preview .notice")).to_contain_text("mine.csv")
        await page.evaluate(drop, table)
        shown = page.get_by_label("What members will see").locator("bdi")
        await expect(shown).to_have_text(["Product 50", "Product 51"])
        await press(page, "Cancel")
        assert not me.log.ratings

        chosen = {"name": "mine.csv", "mimeType": "text/csv", "buffer": table.encode()}
        await page.get_by_label("Drop a file here").set_input_files(chosen)
        await page.get_by_label("Keep these private").check()
        await expect(page.locator("#preview")).to_contain_text("Members will see nothing new")
        await press(page, "Import")
        await expect(page.locator("#waiting")).to_contain_text("Émile <b>")
        assert {at: it.private for at, it in me.log.ratings.items()} == {50: True, 51: True}


@pytest.mark.slow
async def test_this_or_that_can_be_answered_undone_and_rated(browser, club):
    async with reader(browser, club) as (page, me):
        await visit(page, "This or that")
        await press(page, "Start")
        question, pair = page.locator("#question"), page.locator(".option h3")
        for number, key in enumerate("1n", 1):
            await expect(question).to_contain_text(f"Question {number}.")
            await page.keyboard.press(key)
        await expect(question).to_contain_text("Question 3.")
        third = await pair.all_text_contents()
        await press(page, "Don't know these")
        await expect(question).to_contain_text("Question 4.")
        await press(page, "Undo")
        await expect(question).to_contain_text("Question 3.")
        assert await pair.all_text_contents() == third
        await press(page.locator(".option").last, "That's it")
        await expect(question).to_contain_text("Found in 3 questions")
        assert not me.log.ratings
        await press(page.locator("#narrowing"), "Good")
        await eventually(lambda: dict(me.log.ratings) == {TITLES.index(third[1]): GOOD})


@pytest.mark.slow
async def test_the_page_says_when_its_token_is_stale_or_its_peer_has_stopped(browser, club):
    async with reader(browser, club, refusals=True) as (page, me):
        await visit(page, "Swarm")
        await expect(page.locator("#checks")).to_contain_text("✓ Tracker")
        await page.evaluate("localStorage.token = 'stale'")
        await page.reload()
        await expect(page.locator("#gate")).to_contain_text("out of date")
        await page.evaluate("(token) => localStorage.token = token", me.control.token)
        await expect(page.locator("#gate button")).to_have_count(0)
        await page.reload()
        await expect(page.locator("#checks")).to_be_visible()
        await club.stop(me.node)
        await page.evaluate("location.hash = '#history'")
        await expect(page.locator("#gate")).to_contain_text("Your peer has stopped")
        await expect(page.locator("nav")).to_be_hidden()


async def test_only_its_owner_can_use_the_page(browser, club, other_site):
    async with reader(browser, club, {7: GOOD}) as (page, me):
        assert page.url == f"{me.control.url}/"
        assert not await page.context.cookies()
        owner = {"Authorization": f"Bearer {me.control.token}"}
        public = (await club.services[me.node].call(GetStatus())).route_detail
        async with aiohttp.ClientSession() as session:
            for path in (
                "/api/transfer.export",
                "/api/page/history",
                f"/api/{IssuePageCode.path}",
                "/enter",
            ):
                assert (await session.post(me.control.url + path)).status == 401
                assert not (await session.post(public + path, headers=owner)).ok
            assert not (await session.get(public)).ok

        async with tab(browser, me.link, refusals=True) as another_user:
            await expect(another_user.locator("#gate")).to_contain_text("This page is locked")

        stranger = await page.context.new_page()
        await stranger.goto(other_site)
        assert await stranger.evaluate("localStorage.length") == 0
        forget = {"method": "POST", "headers": owner, "body": '{"product": 7}'}
        assert not await reads(stranger, f"{me.control.url}/api/ratings.forget", **forget)
        rebound = await stranger.goto(me.control.url.replace("127.0.0.1", "rebound.test"))
        assert rebound.status == 403
        assert 7 in me.log.ratings


async def test_a_code_works_once_and_lapses():
    codes = PageCodes()
    used, late = codes.issue(0), codes.issue(0)
    assert [codes.redeem(it, 1) for it in (used, used, "", "guess")] == [True, False, False, False]
    assert not codes.redeem(late, CODE_SECONDS)


@pytest.mark.skipif(os.name != "posix", reason="it checks a file's mode")
@pytest.mark.slow
async def test_open_starts_the_peer_and_shows_no_secret_to_other_users(
    browser, club, processes, tmp_path
):
    await club.stop(await club.join("opener"))
    home, called = club.home("opener"), tmp_path / "called"
    script = tmp_path / "browser"
    script.write_text(f'#!/bin/sh\necho "$@" > "{called}"\n')
    script.chmod(0o700)
    try:
        done = await asyncio.to_thread(
            processes.run,
            "open",
            "--home",
            home.root,
            env={"BROWSER": str(script), "HOME": str(tmp_path)},
        )
        redirect, token = home.peer / "open.html", read_endpoint(home).token
        assert called.read_text().split() == [redirect.as_uri()]
        assert stat.S_IMODE(redirect.stat().st_mode) == 0o600
        log = (home.peer / "peer.log").read_text()
        assert token not in done.stdout + done.stderr + redirect.read_text() + log
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#code=\S+\n", done.stdout)
        for link in (redirect.as_uri(), done.stdout.strip()):
            async with tab(browser, link) as page:
                await expect(page.locator("#suggestions .product").first).to_be_visible()
    finally:
        await stop_peer(home)


async def test_open_tells_someone_who_has_not_joined_what_to_do(processes):
    done = await asyncio.to_thread(processes.run, "open", "--no-browser", status=1)
    assert "tipoff join" in done.stderr
