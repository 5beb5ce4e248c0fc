"""A search's counting, and the two simple strategies that it drives."""

from collections import Counter
from random import Random

import msgspec
import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.rating import BAD, GOOD
from peer.ratings import RatingLog
from peer.search import End, Search
from peer.shelf import Shelf
from peer.strategies import Answer, Ask, Probe, Strategy, load_strategy
from peer.strategies.paper import Paper
from peer.strategies.solo import Solo


def build(strategy, size=20):
    return strategy(RatingLog(Catalogue.of([str(each) for each in range(size)])), Random(0))


def finish(search, strategy, good=(), tip=None, usable=lambda product: True):
    """Carry out actions to the end, in a swarm where every member gives the same tip."""
    while not isinstance(action := search.next(strategy, strategy.log), End):
        if isinstance(action, Ask):
            search.answered(answers := [Answer(b"member", tip)])
            strategy.answered(answers)
        elif usable(action.product):
            strategy.log.record(action.product, GOOD if action.product in good else BAD)
            search.probed(action.product, action.product in good)
    return action


@pytest.fixture(params=[Solo, Paper])
def strategy(request):
    return build(request.param)


def test_a_search_stops_at_what_is_wanted(strategy):
    search = Search(want=2)
    assert finish(search, strategy, good={3, 4, 5}) == End.SATISFIED
    assert search.satisfied
    assert len(search.found) == 2
    assert list(strategy.log.ratings)[-1] == search.found[-1]


def test_a_search_stops_at_the_budget(strategy):
    search = Search(budget=7)
    assert (finish(search, strategy), search.probes, search.satisfied) == (End.BUDGET, 7, False)


def test_a_find_on_the_last_probe_of_the_budget_satisfies(strategy):
    assert finish(Search(budget=1), strategy, good=range(20)) == End.SATISFIED


@pytest.mark.parametrize("tip", [None, 3, -1, 20])
def test_each_product_is_probed_once_whatever_members_say(strategy, tip):
    search = Search()
    strategy.log.skip(7)
    assert (finish(search, strategy, tip=tip), search.probes) == (End.EXHAUSTED, 19)
    assert set(strategy.log.ratings) == set(range(20)) - {7}


@pytest.mark.parametrize("kind", [Solo, Paper])
def test_products_that_the_judge_cannot_use_are_each_named_once(kind):
    search, strategy, named = Search(), build(kind, size=500), []
    assert finish(search, strategy, tip=3, usable=named.append) == End.EXHAUSTED
    assert sorted(named) == list(range(500))
    assert (search.probes, strategy.log.skipped) == (0, set())


def test_a_retry_takes_earlier_likes_first_and_earlier_misses_last(strategy):
    for product, rating in {5: BAD, 9: GOOD, 2: BAD}.items():
        strategy.log.record(product, rating)
    search = Search(retry=True)
    assert (finish(search, strategy), search.probes) == (End.EXHAUSTED, 20)
    order = list(strategy.log.ratings)
    assert (order[0], order[-2:]) == (9, [5, 2])


def test_a_search_goes_on_where_it_was_in_another_process(strategy):
    search = Search(budget=5, retry=True)
    finish(search, strategy)
    search = msgspec.json.decode(msgspec.json.encode(search), type=Search)
    search.budget = None
    assert (finish(search, strategy), search.probes) == (End.EXHAUSTED, 20)


def test_silence_counts_as_an_ask_and_not_as_an_answer():
    search = Search()
    search.answered([Answer(b"a"), Answer(b"b", tip=0), Answer(b"c", shelf=Shelf.of())])
    assert (search.asks, search.answers, search.probes) == (3, 2, 0)


@pytest.mark.parametrize("action", [Ask("tip", strangers=1), Probe(0, "again")])
def test_a_strategy_that_gets_nowhere_is_an_error_and_not_a_hang(action):
    class Stuck(Strategy):
        def next(self):
            return action

    search = Search()
    with pytest.raises(TipoffError, match="Stuck"):
        finish(search, build(Stuck))
    assert search.probes <= 1


def test_solo_asks_nobody():
    finish(search := Search(), build(Solo))
    assert search.asks == 0


def test_paper_flips_a_fair_coin_between_a_uniform_product_and_one_uniform_member():
    paper = build(Paper, size=4)
    actions = Counter(getattr(action := paper.next(), "product", action) for _ in range(4000))
    assert 1880 < actions.pop(Ask("tip", strangers=1)) < 2120
    assert sorted(actions) == [0, 1, 2, 3]
    assert all(420 < count < 580 for count in actions.values())


def test_paper_probes_a_tip_once_and_credits_its_author():
    paper = build(Paper)
    paper.answered([Answer(b"adviser", tip=0)])
    probe = paper.next()
    assert (probe.product, probe.adviser) == (0, b"adviser")
    assert getattr(paper.next(), "adviser", None) is None


def test_paper_ranks_the_best_sellers_that_are_still_open():
    paper = build(Paper)
    paper.log.record(9, BAD)
    paper.answered([Answer(b"member", tip) for tip in (1, 2, 2, 9, 9, 9, None, 3, 3, 3)])
    assert [probe.product for probe in paper.rank(2)] == [3, 2]


def test_a_strategy_is_found_by_name_or_by_module_and_class():
    assert load_strategy("paper") is load_strategy("peer.strategies.paper:Paper") is Paper


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("best", "trust, paper, solo or module:Class"),
        ("no_such_module:Thing", "Check the name"),
        ("peer.strategies.paper:Missing", "Check the name"),
        (":", "Check the name"),
        ("peer.ratings:RatingLog", "not a subclass of Strategy"),
        ("peer.strategies.paper:SURVEY", "not a subclass of Strategy"),
    ],
)
def test_a_name_that_is_no_strategy_gets_the_fix(name, fix):
    with pytest.raises(UsageError, match=fix):
        load_strategy(name)
