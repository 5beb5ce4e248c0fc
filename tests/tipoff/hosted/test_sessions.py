"""Links, cookies and devices."""

import asyncio
import time

import pytest

from bootstrap.accounts import DEVICES
from tests.support.club import FILMS, tipoff, titles_seen
from tests.support.hosting import SITE, Visitor
from tests.support.waiting import eventually
from tipoff.hosted import limits
from tipoff.hosted.links import CODE


async def second_device(visitor):
    return await Visitor(visitor.club, visitor.api).enter(
        (await visitor.call("devices.add"))["url"]
    )


async def test_a_link_makes_an_ordinary_member_whom_the_keeper_speaks_for(club, monkeypatch):
    ann, reader = await club.member("ann"), await club.swarm.join("bob")
    await ann.call("ratings.rate", product="Heat", grade="5")
    await ann.call("ratings.rate", product="Alien", grade="5", private=True)
    node = club.host.peers.running(ann.account).node
    assert await titles_seen(reader, node) == {"Heat (1995)"}

    monkeypatch.setattr(limits, "IDLE_SECONDS", -1)
    await club.host.peers.stop_idle()
    assert club.host.peers.running(ann.account) is None
    assert await titles_seen(await club.swarm.join("cat"), node) == {"Heat (1995)"}
    assert await ann.titles() == {"Heat (1995)", "Alien (1979)"}


async def test_a_preview_does_not_use_a_link_up_and_joining_does(club):
    link, preview = await club.link("ann"), Visitor(club)
    crossing = {"Sec-Fetch-Site": "cross-site", "Origin": None}
    for method in ("GET", "HEAD"):
        assert (await preview.request("/", method=method, headers=crossing)).status == 200
        for path in ("/link/enter", "/link/delete"):
            assert (await preview.request(path, method=method)).status == 405
    assert (await preview.use("open", link)).value["purpose"] == "join"
    assert (preview.cookies, await club.host.accounts.all()) == ({}, [])

    ann = await Visitor(club).enter(link)
    for visitor in (preview, ann):
        for action in ("open", "enter"):
            assert "has been used" in (await visitor.use(action, link)).value["error"]


async def test_of_browsers_that_race_for_a_link_one_gets_in(club):
    link = await club.link("ann")
    replies = await asyncio.gather(*(Visitor(club).use("enter", link) for _ in range(5)))
    assert sorted(it.status for it in replies) == [200, 400, 400, 400, 400]
    assert len(await club.host.accounts.all()) == 1


async def test_a_browser_that_lost_the_answer_can_use_its_link_again(club):
    link, ann, lost = await club.link("ann"), Visitor(club), Visitor(club)
    await ann.use("enter", link)
    lost.cookies, ann.cookies = ann.cookies, {}
    assert (await Visitor(club).use("enter", link)).status == 400
    await ann.enter(link)
    assert await lost.status_of() == 401
    assert [it.name for it in await club.swarm.admin.store.members()] == ["keeper", "ann"]


async def test_only_a_live_link_admits(club):
    admin, revoked = club.swarm.admin, await club.link("ann")
    await admin.store.revoke([], (await admin.store.invites())[-1].digest)
    ordinary = f"{SITE}/{CODE}{(await admin.invite(uses=None)).secret.hex()}"
    for link in (revoked, ordinary, await club.link("bob", -1), f"{CODE}xyz", f"{CODE}"):
        assert (await Visitor(club).use("enter", link)).status == 400
    assert await club.host.accounts.all() == []


async def test_a_cookie_is_kept_from_scripts_and_other_sites_and_only_its_hash_is_stored(club):
    link, ann = await club.link("ann"), Visitor(club)
    cookie = (await ann.use("enter", link)).headers["Set-Cookie"]
    assert cookie.startswith("__Host-tipoff=")
    assert {"HttpOnly", "Secure", "SameSite=Strict", "Path=/"} < set(cookie.split("; "))
    code = link.partition(CODE)[2]
    secrets = [ann.cookies["__Host-tipoff"].encode(), code.encode(), bytes.fromhex(code)]
    # By another process, since closing a file here would release SQLite's locks on it.
    files = [it for it in club.home.root.rglob("*") if it.is_file()]
    reader = await asyncio.create_subprocess_exec("cat", *files, stdout=asyncio.subprocess.PIPE)
    stored, _ = await reader.communicate()
    assert b"CREATE TABLE devices" in stored
    assert not [it for it in secrets if it in stored]


async def test_a_second_device_shares_the_log_until_it_is_signed_out(club):
    phone = await club.member("ann")
    laptop = await second_device(phone)
    await laptop.call("ratings.rate", product="Heat", grade="5")
    assert await phone.titles() == {"Heat (1995)"}

    spare = (await laptop.call("devices.add"))["url"]
    [other] = [it for it in await phone.call("devices.list") if not it["current"]]
    await phone.call("devices.sign_out", id=other["id"])
    assert (await phone.status_of(), await laptop.status_of()) == (200, 401)
    assert (await laptop.use("enter", spare)).status == 400


async def test_a_call_that_arrives_slowly_does_not_outlast_its_session(club):
    lost, signed_out = await club.member("ann"), asyncio.Event()
    [device], laptop = await lost.call("devices.list"), await second_device(lost)

    async def slowly():
        yield b"{"
        await signed_out.wait()
        yield b"}"

    adding = asyncio.create_task(lost.request("/api/devices.add", data=slowly()))
    await laptop.call("swarm.status")
    await laptop.call("devices.sign_out", id=device["id"])
    signed_out.set()
    assert (await adding).status == 401


async def test_an_account_has_few_devices(club):
    first = latest = await club.member("ann")
    for _ in range(DEVICES):
        latest = await second_device(latest)
    assert len(await latest.call("devices.list")) == DEVICES
    assert await first.status_of() == 401


async def test_a_signed_in_browser_is_warned_of_another_members_link(club):
    ann = await club.member("ann")
    assert (await ann.use("open", await club.link("bob"))).value["replaces"]
    assert not (await ann.use("open", (await ann.call("devices.add"))["url"])).value["replaces"]


async def test_a_session_outlasts_a_restart_on_another_port(club):
    ann = await club.member("ann")
    await ann.call("ratings.rate", product="Heat", grade="5")
    await club.stop()
    club.swarm.endpoint = club.swarm.endpoint._replace(port=0)
    await club.start(FILMS)
    assert await ann.titles() == {"Heat (1995)"}
    assert (await ann.call("swarm.status"))["tracker_reachable"]


async def test_revocation_ends_every_session_and_link_at_once_and_later_the_home(club):
    phone, bob = await club.member("ann"), await club.member("bob")
    laptop = await second_device(phone)
    links = [(await phone.call(path))["url"] for path in ("devices.add", "home.move")]
    await club.swarm.admin.store.revoke([phone.key])
    assert [await it.status_of("swarm.status") for it in (phone, laptop, bob)] == [401, 401, 200]
    assert (await Visitor(club).use("enter", links[0])).status == 400
    assert (await Visitor(club).use("download", links[1])).status == 400

    await club.host.clean_up(time.time() + limits.REVOKED_SECONDS - 60)
    assert phone.home.root.exists()
    await club.host.clean_up(time.time() + limits.REVOKED_SECONDS + 60)
    assert (phone.home.root.exists(), bob.home.root.exists()) == (False, True)


async def test_leaving_deletes_the_home_and_withdraws_the_shelf(club):
    ann = await club.member("ann")
    await ann.call("ratings.rate", product="Heat", grade="5")
    node = club.host.peers.running(ann.account).node
    await ann.call("home.delete")
    assert (ann.home.root.exists(), await ann.status_of()) == (False, 401)
    await eventually(lambda: ann.key in club.swarm.tracker.members.revoked)
    assert await titles_seen(await club.swarm.join("bob"), node) == set()


async def test_the_command_prints_a_link_and_its_qr_code(club):
    out, err = await tipoff(club.swarm, "tracker", "invite", "--web", "--name", "ann")
    assert out.startswith(f"{SITE}/{CODE}")
    assert "█ ▄▄▄▄▄ █" in err  # A corner's square.
    await Visitor(club).enter(out.strip())
    assert (await club.swarm.admin.find_member("ann")).name == "ann"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (("invite", "--web"), 1, "hosts no pages"),
        (("tracker", "--web", "http://club.test"), 2, "unencrypted"),
    ],
)
async def test_pages_are_off_unless_asked_for_and_never_in_the_clear(
    swarm, arguments, status, said
):
    await swarm.start_tracker(FILMS)
    assert said in (await tipoff(swarm, "tracker", *arguments, status=status))[1]
    assert await swarm.admin.store.invites() == []
