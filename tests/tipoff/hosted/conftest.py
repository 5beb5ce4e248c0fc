import pytest

from tests.support.club import FILMS
from tests.support.hosting import HostingClub


@pytest.fixture
async def club(swarm):
    return await HostingClub(swarm).start(FILMS)
