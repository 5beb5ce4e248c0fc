"""What happens when two things are done at once, or one is cut short."""

import asyncio
import threading

import pytest

from peer.rating import BAD, GOOD, Rating
from peer.storage.database import StorageError
from tests.peer.storage.test_rating_store import opened
from tests.support.waiting import eventually
from tipoff.app.ratings import Rate, RecordVerdict, SetPrivate


async def full_disk(*arguments, **named):
    raise StorageError("The disk is full.")


async def test_a_cancelled_change_is_in_memory_if_it_is_on_disk(tmp_path):
    secret, writing, go_on = Rating(True, 1, private=True), threading.Event(), threading.Event()
    async with opened(tmp_path) as log:
        await log.record({7: GOOD}, now=0)
        write = log.database.write
        log.database.write = lambda work: write(lambda db: (writing.set(), go_on.wait(), work(db)))
        hiding = asyncio.create_task(log.record({7: secret}, now=1))
        await eventually(writing.is_set)
        for _ in range(2):
            hiding.cancel()
            await asyncio.sleep(0)
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await hiding
    async with opened(tmp_path) as reopened:
        assert log.log.ratings == reopened.log.ratings == {7: secret}


async def test_expiry_spares_a_rating_that_is_given_meanwhile(tmp_path):
    async with opened(tmp_path) as log:
        await log.skip(7, expires=100)
        await asyncio.gather(log.expire(100), log.record({7: GOOD}, now=100))
        assert log.log.ratings == {7: GOOD}
    async with opened(tmp_path) as log:
        assert log.log.ratings == {7: GOOD}


async def test_verdicts_expire_on_a_full_disk_and_after_a_restart(tmp_path):
    async with opened(tmp_path) as log:
        await log.record({1: Rating(True, 1, expires=100), 2: Rating(True, 1, expires=200)}, now=0)
    async with opened(tmp_path) as log:
        log.database.write = full_disk
        assert await log.expire(100)
        assert list(log.log.ratings) == [2]
        assert await log.expire(200)
        assert not log.log.ratings


async def test_a_verdict_cannot_publish_a_rating_that_is_being_made_private(swarm):
    node = await swarm.join()
    service = swarm.services[node]
    await service.call(Rate("p7", "good"))
    await asyncio.gather(
        service.call(SetPrivate("p7", True)),
        service.call(RecordVerdict(node.log.catalogue.row(7), BAD)),
    )
    assert node.log.ratings[7] == Rating(False, 0, private=True)
