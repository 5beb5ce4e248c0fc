"""Takes a peer online, and off again with a goodbye."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from peer import limits
from peer.errors import Cause, TipoffError, Unreachable
from peer.node.account import Barred
from peer.node.directory import BATCH
from peer.node.tracker_sync import REFUSALS
from peer.protocol.invite import Invite
from peer.protocol.messages import Goodbye
from peer.protocol.statements import Announcement
from peer.storage.database import StorageError
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint, bind, is_loopback

if TYPE_CHECKING:
    from peer.node.node import Node


async def go_online(node: "Node", invite: Invite | None, stack: AsyncExitStack) -> None:
    """The peer stays online for as long as `stack` is open."""
    settings, presence = node.settings, node.presence
    must_be_member = invite is not None or settings.serve
    if must_be_member and node.account.ended:
        raise Barred(REFUSALS[Cause.REVOKED])
    if settings.serve:
        await _listen(node, stack)
    with suppress(StorageError):  # A peer with a full disk can still ask and answer.
        await node.log.save(account=node.account)
    await node.publisher.reserve_versions()
    port = node.endpoint.port if node.endpoint else None
    presence.announcement = Announcement(port, settings.advertise, settings.keeper)
    presence.online = True
    presence.handler = node.receive
    presence.secret = invite.secret if invite else None
    if not await presence.announce():
        if presence.barred and must_be_member:
            raise Barred(presence.problem)
        if presence.standing is None:
            raise TipoffError(presence.problem)
    if settings.serve:
        node.upkeep.chores.append(partial(_meet_members, node))
    tasks = Tasks()
    stack.push_async_callback(_say_goodbye, node)
    stack.push_async_callback(tasks.close)
    for work in (presence.run(node.rng), node.upkeep.run(), node.memory.run()):
        tasks.start(work)


async def _listen(node: "Node", stack: AsyncExitStack) -> None:
    from peer.node.monitoring import listener_for  # aiohttp's server is slow to import.

    bound = _bind(node.settings.listen, node.account.urls, node.account.port)
    node.endpoint = Endpoint(*bound.getsockname()[:2])
    node.account.port = node.endpoint.port
    listener = listener_for(node)
    stack.push_async_callback(listener.close)
    await listener.start(bound)


def _bind(listen: Endpoint | None, trackers: list[str], last_port: int) -> socket.socket:
    if listen and listen.port:
        return bind(listen)
    # A swarm that only this machine can reach needs no port that other machines can.
    hosts = [urlsplit(url).hostname or "" for url in trackers]
    host = listen.host if listen else hosts[0] if all(map(is_loopback, hosts)) else ""
    try:
        return bind(Endpoint(host, last_port))
    except TipoffError:
        return bind(Endpoint(host, 0))


async def _meet_members(node: "Node") -> None:
    """So that there is someone to ask when the tracker is away."""
    standing, known = node.presence.standing, len(node.directory)
    if standing and known < min(standing.live - 1, BATCH):
        await node.directory.strangers(BATCH)
        if len(node.directory) > known:
            node.memory.touch()


async def _say_goodbye(node: "Node") -> None:
    with suppress(TimeoutError, Unreachable):
        async with asyncio.timeout(limits.RELAYED_ANSWER_SECONDS):
            await node.publisher.publish(redial=False)
            if node.settings.serve and not node.publisher.superseded:
                await node.uplink.ask(Goodbye())
