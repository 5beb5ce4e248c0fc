"""A peer's background work goes on, whatever one piece of it meets."""

import asyncio

import pytest

from peer.errors import Unreachable
from peer.node import maintenance
from peer.rating import GOOD
from tests.peer.node.test_races import full_disk
from tests.support.swarm import products
from tests.support.waiting import eventually


async def test_jobs_go_on_past_one_that_fails_and_with_nothing_to_wake_them(monkeypatch, caplog):
    async def broken():
        raise ValueError

    monkeypatch.setattr(maintenance, "ROUND_SECONDS", 0.01)
    rounds, work = asyncio.Queue(), maintenance.Maintenance()
    work.jobs += [full_disk, broken, lambda: rounds.put(None)]
    running = asyncio.create_task(work.run())
    await eventually(lambda: rounds.qsize() > 1)
    running.cancel()
    await asyncio.wait([running])
    assert "ValueError" in caplog.text


async def test_a_revocation_holds_even_if_the_catalogue_cannot_be_fetched(swarm):
    async def cut_off(*arguments):
        raise Unreachable("cut off")

    liar, reader = await swarm.join(), await swarm.join("reader")
    await liar.record({7: GOOD})
    await reader.survey()
    assert len(reader.strategies.get().shelves()) == 1
    reader.resources.catalogue = cut_off
    await swarm.admin.load(products(1001))
    await swarm.admin.store.revoke([liar.identity.key])
    await swarm.catch_up()
    assert not reader.strategies.get().shelves()
    await swarm.stop(reader)
    await swarm.stop_tracker()
    assert (await swarm.join("reader"))._sync.revoked == {liar.identity.key}


async def test_a_catalogue_that_met_a_full_disk_is_saved_when_there_is_room(swarm):
    node = await swarm.join("ann")
    node.store.save = full_disk
    await swarm.admin.load(products(1001))
    await swarm.catch_up()
    del node.store.save
    await swarm.catch_up()
    await swarm.stop(node)
    await swarm.stop_tracker()
    assert (await swarm.join("ann")).log.catalogue.size == 1001


@pytest.mark.parametrize("name", ["contacts", "versions"])
async def test_a_peer_starts_without_checkpoints_that_it_cannot_read(swarm, name):
    node = await swarm.join("ann")
    await node.record({7: GOOD})
    await node._checkpointer.save()
    await node.store.save_checkpoints({name: b"\xc1"})
    await swarm.stop(node)
    assert (await swarm.join("ann")).log.ratings == {7: GOOD}
