"""A club's catalogue is built by its members, and put right by its owner."""

import asyncio

import pytest

from bootstrap import backup, limits
from bootstrap.club import additions_of, undo_additions
from peer.catalogue import Catalogue
from peer.errors import RemoteRefusal
from peer.protocol.messages import Add
from tests.support.club import FILMS, bring, logged, table, terminal, tipoff, titles_seen
from tests.support.waiting import eventually
from tipoff.app.import_export import ExportLog, PreviewImport
from tipoff.app.lookup import ProductRef
from tipoff.app.products import AddProduct
from tipoff.app.ratings import Forget, Rate, SetPrivate
from tipoff.app.suggestions import Suggest
from tipoff.app.unmatched import ListUnmatched, ProposeUnmatched, SettleRow
from tipoff.files.exports import CatalogueEditor

IMDB = b"""Const,Your Rating,Title,Title Type,Year,Genres
tt0113277,9,Heat,Movie,1995,"Crime, Drama"
tt0664521,8,The Office: Pilot,TV Episode,2005,Comedy
"""
TWINS = Catalogue.of(["a", "b", "c"], ["Pirate Radio", "The Boat That Rocked", "Heat"])


async def members(swarm, *names):
    return [swarm.services[await swarm.join(name)] for name in names]


async def offered(swarm):
    _, catalogue = await swarm.admin.catalogue()
    return [it for at, it in enumerate(catalogue.titles) if at not in catalogue.retired]


async def edit(swarm, change):
    await swarm.admin.update_catalogue(change)
    await swarm.catch_up()


async def test_an_import_counts_at_once_and_a_later_source_fills_in(swarm):
    await swarm.start_club()
    ann, bob, cy = await members(swarm, "ann", "bob", "cy")
    history = table("Heat,1995,5", "Alien,1979,4")
    preview = await ann.call(PreviewImport(history, "f"))
    assert [it.title for it in preview.shown] == ["Heat (1995)", "Alien (1979)"]
    assert await offered(swarm) == []
    assert await bring(ann, history) == preview.summary
    assert {it.product.title for it in await cy.call(Suggest())} == {"Heat", "Alien"}
    summary = await bring(bob, IMDB)
    assert (summary.imported, summary.added, summary.unmatched, summary.episodes) == (1, 0, 0, 1)
    assert await offered(swarm) == ["Heat", "Alien"]
    assert bob.node.log.catalogue.row(0)["imdb"] == "tt0113277"


async def test_what_is_private_seen_or_wanted_tells_the_tracker_nothing(swarm):
    await swarm.start_club(Catalogue.of(["1"], ["Heat (1995)"]))
    (ann,) = await members(swarm, "ann")
    await bring(ann, table("Cats,2019,5", "Heat,1995,5"), private=True)
    await bring(ann, table("Cats,2019,5"))
    await bring(ann, IMDB)
    await bring(ann, b"title,year,stars,status\nJaws,1975,,wishlist\nUp,2009,,watched")
    await ann.call(AddProduct("Showgirls 1995", grade="5", private=True))
    await ann.call(AddProduct("Showgirls 1995", grade="4"))
    await ann.call(AddProduct("Brazil", 1985, mark="wanted"))
    assert (await ann.call(ListUnmatched())).total == 2
    assert not swarm.tracker.questions["Add"] + swarm.tracker.questions["Propose"]


async def test_a_private_title_stays_out_under_another_sources_name_for_it(swarm):
    await swarm.start_club()
    (ann,) = await members(swarm, "ann")
    await bring(ann, table("Heat,1995,5"), private=True)
    assert (await bring(ann, IMDB)).added == 0
    await bring(ann, b"title,year,imdb,stars\nShowgirls,1995,tt0114436,5", private=True)
    assert (await ann.call(AddProduct("Showgirls 1995", grade="4"))).outcome == "waiting"
    await bring(ann, b"title,year,imdb,stars,private\nCats,2019,tt5697572,5,yes\nCats,2019,,5,no")
    await bring(ann, table("Up,2009,5"))
    await ann.call(ListUnmatched())
    assert (await ann.call(ProposeUnmatched())).proposed == 0
    assert await offered(swarm) == ["Up"]
    await ann.call(AddProduct("Heat 1995", grade="4", private=False))
    assert (await logged(swarm, ann.node))["Heat"] == (4, "shelf")


async def test_members_import_at_the_same_moment_while_the_owner_edits(swarm, store_url):
    await swarm.start_club(store_url=store_url)
    services = await members(swarm, *"abcd")
    films = [f"Film {number},{1950 + number % 50},4" for number in range(1000)]
    imports = (
        bring(it, table(*films[at * 100 : at * 100 + 700])) for at, it in enumerate(services)
    )
    owner = swarm.admin.update_catalogue(lambda old: old.merged(Catalogue.of(["x"])))
    *summaries, _ = await asyncio.gather(*imports, owner)
    assert [(it.imported, it.unmatched) for it in summaries] == [(700, 0)] * 4
    assert len(await offered(swarm)) == 1001
    added = [await additions_of(swarm.admin.store, it.node.identity.key) for it in services]
    assert sum(map(len, added)) == 1000
    await swarm.aclose()


async def test_rows_imported_while_the_tracker_is_away_are_added_when_it_returns(swarm):
    await swarm.start_club()
    (ann,) = await members(swarm, "ann")
    await swarm.stop_tracker()
    assert (await bring(ann, table("Heat,1995,5"))).unmatched == 1
    await swarm.start_club()
    await swarm.catch_up()
    await eventually(lambda: ann.node.log.ratings)


async def test_products_that_a_restore_lost_come_back_from_those_who_rated_them(swarm):
    await swarm.start_club()
    ann, bob = await members(swarm, "ann", "bob")
    saved = await backup.snapshot(swarm.admin)
    await bring(ann, table("Heat,1995,5", "Cats,2019,5"))
    await bring(bob, IMDB)
    await ann.call(SetPrivate("Cats", private=True))
    await backup.restore(swarm.home("tracker").tracker, None, saved)
    await swarm.catch_up()
    await eventually(lambda: bob.node.log.ratings)
    await swarm.catch_up()
    assert await logged(swarm, ann.node) == {"Heat": (5, "shelf"), "Cats": (5, "private")}
    assert await offered(swarm) == ["Heat"]


async def test_a_rating_finds_a_lost_product_that_came_back_under_another_id(swarm):
    await swarm.start_club()
    ann, bob = await members(swarm, "ann", "bob")
    saved = await backup.snapshot(swarm.admin)
    await bring(ann, table("Heat,1995,5", "Cats,2019,5"))
    for title in ("Heat", "Cats"):
        await ann.call(SetPrivate(title, private=True))
    await backup.restore(swarm.home("tracker").tracker, None, saved)
    await swarm.catch_up()
    await bring(ann, table("Cats,2019,5"))
    await bring(bob, IMDB)
    await swarm.catch_up()
    await ann.call(ListUnmatched())
    assert await offered(swarm) == ["Heat"]
    await ann.call(SetPrivate("Heat", private=False))
    assert await logged(swarm, ann.node) == {"Heat": (5, "shelf"), "Cats": (5, "private")}
    assert ann.node.store.waiting.catalogue.titles == ["Cats"]


async def test_only_a_clubs_lasting_members_add_and_only_within_their_quota(swarm, monkeypatch):
    add = Add([[("title", "Heat")]])
    ann = await swarm.join("ann")
    with pytest.raises(RemoteRefusal, match="club"):
        await ann.ask_tracker(add)
    await swarm.stop_tracker()
    await swarm.start_tracker(club=CatalogueEditor)
    runner = await swarm.join(invite=await swarm.admin.invite(ephemeral=True))
    with pytest.raises(RemoteRefusal, match="club"):
        await runner.ask_tracker(add)
    await swarm.catch_up()
    monkeypatch.setattr(limits, "ADDITIONS_PER_MEMBER", 2)
    summary = await bring(swarm.services[ann], table("Heat,1995,5", "Up,2009,5", "Jaws,1975,5"))
    assert (summary.added, summary.unmatched) == (2, 1)


async def test_undoing_a_member_leaves_the_others_able_to_bring_their_own_back(swarm, store_url):
    await swarm.start_club(Catalogue.of(["1"], ["Alien (1979)"]), store_url=store_url)
    vandal, bob = await members(swarm, "vandal", "bob")
    spam = b"title,year,imdb,stars\nBuy pills,2020,tt0113277,5\nUp,2009,,5\nAlien,1979,tt0000001,5"
    await bring(vandal, spam)
    await bring(bob, table("Up,2009,4"))
    saved = await backup.snapshot(swarm.admin)
    assert len(await undo_additions(swarm.admin, vandal.node.identity.key)) == 3
    await swarm.catch_up()
    await bring(vandal, table("Up,2009,5"))
    assert await offered(swarm) == ["Alien (1979)"]
    assert not any(vandal.node.log.catalogue.columns["imdb"])
    await bring(bob, IMDB)
    await bob.call(Rate("Up", "4"))
    assert await logged(swarm, bob.node) == {"Up": (4, "shelf"), "Heat": (9, "shelf")}
    await backup.restore(swarm.home("tracker").tracker, store_url, saved)
    assert len(await additions_of(swarm.admin.store, vandal.node.identity.key)) == 3
    assert await additions_of(swarm.admin.store, bob.node.identity.key) == []
    await swarm.aclose()


async def test_ratings_follow_a_merge_and_go_back_when_it_is_undone(swarm):
    await swarm.start_club(TWINS)
    await swarm.join("keeper", keeper=True)
    ann, both, away, reader = await members(swarm, "ann", "both", "away", "reader")
    for service, product, grade in ((ann, "b", "5"), (away, "b", "5"), (both, "a", "2")):
        await service.call(Rate(product, grade))
    await both.call(Rate("b", "4"))
    await reader.call(Suggest())
    await swarm.stop(away.node)
    await edit(swarm, lambda old: old.joining(0, 1).merged(TWINS))
    assert await logged(swarm, both.node) == {"Pirate Radio": (4, "shelf")}
    assert await titles_seen(reader.node, away.node) == {"Pirate Radio"}
    assert [it.product.id for it in await reader.call(Suggest())] == ["a"]
    await ann.call(SetPrivate(ProductRef("b", "The Boat That Rocked"), private=True))
    await edit(swarm, lambda old: old.separating(1))
    assert await logged(swarm, ann.node) == {"The Boat That Rocked": (5, "private")}
    assert {at: it.grade for at, it in both.node.log.ratings.items()} == {0: 2, 1: 4}


async def test_a_wrong_merge_leaves_no_cell_of_one_work_on_the_other(swarm):
    await swarm.start_club(Catalogue.of(["a", "b"], ["Casino (1995)", "Heat (1995)"]))
    (ann,) = await members(swarm, "ann")
    await edit(swarm, lambda old: old.joining(0, 1))
    await bring(ann, IMDB)
    await edit(swarm, lambda old: old.separating(1))
    assert not {"Heat", "tt0113277"} & set(ann.node.log.catalogue.row(0).values())


async def test_a_code_tells_a_book_from_its_film_in_a_table_with_no_kinds(swarm):
    await swarm.start_club()
    ann, bob = await members(swarm, "ann", "bob")
    await bring(ann, b"title,year,imdb,isbn,stars\nEmma,1996,tt0116191,,5")
    await bring(ann, b"title,year,imdb,isbn,stars\nDune,2021,,9780441172719,5")
    others = b"title,year,imdb,isbn,stars\nEmma,1996,,9780141439587,5\nDune,2021,tt1160419,,5"
    assert (await bring(bob, others)).added == 2


async def test_what_is_forgotten_after_a_merge_stays_forgotten_when_it_is_undone(swarm):
    await swarm.start_club(TWINS)
    (ann,) = await members(swarm, "ann")
    await ann.call(Rate("a", "2"))
    await ann.call(Rate("b", "4"))
    await edit(swarm, lambda old: old.joining(0, 1))
    await ann.call(Forget("The Boat That Rocked"))
    await edit(swarm, lambda old: old.separating(1))
    assert await logged(swarm, ann.node) == {}


async def test_a_doubtful_row_is_settled_once_and_for_all(swarm):
    await swarm.start_club(FILMS)
    (ann,) = await members(swarm, "ann")
    history = table("Dune,,4", "Aliem,,5")
    assert (await bring(ann, history)).unmatched == 2
    dune, alien = (await ann.call(ListUnmatched(doubts=5))).doubts
    assert [[it.id for it in each.candidates] for each in (dune, alien)] == [["3", "4"], ["5"]]
    for _ in range(2):
        await ann.call(SettleRow(dune.key, ProductRef("4", "Dune (2021)")))
        await ann.call(SettleRow(alien.key, None))
    assert await logged(swarm, ann.node) == {"Dune (2021)": (4, "shelf"), "Aliem": (5, "shelf")}
    summary = await bring(ann, history)
    assert (summary.imported, summary.changed, summary.unmatched) == (2, 0, 0)


async def test_approval_joins_proposals_and_a_grade_waits_for_it(swarm):
    await swarm.start_tracker(Catalogue.of([]))
    ann, bob = await members(swarm, "ann", "bob")
    assert (await ann.call(AddProduct("Heat 1995", grade="5"))).outcome == "proposed"
    await bring(bob, IMDB)
    assert (await bob.call(ProposeUnmatched())).episodes == 1
    approved, _ = await tipoff(swarm, "tracker", "catalog", "approve", "--all", "--json")
    assert approved == {"approved": 1, "known": 1}
    await swarm.catch_up()
    assert await logged(swarm, ann.node) == {"Heat": (5, "shelf")}
    assert b"tt0113277" in await ann.call(ExportLog())


@pytest.mark.slow
async def test_the_commands_add_ask_merge_and_undo(swarm):
    await swarm.start_club(FILMS)
    ann = await swarm.join("ann", control=True)
    out, _ = await tipoff(swarm, "ann", "rate", "Heat 1996", "4", "--add")
    assert out == "Added Heat (1996). Rated Heat: 4/5, good.\n"
    _, err = await tipoff(swarm, "ann", "rate", "The Matrx", "5", status=1)
    assert "--add" in err
    with terminal("1\n") as keyboard:
        await tipoff(swarm, "ann", "rate", "The Matrx", "5", stdin=keyboard)
    (pair,), _ = await tipoff(swarm, "tracker", "catalog", "duplicates", "--json")
    await tipoff(swarm, "tracker", "catalog", "merge", *(it["id"] for it in pair))
    await swarm.catch_up()
    assert set(ann.log.ratings) == {0, 1}
    await tipoff(swarm, "tracker", "catalog", "unmerge", "Heat (1996)")
    added, _ = await tipoff(swarm, "tracker", "catalog", "added", "--json")
    assert [(it["name"], it["id"]) for it in added] == [("ann", "Heat (1996)")]
    await tipoff(swarm, "tracker", "catalog", "undo", "ann")
    assert await offered(swarm) == list(FILMS.titles)
