import asyncio

from peer.node import SharedResources
from peer.protocol.catalogue import paginate
from tests.support.swarm import products
from tests.support.waiting import DEADLINE


async def test_peers_share_a_catalogue_and_never_wait_for_another_version(tmp_path):
    (old, _), (new, pages) = paginate(products(3), 1), paginate(products(4), 2)
    resources, asked = SharedResources(tmp_path), asyncio.Event()

    async def never(digest):
        asked.set()
        await asyncio.Event().wait()

    async def fetch(digest):
        return pages[digest]

    stuck = asyncio.create_task(resources.catalogue(old, never))
    async with asyncio.timeout(DEADLINE):
        await asked.wait()
        one, other = await asyncio.gather(*(resources.catalogue(new, fetch) for _ in range(2)))
    stuck.cancel()
    await resources.close()
    assert (one is other, one.size) == (True, 4)
