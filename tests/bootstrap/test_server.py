"""What an owner meets in running a tracker from day to day."""

import os
import subprocess

import pytest

from bootstrap import limits
from bootstrap.replication import Replicator
from bootstrap.store.sqlite import FILE
from tests.bootstrap.checks import get, silence
from tests.bootstrap.valkey_server import PASSWORD
from tests.support.processes import TIPOFF
from tests.support.waiting import eventually

TRACKER = ("tracker", "--listen", "127.0.0.1:0", "--home", "tracker")


def test_the_invite_is_printed_to_a_terminal_and_never_to_a_log(processes, tmp_path):
    logged = processes.start(*TRACKER)
    logged.line("tipoff invite")
    assert logged.stop() == 0
    assert "tipoff1" not in logged.stdout + logged.stderr
    assert processes.json("invites", "--home", "tracker") == []
    screen, terminal = pytest.importorskip("pty").openpty()
    with subprocess.Popen([*TIPOFF, *TRACKER], stdout=terminal, cwd=tmp_path) as tracker:
        os.close(terminal)
        try:
            with os.fdopen(screen) as lines:
                assert lines.readline().startswith("tipoff join tipoff1")
        finally:
            tracker.terminate()


@pytest.mark.parametrize("loss", ["deleted", "emptied", "flushed"])
@pytest.mark.slow
def test_a_lost_store_is_not_quietly_founded_again(processes, tmp_path, loss, request):
    valkey = request.getfixturevalue("valkey") if loss == "flushed" else None
    store, folder = ("--store", valkey.url) if valkey else (), tmp_path / "tracker" / "tracker"

    def founds():
        tracker = processes.tracker(*store)
        assert tracker.stop() == 0
        return "Founded a new swarm" in tracker.stderr

    assert founds()
    assert not founds()
    if valkey:
        valkey.replace_contents([])
        store = "--store", valkey.url + "/0"
    elif loss == "deleted":
        (folder / FILE).unlink()
    else:
        (folder / FILE).write_bytes(b"")
    for command in (TRACKER, ("members", "--home", "tracker")):
        (line,) = processes.run(*command, *store, status=1).stderr.splitlines()
        assert f"`tipoff restore FILE`, or move {folder} aside" in line
        assert PASSWORD not in line
    folder.rename(tmp_path / "aside")
    assert founds()


@pytest.mark.slow
def test_a_user_without_channel_rights_is_told_so_and_the_advice_works(processes, valkey):
    store = "--store", valkey.url.replace("//:", "//ann:")
    with valkey.client() as client:
        rights = "on", f">{PASSWORD}", "~{tipoff}:*", "resetchannels", "+@all"
        client.execute_command("ACL", "SETUSER", "ann", *rights)
        for _ in range(2):
            line = processes.run(*TRACKER, *store, status=1).stderr.splitlines()[-1]
            assert "lacks a right" in line
            client.execute_command("ACL", "SETUSER", "ann", "&tipoff:*", "-subscribe")
        advice = line.partition("SETUSER NAME")[2].split()
        client.execute_command("ACL", "SETUSER", "ann", "reset", *rights[:2], "resetchannels")
        client.execute_command("ACL", "SETUSER", "ann", *advice)
    assert processes.tracker(*store).stop() == 0


async def health(endpoint, status):
    async def matches():
        return (await get(endpoint, "/healthz"))[0] == status

    await eventually(matches)


def fail(*_, **__):
    raise RuntimeError("unforeseen")


def clear_expected_traceback(caplog):
    """The swarm fixture fails a test that logs a traceback."""
    assert "unforeseen" in caplog.text
    caplog.clear()


@pytest.mark.parametrize("operation", ["expire", "versions"])
async def test_maintenance_outlives_an_unforeseen_failure(
    swarm, guests, monkeypatch, caplog, operation
):
    member = await guests.member()
    with monkeypatch.context() as patch:
        patch.setattr(swarm.admin.store, operation, fail)
        await health(swarm.endpoint, 503)
    await health(swarm.endpoint, 200)
    await swarm.admin.store.revoke([member.key])
    await eventually(lambda: not swarm.tracker.members.records)
    clear_expected_traceback(caplog)


@pytest.mark.parametrize("step", ["_count_silence", "_publish"])
async def test_replication_outlives_an_unforeseen_failure(
    replica, swarm, guests, monkeypatch, caplog, step
):
    other = await replica()
    with monkeypatch.context() as patch:
        patch.setattr(Replicator, step, fail)
        await health(other.endpoint, 503)
    member = await guests.direct()
    await eventually(lambda: member.key in other.tracker.members.live)
    await health(other.endpoint, 200)
    clear_expected_traceback(caplog)


async def test_a_subscription_outlives_an_unforeseen_failure(
    replica, swarm, guests, monkeypatch, caplog
):
    other = await replica()
    with monkeypatch.context() as patch:
        patch.setattr(limits, "REPLICA_SILENCE_SECONDS", 0.3)
        patch.setattr("redis.asyncio.client.PubSub.get_message", fail)
        await eventually(lambda: "Listening to other replicas failed" in caplog.text)
        await health(other.endpoint, 503)
    member = await guests.direct()
    await eventually(lambda: member.key in other.tracker.members.live)
    await health(other.endpoint, 200)
    clear_expected_traceback(caplog)


async def test_a_reload_outlives_an_unforeseen_failure(replica, swarm, guests, monkeypatch, caplog):
    other = await replica()
    with monkeypatch.context() as patch:
        patch.setattr(other.tracker.store, "members", fail)
        with monkeypatch.context() as cut:
            lost, missed = silence(swarm.tracker, cut), await guests.member()
            await eventually(lambda: any(missed.key in message for message in lost))
        await health(other.endpoint, 503)
    await eventually(lambda: missed.key in other.tracker.members.records)
    await health(other.endpoint, 200)
    clear_expected_traceback(caplog)


async def test_health_and_metrics_describe_the_swarm(swarm, guests):
    await (await guests.direct()).sample()
    await guests.member()
    assert await get(swarm.endpoint, "/healthz") == (200, "ok\n")
    status, text = await get(swarm.endpoint, "/metrics")
    assert status == 200
    assert set(text.splitlines()) >= {
        *("tipoff_members 2.0", "tipoff_live_members 1.0", "tipoff_store_up 1.0"),
        'tipoff_questions_total{kind="AskSample"} 1.0',
        'tipoff_questions_total{kind="Join"} 2.0',
    }
