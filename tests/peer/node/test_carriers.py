"""The tracker says which shelf is current, and any member may supply it."""

import asyncio
from collections import Counter

import pytest

from peer import limits
from peer.node import carriers, shelf_store
from peer.protocol.messages import AskKeptShelves, AskShelf, AskTip, KeptShelves
from peer.rating import GOOD
from peer.strategies import Ask
from tests.support.club import seen_by, suggested
from tests.support.swarm import run_search
from tests.support.waiting import eventually
from tipoff.app.ratings import Forget, Rate
from tipoff.app.swarm import LeaveSwarm


class Club:
    """Three carriers, who joined first, and a record of the questions that members are asked."""

    def __init__(self, swarm):
        self.swarm = swarm
        self.carriers = []
        self.questions = []  # (The node asked, the asker's key, the question.)

    async def join(self, name=None, *likes, **settings):
        def note(node, usual, caller, question, origin):
            if isinstance(question, AskTip | AskShelf | AskKeptShelves):
                self.questions.append((node, caller.key, question))
            return usual(caller, question, origin)

        def prepare(node):
            node.intercept(serve=lambda *it: note(node, *it), same_for_all=True)

        node = await self.swarm.join(name, prepare=prepare, **settings)
        for product in likes:
            await self.swarm.services[node].call(Rate(f"p{product}", "good"))
        return node

    async def authors(self, count):
        return [await self.join(None, product) for product in range(count)]

    def asked(self):
        """How many of each kind since the last call."""
        questions, self.questions = self.questions, []
        return Counter(type(question) for *_, question in questions)

    def subvert(self, reply):
        def serve(usual, caller, question, origin):
            if isinstance(question, AskKeptShelves):
                self.questions.append((None, caller.key, question))
                return reply(question.wanted)
            return usual(caller, question, origin)

        for carrier in self.carriers:
            carrier.intercept(serve=serve, same_for_all=True)


@pytest.fixture
async def club(swarm):
    club = Club(swarm)
    club.carriers = [await club.join(f"carrier{number}") for number in range(limits.CARRIERS)]
    await swarm.catch_up()
    return club


async def likes_heard(reader):
    answers = await reader.ask(Ask("shelf", strangers=64))
    return sorted(like for it in answers if it.shelf for like in it.shelf.likes.tolist())


async def passed_on(holder, author, asker):
    [contact] = await asker._directory.locate([holder.identity.key])
    reply = await asker._router.request(contact, AskKeptShelves([(author.identity.key, 0)]))
    return reply.shelves[0]


async def test_one_batch_brings_every_shelf_and_nobody_is_asked_for_one_held_or_empty(club):
    await club.authors(10)
    await club.swarm.stop(await club.join())
    reader = await club.join()
    assert await likes_heard(reader) == list(range(10))
    [(carrier, _, batch)] = club.questions
    assert (carrier in club.carriers, len(batch.wanted)) == (True, 10)
    club.asked()
    assert await likes_heard(reader) == list(range(10))
    assert not club.asked()


async def test_a_reader_that_restarts_asks_nobody_for_what_it_held(club):
    await club.authors(2)
    await likes_heard(reader := await club.join("reader"))
    await club.swarm.stop(reader)
    club.asked()
    assert await likes_heard(await club.join("reader")) == [0, 1]
    assert not club.asked()


async def test_each_find_is_seen_at_once_though_it_is_claimed_only_later(club):
    author, reader = await club.join(None, 0), await club.join()
    author.publisher._next_claim = float("inf")
    for product in range(1, 6):
        await author.record({product: GOOD})
        assert await likes_heard(reader) == list(range(product + 1))
    assert author.publisher.changed
    key, version = author.identity.key, author._signer.shelf(b"")[0]
    await eventually(lambda: {it._shelves.version(key) for it in club.carriers} == {version})


async def test_only_what_the_carriers_lack_is_asked_of_its_author(club):
    first, *_ = await club.authors(4)
    for carrier in club.carriers:
        del carrier._shelves.held[first.identity.key]
    assert await likes_heard(await club.join()) == [0, 1, 2, 3]
    assert [node for node, _, it in club.questions if isinstance(it, AskShelf)] == [first]


async def test_an_offline_member_counts_in_a_swarm_with_no_keeper(club):
    author = await club.join("author", serve=False)
    change = await club.swarm.services[author].call(Rate("p7", "good"))
    assert change.delivery.warning is None
    await club.swarm.stop(author)
    for number, carrier in enumerate(club.carriers):
        await club.swarm.stop(carrier)
        await club.join(f"carrier{number}")
    assert await suggested(club.swarm, await club.join()) == [7]


async def test_authors_deposit_again_with_a_carrier_that_has_lost_its_shelves(club):
    author = await club.join(None, 7)
    club.carriers[0]._shelves.held.clear()
    await club.swarm.stop(club.carriers[0])
    carrier = await club.join("carrier0")
    await author.announce()
    await eventually(lambda: carrier._shelves.usable_version(author.identity.key))


@pytest.mark.parametrize("fraud", ["withheld", "old", "forged", "another's", "one too many"])
async def test_a_carrier_cannot_hide_add_or_pass_off_a_shelf(club, fraud):
    authors, stranger = await club.authors(4), await club.join(None, 99)
    old = {it.identity.key: it._signer.shelf(b"")[1] for it in authors}
    other = stranger._signer.shelf(b"")[1]
    await club.swarm.services[stranger].call(LeaveSwarm())
    for number, author in enumerate(authors):
        await author.record({10 + number: GOOD})
    frauds = {
        "withheld": lambda key: None,
        "old": old.get,
        "forged": lambda key: old[key][:-1] + b"x",
        "another's": lambda key: other,
    }
    if fraud in frauds:
        club.subvert(lambda wanted: KeptShelves([frauds[fraud](key) for key, _ in wanted]))
    else:
        club.subvert(lambda wanted: KeptShelves([other] * (len(wanted) + 1)))
    reader = await club.join()
    assert await likes_heard(reader) == [0, 1, 2, 3, 10, 11, 12, 13]
    assert len(reader._carriers._resting.failures) == 1


async def test_a_carrier_cannot_pass_off_the_old_shelf_of_a_member_who_is_offline(club):
    author = await club.join(None, 7, 8)
    old = author._signer.shelf(b"")[1]
    await club.swarm.services[author].call(Forget("p7"))
    await club.swarm.stop(author)
    club.subvert(lambda wanted: KeptShelves([old] * len(wanted)))
    assert await seen_by(await club.join(), author) is None


async def test_stalling_carriers_cost_one_wait_each_and_an_ordinary_member_replaces_them(
    club, monkeypatch
):
    authors = await club.authors(carriers.WORTH_A_BATCH + 2)
    for author in authors:
        await likes_heard(author)
    club.subvert(lambda _: asyncio.get_running_loop().create_future())
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 0.5)
    reader, everything = await club.join(), list(range(len(authors)))
    for _ in club.carriers:
        reader._shelves.held.clear()
        assert await likes_heard(reader) == everything
    monkeypatch.undo()
    reader._shelves.held.clear()
    club.asked()
    assert await likes_heard(reader) == everything
    assert {node for node, *_ in club.questions} <= set(authors)
    assert club.asked() == {AskKeptShelves: 1, AskShelf: 1}  # The second is for its own shelf.


@pytest.mark.parametrize("how", ["forget", "leave", "revocation"])
async def test_a_withdrawn_shelf_stops_being_passed_on(club, how, monkeypatch):
    monkeypatch.setattr(shelf_store, "UNSWEPT_SECONDS", 0)
    author, reader, asker = await club.join(None, 7), await club.join(), await club.join()
    assert await likes_heard(reader) == [7]
    holders, signed = [*club.carriers, reader], author._signer.shelf(b"")[1]
    assert [await passed_on(it, author, asker) for it in holders] == [signed] * 4
    if how == "revocation":
        await club.swarm.admin.store.revoke([author.identity.key])
        await club.swarm.catch_up()
    else:
        await club.swarm.services[author].call(Forget("p7") if how == "forget" else LeaveSwarm())
    assert [await passed_on(it, author, asker) == signed for it in holders] == [False] * 4


async def test_a_member_that_announces_no_version_is_asked_directly_each_time(club):
    member, reader = await club.join(None, 7), await club.join()
    member.intercept()
    await member.announce()
    for _ in range(3):
        assert await likes_heard(reader) == [7]
    assert club.asked() == {AskShelf: 3}


async def test_paper_asks_the_member_itself(club):
    await club.join(None, 7)
    assert (await run_search(await club.join(strategy="paper"), {7})).found == [7]
    assert club.asked().keys() == {AskTip}


async def test_with_the_tracker_down_members_still_learn_of_new_finds(club):
    author, visitor, reader = await club.join(None, 1), await club.join(None, 2), await club.join()
    assert await likes_heard(reader) == [1, 2]
    await club.swarm.stop_tracker()
    await author.record({3: GOOD})
    await visitor.record({4: GOOD})
    await club.swarm.stop(visitor)
    assert await likes_heard(reader) == [1, 2, 3, 4]


async def test_a_restarted_tracker_is_told_the_latest_version_again(club):
    author = await club.join(None, 1)
    await club.swarm.stop_tracker()
    await club.swarm.start_tracker()
    await eventually(author._sync.announce)
    members, version = club.swarm.tracker.members, author._signer.shelf(b"")[0]
    await eventually(lambda: members.contact(author.identity.key, None).latest == version)


async def test_a_survey_does_not_check_again_the_shelves_that_it_has_just_read(club):
    await club.authors(2)
    reader, questions = await club.join(), club.swarm.tracker.questions
    before = questions["Locate"]
    assert sorted(await suggested(club.swarm, reader)) == [0, 1]
    assert questions["Locate"] == before


async def test_a_sample_that_fails_is_not_followed_by_another_question(club):
    reader, asked = await club.join(), []
    await likes_heard(reader)
    reader.refresh()
    await club.swarm.stop_tracker()
    statement = reader._tracker.statement
    reader._tracker.statement = lambda *it: asked.append(it[0]) or statement(*it)
    assert len(await reader.ask(Ask("shelf", strangers=2))) == 2
    assert len(asked) == 1


async def test_in_a_large_swarm_each_slice_has_its_own_carriers(club, monkeypatch):
    monkeypatch.setattr("bootstrap.members.slices_for", lambda members: 2)
    authors = await club.authors(12)
    await club.swarm.catch_up()
    for author in authors:
        await author.publisher.publish(redial=False)
    reader = await club.join(serve=False)
    assert await likes_heard(reader) == list(range(12))
    assert len(club.questions) == len({it.identity.key[0] % 2 for it in authors})
    for carrier, _, batch in club.questions:
        assert {key[0] % 2 for key, _ in batch.wanted} == {carrier.identity.key[0] % 2}
