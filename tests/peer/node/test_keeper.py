import asyncio

import pytest
from msgspec.structs import replace

from peer import limits
from peer.errors import ProtocolError, RemoteRefusal
from peer.protocol.messages import Deposit
from peer.protocol.statements import Membership, SignedShelf
from peer.rating import BAD, GOOD
from tests.support.club import seen_by
from tipoff.app.ratings import Rate
from tipoff.app.swarm import LeaveSwarm


class Padded(SignedShelf, frozen=True, tag="display"):
    padding: bytes = b""


@pytest.fixture
async def keeper(swarm):
    return await swarm.join("keeper", keeper=True)


async def test_a_full_shelf_is_kept_and_a_padded_one_is_not(swarm, keeper):
    author = await swarm.join()
    await author.record({product: GOOD if product % 2 else BAD for product in range(1000)})
    assert (await author.publisher.publish(redial=False)).reached
    padded = author.identity.sign(Padded(2**62, b"", b"", b"", b"", bytes(30_000)))
    with pytest.raises(RemoteRefusal, match="oversized"):
        await author._router.request(author._sync.keepers[0], Deposit(padded))
    await swarm.stop(author)
    likes, misses = await seen_by(await swarm.join(), author)
    assert (len(likes), len(misses)) == (limits.SHELF_LIKES, limits.SHELF_MISSES)


async def test_a_members_deposits_may_overlap_but_not_flood_the_disk(swarm, keeper):
    author = await swarm.join()
    await swarm.stop(author)
    membership, signed = Membership(author.identity.key, None), author._signer.shelf(b"")[1]
    flood = [keeper._shelves.deposit(membership, signed) for _ in range(20)]
    replies = await asyncio.gather(*flood, return_exceptions=True)
    assert [isinstance(reply, ProtocolError) for reply in replies] == [False] * 4 + [True] * 16
    await keeper._shelves.deposit(membership, signed)


async def test_a_shelf_lasts_as_long_as_the_membership_that_came_with_it(swarm, keeper):
    author = await swarm.join()
    await swarm.stop(author)
    key, signed, now = author.identity.key, author._signer.shelf(b"")[1], keeper._sync.now
    for until, expected in ((now - 1, None), (now + 10**6, signed)):
        await keeper._shelves.deposit(Membership(key, until), signed)
        assert (await keeper._shelves.fetch([(key, 0)])).shelves == [expected]
    await swarm.stop_tracker()
    keeper._sync.last_reply = replace(keeper._sync.last_reply, now=now + 10**6 + 1)
    await keeper._shelves.purge()
    query = "SELECT member FROM kept"
    assert (key,) not in await keeper.store.database.read(lambda db: db.execute(query).fetchall())


async def test_what_is_rated_after_leaving_stays_on_the_machine(swarm, keeper):
    author, reader = await swarm.join(), await swarm.join()
    assert (await author.publisher.publish(redial=False)).reached
    assert await seen_by(reader, author) == ([], [])
    await swarm.services[author].call(LeaveSwarm())
    change = await swarm.services[author].call(Rate("p7", "good"))
    assert "stays on your machine" in change.delivery.warning
    assert await seen_by(reader, author) in (None, ([], []))
