"""Gives a home to another swarm. Nothing changes until that swarm has been joined."""

import shutil

from peer.errors import TipoffError
from peer.node import Settings
from peer.node.account import NotJoined
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from peer.storage.home import Home
from tipoff.app.opening import hosting


async def switch(home: Home, settings: Settings, invite: Invite) -> Home | None:
    """Returns the home that the present swarm now has, if there was one to set aside."""
    wanted, present = fingerprint(invite.swarm), await _swarm_of(home)
    if present == wanted or not (present or home.aside(wanted).peer.exists()):
        return None
    if present and await _swarm_of(home.aside(present)):
        raise TipoffError(
            f"{home.aside(present).root} already holds another log for this home's swarm. "
            "Move it elsewhere, or join with --home DIR."
        )
    async with hosting(home.aside(wanted), settings, invite, share=False):
        pass
    await _swarm_of(home)  # A peer may have been started here meanwhile.
    # What is in the way has never joined, and so has no ratings.
    shutil.rmtree(home.aside(present).peer if present else home.peer, ignore_errors=True)
    home.switch(present, wanted)
    return home.aside(present) if present else None


async def _swarm_of(home: Home) -> str | None:
    """Raises if its peer is running."""
    try:
        async with hosting(home, Settings(online=False, serve=False), share=False) as service:
            return (await service.swarm.status()).swarm
    except NotJoined:
        return None
