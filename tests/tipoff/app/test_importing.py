import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import Rating
from tests.support.club import FILMS, bring, seen_by, table
from tests.support.waiting import eventually
from tipoff.app.import_export import ApplyImport, ExportLog, PreviewImport
from tipoff.app.members import ChooseName
from tipoff.app.ratings import Forget, History, Rate, SetNote
from tipoff.app.unmatched import ForgetUnmatched, ListUnmatched

HISTORY = table("The Matrix,1999,5", "Heat,1995,2", "Alien,1979,", "Brazil,1985,4.5")
BRAZIL = 6


@pytest.fixture
async def member(swarm):
    await swarm.start_tracker(FILMS)
    return await swarm.join("member")


@pytest.fixture
def service(swarm, member):
    return swarm.services[member]


async def gain_brazil(swarm):
    await swarm.admin.update_catalogue(
        lambda old: old.merged(Catalogue.of(["7"], ["Brazil (1985)"]))
    )
    await swarm.catch_up()


async def test_a_preview_shares_nothing_and_is_what_members_then_see(swarm, member, service):
    reader = await swarm.join()
    preview = await service.call(PreviewImport(HISTORY, "ratings.csv"))
    assert [(it.id, it.good) for it in preview.shown] == [("1", True), ("2", False)]
    assert await seen_by(reader, member) == ([], [])
    assert (await service.call(ListUnmatched())).total == 0
    summary = (await service.call(ApplyImport(preview.id))).summary
    assert (summary.imported, summary.unrated, summary.unmatched) == (2, 1, 1)
    assert await seen_by(reader, member) == ([0], [1])


async def test_importing_twice_changes_not_even_the_shelfs_version(member, service):
    await bring(service, HISTORY)
    before = member._signer.shelf(b""), member.log.revision, await service.call(ExportLog())
    summary = await bring(service, HISTORY)
    assert (summary.imported, summary.changed) == (2, 0)
    after = member._signer.shelf(b""), member.log.revision, await service.call(ExportLog())
    assert after == before


async def test_a_later_export_updates_an_imported_grade_but_not_its_privacy(member, service):
    await bring(service, HISTORY, private=True)
    await bring(service, table("Heat,1995,5"))
    assert member.log.ratings[1] == Rating(True, 5, "stars", imported=True, private=True)


async def test_a_first_hand_verdict_stands_even_if_given_after_the_preview(member, service):
    preview = await service.call(PreviewImport(HISTORY, "ratings.csv"))
    await service.call(Rate("Heat", "5", private=True))
    assert (await service.call(ApplyImport(preview.id))).summary.overruled == 1
    assert member.log.ratings[1] == Rating(True, 5, "stars", private=True)


async def test_what_was_forgotten_comes_back_only_when_asked_for(swarm, member, service):
    await bring(service, HISTORY)
    await service.call(Forget("Heat"))
    await swarm.stop(member)
    member = await swarm.join("member")
    assert (await bring(swarm.services[member], HISTORY)).forgotten == 1
    assert 1 not in member.log.ratings
    await bring(swarm.services[member], HISTORY, restore_forgotten=True)
    assert 1 in member.log.ratings


@pytest.mark.parametrize("private", [False, True])
async def test_an_unmatched_row_is_matched_by_itself_and_keeps_its_privacy(
    swarm, member, service, private
):
    await bring(service, HISTORY, private=private)
    await bring(service, HISTORY)
    await gain_brazil(swarm)
    await eventually(lambda: BRAZIL in member.log.ratings)
    assert member.log.ratings[BRAZIL] == Rating(True, 4.5, "stars", True, private)
    assert (await service.call(ListUnmatched())).total == 0


async def test_a_row_is_matched_after_the_catalogue_grew_while_the_peer_was_off(
    swarm, member, service
):
    await bring(service, HISTORY)
    await swarm.stop(member)
    await gain_brazil(swarm)
    listing = await swarm.services[await swarm.join("member", serve=False)].call(History())
    assert listing.entries[0].title == "Brazil (1985)"


async def test_a_private_row_hides_another_spelling_of_its_product(swarm, member, service):
    await bring(service, b"title,stars\nBrazil (1985),4", private=True)
    await bring(service, HISTORY)
    await gain_brazil(swarm)
    await eventually(lambda: BRAZIL in member.log.ratings)
    assert member.log.ratings[BRAZIL].private


async def test_a_dropped_row_is_never_matched(swarm, member, service):
    await bring(service, HISTORY)
    assert await service.call(ForgetUnmatched("brazil")) == 1
    await gain_brazil(swarm)
    assert (await service.call(History())).counts["shelf"] == 2


async def test_an_export_restores_the_whole_log_on_another_machine(swarm, member, service):
    await bring(service, HISTORY)
    await service.call(Rate("6", "7/10", private=True))
    await service.call(Rate("Dune (2021)", "good"))
    exported = await service.call(ExportLog())
    assert b",=cmd" not in exported
    other = await swarm.join()
    await bring(swarm.services[other], exported)
    assert list(other.log.ratings.items()) == list(member.log.ratings.items())
    assert await swarm.services[other].call(ExportLog()) == exported
    assert (await bring(service, exported)).changed == 0


async def test_reviews_are_never_stored(swarm, member, service):
    await bring(service, b"title,year,stars,review\nHeat,1995,4,xyzzy\nBrazil,1985,4,xyzzy")
    await swarm.stop(member)
    files = [path for path in swarm.home("member").root.rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"Brazil" in stored
    assert b"xyzzy" not in stored


async def test_only_the_latest_previews_are_held(service):
    first, *_ = [await service.call(PreviewImport(HISTORY, "ratings.csv")) for _ in range(3)]
    with pytest.raises(TipoffError, match="lapsed"):
        await service.call(ApplyImport(first.id))


async def test_an_export_brings_its_notes_back_as_private_as_they_were(swarm, member, service):
    await service.call(Rate("Heat", "5", note="=The diner!"))
    await service.call(Rate("Alien", "4", private=True, note="Too scared"))
    await service.call(Rate("Matrix", "4", note="Old"))
    data = await service.call(ExportLog()) + b"9,Zardoz (1974),5,stars,yes" + b"," * 13 + b"Later"

    other = swarm.services[node := await swarm.join("other")]
    await other.call(ChooseName("Ann"))
    await other.call(Rate("Matrix", "4", note="New"))
    assert "1 note" in (await other.call(PreviewImport(data, "mine.csv"))).under_name
    await bring(other, data)
    assert node.log.notes == {0: "New", 1: "=The diner!", 4: "Too scared"}
    assert node.log.profile().notes == {0: "New", 1: "=The diner!"}
    assert b"Later" in await other.call(ExportLog())

    await other.call(SetNote("Heat", ""))
    await bring(other, data)
    assert 1 not in node.log.notes
    await swarm.admin.update_catalogue(
        lambda old: old.merged(Catalogue.of(["9"], ["Zardoz (1974)"]))
    )
    await swarm.catch_up()
    await eventually(lambda: "Later" in node.log.notes.values())
