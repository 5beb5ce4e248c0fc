"""The calls of the organiser's page."""

from peer.catalogue import Catalogue
from peer.protocol.invite import Invite
from tests.support.club import FILMS, tipoff
from tests.support.hosting import HostingClub, Visitor
from tests.support.waiting import eventually
from tipoff.app.ratings import Rate


async def test_the_organiser_invites_cancels_and_revokes(club):
    organiser = await club.organiser()
    links = [await organiser.call("invites.make", name=name) for name in ("ann", "bob")]
    line = (await organiser.call("invites.make", name="cat", web=False))["url"]
    ann = await Visitor(club).enter(links[0]["url"])
    await ann.call("ratings.rate", product="Heat", grade="5", private=True)
    await club.swarm.join("cat", invite=Invite.decode(line.split()[2]))

    listed = await organiser.call("members.overview")
    members = {it["name"]: it["id"] for it in listed["members"]}
    assert (list(members), listed["hosted"]) == (["ann", "cat"], [members["ann"]])
    [invite] = listed["invites"]
    await organiser.call("invites.revoke", id=invite["id"])
    assert (await Visitor(club).use("enter", links[1]["url"])).status == 400
    assert [await organiser.call("members.revoke", id=members["ann"]) for _ in range(2)] == [1, 0]
    assert await ann.status_of() == 401
    back = await organiser.call("members.replace", id=members["ann"])
    assert await (await Visitor(club).enter(back["url"])).titles() == {"Heat (1995)"}
    assert await ann.status_of() == 401
    assert "Give a name" in await organiser.refusal("invites.make", name=" ")
    assert "another name" in await organiser.refusal("invites.make", name="keeper")


async def test_a_lost_phone_is_shut_out_and_its_member_gets_her_whole_log_back(club):
    organiser, lost, bob = (
        await club.organiser(),
        await club.member("ann"),
        await club.member("bob"),
    )
    await lost.call("name.set", name="Ann")
    await lost.call("ratings.rate", product="Heat", grade="4.5")
    await lost.call("ratings.rate", product="Alien", grade="5", private=True)
    spare = (await lost.call("devices.add"))["url"]

    astray, _ = await tipoff(club.swarm, "tracker", "invite", "--replace", "ann", "--web")
    waiting = (await organiser.call("members.overview"))["members"][0]
    link = await organiser.call("members.replace", id=waiting["id"])
    ann = await Visitor(club).enter(link["url"])
    assert await lost.status_of() == 401
    for old in (spare, astray.strip()):
        assert (await Visitor(club).use("enter", old)).status == 400
    assert (await club.swarm.admin.find_member("ann")).key != lost.key

    assert (await ann.call("swarm.status"))["unapproved"] == 1
    assert "1 rating as loved" in (await ann.call("share.preview"))["under_name"]
    await ann.call("share.apply")
    entries = (await ann.call("ratings.history", private=True))["entries"]
    assert {(it["grade"], it["visibility"]) for it in entries} == {(4.5, "shelf"), (5, "private")}
    await bob.call("swarm.status", refresh=True)
    assert [it["why"] for it in await bob.call("ratings.suggest")] == ["Ann loved it"]


async def test_a_lost_laptop_can_be_replaced_by_a_link(club):
    organiser, laptop = await club.organiser(), await club.swarm.join("ann")
    await club.swarm.services[laptop].call(Rate("Heat", "5"))
    await club.swarm.stop(laptop)
    ann = await Visitor(club).enter((await organiser.call("members.replace", id="ann"))["url"])
    await eventually(ann.titles)
    assert await ann.titles() == {"Heat (1995)"}


async def test_the_organiser_merges_duplicates_and_can_undo_that(swarm):
    titles = ["Heat (1995)", "Alien (1979)", "Alien (1979)"]
    club = await HostingClub(swarm).start(Catalogue.of(["a", "b", "c"], titles))
    organiser = await club.organiser()
    [pair] = await organiser.call("duplicates.list")
    assert [it["id"] for it in pair] == ["b", "c"]
    assert await organiser.call("duplicates.list", distinct=[["b", "c"]]) == []
    await organiser.call("duplicates.merge", kept="c", duplicate="b")
    assert (await swarm.admin.catalogue())[1].duplicates == {1: 2}
    assert await organiser.call("duplicates.list") == []
    await organiser.call("duplicates.unmerge", duplicate="b")
    assert await organiser.call("duplicates.list") == [pair]


async def test_the_organiser_decides_proposals(swarm):
    club = await HostingClub(swarm).start(FILMS, club=False)
    organiser, ann = await club.organiser(), await club.member("ann")
    for title in ("Brazil", "Junk"):
        await ann.call("products.add", title=title, year=1985, grade="5")
    (brazil, _), (junk, backers) = (await organiser.call("proposals.list"))["proposals"]
    assert ("Junk" in junk["label"], backers) == (True, 1)
    assert await organiser.call("proposals.decide", ids=[junk["id"]], approve=False) == 0
    both = [junk["id"], brazil["id"]]
    assert await organiser.call("proposals.decide", ids=both, approve=True) == 1
    assert await organiser.call("proposals.list") == {"proposals": [], "total": 0}
    await swarm.catch_up()
    await ann.call("swarm.status", refresh=True)
    assert ["Brazil" in it for it in await ann.titles()] == [True]
