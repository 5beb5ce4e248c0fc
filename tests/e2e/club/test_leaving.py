import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.storage.database import StorageError
from tests.support.club import FILMS, bring, logged, table, terminal, tipoff, titles_seen
from tipoff.app.ratings import Rate
from tipoff.app.sharing import ApplyShare, PreviewShare
from tipoff.app.swarm import LeaveSwarm


@pytest.fixture
async def keeper(swarm):
    await swarm.start_tracker(FILMS)
    return await swarm.join("keeper", keeper=True)


@pytest.fixture
async def ann(swarm, keeper):
    ann = await swarm.join("ann")
    await swarm.services[ann].call(Rate("Alien", "5"))
    await swarm.stop(ann)
    return ann


async def test_leaving_takes_a_yes(swarm, keeper, ann):
    await tipoff(swarm, "ann", "leave", typed="y\n", status=1)
    with terminal("\n") as stdin:
        await tipoff(swarm, "ann", "leave", stdin=stdin, status=1)
    assert await titles_seen(keeper, ann) == {"Alien (1979)"}
    with terminal("y\n") as stdin:
        await tipoff(swarm, "ann", "leave", stdin=stdin)
    assert (await swarm.admin.store.member(ann.identity.key)).revoked


@pytest.mark.parametrize("how", ["leave", "revocation", "forget"])
async def test_the_shelf_is_in_none_of_the_keepers_files_afterwards(swarm, keeper, ann, how):
    def on_disk():
        return any(signed in path.read_bytes() for path in swarm.home("keeper").peer.glob("log*"))

    signed = ann._signer.shelf(b"")[1]
    assert on_disk()
    if how == "revocation":
        await swarm.admin.store.revoke([ann.identity.key])
        await swarm.catch_up()
        await keeper._shelves.purge()
    else:
        await tipoff(swarm, "ann", how, "--yes" if how == "leave" else "Alien")
    assert not on_disk()


@pytest.mark.parametrize("how", ["leave", "revocation"])
@pytest.mark.slow
async def test_the_history_then_says_that_members_see_nothing(swarm, ann, how):
    listed, said = await tipoff(swarm, "ann", "history")
    assert ("on your shelf" in listed, "Members see your shelf" in said) == (True, True)
    if how == "leave":
        await tipoff(swarm, "ann", "leave", "--yes")
    else:
        await swarm.admin.store.revoke([ann.identity.key])
        await swarm.tracker.catch_up()
    [entry], _ = await tipoff(swarm, "ann", "history", "--all", "--json")
    assert entry["visibility"] == "withdrawn"
    listed, said = await tipoff(swarm, "ann", "history")
    assert ("Alien" in listed, "on your shelf" in listed) == (True, False)
    assert "no longer a member" in said


async def test_leaving_with_a_full_disk_is_reported_as_done(swarm, keeper, ann):
    async def full(work):
        raise StorageError("The disk is full.")

    ann = await swarm.join("ann")
    ann.store.database.write = full
    await swarm.services[ann].call(LeaveSwarm())
    assert (await swarm.admin.store.member(ann.identity.key)).revoked
    assert await logged(swarm, ann) == {"Alien (1979)": (5, "withdrawn")}


@pytest.mark.slow
async def test_joining_again_publishes_nothing_unasked(swarm, keeper, ann):
    await bring(swarm.services[node := await swarm.join("ann")], table("Brazil,1985,5"))
    await swarm.stop(node)
    await tipoff(swarm, "ann", "leave", "--yes")
    _, said = await tipoff(swarm, "ann", "rate", "Heat", "4")
    assert "stays on your machine" in said
    await tipoff(swarm, "ann", "rate", "Dune 1984", "1")
    ann = await swarm.join("ann", invite=await swarm.admin.invite(), control=True)
    await swarm.admin.update_catalogue(
        lambda old: old.merged(Catalogue.of(["7"], ["Brazil (1985)"]))
    )
    await swarm.catch_up()
    await tipoff(swarm, "ann", "rate", "The Matrix", "4")
    await tipoff(swarm, "ann", "rate", "Dune 1984", "1", "--private")
    assert await titles_seen(keeper, ann) == {"Matrix, The (1999)"}
    _, said = await tipoff(swarm, "ann", "status")
    assert "`tipoff share`: 3 ratings" in said
    await tipoff(swarm, "ann", "share", "--yes")
    assert await titles_seen(keeper, ann) == {
        *("Matrix, The (1999)", "Alien (1979)", "Heat (1995)", "Brazil (1985)")
    }


@pytest.mark.parametrize(("typed", "place"), [("y\n", "shelf"), ("\n", "private")])
@pytest.mark.slow
async def test_joining_again_at_a_terminal_asks(swarm, ann, typed, place):
    await tipoff(swarm, "ann", "leave", "--yes")
    invite = (await swarm.admin.invite()).encode()
    try:
        with terminal(typed) as stdin:
            _, said = await tipoff(swarm, "ann", "join", invite, "--background", stdin=stdin)
        [entry], _ = await tipoff(swarm, "ann", "history", "--all", "--json")
    finally:
        await tipoff(swarm, "ann", "stop")
    assert ("Alien (1979)" in said, entry["visibility"]) == (True, place)


async def test_a_share_is_refused_once_the_log_has_changed(swarm, ann):
    service = swarm.services[await swarm.join("ann")]
    await service.call(PreviewShare())
    await service.call(Rate("Heat", "4"))
    with pytest.raises(TipoffError, match="changed meanwhile"):
        await service.call(ApplyShare())


async def test_a_search_at_a_terminal_says_what_it_shares_and_takes_a_private_answer(swarm, keeper):
    ann = await swarm.join("ann", control=True)
    _, said = await tipoff(swarm, "ann", "search", typed="1 private\nn\n5 private\n")
    assert "Members will see each verdict" in said
    assert [it.private for it in ann.log.ratings.values()] == [True, False, True]
    assert len(await titles_seen(keeper, ann)) == 1
