"""Two copies of one home, and keepers that are behind."""

import math
import shutil

import pytest

from peer import limits
from peer.errors import TipoffError
from peer.strategies import Ask
from tests.support.club import FILMS, logged, suggested, terminal, tipoff, titles_seen
from tipoff.app.ratings import Forget, Rate
from tipoff.app.sharing import ApplyShare, PreviewShare

HEAT, ALIEN, MATRIX = "Heat (1995)", "Alien (1979)", "Matrix, The (1999)"


@pytest.fixture
async def keeper(swarm):
    await swarm.start_tracker(FILMS)
    return await swarm.join("keeper", keeper=True)


@pytest.fixture
async def ann(swarm, keeper):
    """She has rated two films and gone offline, and her home has been copied."""
    ann = await swarm.join("ann")
    for title in (HEAT, ALIEN):
        await swarm.services[ann].call(Rate(title, "5"))
    await swarm.stop(ann)
    shutil.copytree(swarm.home("ann").root, swarm.home("copy").root)
    return ann


@pytest.mark.slow
async def test_a_look_at_the_copy_does_not_stop_a_withdrawal_in_the_original(swarm, keeper, ann):
    await tipoff(swarm, "copy", "status")
    change, _ = await tipoff(swarm, "ann", "forget", "Heat", "--json")
    assert (change["delivery"]["delivered"], change["delivery"]["warning"]) == (True, None)
    assert await titles_seen(keeper, ann) == {ALIEN}
    _, said = await tipoff(swarm, "copy", "status")
    assert "Another copy" in said
    await swarm.join("copy")
    assert await titles_seen(await swarm.join(), ann) == {ALIEN}


@pytest.mark.slow
async def test_the_second_writer_is_told_and_neither_loses_a_rating(swarm, keeper, ann):
    await tipoff(swarm, "ann", "rate", "The Matrix", "4")
    await tipoff(swarm, "ann", "rate", "Heat", "5", "--private")
    _, said = await tipoff(swarm, "copy", "rate", "Dune 2021", "4")
    assert "Another copy" in said
    out, said = await tipoff(swarm, "copy", "forget", "Alien", status=1)
    assert (out, "not withdrawn" in said) == ("", True)
    assert await titles_seen(keeper, ann) == {ALIEN, MATRIX}

    await tipoff(swarm, "copy", "share", status=1)
    with terminal("n\n") as stdin:
        await tipoff(swarm, "copy", "share", stdin=stdin, status=1)
    assert await titles_seen(keeper, ann) == {ALIEN, MATRIX}
    with terminal("y\n") as stdin:
        await tipoff(swarm, "copy", "share", stdin=stdin)
    assert await titles_seen(keeper, ann) == {MATRIX, "Dune (2021)"}
    assert (await logged(swarm, await swarm.join("copy")))[HEAT] == (5, "private")
    original = await logged(swarm, await swarm.join("ann", serve=False))
    assert original == {HEAT: (5, "private"), ALIEN: (5, "unshared"), MATRIX: (4, "unshared")}


async def test_a_copy_that_has_yet_to_find_out_is_not_believed(swarm, keeper, ann):
    copy = await swarm.join("copy")
    copy._sync.announce = copy.publisher.publish_if_due = lambda *_: swarm.tracker.catch_up()
    await tipoff(swarm, "ann", "forget", "Heat")
    reader = await swarm.join()
    assert await titles_seen(reader, ann) == {ALIEN}
    for _ in range(10):
        [answer] = await reader.ask(Ask("tip", members=(ann.identity.key,)))
        assert FILMS.titles[answer.tip] == ALIEN


async def test_a_share_that_was_previewed_before_the_other_copy_wrote_fails(swarm, keeper, ann):
    await tipoff(swarm, "ann", "rate", "The Matrix", "4")
    copy = swarm.services[await swarm.join("copy")]
    await copy.call(PreviewShare())
    await tipoff(swarm, "ann", "forget", "Heat")
    assert (await copy.call(ApplyShare())).superseded
    assert await titles_seen(keeper, ann) == {ALIEN, MATRIX}


async def test_a_claim_whose_answer_was_lost_is_still_this_copys_own(swarm, keeper, ann):
    ann = await swarm.join("ann")
    announce = ann._sync._announce_as_member

    async def cut_off(question):
        await announce(question)
        raise TipoffError("killed")

    ann._sync._announce_as_member = cut_off
    ann._maintenance.jobs.clear()
    with pytest.raises(TipoffError, match="killed"):
        await swarm.services[ann].call(Forget("Heat"))
    shutil.copytree(swarm.home("ann").root, swarm.home("killed").root)
    ann._sync.online = False
    await swarm.stop(ann)
    change, _ = await tipoff(swarm, "killed", "rate", "The Matrix", "4", "--json")
    assert change["delivery"]["warning"] is None
    assert await titles_seen(keeper, ann) == {ALIEN, MATRIX}


async def test_no_reader_uses_the_shelf_of_a_keeper_that_was_away(swarm, keeper, ann):
    reader = await swarm.join()
    assert sorted(await suggested(swarm, reader)) == [1, 4]
    await swarm.stop(keeper)
    change, said = await tipoff(swarm, "ann", "forget", "Heat", "--json")
    assert change["delivery"]["delivered"]
    assert "could not be reached" in said
    keeper = await swarm.join("keeper", prepare=lambda node: node._maintenance.jobs.clear())
    await swarm.catch_up()
    assert (await keeper._shelves.fetch([(ann.identity.key, 0)])).shelves != [None]
    assert await suggested(swarm, reader) == await suggested(swarm, await swarm.join()) == [4]
    await keeper._shelves.purge()
    assert (await keeper._shelves.fetch([(ann.identity.key, 0)])).shelves == [None]
    await tipoff(swarm, "ann", "status")
    assert (await keeper._shelves.fetch([(ann.identity.key, 0)])).shelves != [None]


async def test_a_keeper_that_does_not_store_a_shelf_says_so(swarm, keeper, monkeypatch):
    monkeypatch.setattr(limits, "SHELVES_KEPT", 0)
    change = await swarm.services[await swarm.join()].call(Rate("Heat", "5"))
    assert change.delivery.reached == 0
    assert "did not store your shelf (it is full)" in change.delivery.warning


async def test_a_private_rating_leaves_the_version_as_it_was(swarm, keeper, ann):
    before = (await swarm.admin.store.member(ann.identity.key)).shelf
    await tipoff(swarm, "ann", "rate", "The Matrix", "4", "--private")
    await tipoff(swarm, "ann", "status")
    assert (await swarm.admin.store.member(ann.identity.key)).shelf == before


async def test_a_lone_home_does_not_take_its_own_last_deposit_for_a_copys(swarm, keeper, ann):
    ann = await swarm.join("ann")
    ann._maintenance.jobs.clear()
    ann.publisher._next_claim = math.inf
    await swarm.admin.update_catalogue(lambda it: it.retiring(["2"]))
    await swarm.catch_up()
    await ann.publisher.publish_if_due()
    shutil.copytree(swarm.home("ann").root, swarm.home("killed").root)
    ann._sync.online = False
    await swarm.stop(ann)
    await swarm.admin.update_catalogue(lambda it: it.merged(FILMS))
    await swarm.catch_up()
    assert not (await tipoff(swarm, "killed", "status", "--json"))[0]["superseded"]
    change, _ = await tipoff(swarm, "killed", "forget", "Alien", "--json")
    assert change["delivery"]["delivered"]
    assert await titles_seen(keeper, ann) == {HEAT}


async def test_a_withdrawal_that_only_the_keeper_has_is_not_reported_delivered(swarm, keeper, ann):
    ann = await swarm.join("ann")
    await swarm.stop_tracker()
    delivery = (await swarm.services[ann].call(Forget("Heat"))).delivery
    assert (delivery.reached, delivery.delivered) == (1, False)
    assert "may still see your old shelf" in delivery.warning
