"""A tracker whose files go back to an earlier copy, with no word to it or to its members."""

import shutil

import pytest

from peer.catalogue import Catalogue
from peer.errors import RemoteRefusal, TipoffError
from peer.protocol.messages import AskTip
from peer.rating import GOOD
from peer.search import Search
from tests.support.club import FILMS, logged, suggested, titles_seen
from tipoff.app.import_export import ExportLog
from tipoff.app.lookup import ProductRef
from tipoff.app.ratings import Forget, Rate, RecordVerdict
from tipoff.app.searching import NextProbe


class Backup:
    def __init__(self, swarm):
        self.swarm, self.live = swarm, swarm.home("tracker").tracker

    async def take(self):
        await self._copy(self.live, self.swarm.folder / "backup")

    async def restore(self):
        await self._copy(self.swarm.folder / "backup", self.live)

    async def _copy(self, source, target):
        await self.swarm.stop_tracker()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
        await self.swarm.start_tracker()
        for node in self.swarm.services:
            if node._tracker.connected:
                await node._tracker._channel._socket.close()


@pytest.fixture
async def backup(swarm):
    await swarm.start_tracker(FILMS)
    return Backup(swarm)


async def add(swarm, product_id, title):
    await swarm.admin.update_catalogue(lambda old: old.merged(Catalogue.of([product_id], [title])))
    await swarm.catch_up()


async def is_answered(asker, member):
    [contact] = await member._directory.locate([member.identity.key])
    try:
        await asker._router.request(contact, AskTip())
    except RemoteRefusal:
        return False
    return True


@pytest.mark.parametrize("cats", ["8", "7"], ids=["another id", "the same id"])
async def test_a_rating_waits_for_its_own_product_and_returns_with_it(swarm, backup, cats):
    ann, reader = await swarm.join("ann"), await swarm.join()
    await backup.take()
    await add(swarm, "7", "Brazil")
    await swarm.services[ann].call(Rate("Brazil", "5"))
    assert await suggested(swarm, reader) == [6]
    await backup.restore()
    await add(swarm, cats, "Cats")
    for _ in range(2):
        assert await logged(swarm, ann) == {"Brazil": (5, "waiting")}
        assert await suggested(swarm, reader) == []
        assert b"7,Brazil,5,stars" in await swarm.services[ann].call(ExportLog())
        await add(swarm, "9", "Up")
    await swarm.services[ann].call(Rate("Cats", "1"))
    await backup.restore()
    await add(swarm, "7", "Brazil")
    assert await logged(swarm, ann) == {"Brazil": (5, "shelf"), "Cats": (1, "waiting")}
    assert await titles_seen(reader, ann) == {"Brazil"}


async def test_a_kept_shelf_is_read_only_as_far_as_the_catalogues_agree(swarm, backup):
    await swarm.join(keeper=True)
    ann = await swarm.join("ann")
    await backup.take()
    await add(swarm, "7", "Brazil")
    for title in ("Heat", "Brazil"):
        await swarm.services[ann].call(Rate(title, "5"))
    await swarm.stop(ann)
    await backup.restore()
    await swarm.admin.update_catalogue(lambda old: old.merged(Catalogue.of(["8"], ["Cats"])))
    await swarm.tracker.catch_up()
    reader = await swarm.join()
    keeper = next(iter(swarm.services))
    [signed] = (await keeper._shelves.fetch([(ann.identity.key, 0)])).shelves
    held = reader._shelves.put(ann.identity.key, signed)
    assert reader._shelves.read(held, reader.log.catalogue).products == [1]


async def test_a_renamed_product_keeps_its_rating_through_a_restore(swarm, backup):
    ann = await swarm.join("ann")
    await swarm.services[ann].call(Rate("Heat", "5"))
    await backup.take()
    await add(swarm, "2", "Heat, the film")
    assert await logged(swarm, ann) == {"Heat, the film": (5, "shelf")}
    await backup.restore()
    await swarm.catch_up()
    assert await logged(swarm, ann) == {"Heat (1995)": (5, "shelf")}


@pytest.mark.parametrize("how", ["forget", "private"])
async def test_a_waiting_rating_can_be_withdrawn_before_it_returns(swarm, backup, how):
    ann, reader = await swarm.join("ann"), await swarm.join()
    service = swarm.services[ann]
    await backup.take()
    await add(swarm, "7", "Brazil")
    await service.call(Rate("Brazil", "5"))
    await backup.restore()
    await swarm.catch_up()
    await (
        service.call(Forget("brazil"))
        if how == "forget"
        else service.call(Rate("Brazil", "5", True))
    )
    await add(swarm, "7", "Brazil")
    assert await logged(swarm, ann) == ({} if how == "forget" else {"Brazil": (5, "private")})
    assert await titles_seen(reader, ann) == set()


async def test_a_verdict_on_what_was_shown_before_the_restore_lands_on_that(swarm, backup):
    ann = await swarm.join("ann")
    service = swarm.services[ann]
    await ann.record(dict.fromkeys(range(6), GOOD))
    await backup.take()
    await add(swarm, "7", "Brazil")
    step = await service.call(NextProbe(Search(), interactive=True))
    assert step.row["title"] == "Brazil"
    await backup.restore()
    await add(swarm, "7", "Cats")
    with pytest.raises(TipoffError, match="no longer has"):
        await service.call(Rate(ProductRef("7", "Brazil"), "5"))
    await service.call(RecordVerdict(step.row, GOOD))
    held = await logged(swarm, ann)
    assert (held["Brazil"], "Cats" in held) == ((1, "waiting"), False)


async def test_a_revocation_after_a_restore_takes_effect_and_the_lost_one_returns(swarm, backup):
    ann, gone, revoked = [await swarm.join() for _ in range(3)]
    await backup.take()
    await swarm.admin.store.revoke([gone.identity.key])
    await swarm.tracker.catch_up()
    await ann.announce()
    await backup.restore()
    await swarm.admin.store.revoke([revoked.identity.key])
    await swarm.tracker.catch_up()
    await ann.announce()
    assert ann._sync.revoked == {gone.identity.key, revoked.identity.key}
    assert not await is_answered(gone, ann)
    assert not await is_answered(revoked, ann)
    assert (await swarm.join())._sync.revoked == ann._sync.revoked


async def test_a_member_who_joined_after_the_backup_comes_back_under_its_name(swarm, backup):
    await backup.take()
    ann = await swarm.join("ann")
    await swarm.services[ann].call(Rate("Heat", "5"))
    await swarm.stop(ann)
    await backup.restore()
    ann = await swarm.join("ann")
    assert [it.name for it in await swarm.admin.store.members()] == ["ann"]
    assert await titles_seen(await swarm.join(), ann) == {"Heat (1995)"}
