"""One member's share of the host."""

import asyncio
import gc
import io
import threading
import weakref
import zipfile

import pytest

from tests.support.club import FILMS, table
from tests.support.hosting import HostingClub, Visitor, upload
from tipoff.app import import_export, lookup
from tipoff.hosted import limits


def zipped(data, name="ratings.csv"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


async def test_a_body_has_a_limit_whether_or_not_its_length_is_declared(club):
    ann, long = await club.member("ann"), "x" * limits.BODY_BYTES

    async def chunks():
        yield f'{{"query": "{long}"}}'.encode()

    assert await ann.status_of("products.search", query=long) == 413
    assert (await ann.request("/api/products.search", data=chunks())).status == 413
    assert (await Visitor(club).request("/link/open", {"code": long[:2000]})).status == 413
    for body in (b"{", b'{"query": "\xff"}', b"[" * 50_000):
        assert (await ann.request("/api/products.search", data=body)).status == 400


async def test_an_upload_is_limited_in_bytes_and_lines_even_when_zipped(club, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 300_000)
    ann, lines = await club.member("ann"), table(*["x"] * limits.UPLOAD_LINES)
    for data in (lines, zipped(lines), b"x" * 300_001):
        assert "host's limit" in await ann.refusal("import.preview", **upload(data))
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100)
    workbook = zipped(b" " * 101, "xl/workbook.xml")
    assert "host's limit" in await ann.refusal("import.preview", **upload(workbook))
    assert "unpacks to" in await ann.refusal("import.preview", **upload(zipped(b"x" * 300_001)))
    assert await ann.status_of("import.preview", **upload(b"x" * 400_000)) == 413


async def test_a_full_log_takes_no_more_until_room_is_made(club, monkeypatch):
    ann, bob = await club.member("ann"), await club.member("bob")
    monkeypatch.setattr(limits, "LOG_BYTES", 200_000)
    await ann.bring(table(*(f"Film {n} {'x' * 300},2001,5" for n in range(500))), private=True)
    assert "host's limit" in await ann.refusal("ratings.rate", product="Heat", grade="5")
    await bob.call("ratings.rate", product="Heat", grade="5")
    await ann.call("export")
    await ann.call("unmatched.forget")
    await ann.call("ratings.rate", product="Heat", grade="5")


@pytest.mark.parametrize(
    ("rate", "path"),
    [("CALL_RATE", "swarm.status"), ("ASKING_RATE", "export"), ("HEAVY_RATE", "narrow.start")],
)
async def test_one_member_over_a_rate_does_not_limit_another(swarm, monkeypatch, rate, path):
    monkeypatch.setattr(limits, rate, (0, 3))
    club = await HostingClub(swarm).start(FILMS)
    ann, bob = await club.member("ann"), await club.member("bob")
    statuses = [await ann.status_of(path) for _ in range(4)]
    assert (statuses[0], statuses[-1], await bob.status_of(path)) == (200, 429, 200)


async def test_strangers_are_limited_by_address_and_members_there_are_not(swarm, monkeypatch):
    monkeypatch.setattr(limits, "STRANGER_RATE", (0, 3))
    club = await HostingClub(swarm).start(FILMS)
    ann, stranger = await club.member("ann"), Visitor(club)
    assert [await stranger.status_of() for _ in range(3)] == [401, 401, 429]
    assert (await stranger.use("open", "#link=00")).status == 429
    elsewhere = {"X-Forwarded-For": "203.0.113.8"}
    assert (await stranger.request("/api/export", headers=elsewhere)).status == 401
    assert await ann.status_of() == 200


async def test_one_members_endless_imports_hold_up_no_other_member(club, monkeypatch):
    ann, bob = await club.member("ann"), await club.member("bob")
    began, released, read = threading.Event(), threading.Event(), import_export.read_export

    def held(data, *arguments):
        if b"Alien" in data:
            began.set()
            released.wait()
        return read(data, *arguments)

    monkeypatch.setattr(import_export, "read_export", held)
    file = upload(table("Alien,1979,5"))
    many = range(limits.CALLS_AT_ONCE + 1)
    imports = [asyncio.create_task(ann.status_of("import.preview", **file)) for _ in many]
    try:
        assert await next(asyncio.as_completed(imports)) == 429
        await asyncio.to_thread(began.wait)
        await bob.bring(table("Heat,1995,5"))
        assert await bob.titles() == {"Heat (1995)"}
    finally:
        released.set()
        statuses = await asyncio.gather(*imports)
    assert statuses.count(200) == limits.CALLS_AT_ONCE


async def test_the_oldest_previews_lapse_when_memory_is_short(club, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 4 * limits.LINE_BYTES)
    members = [await club.member(name) for name in ("ann", "bob", "cat")]
    previews = [await it.call("import.preview", **upload(table("Heat,1995,5"))) for it in members]
    applied = zip(members, previews, strict=True)
    statuses = [await it.status_of("import.apply", preview=seen["id"]) for it, seen in applied]
    assert statuses == [400, 200, 200]


async def test_an_import_does_not_keep_an_old_catalogue_in_memory(club):
    ann, versions = await club.member("ann"), []
    await ann.bring(table("Heat,1995,5"))
    for year in range(2001, 2005):
        versions.append(weakref.ref(club.host.peers.running(ann.account).node.log.catalogue))
        await ann.call("products.add", title=f"Film {year}", year=year)
    gc.collect()
    assert versions[0]() is None


async def test_peers_share_a_catalogue_and_only_so_many_run(club, monkeypatch):
    members, peers = [await club.member(name) for name in ("ann", "bob", "cat")], club.host.peers
    assert len({peers.running(it.account).lookup.matcher for it in members}) == 1
    monkeypatch.setattr(limits, "RUNNING_PEERS", 2)
    await members[0].call("swarm.status")
    await peers.stop_idle()
    assert [bool(peers.running(it.account)) for it in members] == [True, False, True]


async def test_a_rating_that_would_break_the_log_is_refused(club):
    ann, heat = await club.member("ann"), {"id": "2", "title": "Heat (1995)"}
    for odd in ({"grade": -1, "scale": "cost"}, {"grade": 6, "scale": "stars"}, {"earlier": 128}):
        rating = {"good": True, "grade": 1, "measured": 1} | odd
        assert "not a rating" in await ann.refusal("ratings.restore", product=heat, rating=rating)
    assert await ann.status_of("unmatched.list", doubts=10**30) == 400
    assert await ann.titles() == set()


@pytest.mark.parametrize("path", ["members.shelf", "ratings.history"])
async def test_a_long_filter_costs_the_host_no_more_than_a_short_one(club, monkeypatch, path):
    ann, folded = await club.member("ann"), []
    await ann.call("name.set", name="Ann")
    await ann.call("ratings.rate", product="Heat", grade="5")
    monkeypatch.setattr(lookup, "spaced", lambda text: folded.append(text) or text.lower())
    whose = {"name": "Ann"} if path == "members.shelf" else {}
    assert (await ann.call(path, words="e " * 30_000, **whose))["matching"] == 1
    assert 0 < len("".join(folded)) < 500
