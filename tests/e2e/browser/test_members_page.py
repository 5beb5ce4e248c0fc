"""Names, shelves, notes and picking together, on a phone."""

import pytest
from playwright.async_api import expect

from peer.rating import Rating
from tests.e2e.browser.browser import HOSTILE, fits
from tests.e2e.browser.member import press, reader, visit
from tests.support.named import Club
from tests.support.swarm import Swarm
from tipoff.app.ratings import SetNote

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True}
OWN = {1: Rating(True, 5, "stars"), 7: Rating(False, 1, "stars", private=True)}


async def test_a_member_takes_a_name_browses_a_shelf_and_picks_with_friends(browser, tmp_path):
    async with Swarm(tmp_path) as swarm:
        club = await Club.start(swarm)
        ann = await club.member("ann", {1: 5, 2: 2} | dict.fromkeys(range(100, 140), 4))
        bob = await club.member("bob", {1: 5, 7: 5, 100: 4})
        await club.member("W" * 32)
        await club.call(ann, SetNote("p1", HOSTILE))
        await club.call(bob, SetNote("p7", "The ending!"))
        async with reader(browser, swarm, OWN, refusals=True, **PHONE) as (page, me):
            await visit(page, "Members")
            await expect(page.locator("#name-shares")).to_contain_text("(1 now)")
            await page.get_by_label("Your name").fill("BOB")
            await press(page, "Show my name")
            await expect(page.locator("#toast")).to_contain_text("Another member has that name")
            await page.get_by_label("Your name").fill("Cat")
            await press(page, "Show my name")
            await expect(page.locator("#name-state")).to_have_text("Members see you as Cat.")
            await expect(page.locator(".person").first).to_contain_text("agree on 1 of the 1")
            assert await fits(page)

            await page.locator(".person").first.get_by_role("button").click()
            first = page.locator("#shelf .product").first
            await expect(first).to_contain_text(f"Ann loved itAnn {HOSTILE}")
            await press(first, "Note")
            await first.get_by_label("Your note").fill("So did I")
            await press(first, "Save")
            await expect(first).to_contain_text("You So did I")
            await press(first, "Forget")
            await expect(first).not_to_contain_text("So did I")
            await press(first, "Undo")
            await expect(first).to_contain_text("You So did I")
            assert (await club.profile(ann, me.node))[1] == {1: "So did I"}
            await press(page, "Show more of 12")
            await expect(page.locator("#shelf .product").last).to_contain_text("Ann disliked it")
            assert await fits(page)

            unrated = page.locator("#shelf .product").nth(1)
            for button, shown in (("Private", 0), ("Seen", 0), ("Private", 1), ("Private", 0)):
                pressed = unrated.get_by_role("button", name=button, exact=True)
                before = await pressed.get_attribute("aria-pressed")
                await pressed.click()
                await expect(pressed).not_to_have_attribute("aria-pressed", before)
                opinions, _ = await club.profile(ann, me.node)
                assert list(opinions.values()).count("SEEN") == shown

            await visit(page, "Together")
            await press(page, "Ann")
            await expect(page.locator("#group-summary")).to_have_text("For you and Ann.")
            pick = page.locator("#picks > li").first
            await expect(pick).to_contain_text("Product 7Bob loved it")
            await expect(pick).to_contain_text("Bob The ending!")
            await expect(pick).not_to_contain_text("Private")
            await page.reload()
            await expect(page.locator("#group-summary")).to_have_text("For you and Ann.")
            assert await fits(page)
