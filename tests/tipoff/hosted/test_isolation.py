"""What a member, a stranger and another site cannot do."""

import re

import pytest

from peer.errors import UsageError
from peer.transport.addresses import Endpoint
from tests.support.club import FILMS, table
from tests.support.hosting import SITE, HostingClub, Visitor, upload
from tipoff.app.control import PAGE, calls
from tipoff.hosted import limits
from tipoff.hosted.calls import ALLOWED
from tipoff.hosted.host import DEVICE_CALLS, HOME_CALLS
from tipoff.hosted.links import site_url
from tipoff.hosted.organiser import ORGANISER_CALLS
from tipoff.hosted.server import listening_at

MEMBERS = [*ALLOWED, *(it.path for it in (*DEVICE_CALLS, *HOME_CALLS))]
OWNERS = ["backup", *(it.path for it in ORGANISER_CALLS)]


async def test_a_signed_out_visitor_can_make_no_call(club):
    ann = await club.member("ann")
    await ann.call("devices.sign_out", id=(await ann.call("devices.list"))[0]["id"])
    assert ann.cookies
    assert {await ann.status_of(path) for path in MEMBERS} == {401}
    assert {await Visitor(club, "/organiser/api/").status_of(path) for path in OWNERS} == {401}


async def test_a_member_cannot_reach_the_owners_commands(club):
    ann, organiser = await club.member("ann"), await club.organiser()
    assert {await ann.status_of(path) for path in OWNERS} == {404}
    ann.api, organiser.api = organiser.api, ann.api
    for visitor in (ann, organiser):
        [cookie] = visitor.cookies.values()
        visitor.cookies = dict.fromkeys(("__Host-tipoff", "__Host-tipoff-organiser"), cookie)
    assert {await ann.status_of(path) for path in OWNERS} == {401}
    assert await organiser.status_of("ratings.history") == 401


async def test_a_member_cannot_reach_anothers_data(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    await ann.call("ratings.rate", product="Alien", grade="5", private=True)
    await ann.call("marks.set", product="Heat", mark="wanted")
    preview = await ann.call("import.preview", **upload(table("Dune,2021,5")))
    game = (await ann.call("narrow.start"))["session"]
    [device] = await ann.call("devices.list")

    assert await bob.titles() == set()
    assert await bob.call("ratings.suggest") == []
    assert (await bob.call("marks.list", mark="wanted"))["products"] == []
    assert (await bob.call("products.search", query="alien"))[0]["rating"] is None
    assert "lapsed" in await bob.refusal("import.apply", preview=preview["id"])
    assert await bob.call("narrow.resume", session=game) is None
    assert device["id"] not in [it["id"] for it in await bob.call("devices.list")]
    for path in ("ratings.history", "devices.add", "home.move", "home.delete"):
        assert "unknown field" in await bob.refusal(path, account=ann.account)
    await bob.call("devices.sign_out", id=device["id"])
    assert await ann.titles() == {"Alien (1979)"}


async def test_a_link_serves_only_its_own_purpose(club):
    ann, visitor = await club.member("ann"), Visitor(club)
    device, move = [(await ann.call(path))["url"] for path in ("devices.add", "home.move")]
    for action, link in (("download", device), ("delete", device), ("enter", move)):
        assert (await visitor.use(action, link)).status == 400


async def test_calls_that_are_not_listed_are_refused(club):
    ann, refused = await club.member("ann"), calls().keys() - ALLOWED.keys()
    assert refused >= {"backup.snapshot", "page/code", "search.next", "swarm.stop"}
    assert {await ann.status_of(path) for path in refused} == {404}
    assert (await ann.request("/enter", {})).status == 404


def test_no_listed_call_takes_a_strategy_or_a_place_on_disk():
    fields = {field for path in ALLOWED for field in calls()[path].__struct_fields__}
    assert not [it for it in fields if re.search("strategy|path|file|folder|home|url|command", it)]


def test_the_pages_make_only_calls_that_are_served():
    for script in PAGE.glob("*.js"):
        made = set(re.findall(r'call\(\s*"([^"]+)"', script.read_text("utf-8")))
        assert made <= set(OWNERS if script.stem == "organiser" else MEMBERS), script.name


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.test"},
        {"Origin": "https://blog.club.test"},
        {"Origin": "http://club.test"},
        {"Origin": "null"},
        {"Origin": None, "Sec-Fetch-Site": "same-site"},
        {"Host": "other.test"},
        {"X-Forwarded-Proto": "http"},
        {"X-Forwarded-Proto": None},
    ],
)
async def test_other_sites_and_plain_http_are_refused_even_with_the_cookie(club, headers):
    ann = await club.member("ann")
    rating = {"product": "Heat", "grade": "5"}
    assert (await ann.request("/api/ratings.rate", rating, headers=headers)).status == 403
    assert await ann.titles() == set()


async def test_only_a_trusted_proxy_is_believed_about_https(club, monkeypatch):
    monkeypatch.setattr("tipoff.hosted.server.socket_address", lambda _: "192.0.2.1")
    assert (await Visitor(club).request("/", method="GET")).status == 403


async def test_a_loopback_page_is_not_served_through_a_proxy(swarm):
    club = await HostingClub(swarm, "http://127.0.0.1:7468").start(FILMS)
    direct, proxied = {}, {"X-Forwarded-For": "203.0.113.7"}
    replies = [
        await Visitor(club).request("/", method="GET", headers=it) for it in (direct, proxied)
    ]
    assert [it.status for it in replies] == [200, 403]


def test_an_address_is_https_or_loopback():
    assert site_url("HTTPS://Club.Test:443/") == site_url("club.test") == SITE
    assert listening_at(SITE, None) == Endpoint("127.0.0.1", 7468)
    assert listening_at(site_url("http://localhost:8000"), None) == Endpoint("127.0.0.1", 8000)
    for url in ("http://192.168.1.2:7468", "https://club.test/films", "https://me@club.test"):
        with pytest.raises(UsageError):
            site_url(url)
    with pytest.raises(UsageError):
        listening_at("http://localhost:8000", Endpoint("", 8000))


async def test_the_hosts_troubles_do_not_show_its_files(club, monkeypatch, caplog):
    ann = await club.member("ann")
    monkeypatch.setattr(limits, "IDLE_SECONDS", -1)
    await club.host.peers.stop_idle()
    (ann.home.peer / "log.db").write_bytes(b"damaged" * 1000)
    assert ann.account not in await ann.refusal("ratings.history")
    assert ann.account in caplog.text
    (ann.home.peer / "log.db").unlink()
    assert "Tell the organiser" in await ann.refusal("ratings.history")


async def test_no_refusal_leaves_a_member_with_only_a_command_to_run(club):
    ann = await club.member("ann")
    unclear = [b"title,grade\nHeat," + it for it in (b"1", b"50", b"8/10\nAlien,4")]
    refusals = [await ann.refusal("import.preview", **upload(data)) for data in unclear]
    refusals.append(await ann.refusal("members.shelf", name="Nobody"))
    assert all(" page" in it for it in refusals)
