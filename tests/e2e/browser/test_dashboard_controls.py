"""Every control of the dashboard, pressed twice at every stage of a run of the real command."""

import asyncio
import json
import re
import signal
import subprocess

import pytest
from playwright.async_api import expect

from tests.e2e.browser.browser import tab
from tests.e2e.compose.page import Page
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Liars cannot start while the file `hold` exists, nor a search probe while `pause` does.
PLUG_INS = """
import pathlib, time
from tipoff import Ask, Attack, Strategy

class Held(Attack):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        while pathlib.Path("hold").exists():
            time.sleep(0.05)

class Paused(Strategy):
    def next(self):
        if pathlib.Path("fail").exists():
            raise RuntimeError("<b>broken</b>")
        self.steps = getattr(self, "steps", 0) + 1
        waits = pathlib.Path("pause").exists() and self.steps > 1
        return Ask("tip", strangers=1) if waits else self.explore()
"""
OPTIONS = "--products 300 --types 1 --good 60 --want 2 --peers 4 --malicious 0.2 --pace 0"
STAGES = {
    "starting": ("hold", "Starting peers"),
    "searching": ("pause", "Run 1: searching"),
    "finished": ("nothing", "Run 1: finished"),
    "failed": ("fail", "Run 1: failed"),
}


def dashboard_of(running):
    """Until the command prints its address, only the workers' arguments have it."""
    listed = subprocess.run(["ps", "-axww", "-o", "ppid=,args="], capture_output=True, text=True)
    own = (it for it in listed.stdout.splitlines() if int(it.split()[0]) == running.process.pid)
    return re.search(r"http://127\.0\.0\.1:(\d+)", " ".join(own))


async def press_everything_twice(page):
    await page.get_by_label("How many").fill("1")
    await page.get_by_label("Attack").select_option("mimic")
    await page.get_by_label("Jitter").fill("1ms")
    await page.locator("#picture").dblclick()
    buttons = await page.get_by_role("button").all()
    for button in buttons:
        await button.dblclick()
    return len(buttons)


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES)
async def test_every_control_can_be_pressed_twice(browser, processes, stage):
    marker, state = processes.folder / STAGES[stage][0], STAGES[stage][1]
    marker.touch()
    (processes.folder / "mine.py").write_text(PLUG_INS)
    plug_ins = ("--attack", "mine:Held", "--strategy", "mine:Paused", "--latency", "200ms")
    running = processes.start("cluster", *OPTIONS.split(), *plug_ins, "--keep", "--json")
    api = Page((await eventually(lambda: dashboard_of(running)))[1])
    clipboard = ["clipboard-read", "clipboard-write"]
    async with tab(browser, api.url, refusals=True, permissions=clipboard) as page:
        await expect(page.locator("#state")).to_have_text(state)
        if stage == "failed":
            await expect(page.locator("#failure")).to_contain_text("<b>broken</b>")
            await expect(page.locator("#chart .curve")).to_have_count(0)
            await expect(page.locator("#runs .now")).not_to_contain_text("%")
        story = page.get_by_label("Whose story")
        if stage != "starting":  # Liars start first, so there is no honest peer yet.
            await story.select_option("1")
        assert await press_everything_twice(page) >= 7
        marker.unlink()
        await expect(page.locator("[aria-busy=true]")).to_have_count(0)
        await expect(page.locator(".failed")).to_have_count(0)

        # And the cluster is none the worse.
        await page.get_by_label("Strategy").select_option("paper")
        await page.get_by_label("Latency").fill("3ms")
        await page.keyboard.press("Enter")
        await expect(page.locator("#network-outcome")).to_have_text("Now: latency 3ms.")
        await page.get_by_role("button", name="Run the search again").click()
        await expect(page.locator("#runs .now")).to_contain_text(re.compile(r"paper\D.*3ms100%"))
        await expect(page.locator("#state")).to_contain_text("finished")
        if stage == "starting":
            await story.select_option("1")
        await expect(page.locator("#story-told")).to_contain_text("Peer 1 ran paper")
        if stage == "searching":
            await expect(page.locator("#runs")).to_contain_text("1. mine:Paused (cut short)")
    failed = stage == "failed"
    if not failed:
        assert json.loads(running.line("invite"))["satisfied"] == 1
    assert await asyncio.to_thread(running.stop, signal.SIGINT) == int(failed)
    assert ("Traceback" in running.stderr) == failed
