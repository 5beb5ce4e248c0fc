import pytest

from bootstrap import limits
from bootstrap.catalogue import with_proposals
from bootstrap.store.base import Proposal
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tests.support.club import FILMS, bring, seen_by, suggested, table
from tipoff.cli.catalog import namesakes_in, with_file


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
    listing = await swarm.services[member].ratings.history()
    assert [(it.title, it.grade, it.visibility) for it in listing.entries] == [
        ("Matrix, The (1999)", 1, "shelf"),
        ("Alien (1979)", 4, "shelf"),
        ("Heat (1995)", 5, "retired"),
    ]
    await swarm.admin.update_catalogue(lambda old: with_file(old, FILMS, False))
    await swarm.catch_up()
    assert await seen_by(reader, member) == ([1, 4], [0])


def test_a_file_that_reuses_an_id_for_another_title_needs_the_owners_word():
    renumbered = Catalogue.of(["2"], ["Brazil (1985)"])
    with pytest.raises(TipoffError, match=r"Heat.*Brazil.*--rename"):
        with_file(FILMS, renumbered, False)
    assert with_file(FILMS, renumbered, True).titles[1] == "Brazil (1985)"


def test_approving_never_alters_reinstates_or_doubles_a_product():
    before = FILMS.retiring(["2"])
    after = with_proposals(
        before,
        [
            Proposal("1", {"title": "Buy pills"}, 1),
            Proposal("2", {"title": "Heat (1995)"}, 1),
            Proposal("Heat (1995)", {"title": "Heat", "year": "1995"}, 1),
            Proposal("Alien (1979)", {"title": "Alien", "year": "1979"}, 1),
            Proposal("Brazil", {"title": "Brazil", "url": "file:///"}, 1),
        ],
        namesakes_in,
    )
    assert after.columns == {"id": [*FILMS.ids, "Brazil"], "title": [*FILMS.titles, "Brazil"]}
    assert after.retired == before.retired


async def test_private_and_ambiguous_rows_are_not_proposed_unasked(swarm):
    await swarm.start_tracker(FILMS)
    service = swarm.services[await swarm.join()]
    await bring(service, table("Brazil,1985,5", "Dune,,4"))
    await bring(service, table("Cats,2019,5"), private=True)
    sent = await service.products.propose_unmatched()
    assert (sent.proposed, sent.withheld, sent.ambiguous) == (1, 1, 1)
    assert [it.id for it in await swarm.admin.store.proposals()] == ["Brazil (1985)"]
    await service.products.propose_unmatched(private=True)
    assert len(await swarm.admin.store.proposals()) == 2
    with pytest.raises(TipoffError, match="already has"):
        await service.products.propose("Heat", 1995)


async def test_many_long_titles_go_in_batches_until_the_tracker_is_full(swarm, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSALS_PER_MEMBER", 150)
    service = swarm.services[await swarm.join()]
    await bring(service, table(*(f"{number} {'書' * 390},1985,5" for number in range(200))))
    sent = await service.products.propose_unmatched()
    assert 100 < sent.proposed == len(await swarm.admin.store.proposals())
    assert sent.deferred == 200 - sent.proposed > 0


def test_adding_a_file_clears_personal_columns_that_were_published_before():
    published = Catalogue({"id": ["1"], "title": ["Emma"], "private_notes": ["A present"]})
    cleaned = with_file(published, Catalogue.of(["2"], ["Dune"]))
    assert dict(cleaned.columns) == {"id": ["1", "2"], "title": ["Emma", "Dune"]}
