"""Starts a peer that outlives the command, and stops one."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from peer.errors import TipoffError, UsageError
from peer.node import Settings
from peer.protocol.invite import Invite
from peer.storage.database import storage_error
from peer.storage.home import Home
from tipoff.app.hosting import (
    OFFLINE,
    POLL_SECONDS,
    AlreadyRunning,
    has_peer,
    read_endpoint,
    require_member,
    running_peer,
)
from tipoff.app.ipc import open_service
from tipoff.app.swarm import GetStatus, Stop

# Several times what a goodbye can take.
STOP_SECONDS = 30
STARTING = "Starting."


async def start_in_background(home: Home, settings: Settings, invite: Invite | None) -> None:
    """Returns once the peer has joined, or raises what stopped it."""
    require_member(home, invite)
    if endpoint := await running_peer(home):
        async with open_service(home, OFFLINE) as service:
            # It may be a search or a prompt, which answers no member and will soon be gone.
            if invite or settings != Settings() or not (await service.call(GetStatus())).running:
                raise AlreadyRunning(home, endpoint)
        return
    log = home.peer / "peer.log"
    try:
        # Were there no room for this, there would be none for the peer to say what stopped it.
        home.peer.mkdir(mode=0o700, parents=True, exist_ok=True)
        log.write_text(f"{STARTING}\n")
    except OSError as error:
        raise storage_error(log, error) from None
    child = _spawn(home, settings, invite, log)
    while child.poll() is None:
        if read_endpoint(home):
            child.returncode = 0  # It is meant to outlive us, so Popen need not warn.
            return
        await asyncio.sleep(POLL_SECONDS)
    said = log.read_text(errors="replace").removeprefix(STARTING).strip()
    said = said or f"The peer died without a word (status {child.returncode})."
    failure = UsageError if child.returncode == 2 else TipoffError
    raise failure(said.splitlines()[-1].removeprefix("tipoff: "))


async def stop_peer(home: Home) -> bool:
    """Returns once the peer has let go of the home. False if none was running."""
    endpoint = await running_peer(home) if has_peer(home) else None
    if endpoint is None:
        return False
    try:
        async with asyncio.timeout(STOP_SECONDS):
            async with open_service(home, OFFLINE) as service:
                await service.call(Stop())
            while await running_peer(home) == endpoint:  # noqa: ASYNC110  Another process: no event.
                await asyncio.sleep(POLL_SECONDS)
    except TimeoutError:
        raise TipoffError(
            f"The peer has not stopped after {STOP_SECONDS} s. End its process, {endpoint.pid}."
        ) from None
    return True


def _spawn(
    home: Home, settings: Settings, invite: Invite | None, log: Path
) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "tipoff", "join", "--home", str(home.root)]
    command += ["--keeper"] * settings.keeper
    for option in ("listen", "advertise", "strategy"):
        if value := getattr(settings, option):
            command += [f"--{option}", str(value)]
    # Other users can read a process's arguments, but not its environment.
    environment = os.environ | {"TIPOFF_INVITE": invite.encode() if invite else ""}
    with log.open("ab") as output:
        return subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            # On Windows, a hidden console of its own, which a venv's launcher passes on.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
