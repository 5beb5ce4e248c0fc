"""The tracker says which shelf is current, and any member may supply it."""

import asyncio
import shutil
import time
from collections import Counter

import pytest

from peer import limits
from peer.node import carriers, shelf_store
from peer.protocol.messages import AskKeptShelves, AskShelf, AskTip, KeptShelves
from peer.protocol.statements import UNKNOWN_VERSION
from peer.rating import GOOD
from peer.strategies import Ask
from tests.peer.node.test_keeper import Padded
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


@pytest.mark.parametrize(
    "fraud", ["withheld", "old", "forged", "another's", "padded", "one too many"]
)
async def test_a_carrier_cannot_hide_add_or_pass_off_a_shelf(club, fraud):
    authors, stranger = await club.authors(4), await club.join(None, 99)
    old = {it.identity.key: it._signer.shelf(b"")[1] for it in authors}
    other = stranger._signer.shelf(b"")[1]
    await club.swarm.services[stranger].call(LeaveSwarm())
    for number, author in enumerate(authors):
        await author.record({10 + number: GOOD})
    padded = {
        it.identity.key: it.identity.sign(Padded(2**62, b"", b"", b"", b"", bytes(30_000)))
        for it in authors
    }
    frauds = {
        "padded": padded.get,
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
    monkeypatch.setattr(shelf_store, "UNCHECKED_SECONDS", 0)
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


async def test_a_reader_checks_a_shelf_before_it_answers_any_of_several_questions(club):
    author, reader, asker = await club.join(None, 7), await club.join(), await club.join()
    assert await likes_heard(reader) == [7]
    await club.swarm.services[author].call(Forget("p7"))
    await asker.ask(Ask("tip", members=(reader.identity.key,)))  # Opens the link.
    assert await asyncio.gather(*(passed_on(reader, author, asker) for _ in range(4))) == [None] * 4


async def test_a_carrier_that_was_away_checks_its_saved_shelves_before_passing_one_on(club):
    author, asker = await club.join(None, 7), await club.join()
    await club.swarm.stop(club.carriers[0])
    await club.swarm.services[author].call(Forget("p7"))
    await club.swarm.stop(author)
    carrier = await club.swarm.join("carrier0", prepare=lambda it: it._maintenance.jobs.clear())
    assert carrier._shelves.usable_version(author.identity.key)
    assert await passed_on(carrier, author, asker) is None


async def test_a_carrier_saves_deposits_and_erases_withdrawals_while_it_runs(club):
    author, carrier = await club.join(None, 7), club.carriers[0]
    signed, folder = author._signer.shelf(b"")[1], club.swarm.home("carrier0").root

    async def is_on_disk(expected):
        await carrier.announce()
        copy = shutil.copytree(folder, folder.with_name("copy"), dirs_exist_ok=True)
        return any(signed in it.read_bytes() for it in copy.rglob("log.db*")) == expected

    await eventually(lambda: is_on_disk(expected=True))
    await club.swarm.services[author].call(Forget("p7"))
    await eventually(lambda: is_on_disk(expected=False))


async def test_a_carrier_that_restarts_full_loses_no_shelf_to_a_version_number(club, monkeypatch):
    monkeypatch.setattr(limits, "SHELVES_CACHED", 2)
    authors, carrier = await club.authors(3), club.carriers[0]
    carrier._shelves.held.put(bytes(32), shelf_store.HeldShelf(version=1))
    carrier._checkpointer.mark_changed()
    await club.swarm.stop(carrier)
    carrier = await club.swarm.join("carrier0", online=False)
    assert all(carrier._shelves.usable_version(it.identity.key) for it in authors)


async def test_an_offline_members_shelf_outlasts_the_carriers_that_it_was_left_with(club):
    await club.swarm.stop(author := await club.join(None, 7))
    for carrier in club.carriers:
        await club.swarm.stop(carrier)
        held = (await club.join())._shelves.usable_version
        await eventually(lambda held=held: held(author.identity.key))
    assert await likes_heard(await club.join(serve=False)) == [7]


async def test_an_author_deposits_again_with_carriers_that_a_restore_has_emptied(club):
    key = (author := await club.join(None, 7)).identity.key
    await club.swarm.stop_tracker()
    for carrier in club.carriers:  # As on hearing that the author's record is unconfirmed.
        carrier._shelves.drop_before(key, UNKNOWN_VERSION)
    await club.swarm.start_tracker()
    for carrier in club.carriers:
        await eventually(carrier._sync.announce)

    async def is_carried():
        await author.announce()
        return all(it._shelves.usable_version(key) for it in club.carriers)

    await eventually(is_carried)


async def test_a_slow_carrier_is_the_last_one_asked_and_loses_its_turn(club, monkeypatch):
    await club.authors(carriers.WORTH_A_BATCH)
    monkeypatch.setattr(carriers, "SLOW_SECONDS", -1)
    reader = await club.join()
    for _ in club.carriers:
        reader._shelves.held.clear()
        await likes_heard(reader)
    assert {node for node, *_ in club.questions} == set(club.carriers)
    club.asked()
    club.subvert(lambda wanted: KeptShelves([None] * len(wanted)))
    reader._shelves.held.clear()
    assert len(await likes_heard(reader)) == carriers.WORTH_A_BATCH
    assert club.asked()[AskKeptShelves] == 1


async def test_several_batches_for_a_silent_carrier_are_one_wait(club, monkeypatch):
    await club.authors(4)
    club.subvert(lambda _: asyncio.get_running_loop().create_future())
    reader = await club.join()
    reader._links._links.clear()
    monkeypatch.setattr(limits, "SHELVES_PER_BATCH", 1)
    assert await likes_heard(reader) == [0, 1, 2, 3]
    assert club.asked()[AskKeptShelves] == 1
    assert [count for count, _ in reader._router._backoff.failures.values()] == [1]


async def test_at_its_deadline_an_ask_gives_what_has_come(club, monkeypatch):
    await club.swarm.stop(await club.join(None, 7))
    await club.join(None, 8)
    reader = await club.join()
    assert await likes_heard(reader) == [7, 8]
    await club.join(None, 9)
    club.subvert(lambda _: asyncio.get_running_loop().create_future())
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 600)
    answers = await reader.ask(Ask("shelf", strangers=64), deadline=time.monotonic() + 0.2)
    assert sorted(like for it in answers if it.shelf for like in it.shelf.likes) == [7, 8]
    assert len(answers) == 6


async def test_a_shelf_from_memory_is_no_answer_unless_someone_was_asked_about_it(club):
    author, reader = await club.join(None, 7), await club.join()
    await club.swarm.stop(author)
    assert await seen_by(reader, author) == ([7], [])
    await club.swarm.stop_tracker()
    before = reader.status().counts["answers"]
    assert await seen_by(reader, author) == ([7], [])
    for carrier in club.carriers:
        await club.swarm.stop(carrier)
    assert await seen_by(reader, author) == ([7], [])
    assert reader.status().counts["answers"] == before + 1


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
