"""A search's counting, and the two simple strategies that it drives."""

from collections import Counter
from random import Random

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


def finish(search, good=(), tip=None):
    """Carry out actions to the end, in a swarm where every member gives the same tip."""
    while not isinstance(action := search.next(), End):
        if isinstance(action, Ask):
            search.answered([Answer(b"member", tip)])
        else:
            search.strategy.log.record(action.product, GOOD if action.product in good else BAD)
            search.probed(action.product, action.product in good)
    return action


@pytest.mark.parametrize("strategy", [Solo, Paper])
class TestEveryStrategy:
    def test_stops_at_what_is_wanted(self, strategy):
        search = Search(build(strategy), want=2)
        assert finish(search, good={3, 4, 5}) == End.SATISFIED
        assert search.satisfied
        assert len(search.found) == 2
        assert list(search.strategy.log.ratings)[-1] == search.found[-1]

    def test_stops_at_the_budget(self, strategy):
        search = Search(build(strategy), budget=7)
        assert (finish(search), search.probes, search.satisfied) == (End.BUDGET, 7, False)

    def test_is_satisfied_by_a_find_on_the_last_probe_of_the_budget(self, strategy):
        assert finish(Search(build(strategy), budget=1), good=range(20)) == End.SATISFIED

    @pytest.mark.parametrize("tip", [None, 3, -1, 20])
    def test_probes_each_product_once_whatever_it_is_told(self, strategy, tip):
        search = Search(build(strategy))
        search.strategy.log.skip(7)
        assert (finish(search, tip=tip), search.probes) == (End.EXHAUSTED, 19)
        assert set(search.strategy.log.ratings) == set(range(20)) - {7}


def test_silence_counts_as_an_ask_and_not_as_an_answer():
    search = Search(build(Solo))
    search.answered([Answer(b"a"), Answer(b"b", tip=0), Answer(b"c", shelf=Shelf.of())])
    assert (search.asks, search.answers, search.probes) == (3, 2, 0)


@pytest.mark.parametrize("action", [Ask("tip", strangers=1), Probe(0, "again")])
def test_a_strategy_that_gets_nowhere_is_an_error_and_not_a_hang(action):
    class Stuck(Strategy):
        def next(self):
            return action

    search = Search(build(Stuck))
    with pytest.raises(TipoffError, match="Stuck"):
        finish(search)
    assert search.probes <= 1


def test_solo_asks_nobody():
    search = Search(build(Solo))
    finish(search)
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
