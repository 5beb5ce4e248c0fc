"""Each folder here is a home as one format wrote it. Every later release must open it whole.

Never regenerate one. Its keys are no secret: their seeds are 32 ones, 32 twos and so on.
"""

import shutil
import time
from pathlib import Path

import pytest

from bootstrap.store import sqlite
from peer.errors import TipoffError
from peer.protocol.identity import fingerprint
from peer.rating import BAD, GOOD, Rating
from peer.storage import formats as log_formats
from peer.strategies import Ask
from tests.support.swarm import products
from tipoff.app.import_export import ExportLog

FORMATS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdecimal())


def test_the_current_formats_have_a_fixture():
    assert max(len(log_formats.MIGRATIONS), len(sqlite.MIGRATIONS)) <= int(FORMATS[-1].name)


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
async def stored(request, swarm):
    shutil.copytree(request.param / "tracker", swarm.home("tracker").tracker)
    shutil.copytree(request.param / "peer", swarm.home("reader").peer)
    return swarm


async def test_a_stored_log_opens_whole(stored):
    node = await stored.join("reader", online=False, serve=False)
    assert fingerprint(node.identity.key) == "8139770ea87d"
    assert list(node.log.ratings.items()) == [
        (0, GOOD),
        (1, BAD),
        (2, Rating(True, 4.5, "stars", imported=True)),
        (3, Rating(True, 9, "ten", private=True)),
        (4, Rating(True, 0.25, "cost", expires=2**40)),
    ]
    assert node.log.skipped == {5}
    assert (node.log.catalogue.titles[7], node.log.catalogue.retired) == ("Product 7", {11})
    assert {probe.product for probe in node.strategies.get().rank(5)} == {7, 8}
    assert len(node._sync.revoked) == 1
    assert b"An Unlisted Book" in await stored.services[node].call(ExportLog())


async def test_a_stored_tracker_opens_whole_and_its_keeper_still_serves(stored):
    await stored.start_tracker()
    admin = stored.admin
    assert fingerprint(admin.identity.swarm) == "8a88e3dd7409"
    members = [(member.name, member.revoked) for member in await admin.store.members()]
    assert members == [("reader", False), ("author", False), ("gone", True)]
    assert [ticket.uses_left for ticket in await admin.store.invites()] == [0, 0, 0, 3]
    assert [proposal.id for proposal in await admin.store.proposals()] == ["An Unlisted Book"]
    _, catalogue = await admin.catalogue()
    assert (catalogue.size, catalogue.retired) == (12, {11})

    await stored.join("reader", invite=await admin.invite(), keeper=True)
    answers = await (await stored.join()).ask(Ask("shelf", strangers=8))
    assert sorted(sorted(it.shelf.likes.tolist()) for it in answers) == [[0, 2, 4], [7, 8]]


async def test_what_format_2_added_opens_whole(swarm):
    shutil.copytree(FORMATS[1] / "tracker", swarm.home("tracker").tracker)
    shutil.copytree(FORMATS[1] / "peer", swarm.home("reader").peer)
    node = await swarm.join("reader", online=False, serve=False)
    assert node.log.catalogue.name(2)[1:] == ("Product 2, renamed", "Product 2")
    assert b"gone,A Lost Book,5,stars,yes,no,no,,,Anonymous" in (
        await swarm.services[node].call(ExportLog())
    )
    await swarm.start_tracker()
    record = (await swarm.admin.store.member(node.identity.key)).shelf
    assert record.version == node.publisher.last_published.version > 2**31
    assert not node.publisher.changed


async def test_a_log_of_format_1_that_has_lost_its_catalogue_waits_for_the_tracker(swarm):
    shutil.copytree(FORMATS[0] / "tracker", swarm.home("tracker").tracker)
    shutil.copytree(FORMATS[0] / "peer", swarm.home("reader").peer)
    shutil.rmtree(swarm.home("reader").catalogue_cache)
    node = await swarm.join("reader", online=False, serve=False)
    with pytest.raises(TipoffError, match="tipoff status"):
        await swarm.services[node].call(ExportLog())
    await swarm.stop(node)
    await swarm.start_tracker()
    node = await swarm.join("reader", invite=await swarm.admin.invite())
    assert (list(node.log.ratings), node.log.skipped) == ([0, 1, 2, 3, 4], {5})
    assert not await node.store.unapproved()


async def test_a_log_of_format_1_is_not_shared_unseen_against_another_catalogue(swarm, caplog):
    shutil.copytree(FORMATS[0] / "tracker", swarm.home("tracker").tracker)
    shutil.copytree(FORMATS[0] / "peer", swarm.home("reader").peer)
    shutil.rmtree(swarm.home("reader").catalogue_cache)
    await swarm.start_tracker(products(20))
    node = await swarm.join("reader", invite=await swarm.admin.invite())
    assert (list(node.log.ratings), node.log.shelf().products) == ([0, 1, 2, 3, 4], [])
    assert len(await node.store.unapproved()) == 4
    assert "wrong products" in caplog.text


async def test_an_upgraded_home_outranks_whatever_an_old_copy_signed_by_its_clock(swarm):
    shutil.copytree(FORMATS[0] / "tracker", swarm.home("tracker").tracker)
    shutil.copytree(FORMATS[0] / "peer", swarm.home("reader").peer)
    await swarm.start_tracker()
    node = await swarm.join("reader", invite=await swarm.admin.invite())
    assert (await swarm.services[node].deliver()).delivered
    assert node.publisher.record.version > int(time.time() + 10 * 365 * 86400) << 31
