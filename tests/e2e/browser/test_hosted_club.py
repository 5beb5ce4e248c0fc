"""A club on phones, through deploy/Caddyfile under a real Caddy with a local certificate."""

import asyncio
import os
import shutil
import zipfile
from contextlib import AsyncExitStack, closing

import pytest
from playwright.async_api import expect

from tests.e2e.browser.browser import HOSTILE, fits, reads, tab
from tests.e2e.browser.member import press, visit
from tests.e2e.compose.page import fixed_ports
from tests.support.paths import ROOT
from tests.support.processes import Running
from tests.support.waiting import eventually

CADDY = shutil.which("caddy")
pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.slow,
    pytest.mark.skipif(CADDY is None, reason="Caddy is not installed"),
]

# Its own authority, which nothing else on the machine is made to trust, and no port but one.
LOCAL = """admin off
local_certs
skip_install_trust
auto_https disable_redirects
default_bind 127.0.0.1"""
PHONE = {
    "viewport": {"width": 360, "height": 740},
    "is_mobile": True,
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 14) Chrome/130.0 Mobile Safari/537.36",
    "ignore_https_errors": True,
    "refusals": True,
}
# Dan alone has seen Brazil, and Ann has seen the other film that he loves.
HISTORIES = {
    "ann": ["Heat,1995,5", "Alien,1979,5", "Fargo,1996,4.5", "Cats,2019,1"],
    "bob": ["Heat,1995,5", "Alien,1979,4.5", "Se7en,1995,4"],
    "cat": ["Alien,1979,5", "Amélie,2001,5", "Seven,1995,4", "Aliens,1979,4"],
    "dan": ["Heat,1995,5", "Alien,1979,5", "Fargo,1996,5", "Brazil,1985,5"],
}


class ClubBehindCaddy(AsyncExitStack):
    def __init__(self, browser, processes, folder):
        super().__init__()
        self._browser, self._processes, self._folder = browser, processes, folder
        front, self._tracker_port, self._pages_port = fixed_ports(3)
        self.url = f"https://127.0.0.1:{front}"
        self._root = folder / "caddy/pki/authorities/local/root.crt"

    async def start_caddy(self):
        site = (ROOT / "deploy" / "Caddyfile").read_text().replace("admin off", LOCAL)
        site = site.replace(":7465", f":{self._tracker_port}")
        (file := self._folder / "Caddyfile").write_text(
            site.replace(":7468", f":{self._pages_port}")
        )
        folders = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self._folder))
        environment = os.environ | folders | {"TIPOFF_DOMAIN": self.url.removeprefix("https://")}
        caddy = Running([CADDY, "run", "--config", file], self._folder / "caddy", env=environment)
        self.enter_context(closing(caddy))
        await eventually(lambda: "certificate obtained" in caddy.stderr or caddy.process.poll())
        assert caddy.process.poll() is None, caddy.stderr

    def start_host(self):
        self.host = self._processes.tracker(
            *("--club", "--public-url", self.url, "--trusted-proxy", "127.0.0.1"),
            *("--web", self.url, "--web-listen", f"127.0.0.1:{self._pages_port}"),
            listen=f"127.0.0.1:{self._tracker_port}",
        )

    def run(self, home, *arguments):
        trusting = {"SSL_CERT_FILE": str(self._root)}
        return self._processes.run(*arguments, "--home", home, env=trusting).stdout

    def history(self, name):
        rows = (
            f"2024-01-01,{row.rpartition(',')[0]},,{row.rpartition(',')[2]}"
            for row in HISTORIES[name]
        )
        file = self._folder / f"{name}.csv"
        file.write_text("\n".join(("Date,Name,Year,Letterboxd URI,Rating", *rows)), "utf-8")
        return file

    async def phone(self, link):
        page = await self.enter_async_context(tab(self._browser, link.strip(), **PHONE))
        page.on("dialog", lambda dialog: dialog.accept())
        return page


async def sees(page, text):
    await expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
    assert await fits(page)


async def shown_link(page):
    return await page.locator("code.link").filter(visible=True).inner_text()


async def invited(organiser, name):
    await organiser.get_by_label("Their name").fill(name)
    await press(organiser, "Make an invite")
    await sees(organiser, f"Let {name} scan this")
    await expect(organiser.get_by_role("img", name="QR code")).to_be_visible()
    return await shown_link(organiser)


async def joined(club, link, name):
    page = await club.phone(link)
    await sees(page, "The host can read your log.")
    await expect(page.locator("nav")).to_be_hidden()
    await page.get_by_role("button", name="Join the club").dblclick()
    await visit(page, "Import")
    await page.locator("#file").set_input_files(club.history(name))
    await sees(page, f"Members will see {len(HISTORIES[name])} verdicts")
    await sees(page, "though not from the host")
    await press(page, "Import")
    await sees(page, "Imported")
    await visit(page, "Members")
    await page.get_by_label("Your name").fill(name.title())
    await press(page, "Show my name")
    await sees(page, f"Members see you as {name.title()}.")
    return page


async def picks(page):
    await expect(page.locator("#picks > li")).to_have_count(1)
    await expect(page.locator("#picks > li")).to_contain_text(["Brazil"])
    await sees(page, "Dan loved it")


async def test_a_club_on_phones_from_link_to_a_shared_pick(
    browser, processes, tmp_path, other_site
):
    async with ClubBehindCaddy(browser, processes, tmp_path) as club:
        await club.start_caddy()
        club.start_host()
        organiser = await club.phone(club.run("tracker", "invite", "--organiser"))
        await press(organiser, "Sign in")
        links = {"ann": club.run("tracker", "invite", "--web", "--name", "ann")}
        links |= {name: await invited(organiser, name) for name in ("bob", "cat")}
        await invited(organiser, HOSTILE[:60])

        preview = await club.phone(links["ann"])  # A chat app's, which even runs scripts.
        await sees(preview, "You are invited")
        ann, bob, cat = [await joined(club, link, name) for name, link in links.items()]
        await preview.reload()
        await sees(preview, "This link has been used")
        club.run("dan", "join", club.run("tracker", "invite", "--name", "dan"), "--background")
        club.run("dan", "import", club.history("dan"), "--yes")
        club.run("dan", "name", "Dan")

        await ann.goto(links["ann"].strip())  # As she will, from the chat.
        await visit(ann, "Together")
        for name in ("Bob", "Cat"):
            await press(ann, name)
        await picks(ann)
        assert "Brazil" in club.run("dan", "history")
        assert "Amélie" in club.run("dan", "together", "ann", "bob")

        assert await asyncio.to_thread(club.host.stop) == 0
        await sees(ann, "The club cannot be reached")
        club.start_host()
        await picks(ann)  # With no reload.
        await bob.reload()
        await visit(bob, "Together")
        for name in ("Ann", "Cat"):
            await press(bob, name)
        await picks(bob)
        await visit(bob, "History")
        await press(bob.get_by_role("listitem", name="Se7en"), "Private")
        await sees(bob, "Hidden from members, not from the host")

        assert await bob.evaluate("document.cookie") == ""
        elsewhere = await bob.context.new_page()
        await elsewhere.goto(other_site)
        attempt = {"method": "POST", "credentials": "include", "body": "{}"}
        assert not await reads(elsewhere, f"{club.url}/api/home.delete", **attempt)
        await elsewhere.close()
        devtools = await bob.context.new_cdp_session(bob)
        manifest = await devtools.send("Page.getAppManifest")
        assert (manifest["errors"], "standalone" in manifest["data"]) == ([], True)

        await adds_and_signs_out_a_device(club, bob)
        await takes_her_home(club, cat)
        await replaces_a_lost_phone(club, organiser, ann)
        await merges_and_backs_up(organiser)
        await visit(bob, "Account")
        await press(bob, "Leave and delete")
        await sees(bob, "You have left the club")
        assert "Traceback" not in club.host.stderr


async def adds_and_signs_out_a_device(club, phone):
    await visit(phone, "Account")
    await press(phone, "Add a device")
    await sees(phone, "Scan or open this")
    tablet = await club.phone(club.url)
    await sees(tablet, "You are not signed in")
    await tablet.get_by_label("Paste a link").fill(await shown_link(phone))
    await press(tablet, "Open the link")
    await press(tablet, "Sign in")
    await visit(tablet, "History")
    await sees(tablet, "Se7en")
    await phone.reload()
    await press(phone.locator(".item", has_text="Last used"), "Sign out")
    await sees(tablet, "You are not signed in")


async def takes_her_home(club, phone):
    await visit(phone, "Account")
    await press(phone, "Move to my computer")
    await sees(phone, "tipoff restore")
    club.run("cat", "restore", (await shown_link(phone)).split('"')[1])
    await sees(phone, "You are not signed in")
    await expect(phone.locator("#toast")).to_be_empty()
    assert "Amélie" in club.run("cat", "history")
    assert "Brazil" in club.run("cat", "together", "ann", "bob")


async def replaces_a_lost_phone(club, organiser, lost):
    await sees(organiser, "shown as Cat · own computer")  # With no reload.
    await press(organiser.get_by_role("listitem", name="ann", exact=True), "Lost device")
    await sees(organiser, "Let ann scan this")
    await sees(lost, "You are not signed in")
    phone = await club.phone(await shown_link(organiser))
    await press(phone, "Join the club")
    await sees(phone, "You have joined again")
    await press(phone, "See what would be shared")
    await sees(phone, "Under your name Ann")
    await press(phone, "Share")
    await sees(phone, "shared again")
    await visit(phone, "History")
    await sees(phone, "Members can see 4 of your 4 ratings")


async def merges_and_backs_up(organiser):
    await visit(organiser, "Catalogue")
    await sees(organiser, "Keep Aliens")
    await organiser.get_by_role("button", name="Keep Alien · ").click()
    await sees(organiser, "Merged into Alien")
    await visit(organiser, "Backup")
    async with organiser.expect_download() as download:
        await press(organiser, "Download a backup")
    with zipfile.ZipFile(await (await download.value).path()) as backup:
        assert sum("/hosted/" in name for name in backup.namelist()) == 2
    await sees(organiser, "This device")
