import csv
import math
import re

import aiohttp
import pytest
import pytest_asyncio
from msgspec.structs import replace
from playwright.async_api import expect

from peer.node import Settings
from peer.protocol.invite import Invite
from peer.storage.home import Home
from peer.transport.addresses import Endpoint
from tests.e2e.browser.browser import HOSTILE, fits, reads, tab
from tests.support.waiting import eventually
from tipoff.app import run_peer
from tipoff.app.suggestions import Suggest
from tipoff.app.swarm import LeaveSwarm
from tipoff.lab.attacks import ATTACKS
from tipoff.lab.cluster.client import command
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.messages import Lying, Ready
from tipoff.lab.cluster.server import controls, local_cluster
from tipoff.lab.trace.story import read_story
from tipoff.lab.trace.verify import verify
from tipoff.lab.worlds import Scenario
from tipoff.text import percent, tenths

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cluster(tmp_path_factory):
    """Twelve peers of one taste, who have searched once. Every title is markup."""
    catalog = tmp_path_factory.mktemp("hostile") / "products.csv"
    with catalog.open("w", newline="") as file:
        rows = [(f"p{n}", f"{HOSTILE} {n}", HOSTILE) for n in range(400)]
        csv.writer(file).writerows([("id", "title", "genre"), *rows])
    scenario = Scenario(catalog=str(catalog), peers=12, types=1, good=4)
    async with local_cluster(scenario, scenario.world(), traced=True) as controller:
        await controller.populate()
        await controller.search()
        result = await controller.finished()
        assert result.answers
        assert result.mean_probes < result.solo
        yield controller


def spare(cluster, folder, scenario=None):
    """A second controller for the same swarm, with no peers of its own."""
    plan = replace(cluster.plan, scenario=scenario or cluster.plan.scenario, run=0)
    return Controller(cluster.admin, plan.scenario.world(), plan, folder)


def shows(page, text):
    return expect(page.locator("#picture")).to_have_accessible_name(re.compile(re.escape(text)))


async def test_a_finished_search_is_shown_with_its_titles_as_text(browser, cluster):
    result = await cluster.finished()
    async with tab(browser, cluster.url) as page:
        await shows(page, "12 honest peers (12 satisfied, 0 offline), 0 liars")
        await expect(page.locator("#sources")).to_contain_text(f"{result.probes:,} probes")
        await expect(page.locator("#runs .alone")).to_contain_text("80.2")  # 401 / (4 + 1).
        await expect(page.locator("#runs .bound")).to_contain_text(tenths(result.bound))
        await expect(page.locator("#chart .alone path, #chart .bound path")).to_have_count(2)
        await expect(page.locator("#feed bdi").first).to_contain_text(HOSTILE)
        await expect(page.locator("main img, main script")).to_have_count(0)
        assert await page.title() == "Tipoff test cluster"
        await page.set_viewport_size({"width": 340, "height": 700})
        assert await fits(page)


async def test_a_click_tells_a_peers_story_and_a_run_can_be_downloaded(browser, cluster):
    async with tab(browser, cluster.url) as page:
        await shows(page, "12 honest peers")
        box = await page.locator("#picture").bounding_box()
        # The first peer is in the outer row, just past the top of the ring.
        radius = min(box["width"], box["height"]) / 2 - 35
        turn = 2 * math.pi / 12
        x, y = (
            box["width"] / 2 + radius * math.sin(turn),
            box["height"] / 2 - radius * math.cos(turn),
        )
        await page.locator("#picture").click(position={"x": x, "y": y})
        async with page.expect_download() as download:
            await page.get_by_role("button", name="Download its trace").click()
        path = await (await download.value).path()
        assert verify(path).ok
        await expect(page.locator("#story-told")).to_contain_text(
            " ".join(read_story(path, 0).summary)
        )
        await expect(page.locator("#story-told .hit")).to_contain_text(HOSTILE)
        await expect(page.locator("main img, main script")).to_have_count(0)
        await page.set_viewport_size({"width": 340, "height": 700})
        assert await fits(page)


async def test_the_page_rounds_as_the_terminal_does(browser, cluster):
    values = [0, 0.25, 0.35, 2.25, 99.95, 1234.56, 0.29, 2 / 3, 0.9999, 1]
    script = """async (values) => {
        const { percent, tenths } = await import("/static/format.js");
        return values.map((value) => [tenths(value), percent(value % 1)]);
    }"""
    async with tab(browser, cluster.url) as page:
        assert await page.evaluate(script, values) == [
            [tenths(it), percent(it % 1)] for it in values
        ]


async def test_the_controls_add_liars_run_again_and_remove_them(browser, cluster):
    first = await cluster.finished()
    async with tab(browser, cluster.url, refusals=True) as page:
        attack = page.get_by_label("Attack")
        await expect(attack.locator("option")).to_have_count(len(ATTACKS))
        await attack.select_option("forge")
        await expect(page.locator("#attack-about")).to_contain_text("Signs badly")
        await page.get_by_label("How many").fill("99999")
        await page.keyboard.press("Enter")
        await expect(page.locator("#outcome")).to_contain_text("the limit is 10,000")
        await page.get_by_label("How many").fill("6")
        await page.keyboard.press("Enter")
        await shows(page, "6 liars")

        await page.get_by_label("Strategy").select_option("paper")
        await page.get_by_role("button", name="Run the search again").click()
        await expect(page.locator("#state")).to_have_text(f"Run {first.run + 2}: finished")
        await expect(page.locator("#rejected")).to_contain_text(re.compile("signature|identity"))
        await page.get_by_role("button", name="Remove all").click()
        await shows(page, "0 liars")

        # Each run keeps the liars that it faced, whoever came or went afterwards.
        await expect(page.locator("#runs .now")).to_contain_text("paper6 forge100%")
        await expect(page.locator("#runs tr").nth(1)).to_contain_text("trustno liars100%")
        await expect(page.locator("#chart .curve")).to_have_count(2)


async def test_whoever_pastes_the_join_line_appears(browser, cluster, tmp_path):
    clipboard = ["clipboard-read", "clipboard-write"]
    async with tab(browser, cluster.url, permissions=clipboard) as page:
        await page.get_by_role("button", name="Copy: Then join").click()
        copied = await eventually(lambda: page.evaluate("navigator.clipboard.readText()"))
        invite = copied.split()[2]
        assert copied == f"tipoff join {invite} --background"
        async with run_peer(Home(tmp_path), Settings(), Invite.decode(invite)) as service:
            await shows(page, "and 1 guest")
            assert await service.call(Suggest())
            await service.call(LeaveSwarm())
        await shows(page, "and 0 guests")
    assert (await command(cluster.url, "setup"))["join"][0][1] == copied


async def test_the_page_outlives_its_controller_and_draws_thousands(browser, cluster, tmp_path):
    crowd = spare(cluster, tmp_path, Scenario(peers=2000, products=500))
    for user in range(2000):
        crowd.state.apply(Ready(user, user.to_bytes(32, "little"), 0, []))
        crowd.state.apply(Lying((2000 + user).to_bytes(32, "little"), "mimic"))
    first = controls(spare(cluster, tmp_path), Endpoint("127.0.0.1", 0))
    endpoint = await first.__aenter__()
    async with tab(browser, endpoint.url, refusals=True) as page:
        await expect(page.locator("#state")).to_have_text("Starting peers")
        await first.__aexit__(None, None, None)
        await expect(page.get_by_role("alert")).to_contain_text("not answering")
        async with controls(crowd, endpoint, join_lines=[("Or", "docker run {invite}")]):
            # None of these peers has a worker's socket, as when its container has died.
            await shows(page, "2,000 honest peers (0 satisfied, 2,000 offline), 2,000 liars")
            await expect(page.locator("#trouble")).to_be_hidden()
            await expect(page.locator("#join")).to_contain_text("docker run tipoff")


async def test_another_site_can_neither_work_the_controls_nor_read_the_invite(
    browser, cluster, other_site
):
    run = cluster.plan.run
    async with aiohttp.ClientSession(cluster.url) as session:
        token = (await (await session.get("/session")).json())["token"]
        assert await (await session.get("/healthz")).text() == "ok"
        assert (await session.post("/api/setup")).status == 401
        stolen = {"Authorization": f"Bearer {token}"}
        foreign = await session.post("/api/again", headers=stolen | {"Origin": other_site})
        assert foreign.status == 403
    async with await browser.new_context() as context:
        page = await context.new_page()
        await page.goto(other_site)
        assert await reads(page, other_site)
        assert not await reads(page, f"{cluster.url}/session")
        for call in ("setup", "again"):
            assert not await reads(page, f"{cluster.url}/api/{call}", method="POST", headers=stolen)
        async with page.expect_console_message(lambda it: "frame-ancestors" in it.text):
            await page.set_content(f'<iframe src="{cluster.url}"></iframe>')
        rebound = await page.goto(cluster.url.replace("127.0.0.1", "rebound.test") + "/session")
        assert rebound.status == 403
    assert cluster.plan.run == run
