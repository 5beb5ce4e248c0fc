"""A keeper in the tracker's own process. It is an ordinary member, with a home of its own."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import ip_address
from pathlib import Path

from msgspec.structs import replace

from bootstrap.admin import OWN_KEEPER, Admin
from peer.node import NotAdmitted, Settings
from peer.protocol.invite import Invite
from peer.storage.home import Home
from peer.transport.addresses import Endpoint
from tipoff.app import Service, run_peer

INVITE_SECONDS = 600


def beside_tracker(tracker: Endpoint) -> tuple[list[str], Endpoint]:
    """Where a peer in the tracker's process finds it, and where that peer listens.

    It listens on loopback only, so other machines reach it through the relay.
    """
    host = "127.0.0.1" if ip_address(tracker.host).is_unspecified else tracker.host
    return [Endpoint(host, tracker.port).url], Endpoint("::1" if host == "::1" else "127.0.0.1", 0)


@asynccontextmanager
async def run_keeper(admin: Admin, folder: Path, tracker: Endpoint) -> AsyncIterator[Service]:
    urls, listen = beside_tracker(tracker)
    home, settings = Home(folder / OWN_KEEPER), Settings(keeper=True, listen=listen)
    async with AsyncExitStack() as stack:
        # An invite that admits nobody still tells a member where its tracker listens now.
        address_only = Invite(admin.identity.swarm, secrets.token_bytes(16), urls)
        try:
            service = await stack.enter_async_context(run_peer(home, settings, address_only))
        except NotAdmitted:
            invite = await admin.invite(OWN_KEEPER, expires=time.time() + INVITE_SECONDS)
            invite = replace(invite, urls=urls)
            service = await stack.enter_async_context(run_peer(home, settings, invite))
        yield service
