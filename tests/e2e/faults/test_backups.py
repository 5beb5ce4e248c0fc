"""`tipoff backup` and `tipoff restore`, and a log that has nothing else beside it."""

import shutil
import stat
import subprocess

import pytest

from bootstrap.store import remember_swarm
from tests.support.processes import TIPOFF
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def ann(club):
    """Her peer is running, and has rated a product in public and another in private."""
    club.start_tracker(None, "--keeper")
    club.tipoff("ann", "join", club.invite, "--background")
    club.like("ann", product="p1")
    club.tipoff("ann", "rate", "p2", "4.5", "--private")
    return club.processes.folder / "ann"


def places(club, home):
    return {it["id"]: it["visibility"] for it in club.tipoff(home, "history", "--all")}


def test_log_db_alone_can_be_listed_and_exported(club, ann):
    whole = club.processes.run("export", "--home", "ann").stdout
    club.tipoff("ann", "stop")
    club.tracker.stop()
    (ann.with_name("bare") / "peer").mkdir(parents=True)
    shutil.copy(ann / "peer" / "log.db", ann.with_name("bare") / "peer")
    assert club.processes.run("export", "--home", "bare").stdout == whole
    assert "p2,Product 2,4.5,stars,yes,yes" in whole
    assert places(club, "bare") == {"p1": "waiting", "p2": "private"}


def test_a_running_members_backup_restores_on_a_new_machine(club, ann):
    member = club.status("ann")["member"]
    saved = club.tipoff("ann", "backup", "ann.zip")
    assert saved == {"swarm": None, "logs": ["peer/log.db"], "hosted": 0, "left_out": []}
    assert stat.S_IMODE(ann.with_name("ann.zip").stat().st_mode) == 0o600
    club.tipoff("ann", "stop")
    club.tipoff("new", "restore", "ann.zip")
    assert places(club, "new") == {"p1": "shelf", "p2": "private"}
    assert club.status("new")["member"] == member
    assert not list(ann.glob("**/*.partial"))


def test_restoring_over_a_later_log_keeps_it_and_publishes_nothing_withdrawn(club, ann):
    club.tipoff("ann", "backup", "ann.zip")
    club.tipoff("ann", "forget", "p1")
    club.like("ann", product="p3")
    [later] = club.tipoff("ann", "restore", "ann.zip")["set_aside"]
    assert club.status("ann")["running"]
    assert places(club, "ann") == {"p1": "unshared", "p2": "private"}
    club.join("ben")
    assert [it["id"] for it in club.tipoff("ben", "suggest")] == ["p3"]
    club.tipoff("ann", "restore", later)
    assert places(club, "ann") == {"p3": "shelf", "p2": "private"}


def test_a_tracker_that_has_lost_its_disk_comes_back_from_a_piped_backup(club, ann):
    folder, listen = ann.parent, club.status("ann")["tracker"].removeprefix("http://")
    backup = subprocess.check_output([*TIPOFF, "backup", "-", "--home", folder / "tracker"])
    club.join("ben")
    club.tracker.stop()
    shutil.rmtree(folder / "tracker")
    restore = [*TIPOFF, "restore", "-", "--home", folder / "tracker"]
    said = subprocess.run(restore, input=backup, capture_output=True, check=True).stderr
    assert b"come back by themselves" in said
    club.processes.tracker("--keeper", listen=listen)
    wait_until(lambda: all(club.status(it)["tracker_problem"] is None for it in ("ann", "ben")))
    assert len(club.tipoff("tracker", "members")) == 3
    assert [it["id"] for it in club.tipoff("ben", "suggest")] == ["p1"]


@pytest.mark.parametrize("damage", ["cut short", "a flipped byte", "a table", "empty", "missing"])
def test_what_is_no_whole_backup_changes_nothing(club, ann, damage):
    club.tipoff("ann", "backup", "ann.zip")
    file = ann.with_name("ann.zip")
    data = file.read_bytes()
    file.unlink()
    if damage != "missing":
        flipped = data[:200] + bytes([data[200] ^ 1]) + data[201:]
        damaged = {"cut short": data[:-100], "a flipped byte": flipped, "a table": b"id,title\n"}
        file.write_bytes(damaged.get(damage, b""))
    assert "ann.zip" in club.processes.run("restore", file, "--home", "ann", status=1).stderr
    assert places(club, "ann") == {"p1": "shelf", "p2": "private"}


@pytest.mark.parametrize(("left", "cause"), [(b"junk" * 2000, "is damaged"), (b"", "is empty")])
def test_a_ruined_log_is_named_as_such_and_can_be_restored(club, ann, left, cause):
    club.tipoff("ann", "backup", "ann.zip")
    club.tipoff("ann", "stop")
    (ann / "peer" / "log.db").write_bytes(left)
    said = club.processes.run("history", "--home", "ann", status=1).stderr
    assert (cause in said, "tipoff restore" in said, "room" in said) == (True, True, False)
    club.tipoff("ann", "restore", "ann.zip")
    assert places(club, "ann") == {"p1": "shelf", "p2": "private"}


def test_restoring_a_swarm_leaves_its_owners_later_ratings_unless_asked(club):
    club.start_tracker()
    club.processes.join("tracker", club.invite).stop()
    club.like("tracker", product="p1")
    club.tipoff("tracker", "backup", "all.zip")
    club.like("tracker", product="p2")
    assert "--logs" in club.processes.run("restore", "all.zip", "--home", "tracker").stderr
    assert places(club, "tracker") == {"p1": "shelf", "p2": "shelf"}
    assert club.tipoff("tracker", "restore", "all.zip", "--logs")["logs"] == ["peer/log.db"]
    assert places(club, "tracker").keys() == {"p1"}


def test_a_swarm_in_valkey_is_not_backed_up_or_restored_without_its_store(club):
    club.start_tracker()
    club.tipoff("tracker", "backup", "swarm.zip")
    remember_swarm(club.processes.folder / "replica" / "tracker", "redis://127.0.0.1:1", bytes(32))
    for command in ("backup", "other.zip"), ("restore", "swarm.zip"):
        assert "--store" in club.processes.run(*command, "--home", "replica", status=1).stderr
    assert not list(club.processes.folder.glob("replica/**/*.db"))
