"""A snapshot of a swarm, restored over whatever has become of its store."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from bootstrap.admin import digest_of, invite_id, open_admin
from bootstrap.backup import restore, snapshot
from bootstrap.store import sqlite
from peer.catalogue import Catalogue
from peer.errors import Cause, TipoffError
from peer.protocol.identity import fingerprint
from peer.protocol.messages import Propose, Recover
from peer.protocol.statements import UNKNOWN_VERSION, ShelfRecord
from peer.storage.database import StorageError
from tests.bootstrap.checks import refused
from tests.support.swarm import products
from tests.support.waiting import eventually


async def test_a_swarm_moves_whole_to_the_other_store_and_back(swarm, guests, valkey, tmp_path):
    members = [await guests.direct(), await guests.member(name="Zoë", ephemeral=True, uses=5)]
    store = swarm.admin.store
    await store.revoke([(await guests.member()).key], (await store.invites())[-1].digest)
    for number, member in enumerate(members):
        await member.claim(2**62 + number, b"\0\xff")
        await member.ask(Propose([[("title", "Émile")], [("title", f"Book {number}")]]))
    await eventually(store.last_seen)
    await swarm.tracker.clean_up()
    first, data = await store.dump(), await snapshot(swarm.admin)
    assert len(first.proposals) == 4
    for url in (valkey.url, None):
        restored = await restore(tmp_path / "moved", url, data)
        assert restored.swarm == fingerprint(swarm.admin.identity.swarm)
        assert (restored.members, restored.products) == (2, 1000)
        async with open_admin(tmp_path / "moved", url) as admin:
            moved, data = await admin.store.dump(), await snapshot(admin)
            assert await admin.store.proposals() == await store.proposals()
        assert replace(moved, versions=first.versions, members=first.members) == first
        assert [replace(it, revision=0) for it in moved.members] == [
            replace(it, shelf=replace(it.shelf, confirmed=False), revision=0)
            for it in first.members
        ]


async def test_a_snapshot_is_of_one_moment(admin, tmp_path):
    digest = digest_of((await admin.invite(uses=40)).secret)
    admitting = (admin.store.admit(digest, bytes([it]) * 32, 0, 0) for it in range(40))
    work = [job for it in admitting for job in (it, snapshot(admin))]
    for number, data in enumerate(await asyncio.gather(*work)):
        if isinstance(data, bytes):
            restored = await restore(tmp_path / str(number), None, data)
            async with open_admin(tmp_path / str(number)) as copy:
                assert (await copy.store.invites())[0].uses_left + restored.members == 40


async def test_over_a_sound_store_only_the_catalogue_goes_back(admin, files, swarm, guests):
    author, outcast, invite = await guests.member(), await guests.member(), await admin.invite()
    data, late = await snapshot(admin), await guests.stranger()
    await late.join(invite)
    await author.claim(3)
    await admin.store.revoke([outcast.key])
    later = Catalogue.of(["p1", "dune"], ["Renamed", "Dune"])
    await admin.load(products(999).merged(later))
    before = await admin.store.dump()
    restored = await restore(files.folder, files.url, data)
    after = await admin.store.dump()
    assert (after.members, after.invites) == (before.members, before.invites)
    assert (restored.members, restored.products) == (2, 1000)
    named = [line.split(": ")[1].split(".")[0] for line in restored.redo]
    assert named == ["Dune (dune)", "Product 999 (p999)", "Renamed (p1)"]
    await eventually(lambda: swarm.tracker.members.manifest.number > before.versions.catalogue)
    assert (await admin.catalogue())[1].columns == products(1000).columns
    await admin.load(products(999).merged(later))
    assert (await admin.catalogue())[1].retired == {999}


async def test_over_an_older_store_the_backups_news_is_added(admin, files, swarm, guests):
    author, outcast, invite = await guests.member(), await guests.member(), await admin.invite()
    copy, late = files.copy(), await guests.stranger()
    await late.join(invite)
    await author.claim(3)
    await admin.store.revoke([outcast.key])
    data = await snapshot(admin)
    admin = await files.restart(guests, copy)
    await restore(files.folder, files.url, data)
    await swarm.tracker.catch_up()
    assert (await author.announce()).shelf == ShelfRecord(3, b"token", confirmed=False)
    assert await author.sample(offline_too=True) == [late.key]
    assert [it.uses_left for it in await admin.store.invites()] == [0, 0, 0]
    assert (await restore(files.folder, files.url, data)).redo == []


async def test_a_running_tracker_carries_on_after_its_store_is_lost(admin, files, swarm, guests):
    reader, author = await guests.member(), await guests.member()
    invite, printed = await admin.invite("Ann"), await admin.printed_invite(time.time())
    data, late = await snapshot(admin), await guests.stranger()
    await late.join(printed)
    held = await late.announce()
    files.lose()
    await eventually(lambda: swarm.tracker.health.store_down)
    restored = await restore(files.folder, files.url, data)
    assert any(f"since: {invite_id(invite)} (Ann)." in line for line in restored.redo)
    await eventually(lambda: late.key not in swarm.tracker.members.records)
    assert await reader.version_of(author) == UNKNOWN_VERSION
    assert (await reader.announce()).revocations > held.revocations
    with refused("invite_revoked"):
        await (await guests.stranger()).join(printed)
    with refused(Cause.NOT_A_MEMBER):
        await late.announce()
    await late.ask(Recover(late.signed_reply))
    await (await guests.stranger()).join(invite)
    assert (await late.announce()).members == 4


async def test_replicas_carry_on_after_a_flush_and_hear_a_new_one(
    replica, valkey, swarm, guests, tmp_path
):
    other, author = await replica(), await guests.direct()
    data = await snapshot(swarm.admin)
    await author.claim(9, b"lost")
    valkey.replace_contents([])
    await restore(tmp_path / "elsewhere", valkey.url, data)
    trackers = swarm.tracker, other.tracker, (await replica()).tracker
    assert await author.claim(2) == ShelfRecord(2, b"token")

    def agree():
        contacts = [it.members.contact(author.key, None) for it in trackers]
        return all(it.certificate and it.version == 2 for it in contacts)

    await eventually(agree)


def overwrite_members(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'members'"
        page, size = (database.execute(it).fetchone()[0] for it in (query, "PRAGMA page_size"))
    data = path.read_bytes()
    return data[: (page - 1) * size] + b"\xff" * size + data[page * size :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: b"not a database" * 99, overwrite_members]
)
async def test_a_damaged_file_is_set_aside(swarm, guests, damage):
    await guests.member()
    data, path = await snapshot(swarm.admin), swarm.home("tracker").tracker / sqlite.FILE
    await swarm.stop_tracker()
    for aside in ("damaged-1.db", "damaged-2.db"):
        path.write_bytes(damaged := damage(path))
        restored = await restore(path.parent, None, data)
        assert (restored.members, path.with_name(aside).read_bytes()) == (1, damaged)
        assert aside in restored.redo[0]


async def test_another_swarms_store_is_refused(admin, files, tmp_path):
    async with open_admin(tmp_path / "other", create=True) as other:
        data = await snapshot(other)
    before = await admin.store.dump()
    with pytest.raises(TipoffError, match=f"holds the swarm {fingerprint(admin.identity.swarm)}"):
        await restore(files.folder, files.url, data)
    assert await admin.store.dump() == before


async def test_a_bad_snapshot_changes_nothing(swarm, tmp_path):
    await swarm.start_tracker()
    data = await snapshot(swarm.admin)
    for bad in (b"", b"id,title\n", data[:-1], data[:-9] + bytes(9), msgpack.encode(["other", 1])):
        with pytest.raises(TipoffError, match="not a whole backup"):
            await restore(tmp_path / "new", None, bad)
    with pytest.raises(TipoffError, match=r"format 2.*Upgrade"):
        await restore(tmp_path / "new", None, msgpack.encode(["tipoff swarm", 2]))
    assert not (tmp_path / "new").exists()


async def test_a_store_that_lacks_pages_gives_no_backup_and_takes_one(swarm):
    await swarm.start_tracker()
    data, folder = await snapshot(swarm.admin), swarm.home("tracker").tracker
    with closing(sqlite3.connect(folder / sqlite.FILE)) as database, database:
        database.execute("DELETE FROM pages")
    with pytest.raises(TipoffError, match="catalogue is damaged"):
        await snapshot(swarm.admin)
    await restore(folder, None, data)
    assert (await swarm.admin.catalogue())[1].size == 1000


async def test_an_interrupted_restore_is_no_swarm_and_can_be_run_again(
    swarm, guests, tmp_path, monkeypatch
):
    def fill_the_disk(*_):
        raise sqlite3.OperationalError("database or disk is full")

    await guests.member()
    data = await snapshot(swarm.admin)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "_merge_members", fill_the_disk)
        with pytest.raises(StorageError):
            await restore(tmp_path / "new", None, data)
    with pytest.raises(TipoffError, match="No swarm"):
        async with open_admin(tmp_path / "new"):
            pass
    assert (await restore(tmp_path / "new", None, data)).members == 1
