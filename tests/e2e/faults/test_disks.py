"""Commands that meet a full disk, a read-only home or a suspended peer."""

import os
import signal
import sqlite3
import stat
import subprocess

import pytest

from peer.errors import TipoffError
from peer.storage.database import Database

pytestmark = pytest.mark.slow


@pytest.fixture
def rated(club):
    def rated():
        club.start_tracker(None, "--keeper")
        club.processes.join("ann", club.invite).stop()
        club.like("ann", product="p1")

    return rated


def test_an_export_replaces_the_last_whole_and_privately_or_not_at_all(small_disk, club, rated):
    fill, file = small_disk("out"), club.processes.folder / "out" / "log.csv"
    rated()
    file.write_text("earlier")
    file.chmod(0o644)
    filler = fill()
    said = club.processes.run("export", "-o", file, "--home", "ann", status=1).stderr
    assert ("No space" in said, file.read_text()) == (True, "earlier")
    filler.unlink()
    club.processes.run("export", "-o", file, "--home", "ann")
    assert ("Product 1" in file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (True, 0o600)
    assert list(file.parent.iterdir()) == [file]
    assert "Product 1" in club.processes.run("export", "-o", "/dev/stdout", "--home", "ann").stdout


def test_a_full_disk_is_named_by_join_and_does_not_stop_leave(small_disk, club, rated):
    fill = small_disk("ann")
    rated()
    fill()
    said = club.processes.run("join", "--background", "--home", "ann", status=1).stderr
    assert "disk is full" in said
    assert "Product 1" in club.processes.run("export", "--home", "ann").stdout
    assert club.tipoff("ann", "leave", "--yes") == {"left": True}
    assert club.tipoff("ann", "history", "--all")[0]["visibility"] == "withdrawn"


def test_a_read_only_home_can_be_read_and_searched_but_not_changed(small_disk, club, rated):
    small_disk("ann")
    rated()
    subprocess.run(["mount", "-o", "remount,ro", club.processes.folder / "ann"], check=True)
    assert "Product 1" in club.processes.run("export", "--home", "ann").stdout
    club.tipoff("ann", "backup", "ann.zip")
    assert "read-only" in club.processes.run("forget", "p1", "--home", "ann", status=1).stderr
    club.join("ben")
    club.like("ben")
    [problem] = club.assert_finds("ann")["problems"]
    assert "cannot be written" in problem
    assert [it["id"] for it in club.tipoff("ben", "suggest")] == ["p1"]


def test_a_suspended_peer_is_named_by_its_process(club):
    club.start_tracker()
    club.join("ann")
    pid = club.peers["ann"].process.pid
    os.kill(pid, signal.SIGSTOP)
    said = club.processes.run("history", "--home", "ann", status=1).stderr
    assert (f"process {pid}" in said, "Ctrl-Z" in said) == (True, True)


async def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(TipoffError, match=r"needs 3\.8\.8"):
        await Database.open(tmp_path / "log.db", ["CREATE TABLE t (x)"], shared=False)


async def test_commits_are_flushed_past_the_drives_cache_where_that_takes_asking(tmp_path):
    database = await Database.open(tmp_path / "log.db", ["CREATE TABLE t (x)"], shared=False)
    query = "SELECT * FROM pragma_fullfsync, pragma_synchronous"
    assert await database.read(lambda db: db.execute(query).fetchall()) == [(1, 2)]
    await database.close()
