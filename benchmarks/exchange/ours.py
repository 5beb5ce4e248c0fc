"""Real peers of a real tracker, each with its own dialer and its own memory of signatures."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.exchange.timing import MEMBERS, PRODUCT, Exchange
from benchmarks.swarm import SettledSwarm
from bootstrap.admin import Admin, open_admin
from bootstrap.server import serving
from peer.catalogue import Catalogue
from peer.events import Received
from peer.node import Node, Settings, SharedResources
from peer.protocol.statements import Contact
from peer.rating import GOOD
from peer.transport.addresses import Endpoint
from tipoff.files.tables import catalogue_of

UNLIMITED = (1e9, 1e9)


@asynccontextmanager
async def exchanges() -> AsyncIterator[dict[str, list[Exchange]]]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        admin = await stack.enter_async_context(open_admin(folder / "tracker", create=True))
        names = [str(product) for product in range(1000)]
        await admin.load(Catalogue.of(names, names))
        await stack.enter_async_context(serving(admin, Endpoint("127.0.0.1", 0), catalogue_of))
        regular, stranger, *members = [
            await _join(stack, admin, folder / str(place)) for place in range(2 + MEMBERS)
        ]
        stranger.resources.dialer._max_sockets = 0
        contacts = await regular._directory.locate([member.identity.key for member in members])
        yield {
            "kept": [partial(_ask, regular, contact) for contact in contacts],
            "first_contact": [
                partial(_meet, stranger, member, contact)
                for member, contact in zip(members, contacts, strict=True)
            ],
        }


async def microseconds_a_shelf(swarm: SettledSwarm, number: int) -> float:
    """A newcomer's whole first survey. The process also holds the tracker and the carriers."""
    home = swarm.folder / f"newcomer-{number}"
    async with AsyncExitStack() as stack:
        resources = SharedResources(home / "pages")
        stack.push_async_callback(resources.close)
        running = Node.running(home, resources, Settings(serve=False), swarm.invite)
        node = await stack.enter_async_context(running)
        node.strategies.get()
        heard: set[bytes] = set()
        node.observer = lambda it: heard.add(it.member) if isinstance(it, Received) else None
        started = time.process_time()
        await node.survey()
        spent = time.process_time() - started
        learned = len(heard)
        await node.leave()
    return spent * 1e6 / learned


async def _join(stack: AsyncExitStack, admin: Admin, folder: Path) -> Node:
    def unlimit(node: Node) -> None:
        node._gate.member_rate = node._gate.hellos.rate = UNLIMITED

    resources = SharedResources(folder / "pages")
    stack.push_async_callback(resources.close)
    running = Node.running(folder, resources, Settings(), await admin.invite(""), unlimit)
    node = await stack.enter_async_context(running)
    await node.record({PRODUCT: GOOD})
    return node


async def _ask(asker: Node, contact: Contact) -> None:
    answer = await asker._client.ask_one(contact, "tip")
    if answer is None or answer.tip != PRODUCT:
        raise RuntimeError(f"Tipoff gave a wrong answer: {answer}")


async def _meet(asker: Node, member: Node, contact: Contact) -> None:
    """This asker keeps no socket."""
    asker._links.forget(contact.key)
    for node in (asker, member):
        node.resources.verifier(node.identity.swarm).forget()
    await _ask(asker, contact)
