"""A hosted home leaves for the member's computer, and comes back from the owner's backup."""

import io
import shutil
import zipfile

import pytest

from peer.errors import TipoffError
from tests.e2e.compose.page import fixed_ports
from tests.support.club import FILMS, logged, tipoff, titles_seen
from tests.support.hosting import HostingClub, Visitor
from tipoff.hosted import limits
from tipoff.hosted.moving import delete_hosted_copy, download_home

BOTH = {"Heat (1995)", "Alien (1979)"}


@pytest.fixture
async def club(swarm):
    """On loopback, where the command can reach it."""
    [port] = fixed_ports(1)
    return await HostingClub(swarm, f"http://127.0.0.1:{port}", port).start(FILMS)


async def rated(club, name):
    member = await club.member(name)
    await member.call("ratings.rate", product="Heat", grade="5")
    await member.call("ratings.rate", product="Alien", grade="4", private=True)
    return member


async def test_one_command_takes_the_home_and_the_hosted_copy_is_deleted(club):
    ann, swarm = await rated(club, "ann"), club.swarm
    await swarm.admin.set_public_urls([public := f"http://localhost:{swarm.endpoint.port}"], [])
    _, said = await tipoff(swarm, "laptop", "restore", (await ann.call("home.move"))["url"])
    assert "hosted copy is deleted" in said
    assert (ann.home.root.exists(), await ann.status_of()) == (False, 401)

    node = await swarm.join("laptop")
    account = node.store.state["account"]
    assert (node.identity.key, account.urls, account.settings.listen) == (ann.key, [public], None)
    assert await logged(swarm, node) == {
        "Heat (1995)": (5, "shelf"),
        "Alien (1979)": (4, "private"),
    }
    assert await titles_seen(await swarm.join("bob"), node) == {"Heat (1995)"}


async def test_nothing_is_deleted_unless_the_latest_log_has_been_downloaded(club, monkeypatch):
    ann = await rated(club, "ann")
    link = (await ann.call("home.move"))["url"]
    with pytest.raises(TipoffError):
        await delete_hosted_copy(link)
    await download_home(link)  # As if it had been cut off.
    assert "being moved" in await ann.refusal("ratings.rate", product="Dune (2021)", grade="5")

    monkeypatch.setattr(limits, "MOVE_SECONDS", 0)
    await ann.call("ratings.rate", product="Dune (2021)", grade="5")
    with pytest.raises(TipoffError, match="used since"):
        await delete_hosted_copy(link)
    assert await ann.titles() == {*BOTH, "Dune (2021)"}
    await download_home(link)
    await delete_hosted_copy(link)
    assert not ann.home.root.exists()


async def test_a_download_that_is_cut_short_leaves_the_hosted_copy(club, monkeypatch):
    ann, copy = await rated(club, "ann"), club.host.peers.copy

    async def half(account):
        return (await copy(account))[:1000]

    monkeypatch.setattr(club.host.peers, "copy", half)
    monkeypatch.setattr(limits, "MOVE_SECONDS", 0)
    link = (await ann.call("home.move"))["url"]
    assert "damaged" in (await tipoff(club.swarm, "laptop", "restore", link, status=1))[1]
    assert await ann.titles() == BOTH


@pytest.mark.slow
async def test_the_owners_backup_brings_back_homes_and_sessions_on_a_new_host(club, tmp_path):
    ann, organiser, unused = await rated(club, "ann"), await club.organiser(), await club.link("b")
    saved, _ = await tipoff(club.swarm, "tracker", "backup", tmp_path / "club.zip", "--json")
    assert saved["hosted"] == 1
    await club.stop()
    shutil.rmtree(club.home.root)
    out, err = await tipoff(club.swarm, "tracker", "restore", tmp_path / "club.zip")
    assert ("1 hosted home" in out, "may be shown again" in err) == (True, True)
    await club.start(FILMS)
    assert await ann.titles() == BOTH
    change = await ann.call("ratings.rate", product="Dune (2021)", grade="5")
    assert change["delivery"]["delivered"]
    assert await organiser.status_of() == 200
    await Visitor(club).enter(unused)


@pytest.mark.slow
async def test_a_restore_mends_a_lost_log_and_undoes_nothing_that_members_did(
    club, tmp_path, monkeypatch
):
    ann, bob, cat, dan = [await rated(club, name) for name in ("ann", "bob", "cat", "dan")]
    organiser = await club.organiser()
    (file := tmp_path / "club.zip").write_bytes(
        (await organiser.request(organiser.api + "backup")).data
    )
    await ann.call("ratings.forget", product="Heat")
    await bob.call("home.delete")
    for visitor in (cat, organiser):
        await visitor.call("devices.sign_out", id=(await visitor.call("devices.list"))[0]["id"])
    await dan.call("ratings.rate", product="Dune (2021)", grade="5")
    monkeypatch.setattr(limits, "RUNNING_PEERS", 1)
    await ann.call("swarm.status")
    await club.host.peers.stop_idle()
    (dan.home.peer / "log.db").write_bytes(b"damaged" * 1000)

    organiser_again = await club.organiser()
    without_dan = (await organiser_again.request(organiser.api + "backup")).data
    names = " ".join(zipfile.ZipFile(io.BytesIO(without_dan)).namelist())
    assert [it.account in names for it in (ann, bob, cat, dan)] == [True, False, True, False]

    assert (await tipoff(club.swarm, "tracker", "restore", file, "--json"))[0]["hosted"] == 1
    assert await ann.titles() == {"Alien (1979)"}
    assert not bob.home.root.exists()
    assert [await it.status_of() for it in (bob, cat, organiser)] == [401] * 3
    assert (await dan.call("swarm.status"))["superseded"]
    await dan.call("share.preview")
    assert (await dan.call("share.apply"))["delivered"]
    assert await dan.titles() == {*BOTH, "Dune (2021)"}
