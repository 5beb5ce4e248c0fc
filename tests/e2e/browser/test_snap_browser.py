import asyncio
import stat
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="snaps are for Linux")
async def test_a_snap_gets_a_private_file_outside_the_hidden_folders(swarm, processes, tmp_path):
    await swarm.join(".local/share/tipoff", control=True)
    (tmp_path / "snap").mkdir()
    browser, called = tmp_path / "browser", tmp_path / "called"
    browser.write_text(f'#!/bin/sh\necho "$@" > "{called}"\n')
    browser.chmod(0o700)
    environment = {"BROWSER": str(browser), "HOME": str(tmp_path)}
    await asyncio.to_thread(processes.run, "open", "--home", ".local/share/tipoff", env=environment)
    redirect = tmp_path / "tipoff-open.html"
    assert called.read_text().split() == [redirect.as_uri()]
    assert "/#code=" in redirect.read_text()
    assert stat.S_IMODE(redirect.stat().st_mode) == 0o600
