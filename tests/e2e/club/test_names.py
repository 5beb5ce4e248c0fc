"""Names, notes and profiles, among real peers."""

import shutil

import pytest

from peer import limits
from peer.errors import RemoteRefusal, TipoffError
from peer.protocol.messages import AskProfiles, DepositProfile, KeptShelves
from peer.protocol.profile import SignedProfile
from tests.support.club import bring, seen_by, tipoff
from tests.support.named import Club
from tipoff.app.import_export import ExportLog, PreviewImport
from tipoff.app.members import BrowseShelf, ChooseName, GetName, ListNames, NamedMember
from tipoff.app.ratings import Forget, History, Rate, SetNote, SetPrivate
from tipoff.app.sharing import ApplyShare, PreviewShare
from tipoff.app.suggestions import SetMark, Suggest
from tipoff.app.swarm import LeaveSwarm


@pytest.fixture
async def club(swarm):
    return await Club.start(swarm)


async def test_nothing_beyond_the_shelf_is_shown_until_a_name_is_chosen_or_after_it_is_off(club):
    ann, bob = await club.member("ann", {1: 5}, named=False), await club.member("bob")
    await club.call(ann, Rate("p2", "4", note="a note"))
    await club.call(ann, SetMark("p3", "seen"))

    async def shown():
        holders = await bob._directory.locate([ann.identity.key, club.keeper.identity.key])
        asked = AskProfiles([(ann.identity.key, b"")])
        held = [(await bob._router.request(it, asked)).shelves[0] for it in holders]
        return await club.names(bob), [it is not None for it in held]

    assert await shown() == ([], [False, False])
    assert "(2 now)" in (await club.call(ann, GetName())).shares
    await club.call(ann, ChooseName("Ann"))
    assert await shown() == (["Ann"], [True, True])
    assert await club.profile(bob, ann) == ({1: "LOVED", 2: "LIKED", 3: "SEEN"}, {2: "a note"})
    await club.call(ann, ChooseName(""))
    assert await shown() == ([], [False, False])
    assert await club.profile(bob, ann) is None
    assert not club.on_keepers_disk(b"a note")


async def test_a_name_is_one_members_until_it_is_given_up(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    with pytest.raises(TipoffError, match="looks like it"):
        await club.call(bob, ChooseName("\u0430nn"))
    assert await club.names(ann) == ["Bob"]
    await club.call(ann, ChooseName("ANN"))
    await club.call(ann, LeaveSwarm())
    assert await club.names(bob) == []
    assert (await club.call(bob, ChooseName("Ann"))).name == "Ann"


async def test_reasons_name_those_who_chose_to_be_named_and_say_loved_only_if_so(club):
    await club.member("ann", {1: 5, 2: 5, 3: 4})
    bob = await club.member("bob", {1: 4.5, 2: 4})
    await club.member("cat", {3: 5, 4: 5}, named=False)
    await club.call(bob, SetNote("p1", "Twice\x1b[2J in a\u202e week"))
    await club.swarm.stop(bob)
    found = await club.call(await club.member("dan"), Suggest())
    assert {it.product.id: it.why for it in found} == {
        "p1": "Ann and Bob loved it",
        "p2": "Ann loved it, and Bob liked it",
        "p3": "Ann and 1 other liked it",
        "p4": "liked by 1 member",
    }
    notes = [(it.product.id, note.name, note.text) for it in found for note in it.notes]
    assert notes == [("p1", "Bob", "Twice[2J in a week")]


async def test_members_compare_tastes_and_browse_a_shelf(club):
    await club.member("ann", {1: 5, 2: 4, 3: 1, 4: 2, 5: 4})
    bob = await club.member("bob", {1: 4, 2: 2, 3: 3, 9: 5}, named=False)
    await club.call(bob, Rate("p5", "5", private=True))
    assert (await club.call(bob, ListNames())).members == [NamedMember("Ann", 5, 3, 2)]
    shelf = await club.call(bob, BrowseShelf("ANN", start=0, count=4))
    listed = [(it.product.id, it.opinion) for it in shelf.entries]
    assert listed == [("p1", "loved"), ("p2", "liked"), ("p5", "liked"), ("p3", "disliked")]
    with pytest.raises(TipoffError, match="Did you mean Ann"):
        await club.call(bob, BrowseShelf("anne"))


async def test_a_note_is_as_private_as_its_rating_and_goes_with_it(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    await club.call(ann, Rate("p1", "5", private=True, note="for me alone"))
    await club.call(ann, SetMark("p2", "seen"))
    await club.call(ann, Rate("p2", "5", note="second thoughts"))
    await club.call(ann, Rate("p3", "5", note="soon forgotten"))
    await club.call(ann, Rate("p3", "4"))
    assert (await club.profile(bob, ann))[1] == {2: "second thoughts", 3: "soon forgotten"}
    await club.call(ann, SetPrivate("p2", True))
    await club.call(ann, Forget("p3"))
    await club.call(ann, Rate("p3", "1"))
    await club.swarm.stop(ann)
    assert await club.profile(bob, ann) == ({3: "DISLIKED"}, {})
    assert not any(map(club.on_keepers_disk, (b"for me", b"second thoughts", b"soon forgotten")))
    history = await club.call(await club.swarm.join("ann"), History(private=True))
    assert [it.note for it in history.entries] == ["", "second thoughts", "for me alone"]


@pytest.mark.parametrize(
    "withdrawal", [SetNote("p1", ""), SetMark("p2", None), Rate("p2", "5", True), ChooseName("")]
)
async def test_a_keeper_that_missed_a_withdrawal_is_not_believed(club, withdrawal):
    ann, bob = await club.member("ann"), await club.member("bob")
    await club.call(ann, Rate("p1", "5", note="rash"))
    await club.call(ann, SetMark("p2", "seen"))
    shelf = await seen_by(bob, ann)
    assert await club.profile(bob, ann)
    await club.swarm.stop(club.keeper)
    await club.call(ann, withdrawal)
    assert await seen_by(bob, ann) == shelf
    await club.swarm.stop(ann)
    await club.swarm.join("keeper", keeper=True)
    await club.swarm.catch_up()
    assert await club.profile(bob, ann) is None


async def test_nobody_can_deposit_or_pass_off_a_profile_that_is_not_its_authors(club):
    ann, bob = await club.member("ann", {1: 5}), await club.member("bob")
    forged = bob.identity.sign(SignedProfile(2**62, 0, b"", [(1, "forged")]))
    padded = bob.identity.sign(SignedProfile(2**62, 0, bytes(limits.PROFILE_BYTES), []))
    for member, signed, reason in ((ann, forged, "bad_signature"), (bob, padded, "oversized")):
        with pytest.raises(RemoteRefusal, match=reason):
            await member._router.request(member._sync.keepers[0], DepositProfile(2**62, signed))
    club.keeper.intercept(serve=lambda *_: KeptShelves([forged]))
    assert await club.profile(bob, ann) == ({1: "LOVED"}, {})
    assert bob.status().rejected["bad_signature"] == 1


async def test_a_revoked_members_name_and_profile_go(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    await club.call(ann, Rate("p1", "5", note="parting words"))
    assert await club.profile(bob, ann)
    assert club.on_keepers_disk(b"parting words")
    await club.swarm.admin.store.revoke([ann.identity.key])
    await club.swarm.catch_up()
    assert (await club.names(bob), await club.profile(bob, ann)) == ([], None)
    await club.until_purged(b"parting words")
    await club.swarm.stop(ann)
    again = await club.swarm.join("ann", invite=await club.swarm.admin.invite())
    assert (await club.call(again, GetName())).name == ""


async def test_a_name_taken_off_while_the_tracker_is_away_goes_when_it_is_back(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    await club.swarm.stop_tracker()
    assert "until you and the tracker" in (await club.call(ann, ChooseName(""))).warning
    with pytest.raises(TipoffError, match="Cannot reach the tracker"):
        await club.call(bob, ChooseName("Robert"))
    await club.swarm.start_tracker()
    await club.swarm.catch_up()
    await ann.profile.publish_name()
    assert await club.names(bob) == []


async def test_what_a_private_import_marks_as_seen_is_not_shown(club):
    ann, bob = await club.member("ann"), await club.member("bob")
    header = "Book Id,Title,Author,ISBN,ISBN13,My Rating,Exclusive Shelf\n"
    await bring(club.swarm.services[ann], f"{header}1,Product 1,,,,0,read".encode(), private=True)
    await bring(club.swarm.services[ann], f"{header}2,Product 2,,,,0,read".encode())
    assert ann.store.marks == {1: "seen", 2: "seen"}
    assert await club.profile(bob, ann) == ({2: "SEEN"}, {})
    await club.call(ann, Rate("p3", "5", note="=cmd|calc"))
    exported = await club.call(ann, ExportLog())
    assert b",'=cmd|calc" in exported
    preview = await club.call(bob, PreviewImport(exported, "export.csv"))
    assert preview.under_name.endswith(
        "1 rating as loved, liked, so-so or disliked, 1 note and 1 product as seen."
    )
    await bring(club.swarm.services[bob], exported)
    assert await club.profile(ann, bob) == ({2: "SEEN", 3: "LOVED"}, {3: "=cmd|calc"})


async def test_an_outdated_copy_cannot_bring_back_a_name_that_was_taken_off(club):
    swarm, bob = club.swarm, await club.member("bob")
    await swarm.stop(await club.member("ann", {1: 5}))
    shutil.copytree(swarm.home("ann").root, swarm.home("copy").root)
    await club.call(ann := await swarm.join("ann"), ChooseName(""))
    await swarm.stop(ann)
    copy = await swarm.join("copy")
    assert (await club.names(bob), await club.profile(bob, copy)) == ([], None)
    assert (await club.call(copy, PreviewShare())).named
    assert (await club.call(copy, ApplyShare())).delivered
    assert (await club.names(bob), await club.profile(bob, copy)) == ([], None)


@pytest.mark.slow
async def test_the_commands(club):
    swarm = club.swarm
    await club.member("bob", {1: 5, 2: 1})
    await club.member("cat", {1: 5, 3: 5})
    await swarm.stop(await club.member("ann", named=False))
    out, err = await tipoff(swarm, "ann", "name", "Ann", "Lee")
    assert ("as Ann Lee" in out, "every member can see" in err) == (True, True)
    await tipoff(swarm, "ann", "rate", "p1", "4", "--note", "=1+1")
    out, _ = await tipoff(swarm, "ann", "shelf", "ann", "--json")
    assert out == [{"id": "p1", "title": "Product 1", "opinion": "liked", "note": "=1+1"}]
    assert "1 of 1 (100%)" in (await tipoff(swarm, "ann", "names"))[0]
    out, _ = await tipoff(swarm, "ann", "together", "bob", "--json")
    assert [sorted(it) for it in out] == [["id", "title", "why"]]
    assert (out[0]["id"], out[0]["why"][:12]) == ("p3", "Cat loved it")
