"""A name is one member's, in either store, across replicas and through a restore."""

import asyncio
import time

from bootstrap.admin import open_admin
from bootstrap.backup import restore, snapshot
from bootstrap.names import NameTable
from peer.errors import Cause, RemoteRefusal
from peer.protocol.messages import SetName
from tests.bootstrap.checks import refused
from tipoff.app.members import ChooseName


async def race(members):
    """Those who were granted the name."""
    names = ("Ann", "ann", "\u0410nn", "A n n")
    asking = (it.ask(SetName(name)) for it, name in zip(members, names, strict=True))
    replies = await asyncio.gather(*asking, return_exceptions=True)
    assert {it.reason for it in replies if isinstance(it, RemoteRefusal)} == {"name_taken"}
    return sum(not isinstance(it, Exception) for it in replies)


async def test_of_those_who_ask_at_once_one_gets_the_name(admin, guests):
    assert await race([await guests.member() for _ in range(4)]) == 1
    assert len((await NameTable.read(admin.store)).names) == 1


async def test_replicas_give_out_a_name_once(replica, swarm, guests):
    other, members = await replica(), [await guests.member() for _ in range(4)]
    for member in members[::2]:
        await member.connect(other.endpoint)
    assert await race(members) == 1
    for tracker in (swarm.tracker, other.tracker):
        await tracker.catch_up()
    assert swarm.tracker.members.signed_names.signed == other.tracker.members.signed_names.signed


async def test_the_tracker_checks_names_itself_and_limits_changes(swarm, guests):
    member, machine = await guests.member(), await guests.member(ephemeral=True)
    for name in ("Ann\x1b[2J", " Ann", "=Ann"):
        with refused("not_a_name"):
            await member.ask(SetName(name))
    with refused("ephemeral"):
        await machine.ask(SetName("Ann"))
    swarm.tracker._naming.rate = 0, 1
    await (other := await guests.member()).ask(SetName("Ann"))
    with refused(Cause.FLOOD):
        await other.ask(SetName("Bob"))


async def test_a_backup_brings_names_and_replacements_to_an_empty_or_older_store(
    admin, files, guests, tmp_path
):
    early = files.copy()
    for name in ("Ann", "Bob"):
        await (await guests.member()).ask(SetName(name))
    await admin.invite_to_replace("bob", time.time(), None)
    table, data = await NameTable.read(admin.store), await snapshot(admin)
    assert ([*table.names.values()], table.replacements[0].name) == (["Ann"], "Bob")
    await restore(tmp_path / "empty", None, data)
    async with open_admin(tmp_path / "empty") as moved:
        assert await NameTable.read(moved.store) == table
    files.put_back(early)
    await restore(files.folder, files.url, data)
    assert await NameTable.read(admin.store) == table


async def test_members_put_right_the_names_of_a_tracker_that_went_back(swarm, files, guests):
    ann, bob = await swarm.join("ann"), await swarm.join("bob")
    await swarm.services[ann].call(ChooseName("Ann"))
    early = files.copy()
    await swarm.services[ann].call(ChooseName(""))
    await swarm.services[bob].call(ChooseName("Ann"))
    admin = await files.restart(guests, early)
    assert (await NameTable.read(admin.store)).names == {ann.identity.key: "Ann"}
    for member in (ann, bob):
        await member.announce()
        await member.profile.publish_name()
    assert (await NameTable.read(admin.store)).names == {bob.identity.key: "Ann"}
    for member in (ann, bob):
        await swarm.stop(member)
