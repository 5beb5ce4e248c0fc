from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from bootstrap import limits as tracker_limits
from bootstrap import replication
from bootstrap.admin import open_admin
from bootstrap.server import serving
from peer import limits
from peer.transport.addresses import Endpoint
from tests.bootstrap.guests import PATIENT, Guests
from tests.bootstrap.store_files import StoreFiles
from tests.bootstrap.valkey_server import ValkeyServer
from tipoff.files.tables import catalogue_of


@pytest.fixture
async def guests(swarm, monkeypatch):
    """On a busy machine, no guest is taken for slow, and none for gone."""
    for name in ("DIAL_SECONDS", "ANSWER_SECONDS", "RELAYED_ANSWER_SECONDS"):
        monkeypatch.setattr(limits, name, PATIENT / 6)
    monkeypatch.setattr(tracker_limits, "ANNOUNCE_SECONDS", (100, 100))
    async with Guests(swarm) as guests:
        yield guests


@pytest.fixture
def valkey(tmp_path):
    with ValkeyServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "valkey"])
def store_url(request):
    return request.getfixturevalue("valkey").url if request.param == "valkey" else None


@pytest.fixture
async def admin(swarm, guests, store_url):
    await swarm.start_tracker(store_url=store_url)
    yield swarm.admin
    await guests.aclose()
    await swarm.stop_tracker()


@pytest.fixture
def files(admin, swarm, store_url, request):
    return StoreFiles(swarm, request.getfixturevalue("valkey") if store_url else None)


@pytest.fixture
async def replica(valkey, swarm, guests, tmp_path, monkeypatch):
    """Starts one more beside the swarm's own tracker."""
    monkeypatch.setattr(replication, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(replication, "ENTRIES_PER_UPDATE", 4)
    await swarm.start_tracker(store_url=valkey.url)
    async with AsyncExitStack() as stack:

        async def start(**options):
            own = await stack.enter_async_context(AsyncExitStack())
            admin = await own.enter_async_context(open_admin(tmp_path, valkey.url))
            running = serving(admin, Endpoint("127.0.0.1", 0), catalogue_of, **options)
            tracker, endpoint = await own.enter_async_context(running)
            return SimpleNamespace(tracker=tracker, endpoint=endpoint, stop=own.aclose)

        yield start
