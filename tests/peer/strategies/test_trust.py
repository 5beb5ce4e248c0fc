"""`Trust` through the strategy seam, against members whose shelves the test writes."""

import tracemalloc
from random import Random

import msgpack
import numpy as np
import pytest

from peer import limits
from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog
from peer.search import End, Search
from peer.shelf import Shelf
from peer.strategies import Answer, Ask, Probe
from peer.strategies.trust import Trust
from peer.strategies.trust.record import HEDGE


def catalogue(size):
    return Catalogue.of([f"p{product}" for product in range(size)])


def group(name, count, likes=(), misses=()):
    return {f"{name}{number}".encode(): Shelf.of(likes, misses) for number in range(count)}


class Member:
    """A searcher, and the swarm around it."""

    def __init__(self, shelves=None, products=1000, seed=0):
        self.shelves = shelves or {}
        self.rng = Random(seed)
        self.log = RatingLog(catalogue(products))
        self.trust = Trust(self.log, self.rng)
        self.asks = []

    def hear(self, shelves):
        self.trust.answered([Answer(member, shelf=shelf) for member, shelf in shelves.items()])

    def rate(self, product, good):
        self.log.record(product, GOOD if good else BAD)
        self.trust.probed(product, good)

    def top(self, count=1):
        return [probe.product for probe in self.trust.rank(count)]

    def beliefs(self):
        return {member: belief for member, _, belief in self.trust.shelves()}

    def restart(self):
        saved, self.trust = self.trust.save(), Trust(self.log, self.rng)
        self.trust.restore(saved)

    def answers(self, ask):
        self.asks.append(ask)
        drawn = self.rng.sample(list(self.shelves), min(ask.strangers, len(self.shelves)))
        asked = dict.fromkeys([*ask.members, *drawn])
        if ask.what == "tip":
            return [Answer(member, tip=self.shelves[member].tip) for member in asked]
        return [Answer(member, shelf=self.shelves[member]) for member in asked]

    def propose(self):
        while isinstance(action := self.trust.next(), Ask):
            self.trust.answered(self.answers(action))
        return action

    def search(self, good):
        search = Search()
        while not isinstance(action := search.next(self.trust, self.trust.log), End):
            if isinstance(action, Ask):
                search.answered(answers := self.answers(action))
                self.trust.answered(answers)
            else:
                self.log.record(action.product, GOOD if action.product in good else BAD)
                self.trust.probed(action.product, action.product in good)
                search.probed(action.product, action.product in good)
        return search


def test_alone_it_tries_every_product_once_and_then_stops():
    member = Member(products=40)
    assert member.search(good=()).probes == 40
    assert member.trust.next() is None
    assert member.trust.rank(5) == []


@pytest.mark.parametrize("seed", range(10))
def test_a_fresh_runner_follows_earlier_runners_at_once(seed):
    member = Member(group("runner", 50, likes=[7], misses=[1, 2]), products=200, seed=seed)
    probe = member.propose()
    assert probe.product == 7
    assert probe.adviser in member.shelves


@pytest.mark.parametrize("seed", range(10))
def test_a_dead_favourite_costs_one_probe(seed):
    shelves = group("early", 40, likes=[7]) | group("late", 5, likes=[9], misses=[7])
    assert Member(shelves, products=200, seed=seed).search(good={9}).probes <= 2


def test_false_misses_do_not_hide_the_only_good_product():
    shelves = group("liar", 30, misses=[7])
    probes = [Member(shelves, 40, seed).search(good={7}).probes for seed in range(40)]
    assert np.mean(probes) < 26  # Searching alone takes 20.5.


def test_random_probes_lean_away_from_what_others_found_bad():
    shelves = group("runner", 5, misses=range(30))
    probes = [Member(shelves, 40, seed).search(good={35}).probes for seed in range(60)]
    assert np.mean(probes) < 17


def test_two_tastes_get_different_suggestions_with_true_reasons():
    shelves = group("noir", 7, likes=range(10)) | group("opera", 9, likes=range(10, 20))
    for likes, rest, why in [
        (range(8), {8, 9}, "liked by 7 members who also liked p0"),
        (range(10, 18), {18, 19}, "liked by 9 members who also liked p10"),
    ]:
        member = Member(shelves)
        for product in likes:
            member.log.record(product, Rating(good=True, grade=1, imported=True))
        member.trust.answered(member.answers(member.trust.survey()))
        ranked = member.trust.rank(2)
        assert {probe.product for probe in ranked} == rest
        assert ranked[0].why == why


def test_only_tips_given_beforehand_are_said_to_have_worked():
    member = Member()
    member.hear(group("early", 3, likes=[1, 2]))
    assert member.trust.rank(1)[0].why == "liked by 3 members"
    member.rate(1, good=True)
    member.hear(group("late", 4, likes=[1, 2]))
    member.rate(1, good=True)
    [probe] = member.trust.rank(5)
    assert (probe.product, probe.why) == (2, "liked by 3 members whose tips have worked for you")


def test_copying_a_like_earns_no_belief():
    member = Member()
    member.hear(group("honest", 6, likes=[1, 2]) | group("mimic", 20, likes=[500]))
    member.rate(1, good=True)
    member.hear(group("mimic", 20, likes=[1, 500]))
    assert member.beliefs()[b"mimic0"] < 0.1
    assert member.top() == [2]


@pytest.mark.parametrize(("private", "believed"), [(True, True), (False, False)])
def test_agreeing_with_a_private_like_is_proof(private, believed):
    member = Member()
    member.log.record(1, Rating(good=True, grade=1, private=private))
    member.hear(group("kin", 6, likes=[1, 2]) | group("other", 6, likes=[3]))
    beliefs = member.beliefs()
    assert (beliefs[b"kin0"] > beliefs[b"other0"]) == believed


def test_mimics_never_fill_the_whole_list():
    member = Member()
    for product in range(20):
        member.log.record(product, GOOD)
    member.hear(group("mimic", 10, likes=[*range(20), *range(500, 520)]))
    member.hear(group("honest", 12, likes=range(100, 140)))
    assert 1 <= sum(product < 500 for product in member.top(10)) <= 3


def test_one_miss_exposes_a_bloc_and_those_who_join_it_later():
    member = Member()
    member.hear(group("shill", 100, likes=range(500, 550)) | group("honest", 2, likes=[1]))
    assert member.top() == [500]
    member.rate(500, good=False)
    member.hear(group("recruit", 20, likes=range(501, 550)))
    assert member.top() == [1]


def test_a_miss_does_not_condemn_people_who_differ_on_everything_else():
    member = Member()
    member.hear({bytes([each]): Shelf.of([0, 10 + each, 11 + each]) for each in range(50)})
    member.rate(0, good=False)
    assert min(member.beliefs().values()) == 1


def test_hiding_a_failed_tip_costs_more_than_owning_up_and_growing_costs_nothing():
    member = Member()
    member.hear({b"grows": Shelf.of([1]), b"owns": Shelf.of([2]), b"hides": Shelf.of([3])})
    member.rate(2, good=False)
    member.rate(3, good=False)
    member.hear({b"grows": Shelf.of([4, 1]), b"owns": Shelf.of([5], [2]), b"hides": Shelf.of([6])})
    beliefs = member.beliefs()
    assert beliefs[b"grows"] == 1
    assert 0.4 < beliefs[b"owns"] < 0.6
    assert beliefs[b"hides"] < 0.05


def test_a_like_that_goes_because_the_product_is_retired_is_no_withdrawal():
    member = Member()
    member.hear({b"honest": Shelf.of([1, 2, 3]), b"hides": Shelf.of([1, 4, 5])})
    member.rate(1, good=False)
    member.rate(4, good=False)
    member.log.reset(
        member.log.catalogue.retiring(["p1", "p2"]), member.log.ratings, member.log.skipped
    )
    member.hear({b"honest": Shelf.of([3]), b"hides": Shelf.of([5])})
    assert member.beliefs()[b"honest"] == 1
    assert member.beliefs()[b"hides"] < 0.05


def test_a_member_that_heard_of_a_retirement_first_is_forgiven():
    member = Member()
    member.hear({b"honest": Shelf.of([1, 3])})
    member.rate(1, good=False)
    member.hear({b"honest": Shelf.of([3])})
    assert member.beliefs()[b"honest"] < 0.05
    member.restart()
    member.log.reset(member.log.catalogue.retiring(["p1"]), member.log.ratings, member.log.skipped)
    member.hear({b"honest": Shelf.of([3])})
    assert member.beliefs()[b"honest"] == 1


def test_silence_and_an_equal_shelf_change_nothing():
    member = Member()
    member.hear(group("friend", 3, likes=[1, 2]))
    member.rate(1, good=True)
    before = member.trust.rank(5), member.beliefs()
    member.trust.answered([Answer(b"friend0"), Answer(b"unknown")])
    member.trust.answered([])
    member.hear(group("friend", 3, likes=[1, 2]))
    assert (member.trust.rank(5), member.beliefs()) == before


def test_a_dropped_member_no_longer_counts():
    member = Member()
    member.hear({b"revoked": Shelf.of([1]), b"seeking": Shelf.of([], [2])})
    for gone in (b"revoked", b"seeking", b"unknown"):
        member.trust.drop(gone)
    assert member.top() == []
    assert member.beliefs() == {}


def test_it_follows_the_log_and_the_catalogue_as_they_change():
    member = Member(products=10)
    member.hear({b"friend": Shelf.of([1, 2, 3, 12, 2**31 - 1, -5])})
    assert member.top(9) == [1, 2, 3]
    member.log.skip(1)
    member.log.record(2, BAD)
    assert member.top(9) == [3]
    member.log.forget(2)
    member.log.reset(catalogue(20).retiring(["p3"]), member.log.ratings, member.log.skipped)
    assert member.top(9) == [2, 12]


def test_a_proposal_that_is_skipped_gives_way_to_the_next():
    member = Member(group("friend", 5, likes=[1, 2]))
    assert member.propose() == member.propose()
    member.log.skip(1)
    assert member.propose().product == 2


def test_what_was_learned_survives_a_restart():
    member = Member()
    member.hear(group("honest", 4, likes=[1, 2]) | group("shill", 30, likes=range(500, 520)))
    member.rate(1, good=True)
    member.rate(500, good=False)
    member.hear(group("mimic", 9, likes=[1, 600]) | group("seeker", 2, misses=[5]))
    before = member.trust.rank(30), member.beliefs()
    member.restart()
    assert (member.trust.rank(30), member.beliefs()) == before


def test_damaged_or_newer_state_is_left_out():
    member = Member()
    member.hear(group("friend", 2, likes=[1]))
    saved = member.trust.save()
    newer = msgpack.packb(msgpack.unpackb(saved) | {"version": 99})
    for state in (b"", b"\xc1", saved[:-9], newer):
        trust = Trust(member.log, member.rng)
        trust.restore(state)
        assert trust.rank(1) == []


def test_every_sixteenth_probe_is_the_papers_even_with_a_restart_during_each():
    member = Member(group("friend", 1, likes=range(200)))
    steps = []
    for _ in range(3 * HEDGE):
        steps.append(member.propose())
        member.restart()
        member.rate(steps[-1].product, good=True)
    assert all(isinstance(step, Probe) for step in steps)
    hedges = [number for number, step in enumerate(steps, 1) if "liked by" not in step.why]
    assert hedges == [HEDGE, 2 * HEDGE, 3 * HEDGE]


def test_a_club_where_nothing_changes_is_seldom_asked():
    shelves = {bytes([each]): Shelf.of(range(20 * each, 20 * each + 30)) for each in range(24)}
    search = Member(shelves, products=500).search(good={499})
    assert search.probes > 50
    assert search.asks < 6 * search.probes


def test_memory_is_bounded_whatever_the_size_of_the_swarm():
    member = Member(products=100_000)
    generator = np.random.default_rng(0)
    tracemalloc.start()
    for _ in range(16):
        listed = generator.permutation(100_000).astype(np.int32)[: 256 * 384].reshape(256, 384)
        parts = (np.split(row, [limits.SHELF_LIKES]) for row in listed)
        member.hear({generator.bytes(32): Shelf(*map(np.copy, part)) for part in parts})
        assert member.top()
    del listed
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2**20


def test_suggestions_are_not_just_the_hits_that_everyone_likes():
    """All who share my taste like product 0, but so do most others. Only we like product 1."""
    shelves = {}
    for number in range(200):
        own = range(100 + 20 * number, 120 + 20 * number)
        shared = (0, 2, 3, 4, *[1] * (number < 16)) if number < 20 else ()
        shelves[number.to_bytes()] = Shelf.of([*[0] * (number % 5 < 3), *shared, *own])
    member = Member(shelves, products=5000)
    for product in (2, 3, 4):
        member.log.record(product, Rating(good=True, grade=1, imported=True))
    member.hear(shelves)
    assert member.top() == [1]
