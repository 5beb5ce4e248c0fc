from bootstrap import limits
from peer.catalogue import Catalogue
from tests.support.club import FILMS, bring, seen_by, suggested, table
from tipoff.app.products import AddProduct
from tipoff.app.ratings import History
from tipoff.app.unmatched import ProposeUnmatched
from tipoff.cli.catalog import with_file


async def test_adding_and_retiring_loses_no_rating_and_moves_none(swarm):
    await swarm.start_tracker(FILMS)
    member, reader = await swarm.join("member"), await swarm.join()
    await bring(swarm.services[member], table("Heat,1995,5", "Alien,1979,4", "The Matrix,1999,1"))
    reordered = Catalogue.of(["0", "5", "1"], ["Brazil (1985)", "Alien (1979)", FILMS.titles[0]])
    await swarm.admin.update_catalogue(lambda old: with_file(old, reordered, False).retiring(["2"]))
    await swarm.catch_up()
    assert await suggested(swarm, reader) == [4]
    await swarm.stop(member)
    member = await swarm.join("member")
    listing = await swarm.services[member].call(History())
    assert [(it.title, it.grade, it.visibility) for it in listing.entries] == [
        ("Matrix, The (1999)", 1, "shelf"),
        ("Alien (1979)", 4, "shelf"),
        ("Heat (1995)", 5, "retired"),
    ]
    await swarm.admin.update_catalogue(lambda old: with_file(old, FILMS, False))
    await swarm.catch_up()
    assert await seen_by(reader, member) == ([1, 4], [0])


async def test_private_and_ambiguous_rows_are_not_proposed_unasked(swarm):
    await swarm.start_tracker(FILMS)
    service = swarm.services[await swarm.join()]
    await bring(service, table("Brazil,1985,5", "Dune,,4"))
    await bring(service, table("Cats,2019,5"), private=True)
    sent = await service.call(ProposeUnmatched())
    assert (sent.proposed, sent.withheld, sent.ambiguous) == (1, 1, 1)
    assert [it.id for it in await swarm.admin.store.proposals()] == ["Brazil (1985)"]
    await service.call(ProposeUnmatched(private=True))
    assert len(await swarm.admin.store.proposals()) == 2
    assert (await service.call(AddProduct("Heat", 1995))).outcome == "known"


async def test_many_long_titles_go_in_batches_until_the_tracker_is_full(swarm, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSALS_PER_MEMBER", 150)
    service = swarm.services[await swarm.join()]
    await bring(service, table(*(f"{number} {'書' * 390},1985,5" for number in range(200))))
    sent = await service.call(ProposeUnmatched())
    assert 100 < sent.proposed == len(await swarm.admin.store.proposals())
    assert sent.deferred == 200 - sent.proposed > 0
