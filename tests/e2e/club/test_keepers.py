import pytest

from peer.errors import RemoteRefusal, Unreachable
from peer.protocol.messages import Deposit, KeptShelves
from peer.protocol.statements import SignedShelf
from peer.shelf import Shelf
from tests.support.club import seen_by, suggested
from tests.support.swarm import products, run_search
from tipoff.app.ratings import Forget, Rate
from tipoff.app.swarm import LeaveSwarm


@pytest.fixture
async def keeper(swarm):
    return await swarm.join("keeper", keeper=True)


async def visit(swarm, name, *likes):
    """A member comes online, likes these products, and closes the laptop."""
    node = await swarm.join(name)
    for product in likes:
        change = await swarm.services[node].call(Rate(f"p{product}", "good"))
        assert (change.delivery.reached, change.delivery.warning) == (1, None)
    await swarm.stop(node)
    return node


def hand_out(keeper, signed):
    async def fetch(wanted):
        return KeptShelves([signed] * len(wanted))

    keeper._shelves.fetch = fetch


@pytest.mark.parametrize("strategy", ["trust", "paper"])
async def test_a_tip_reaches_a_reader_who_is_never_online_with_its_author(swarm, keeper, strategy):
    await visit(swarm, "author", 7)
    reader = await swarm.join(strategy=strategy)
    reader._rng.seed(1)
    search = await run_search(reader, {7})
    assert search.found == [7]
    assert search.answers > 0
    assert search.probes < 50  # Searching alone takes 500.


async def test_a_keeper_keeps_shelves_through_its_own_restart(swarm, keeper):
    author = await visit(swarm, "author", 7)
    await swarm.stop(keeper)
    await swarm.join("keeper")
    assert await seen_by(await swarm.join(), author) == ([7], [])


async def test_a_keeper_that_searches_hears_the_shelves_it_holds(swarm, keeper):
    await visit(swarm, "author", 7)
    await swarm.catch_up()
    assert await suggested(swarm, keeper) == [7]


@pytest.mark.parametrize("fraud", ["its own signature", "an altered byte", "another's shelf"])
async def test_a_keeper_cannot_forge_or_alter_a_shelf(swarm, keeper, fraud):
    author, other = await visit(swarm, "author", 7), await visit(swarm, "other", 9)
    true = author._signer.shelf(b"")[1]
    assert b"\x07\0\0\0" in true
    frauds = {
        "its own signature": keeper.identity.sign(
            SignedShelf.of(2**62, Shelf.of([9]), products(10))
        ),
        "an altered byte": true.replace(b"\x07\0\0\0", b"\x09\0\0\0"),
        "another's shelf": other._signer.shelf(b"")[1],
    }
    hand_out(keeper, frauds[fraud])
    reader = await swarm.join()
    assert await seen_by(reader, author) is None
    assert sum(reader.status().rejected.values()) == 1
    hand_out(keeper, true)
    assert await seen_by(reader, author) == ([7], [])


async def test_a_keeper_cannot_roll_back_a_shelf_even_after_the_reader_restarts(swarm, keeper):
    old = (await visit(swarm, "author", 7))._signer.shelf(b"")[1]
    author = await visit(swarm, "author", 8)
    reader = await swarm.join("reader")
    assert sorted(await suggested(swarm, reader)) == [7, 8]
    hand_out(keeper, old)
    assert await seen_by(reader, author) == ([8, 7], [])
    await swarm.stop(reader)
    assert await seen_by(await swarm.join("reader"), author) != ([7], [])


async def test_a_keeper_takes_neither_an_older_shelf_nor_one_in_anothers_name(swarm, keeper):
    old = (await visit(swarm, "author", 7))._signer.shelf(b"")[1]
    await visit(swarm, "author", 8)
    author, other = await swarm.join("author"), await swarm.join()
    [contact] = author._sync.keepers
    await author.publisher.publish(redial=False)
    with pytest.raises(RemoteRefusal, match="stale"):
        await author._router.request(contact, Deposit(old))
    with pytest.raises(Unreachable):
        await other._router.request(contact, Deposit(old))
    await swarm.stop(author)
    assert await seen_by(other, author) == ([8, 7], [])


async def test_a_keepers_own_voice_counts_once(swarm, keeper):
    await swarm.services[keeper].call(Rate("p5", "good"))
    for name in "abc":
        await visit(swarm, name, 7)
    reader = await swarm.join()
    hand_out(keeper, keeper._signer.shelf(b"")[1])
    await reader.survey()
    await reader.survey()
    voices = [member for member, shelf, _ in reader.strategies.get().shelves() if 5 in shelf.likes]
    assert voices == [keeper.identity.key]


@pytest.mark.parametrize(
    "how", ["bad", "private", "forget", "forget the last", "leave", "revocation"]
)
async def test_a_like_is_withdrawn_from_old_and_new_readers(swarm, keeper, how):
    left = [8] if how in ("bad", "private", "forget") else []
    await visit(swarm, "author", 7, *left)
    reader = await swarm.join()
    assert 7 in await suggested(swarm, reader)
    author = await swarm.join("author")
    service = swarm.services[author]
    if how in ("bad", "private"):
        await service.call(Rate("p7", "bad" if how == "bad" else "good", how == "private"))
    elif how.startswith("forget"):
        await service.call(Forget("p7"))
    elif how == "leave":
        await service.call(LeaveSwarm())
    else:
        await swarm.admin.store.revoke([author.identity.key])
    await swarm.stop(author)
    await swarm.catch_up()
    assert await suggested(swarm, reader) == left
    assert await suggested(swarm, await swarm.join()) == left
    if how in ("leave", "revocation"):
        await keeper._shelves.purge()
        query = "SELECT member FROM kept"
        held = await keeper.store.database.read(lambda db: db.execute(query).fetchall())
        assert (author.identity.key,) not in held


async def test_forgetting_while_the_keeper_is_away_says_so_and_is_sent_later(swarm, keeper):
    await visit(swarm, "author", 7)
    await swarm.stop(keeper)
    author = await swarm.join("author")
    delivery = (await swarm.services[author].call(Forget("p7"))).delivery
    assert (delivery.keepers, delivery.reached) == (1, 0)
    assert "could not be reached" in delivery.warning
    await swarm.stop(author)
    await swarm.join("keeper")
    await visit(swarm, "author")
    assert await seen_by(await swarm.join(), author) == ([], [])
