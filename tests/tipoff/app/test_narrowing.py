import pytest

from peer.errors import TipoffError
from peer.rating import GOOD
from tests.support.club import indices
from tipoff.app import narrowing
from tipoff.app.narrowing import AnswerQuestion, StartNarrowing, UndoAnswer
from tipoff.app.ratings import Rate
from tipoff.narrow import Reply


async def test_answers_lead_to_the_product_and_nothing_is_sent_or_stored(swarm):
    for start in range(0, 60, 10):
        await (await swarm.join()).record(dict.fromkeys(range(start, start + 20), GOOD))
    member = await swarm.join()
    member._rng.seed(1)
    call, target = swarm.services[member].call, 42
    question = await call(StartNarrowing())
    assert member.status().counts["answers"] == 6
    before = member.status().counts["asks"], member.log.revision
    while target not in (pair := indices(member, question.pair)):
        closer = abs(pair[0] - target) < abs(pair[1] - target)
        reply = Reply.FIRST if closer else Reply.SECOND
        question = await call(AnswerQuestion(question.session, question.answered, reply))
        assert question.answered < 50  # Pairs at random would take 250.
    assert (member.status().counts["asks"], member.log.revision) == before


async def test_a_repeated_answer_counts_once_and_undo_brings_the_pair_back(swarm):
    call = swarm.services[await swarm.join()].call
    first = await call(StartNarrowing())
    second = await call(AnswerQuestion(first.session, 0, Reply.NEITHER))
    assert (second.answered, second.pair != first.pair) == (1, True)
    assert await call(AnswerQuestion(first.session, 0, Reply.NEITHER)) == second
    assert (await call(UndoAnswer(first.session, 1))).pair == first.pair


async def test_searches_are_bounded_and_share_a_map_until_a_shelf_changes(swarm, monkeypatch):
    author, member, built = await swarm.join(), await swarm.join(), []
    build = narrowing.build_map
    monkeypatch.setattr(narrowing, "build_map", lambda *it: built.append(it) or build(*it))
    await swarm.services[author].call(Rate("p1", "good"))
    call = swarm.services[member].call
    first, *_ = [await call(StartNarrowing()) for _ in range(narrowing.SEARCHES + 1)]
    assert len(built) == 1
    with pytest.raises(TipoffError, match="ended"):
        await call(UndoAnswer(first.session, 0))
    await author.record({2: GOOD})
    await call(StartNarrowing())
    assert len(built) == 2
