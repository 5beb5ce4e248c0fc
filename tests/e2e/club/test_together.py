"""Picking for a group, among real peers."""

import pytest

from peer.errors import TipoffError, UsageError
from tests.support.named import Club
from tipoff.app.ratings import Rate, Skip
from tipoff.app.suggestions import SetMark
from tipoff.app.together import Together


@pytest.fixture
async def club(swarm):
    return await Club.start(swarm)


async def picks(club, asker, *names):
    return [int(it.product.id[1:]) for it in (await club.call(asker, Together([*names]))).picks]


async def test_it_leaves_out_all_that_offline_members_have_rated_or_seen(club):
    await club.member("eve", dict.fromkeys([0, 1, 500, 600, 601, 602, 603], 5), named=False)
    ann = await club.member("ann", dict.fromkeys(range(300), 4))
    bob = await club.member("bob", dict.fromkeys([500, *range(700, 900)], 1))
    assert {0, 1, 500}.isdisjoint(ann.log.shelf().products + bob.log.shelf().products)
    await club.call(bob, SetMark("p600", "seen"))
    await club.call(bob, SetMark("p603", "wanted"))
    for member in (ann, bob):
        await club.swarm.stop(member)
    await club.swarm.stop(await club.member("cat", named=False))
    cat = await club.swarm.join("cat", serve=False, strategy="paper")
    await club.call(cat, SetMark("p601", "seen"))
    assert sorted(await picks(club, cat, "ann", "BOB", "Ann")) == [602, 603]


async def test_no_private_rating_changes_the_list_in_any_way(club):
    await club.member("eve", dict.fromkeys([0, 1, 2, 3], 5))
    await club.member("fay", dict.fromkeys([3, 4, 5], 5))
    ann, bob = await club.member("ann", {0: 5}), await club.member("bob", {9: 4})
    before = await club.call(ann, Together(["bob"]))
    assert len(before.picks) == 5
    for member, product, grade in ((ann, 1, 1), (ann, 4, 5), (bob, 2, 5), (bob, 5, 1)):
        await club.call(member, Rate(f"p{product}", str(grade), private=True, note="secret"))
    await club.call(ann, Skip("p3"))
    assert await club.call(ann, Together(["bob"])) == before


async def test_it_works_from_a_keeper_while_the_tracker_is_away(club):
    await club.member("eve", {1: 5, 2: 5})
    await club.swarm.stop(await club.member("bob", {1: 5}))
    ann = await club.member("ann")
    assert await picks(club, ann, "bob") == [2]
    await club.swarm.stop(ann)
    await club.swarm.stop_tracker()
    assert await picks(club, await club.swarm.join("ann", serve=False), "bob") == [2]


async def test_it_says_whose_ratings_it_cannot_get_rather_than_guess(club):
    ann, bob = await club.member("ann"), await club.member("bob", {1: 5})
    await club.member("eve", {1: 5, 2: 5})
    await club.swarm.stop(club.keeper)
    await club.swarm.catch_up()
    assert await picks(club, ann, "bob") == [2]
    await club.call(bob, Rate("p2", "5"))
    await club.swarm.stop(bob)
    with pytest.raises(TipoffError, match=r"ratings of Bob.*No keeper is online"):
        await picks(club, ann, "bob")
    with pytest.raises(UsageError, match="at least one other"):
        await picks(club, ann, "ann")
