"""Double clicks, reloads, slips and outages, on a wide screen and on a phone."""

import os
from pathlib import Path

import pytest
import pytest_asyncio
from playwright.async_api import expect

from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from peer.strategies import Ask
from tests.e2e.browser.browser import fits
from tests.e2e.browser.member import press, reader, visit
from tests.support.swarm import Swarm
from tests.support.waiting import eventually
from tipoff.keeper import run_keeper

pytestmark = pytest.mark.asyncio(loop_scope="module")

PHONE, WIDE = {"width": 320, "height": 640}, {"width": 1000, "height": 760}
SIZES = [pytest.param(PHONE, id="phone"), pytest.param(WIDE, id="wide", marks=pytest.mark.slow)]
FILMS = {
    "Matrix, The (1999)": "Action|Sci-Fi",
    "Shawshank Redemption, The (1994)": "Crime|Drama",
    "Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001)": "Comedy|Romance",
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)": "Comedy|War",
    "Dune (1984)": "Sci-Fi",
    "Dune (2021)": "Sci-Fi",
    "Up (2009)": "Adventure|Animation|Children|Comedy|Drama|Fantasy",
} | {f"Sequel {number} (2001)": "Action" for number in range(70)}
MATRIX, AMELIE, DUNE = 0, 2, 5
SMALL_TARGETS = """() => [...document.querySelectorAll("button, select, nav a, input:not(.unseen)")]
    .map((it) => it.closest(".check") ?? it)
    .filter((it) => it.offsetWidth && Math.min(it.offsetWidth, it.offsetHeight) < 44)
    .map((it) => it.outerHTML)"""


@pytest_asyncio.fixture(loop_scope="module")
async def empty_club(tmp_path):
    async with Swarm(tmp_path) as swarm:
        ids = list(map(str, range(1000, 1000 + len(FILMS))))
        columns = {"id": ids, "title": list(FILMS), "genres": list(FILMS.values())}
        await swarm.start_club(Catalogue(columns))
        yield swarm


@pytest_asyncio.fixture(loop_scope="module")
async def club(empty_club):
    await (await empty_club.join("friend")).record(dict.fromkeys(range(7), GOOD))
    return empty_club


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


async def check_layout(page, name):
    """With TIPOFF_SCREENSHOTS set to a folder, it also keeps a picture."""
    width = page.viewport_size["width"]
    if folder := os.environ.get("TIPOFF_SCREENSHOTS"):
        await page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
    assert await fits(page)
    assert width > PHONE["width"] or await page.evaluate(SMALL_TARGETS) == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def double_click(page, target, settled):
    """The second click comes after the page has changed, as it does on a quick machine."""
    await target.scroll_into_view_if_needed()
    box = await target.bounding_box()
    await page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for clicks in (1, 2):
        await page.mouse.down(click_count=clicks)
        await page.mouse.up(click_count=clicks)
        await settled()
        await expect(page.locator("[aria-busy]")).to_have_count(0)
    await settled()


async def test_suggestions_take_filters_halves_marks_and_undo(browser, club, size):
    async with reader(browser, club, viewport=size) as (page, me):
        row = page.get_by_role("listitem", name="The Matrix (1999)")
        await press(row, "4 stars")
        await press(row, "And a half")
        await expect(row.locator(".states")).to_have_text("Good, 4.5 stars")
        await expect(row.locator(".half")).to_have_accessible_name("5 stars")
        await check_layout(page, "suggestions")
        forgotten = expect(row).to_contain_text
        await double_click(page, button(row, "Forget"), lambda: forgotten("Forgotten"))
        assert me.log.is_open(MATRIX)
        await press(row, "Undo")
        await eventually(lambda: me.log.ratings.get(MATRIX) == Rating(True, 4.5, "stars"))

        await page.get_by_role("combobox", name="Genre").select_option("Sci-Fi")
        rows = page.locator("#suggestions .product")
        await expect(rows).to_have_count(2)
        await press(page.get_by_role("listitem", name="Dune (2021)"), "To try")
        await press(page.get_by_role("listitem", name="Dune (1984)"), "Seen")
        await eventually(lambda: len(me.node.store.marks) == 2)
        await page.get_by_role("combobox", name="Decade").select_option("1980")
        await expect(page.locator("#suggestions")).to_contain_text("fits these filters")
        await visit(page, "To try")
        await expect(page.locator("#marked h3")).to_have_text(["Dune (2021)"])
        await check_layout(page, "wanted")


@pytest.mark.slow
async def test_search_forgives_a_typo_and_always_offers_to_add(browser, club, size):
    async with reader(browser, club, viewport=size) as (page, me):
        await visit(page, "Search")
        query, found = page.get_by_label("Title, author or id"), page.locator("#results h3")
        await query.fill("Shawshank Redemtion")
        await expect(found).to_have_text(["The Shawshank Redemption (1994)"])
        await query.fill("Dune")
        await expect(found).to_have_count(2)
        await press(page, "Not here? Add it")
        await press(page, "Add")
        await expect(page.get_by_label("Year")).to_be_focused()
        await page.keyboard.type("2000")
        await page.locator("#addition").get_by_label("Your verdict").select_option("3.5")
        await check_layout(page, "search")
        await press(page, "Add")
        await expect(page.locator("#results .states")).to_have_text(["Bad, 3.5 stars"])
        assert [me.log.catalogue.ids[it] for it in me.log.ratings] == ["Dune (2000)"]
        await query.fill("Heat 1995")
        await press(page, "Not here? Add it")
        await expect(page.get_by_label("Its title")).to_have_value("Heat")
        await expect(page.get_by_label("Year")).to_have_value("1995")


@pytest.mark.slow
async def test_older_skips_nothing_and_the_filter_folds_accents(browser, club, size):
    ratings = dict.fromkeys(range(7, 77), BAD) | {AMELIE: Rating(True, 9, "ten")}
    async with reader(browser, club, ratings, viewport=size) as (page, me):
        await visit(page, "History")
        rows = page.locator("#entries .product")
        await press(rows.nth(1), "Forget")
        await expect(rows.nth(1)).to_contain_text("Forgotten")
        await expect(rows.last.locator("h3")).to_have_text("Sequel 41 (2001)")
        await press(page, "Older")
        await expect(rows.first.locator("h3")).to_have_text("Sequel 40 (2001)")
        await press(rows.first, "Private")
        await eventually(lambda: me.log.ratings[47].private)
        await press(page, "Older")
        await expect(rows.first.locator("h3")).to_have_text("Sequel 10 (2001)")
        await page.get_by_label("Words of the title").fill("amelie")
        await expect(rows).to_have_count(1)
        await expect(rows.locator(".half")).to_have_count(1)
        await check_layout(page, "history")


async def test_a_preview_is_true_and_one_key_settles_a_row(browser, club, size):
    table = b"title,year,stars\nThe Matrix,1999,4.5\nHeat,1995,2\nDune,,5\n"
    async with reader(browser, club, viewport=size) as (page, me):
        await visit(page, "Import")
        chosen = {"name": "mine.csv", "mimeType": "text/csv", "buffer": table}
        await page.get_by_label("Drop a file here").set_input_files(chosen)
        shown = page.get_by_label("What members will see").locator("li")
        await expect(shown).to_have_text(["The Matrix (1999)Good", "Heat (1995)Bad"])
        await expect(page.locator("#preview").get_by_label("Unmatched")).to_have_text("Dune")
        await check_layout(page, "preview")
        await press(page, "Import")
        await expect(page.locator("#doubts")).to_contain_text("Dune (2021)")
        await check_layout(page, "settle")
        await page.keyboard.press("2")
        await expect(page.locator("#waiting")).to_be_hidden()
        assert (len(me.log.ratings), me.log.ratings[DUNE].grade) == (3, 5)


@pytest.mark.slow
async def test_this_or_that_outlasts_double_clicks_reloads_and_slips(browser, club, size):
    async with reader(browser, club, viewport=size) as (page, me):
        stage, question = page.locator("#narrowing"), page.locator("#question")

        def says(text):
            return lambda: expect(question).to_contain_text(text)

        async def places():
            boxes = "(all) => all.map((it) => [it.offsetLeft, it.offsetTop])"
            return await stage.locator(":is(.option, .centred) button").evaluate_all(boxes)

        await visit(page, "This or that")
        await press(page, "Start")
        await says("Question 1.")()
        first = await places()
        await double_click(page, button(stage, "Closer").first, says("Question 2."))
        for number in range(3, 6):
            await page.mouse.click(2, 300)
            await page.keyboard.press("n")
            await says(f"Question {number}.")()
            assert await places() == first
        await check_layout(page, "narrow")
        await page.reload()
        await says("Question 5.")()
        await press(page, "Start again")
        await says("Question 1.")()
        await press(page, "Undo")
        await says("Question 5.")()
        await double_click(page, button(stage, "That's it").first, says("Found in 5"))
        assert not me.log.ratings
        await press(stage, "Good")
        await eventually(lambda: me.log.ratings)
        await check_layout(page, "found")
        await page.keyboard.press("u")
        await says("Question 5.")()
        assert me.log.shelf().products == []


@pytest.mark.slow
async def test_the_first_member_is_not_told_to_wait_and_a_revoked_one_is_told(
    browser, empty_club, size
):
    club = empty_club
    async with (
        run_keeper(club.admin, club.home("tracker").tracker, club.endpoint),
        reader(browser, club, viewport=size) as (page, me),
    ):
        await expect(page.locator("#presence")).to_have_text("1 of 1 member online")
        await expect(page.locator("#suggestions")).to_contain_text("You are the first member")
        await check_layout(page, "first")
        await club.admin.store.revoke([me.node.identity.key])
        await club.tracker.catch_up()
        await visit(page, "Swarm")
        await press(page, "Check now")
        await expect(page.locator("#presence")).to_have_text("No longer a member")


@pytest.mark.slow
async def test_an_outage_shows_nothing_stale_and_its_warning_ends_with_it(browser, club, size):
    await club.join("keeper", keeper=True)
    author = await club.join("author")
    await author.record({MATRIX: GOOD})
    await club.services[author].deliver()
    async with reader(browser, club, viewport=size) as (page, me):
        row = page.get_by_role("listitem", name="The Matrix (1999)")
        await expect(row).to_be_visible()
        ask = Ask("shelf", members=(author.identity.key,))
        await me.node.ask(ask)
        await club.stop_tracker()
        for node in club._running.keys() - {me.node}:  # Any of them could pass the shelf on.
            await club.stop(node)
        answers = me.node.status().counts["answers"]
        await me.node.ask(ask)
        assert me.node.status().counts["answers"] == answers
        await press(row, "Good")
        await expect(page.locator("#toast")).to_contain_text("may still see your old shelf")
        await visit(page, "Swarm")
        await press(page, "Check now")
        await expect(page.locator("#swarm-figures")).to_contain_text("only the tracker knows")
        await expect(page.locator("#checks")).not_to_contain_text("✓ Keepers")
        await check_layout(page, "swarm")
        await club.start_tracker()
        await club.join("keeper")
        await expect(page.locator("#toast")).to_be_empty()
