import pytest

from peer import limits
from peer.errors import TipoffError, UsageError
from peer.rating import BAD, GOOD, Rating
from peer.strategies import Ask
from tests.support.club import FILMS, seen_by, suggested
from tipoff.app.lookup import ProductRef
from tipoff.app.products import FindProducts
from tipoff.app.ratings import Forget, History, Rate, RecordVerdict, SetPrivate, Skip


async def test_private_ratings_guide_suggestions_and_never_leave_the_machine(swarm):
    await swarm.join(keeper=True)
    tastes = {"a": range(10, 20), "b": range(20, 30)}
    for taste in [*tastes.values()] * 2:
        other = await swarm.join()
        await other.record(dict.fromkeys(taste, GOOD))
    for name, taste in tastes.items():
        member = await swarm.join(name)
        for product in taste[:5]:
            change = await swarm.services[member].call(Rate(f"p{product}", "5", private=True))
            assert change.delivery is None
        assert set((await suggested(swarm, member))[:5]) == set(taste[5:])
        [answer] = await other.ask(Ask("tip", members=(member.identity.key,)))
        assert answer.tip is None
        assert await seen_by(other, member) == ([], [])
        await swarm.stop(member)
        assert await seen_by(await swarm.join(), member) == ([], [])


async def test_a_changed_grade_stays_private_until_made_public(swarm):
    member, reader = await swarm.join(), await swarm.join()
    service = swarm.services[member]
    await service.call(Rate("p7", "3", private=True))
    assert (await service.call(Rate("Product 7", "5"))).product.rating.private
    assert await seen_by(reader, member) == ([], [])
    await service.call(Rate("p7", "5", private=False))
    assert await seen_by(reader, member) == ([7], [])


async def test_a_repeated_call_tells_the_strategy_of_a_verdict_once(swarm):
    member, told = await swarm.join(), []
    member.strategies.get().probed = lambda *verdict: told.append(verdict)
    for grade in ("4", "4", "5", "bad"):
        await swarm.services[member].call(Rate("p7", grade))
    assert told == [(7, True), (7, False)]


async def test_a_skip_is_no_grade_and_can_be_taken_back(swarm):
    author, member = await swarm.join(), await swarm.join()
    await author.record({7: GOOD})
    service = swarm.services[member]
    await service.call(Skip("p7"))
    assert await suggested(swarm, member) == []
    assert await seen_by(author, member) == ([], [])
    assert (await service.call(Forget("p7"))).skipped
    assert await suggested(swarm, member) == [7]


async def test_history_tells_the_shelf_from_what_is_past_it_or_private(swarm):
    member, reader = await swarm.join(), await swarm.join()
    await member.record(dict.fromkeys(range(limits.SHELF_LIKES + 4), GOOD) | {900: BAD})
    service = swarm.services[member]
    await service.call(Rate("p901", "good", private=True))
    listing = await service.call(History())
    likes, misses = await seen_by(reader, member)
    assert {int(it.id[1:]) for it in listing.entries if it.visibility == "shelf"} == {
        *likes,
        *misses,
    }
    counts = {place: count for place, count in listing.counts.items() if count}
    assert counts == {"shelf": len(likes) + 1, "overflow": 4, "private": 1}
    assert "p901" not in [it.id for it in listing.entries]
    assert [it.id for it in (await service.call(History(True, count=2))).entries] == [
        "p901",
        "p900",
    ]


@pytest.mark.parametrize(
    ("product", "grade", "error"),
    [
        ("Dune", "5", TipoffError),
        ("Heat", "8", UsageError),
        (ProductRef("2", "Cats"), "5", TipoffError),
    ],
)
async def test_a_doubtful_product_or_grade_rates_nothing(swarm, product, grade, error):
    await swarm.start_tracker(FILMS)
    member = await swarm.join()
    with pytest.raises(error):
        await swarm.services[member].call(Rate(product, grade))
    assert not member.log.ratings


async def test_catalogue_search_shows_the_members_own_grade(swarm):
    await swarm.start_tracker(FILMS)
    service = swarm.services[await swarm.join()]
    await service.call(Rate("Dune 2021", "good"))
    found = await service.call(FindProducts("dun"))
    assert [(it.id, it.rating) for it in found] == [("3", None), ("4", GOOD)]


async def test_hiding_a_measurement_is_no_probe_and_repeating_it_is(swarm):
    member = await swarm.join()
    service, row = swarm.services[member], member.log.catalogue.row(7)
    for expires in (2**40, 2**41):
        await service.call(RecordVerdict(row, Rating(True, 1, expires=expires)))
    await service.call(SetPrivate("p7", True))
    assert member.status().counts["probes"] == 2
