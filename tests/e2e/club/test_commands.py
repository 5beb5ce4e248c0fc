"""The commands in processes of their own. Each costs half a second, so each test tells a story."""

import pytest

from peer.catalogue import Catalogue
from tests.support.club import FILMS, bring, seen_by, table, terminal, tipoff
from tests.support.swarm import run_search
from tipoff.app.ratings import Rate
from tipoff.app.unmatched import ListUnmatched

HISTORY = table("The Matrix,1999,5", "Heat,1995,2", "Alien,1979,", "Brazil,1985,4.5")


@pytest.fixture
def history(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_bytes(HISTORY)
    return path


@pytest.mark.slow
async def test_a_member_whose_peer_never_runs_imports_rates_and_forgets(swarm, history):
    await swarm.start_tracker(FILMS)
    keeper, member = await swarm.join(keeper=True), await swarm.join("member")
    await swarm.stop(member)
    await swarm.services[keeper].call(Rate("Alien", "5"))

    _, said = await tipoff(swarm, "member", "import", history, status=1, typed="y\n")
    assert "Matrix, The (1999)" in said
    assert "no terminal" in said
    assert await seen_by(keeper, member) == ([], [])
    counts, _ = await tipoff(swarm, "member", "import", history, "--yes", "--json")
    assert (counts["imported"], counts["unrated"], counts["unmatched"]) == (2, 1, 1)
    assert await seen_by(keeper, member) == ([0], [1])
    [tip], _ = await tipoff(swarm, "member", "suggest", "--json")
    assert (list(tip), tip["title"]) == (["id", "title", "why"], "Alien (1979)")
    await tipoff(swarm, "member", "rate", "alien", "4", "--private")

    await swarm.stop(keeper)
    await swarm.stop_tracker()
    _, said = await tipoff(swarm, "member", "forget", "Heat")
    assert "could not be reached" in said
    listed, _ = await tipoff(swarm, "member", "history", "--json")
    assert listed == [{"id": "1", "title": "Matrix, The (1999)", "grade": 5, "good": True}]
    exported, _ = await tipoff(swarm, "member", "export")
    assert "5,Alien (1979),4,stars,yes,yes" in exported


async def test_an_import_at_a_terminal_shares_only_after_a_yes(swarm, history):
    await swarm.start_tracker(FILMS)
    member = await swarm.join("member", control=True)
    for typed, status, ratings in (("\n", 1, 0), ("y\n", 0, 2)):
        with terminal(typed) as stdin:
            await tipoff(swarm, "member", "import", history, stdin=stdin, status=status)
        assert len(member.log.ratings) == ratings


@pytest.mark.slow
async def test_a_swarm_starts_empty_and_grows_by_proposals(swarm):
    await swarm.start_tracker(Catalogue.of([]))
    member, reader = await swarm.join("member", control=True), await swarm.join()
    misses = (f"Sequel {number},2001,1" for number in range(300))
    await bring(swarm.services[member], table("Brazil,1985,5", "Cats,2019,1", *misses))
    sent, _ = await tipoff(swarm, "member", "propose", "--unmatched", "--json")
    assert sent["proposed"] == 302
    await tipoff(swarm, "tracker", "catalog", "reject", "cats")
    approved, _ = await tipoff(swarm, "tracker", "catalog", "approve", "--all", "--json")
    assert approved == {"approved": 301, "known": 0}
    assert await swarm.admin.store.proposals() == []
    await swarm.catch_up()
    assert [it.title for it in (await swarm.services[member].call(ListUnmatched())).rows] == [
        "Cats"
    ]
    reader._rng.seed(1)
    search = await run_search(reader, {reader.log.catalogue.index["Brazil (1985)"]})
    assert search.answers > 0
    assert search.probes < 20  # Searching alone takes 150.


@pytest.mark.slow
async def test_the_owner_adds_and_retires_while_the_tracker_runs(swarm, tmp_path):
    await swarm.start_tracker(FILMS)
    member, more = await swarm.join(), tmp_path / "more.csv"
    more.write_text("id;title\n7;Brazil \x1b[2J(1985)\n2;Heat (1995)\n")
    await tipoff(swarm, "tracker", "catalog", "add", more)
    await tipoff(swarm, "tracker", "catalog", "retire", "2")
    listed, _ = await tipoff(swarm, "tracker", "catalog", "list")
    assert ("Brazil" in listed, "Heat" in listed, "\x1b" in listed) == (True, False, False)
    await swarm.catch_up()
    assert (member.log.catalogue.size, member.log.catalogue.retired) == (7, {1})


async def test_narrow_takes_every_answer_and_rates_what_it_finds(swarm):
    member = await swarm.join("member", control=True)
    typed = "u\n1\nn\n?\nthat\nu\nwhat\n2!\n9\n4.5 private\n"
    found, said = await tipoff(swarm, "member", "narrow", "--json", typed=typed)
    assert found["questions"] == 4
    assert "not a grade" in said
    rating = member.log.ratings[member.log.catalogue.index[found["id"]]]
    assert (rating.grade, rating.private) == (4.5, True)


async def test_an_import_with_no_readable_row_fails_and_names_the_line(swarm, history):
    await swarm.join("member", control=True)
    history.write_bytes(table(",1999,5"))
    _, said = await tipoff(swarm, "member", "import", history, "--yes", status=1)
    assert "line 2" in said
