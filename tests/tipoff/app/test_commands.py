"""Commands that meet a peer, or a home, in an awkward state."""

import asyncio

import pytest
from msgspec.structs import replace

from peer.errors import TipoffError
from peer.node import Settings
from peer.rating import GOOD
from peer.storage.home import Home
from tests.support.waiting import eventually
from tipoff.app import AlreadyRunning, open_service
from tipoff.app.background import start_in_background, stop_peer
from tipoff.app.hosting import read_endpoint
from tipoff.app.ratings import History
from tipoff.app.suggestions import Suggest
from tipoff.app.swarm import GetStatus, LeaveSwarm
from tipoff.cli.common import service_at


async def test_a_command_at_a_prompt_is_no_background_peer_and_can_be_stopped(swarm):
    async def prompt():
        async with open_service(home, Settings(serve=False), control=True):
            await asyncio.Event().wait()

    await swarm.stop(await swarm.join("ann"))
    home = swarm.home("ann")
    waiting = asyncio.create_task(prompt())
    await eventually(lambda: read_endpoint(home))
    with pytest.raises(AlreadyRunning):
        await start_in_background(home, Settings(), None)
    assert await stop_peer(home)
    with pytest.raises(TipoffError, match="stopped"):
        await waiting


async def test_a_home_that_cannot_be_read_is_named(tmp_path):
    home = Home(tmp_path / ("x" * 300))
    for command in (stop_peer(home), start_in_background(home, Settings(), None)):
        with pytest.raises(TipoffError, match=r"Cannot use .*--home"):
            await command


async def test_naming_the_default_strategy_is_a_choice_and_naming_none_is_not(swarm):
    for named, expected in (("paper", "paper"), ("", "paper"), ("trust", "trust")):
        node = await swarm.join("ann", strategy=named)
        assert node.settings.strategy == expected
        await swarm.stop(node)


async def test_status_gives_the_role_of_a_peer_that_is_stopped(swarm):
    await swarm.stop(await swarm.join("ann", keeper=True, strategy="paper"))
    async with service_at(swarm.home("ann").root) as service:
        status = await service.call(GetStatus())
    assert (status.running, status.keeper, status.strategy) == (False, True, "paper")


async def test_a_member_that_left_does_not_resume_while_the_tracker_is_away(swarm):
    node = await swarm.join("ann")
    await swarm.services[node].call(LeaveSwarm())
    await swarm.stop(node)
    await swarm.stop_tracker()
    with pytest.raises(TipoffError, match="has left"):
        await swarm.join("ann")


async def test_a_stopped_peer_suggests_by_the_strategy_that_it_joined_with(swarm):
    await (await swarm.join()).record({7: GOOD})
    await swarm.stop(await swarm.join("ann", strategy="paper"))
    async with service_at(swarm.home("ann").root) as service:
        [suggestion] = await service.call(Suggest())
    assert "best product so far" in suggestion.why


async def test_a_log_is_listed_without_the_plug_in_that_its_peer_joined_with(swarm):
    ann = await swarm.join("ann")
    await ann.record({7: GOOD})
    await ann.store.save(account=replace(ann._account, settings=Settings(strategy="gone:Gone")))
    await swarm.stop(ann)
    async with service_at(swarm.home("ann").root) as service:
        assert len((await service.call(History())).entries) == 1
        with pytest.raises(TipoffError, match="gone:Gone"):
            await service.call(Suggest())
