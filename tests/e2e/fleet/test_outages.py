"""Tipoff is never the reason that a build fails."""

import asyncio
import socket
import time

import pytest

import tipoff
from bootstrap.addresses import AddressPolicy
from peer.node.directory import Directory
from peer.protocol.invite import Invite
from peer.protocol.messages import AskKeptShelves, AskShelf
from peer.rating import BAD
from peer.storage.database import Database, StorageError
from tests.support.swarm import Swarm, products
from tipoff import TipoffError
from tipoff.runner import STEP_SECONDS


@pytest.fixture
async def used(fleet):
    """The home "runner" has found m3 before."""
    await fleet.start(8)
    fleet.working = {"m3", "f2"}
    assert (await fleet.run()).best.id == "m3"
    return fleet


@pytest.fixture
def blackhole():
    """An invite to a port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield Invite(bytes(range(32)), bytes(16), [url]).encode()


def block_writes(home):
    """Permissions would not stop root."""
    home.lock.unlink(missing_ok=True)
    home.lock.mkdir()


async def test_with_the_tracker_down_a_used_home_has_its_cache(used):
    await used.swarm.stop_tracker()
    result = await used.run()
    assert (result.best.id, result.probes) == ("m3", 1)
    assert "Cannot reach the tracker" in result.problems[0]


async def test_with_the_tracker_down_a_new_home_has_only_the_fallback(used, fallback):
    await used.swarm.stop_tracker()
    result = await used.run("new", fallback_catalog=fallback)
    assert result.best["url"] == "http://f2.invalid/"
    assert "Probing alone" in result.problems[0]
    with pytest.raises(TipoffError, match="Cannot reach the tracker"):
        await used.run("new")


async def test_the_fallback_follows_a_cache_that_has_run_out(used, fallback):
    await used.swarm.stop_tracker()
    used.working = {"f2"}
    assert (await used.run(fallback_catalog=fallback)).best.id == "f2"
    assert len(set(used.probed)) == len(used.probed) > 8


async def test_the_fallback_is_not_used_while_the_swarm_is_well(used, fallback):
    used.working = {"f2"}
    assert (await used.run(fallback_catalog=fallback)).end == "exhausted"


async def test_a_silent_tracker_is_given_up_on(fleet, blackhole, fallback, monkeypatch):
    monkeypatch.setattr("tipoff.runner.JOIN_SECONDS", 0.2)
    fleet.working = {"f1"}
    result = await fleet.run(invite=blackhole, fallback_catalog=fallback)
    assert result.best.id == "f1"
    assert "did not answer within 0.2 s" in result.problems[0]


async def test_the_deadline_covers_joining(fleet, blackhole):
    assert (await fleet.run(invite=blackhole, deadline=0.2)).end == "deadline"


async def test_a_swarm_that_hangs_in_the_middle_is_left_behind(used, monkeypatch):
    async def hang(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(Directory, "strangers", hang)
    monkeypatch.setattr("tipoff.runner.STEP_SECONDS", 0.2)
    result = await used.run("new")
    assert result.best.id == "m3"
    assert "Probing alone" in result.problems[0]


@pytest.mark.parametrize("invite", ["tipoff1mistyped", None])
async def test_a_mistyped_or_missing_invite_leaves_the_fallback(fleet, fallback, invite):
    fleet.working = {"f1"}
    assert (await fleet.run(invite=invite, fallback_catalog=fallback)).best.id == "f1"


async def test_an_expired_invite_leaves_the_fallback(used, fallback):
    invite = await used.swarm.admin.invite(expires=time.time() - 1)
    result = await used.run("new", invite=invite.encode(), fallback_catalog=fallback)
    assert result.best.id == "f2"
    assert "expired" in result.problems[0]


async def test_an_expired_membership_is_renewed_by_the_invite(used):
    tracker = used.swarm.tracker
    for key in await tracker.store.expire(time.time() + 7 * 24 * 3600):
        tracker.members.remove(key)
    assert len(tracker.members.records) == 1
    result = await used.run()
    assert (result.best.id, result.problems) == ("m3", ())
    assert len(tracker.members.records) == 2


async def test_a_revoked_runner_uses_its_cache_until_the_invite_is_rotated(used):
    admin = used.swarm.admin
    await admin.store.revoke([it.key for it in await admin.store.members() if it.until])
    await used.swarm.catch_up()
    revoked = await used.run()
    assert revoked.best.id == "m3"
    assert "revoked" in revoked.problems[0]
    rotated = await used.run(invite=await used.new_invite())
    assert (rotated.best.id, rotated.problems) == ("m3", ())


async def test_a_home_of_another_swarm_is_left_as_it_was(used, fallback, tmp_path):
    async with Swarm(tmp_path / "other") as other:
        await other.start_tracker(products(3))
        invite = (await other.admin.invite()).encode()
        with pytest.raises(TipoffError, match="Use --home"):
            await used.run(invite=invite)
        assert (await used.run(invite=invite, fallback_catalog=fallback)).best.id == "f2"
    assert (await used.run()).best.id == "m3"
    assert used.probed == ["m3"]


async def test_a_home_that_cannot_be_made_leaves_the_fallback(used, fallback, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TipoffError, match=r"Cannot use .*--home"):
        await used.run("file/home")
    result = await used.run("file/home", fallback_catalog=fallback)
    assert result.best.id == "f2"
    assert "Cannot use" in result.problems[0]


async def test_a_home_that_cannot_be_written_still_lends_its_cache(used):
    block_writes(used.swarm.home("runner"))
    await used.swarm.stop_tracker()
    result = await used.run()
    assert (result.best.id, result.probes) == ("m3", 1)


async def test_a_damaged_log_leaves_the_fallback(used, fallback):
    (used.swarm.home("runner").peer / "log.db").write_bytes(b"not a database" * 100)
    result = await used.run(fallback_catalog=fallback)
    assert result.best.id == "f2"
    assert "is damaged" in result.problems[0]


async def test_a_disk_that_fills_in_the_middle_does_not_stop_the_search(used, monkeypatch):
    write = Database.write
    probed = []

    async def full(database, work):
        if probed and "runner" in database.path.parts:
            raise StorageError("The disk is full.")
        return await write(database, work)

    async def judge(mirror):
        probed.append(mirror.id)
        return mirror.id == "m6"

    monkeypatch.setattr(Database, "write", full)
    result = await used.run(judge=judge)
    assert result.best.id == "m6"
    assert result.probes == len(set(probed)) == len(probed)
    assert result.problems == ("The disk is full. Probing alone.",)


async def test_a_hostile_or_empty_row_is_passed_over(fleet):
    await fleet.start(urls=["--version", "", "a\0b", "@secrets", "x\ny", "fine"], keeper=False)
    result = await fleet.run(judge=tipoff.Command("true {url}"), want=2)
    assert [it["url"] for it in result.found] == ["fine"]
    assert result.probes == 1
    assert "could not be used: 5" in result.summary


async def test_a_missing_fallback_is_reported_before_it_is_needed(used, tmp_path):
    result = await used.run(fallback_catalog=tmp_path / "absent.csv")
    assert result.best.id == "m3"
    assert "absent.csv" in result.problems[0]


@pytest.mark.slow
async def test_relayed_carriers_and_members_that_stall_do_not_cost_a_runner_its_swarm(
    fleet, monkeypatch
):
    async def nowhere(*_):
        return None

    def stalling(kind):
        def serve(usual, caller, question, origin):
            if isinstance(question, kind):
                return asyncio.get_running_loop().create_future()
            return usual(caller, question, origin)

        return serve

    monkeypatch.setattr(AddressPolicy, "candidate", nowhere)
    await fleet.start(keeper=False)
    liars = [await fleet.swarm.join() for _ in range(4)]
    await fleet.swarm.join("keeper", keeper=True)
    await (await fleet.swarm.join("honest")).record({2: BAD})
    fleet.working = {"m1"}
    await fleet.run("first")
    for liar, kind in zip(liars, [AskKeptShelves] * 3 + [AskShelf], strict=True):
        await liar.record({0: BAD})
        liar.intercept(serve=stalling(kind), same_for_all=True)
    monkeypatch.setattr("tipoff.runner.STEP_SECONDS", STEP_SECONDS)
    result = await fleet.run("second", budget=1)
    assert result.problems == ()
    assert result.answers >= 3  # The keeper, the honest member and the first runner.


async def test_a_keeper_that_has_gone_is_reported(used):
    async def judge(mirror):
        await used.swarm.stop(used.keeper)
        return True

    result = await used.run("new", judge)
    assert result.satisfied
    assert "No keeper took" in result.problems[0]


async def test_a_runner_that_is_revoked_while_it_probes_is_told_so(used):
    async def judge(mirror):
        store = used.swarm.admin.store
        await store.revoke([it.key for it in await store.members() if it.until])
        await used.swarm.catch_up()
        return True

    result = await used.run("new", judge)
    assert result.satisfied
    [problem] = result.problems
    assert "revoked" in problem
