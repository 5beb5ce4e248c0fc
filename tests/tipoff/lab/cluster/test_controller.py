"""Lying containers come and go with no say from the controller, even during its commands."""

import asyncio

import msgspec
import pytest

from tests.support.waiting import DEADLINE, eventually
from tipoff.lab.cluster.client import session_with
from tipoff.lab.cluster.messages import WORKERS_PATH, Ack, Dismiss, Instruction, Lying, UpdateBatch
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.worlds import Scenario

ONE, OTHER = bytes([1]) * 32, bytes([2]) * 32


@pytest.fixture
async def controller():
    scenario = Scenario(products=100, types=1, peers=2)
    async with local_cluster(scenario, scenario.world()) as controller:
        yield controller


@pytest.fixture
async def container(controller):
    """Connects as a lying replica does, and gives its socket."""

    async def connect(key):
        socket = await session.ws_connect(controller.url + WORKERS_PATH + "?liars=1&replica=1")
        await socket.send_bytes(msgspec.msgpack.encode(UpdateBatch([Lying(key, "scatter")])))
        await until_told(socket, Ack)
        return socket

    async with session_with(controller.url) as session:
        yield connect


async def until_told(socket, kind):
    async with asyncio.timeout(DEADLINE):
        while (
            type(msgspec.msgpack.decode(await socket.receive_bytes(), type=Instruction)) is not kind
        ):
            pass


async def test_a_liar_that_has_reconnected_outlasts_its_old_socket(controller, container):
    old, new = await container(ONE), await container(ONE)
    await old.close()
    await eventually(lambda: len(controller.workers) == 1)
    assert list(controller.state.liars) == [ONE]
    await new.close()
    await eventually(lambda: not controller.state.liars)


async def test_a_liar_that_arrives_during_a_clearing_is_dismissed_too(controller, container):
    first = await container(ONE)
    clearing = asyncio.create_task(controller.clear())
    await until_told(first, Dismiss)
    late = await container(OTHER)
    await first.close()
    await until_told(late, Dismiss)
    await late.close()
    assert await clearing == 2


async def test_an_injection_ends_although_a_container_dies_meanwhile(controller, container):
    dying = await container(ONE)
    injecting = asyncio.create_task(controller.inject("mimic", 1))
    await dying.close()
    await asyncio.wait_for(injecting, DEADLINE)
    assert list(controller.state.liars.values()) == ["mimic"]
