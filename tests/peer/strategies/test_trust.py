"""`Trust` through the strategy seam, against members whose shelves the test writes."""

import tracemalloc
from random import Random

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer import limits
from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog
from peer.search import End, Search
from peer.shelf import Shelf
from peer.strategies import Answer, Ask
from peer.strategies.trust import Trust
from peer.strategies.trust.agreement import honesty
from peer.strategies.trust.features import features_of
from peer.strategies.trust.model import Model

PAPER_EVERY = Trust.params.paper_every
IMPORTED = Rating(good=True, grade=1, imported=True)


def catalogue(size):
    return Catalogue.of([f"p{product}" for product in range(size)])


def group(name, count, likes=(), misses=()):
    return {f"{name}{number}".encode(): Shelf.of(likes, misses) for number in range(count)}


class Member:
    """A searcher, and the swarm around it."""

    def __init__(self, shelves=None, products=1000, seed=0, described=None):
        self.shelves = shelves or {}
        self.rng = Random(seed)
        self.log = RatingLog(described or catalogue(products))
        self.trust = Trust(self.log, self.rng)
        self.asks = []

    def hear(self, shelves):
        self.trust.answered([Answer(member, shelf=shelf) for member, shelf in shelves.items()])

    def rate(self, product, good):
        self.log.record(product, GOOD if good else BAD)
        self.trust.probed(product, good)

    def top(self, count=1):
        return [probe.product for probe in self.trust.rank(max(10, count))[:count]]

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
    assert member.propose() is None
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
            member.log.record(product, IMPORTED)
        for ask in member.trust.survey():
            member.trust.answered(member.answers(ask))
        ranked = member.trust.rank(10)[:2]
        assert {probe.product for probe in ranked} == rest
        assert ranked[0].why == why


@pytest.mark.parametrize(
    ("column", "cells", "why"),
    [
        ("authors", ["Austen", "Austen", "Verne", "Verne"], "shares Austen with"),
        ("genres", ["Noir|War", "Noir", "Opera", "Opera"], "shares the genre Noir with"),
        ("year", ["1951", "1952", "2003", "2003"], "is from the same years as"),
        (
            "title",
            ["p0 (1951)", "p1 (1952)", "p2 (2003)", "p3 (2003)"],
            "is from the same years as",
        ),
    ],
)
def test_the_catalogue_decides_between_products_that_members_like_equally(column, cells, why):
    described = Catalogue({**catalogue(4).columns, column: cells})
    member = Member(described=described)
    member.log.record(0, IMPORTED)
    member.hear({bytes([each]): Shelf.of([each]) for each in (3, 2, 1, 0)})
    probe = member.trust.rank(10)[0]
    assert (probe.product, probe.why) == (1, f"liked by 1 member, and {why} {described.titles[0]}")


def test_a_reason_names_the_like_that_drove_the_choice_and_not_one_that_everyone_has():
    member = Member()
    member.hear(group("fan", 4, likes=[0, 1, 2]) | group("other", 4, likes=[0, 3]))
    assert member.trust.rank(10)[0].why == "liked by 8 members"
    for product in (0, 1):
        member.log.record(product, IMPORTED)
    assert member.trust.rank(10)[0].why == "liked by 4 members who also liked p1"


def test_five_stars_count_for_more_than_four():
    for stars, first in ((5, 4), 10), ((4, 5), 11):
        member = Member()
        for product, grade in enumerate(stars):
            member.log.record(product, Rating(True, grade, "stars", imported=True))
        member.hear({b"a": Shelf.of([0, 10]), b"b": Shelf.of([1, 11])})
        assert member.top() == [first]


LIKES = st.lists(st.integers(0, 59), min_size=1, max_size=25)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    honest=st.lists(LIKES, min_size=1, max_size=30),
    lies=st.lists(st.tuples(st.booleans(), LIKES, LIKES), min_size=1, max_size=8),
    own=st.dictionaries(st.integers(0, 59), st.booleans(), max_size=20),
    count=st.integers(1, 30),
)
def test_liars_fill_no_more_than_their_share_whatever_they_say(honest, lies, own, count):
    """Junk is from 100 up. It asks three times, and the first suggestion fails each time."""
    member, advisers = Member(products=160), len(honest) + len(lies)
    for product, good in own.items():
        member.log.record(product, Rating(good, good, imported=True))
    member.hear({b"honest%d" % at: Shelf.of(likes) for at, likes in enumerate(honest)})
    copied = [product for product, good in own.items() if good]
    for at, (copies, likes, junk) in enumerate(lies):
        shelf = Shelf.of([*copied * copies, *likes, *(100 + it for it in junk)], honest[0])
        member.hear({b"liar%d" % at: shelf})
    for _ in range(3):
        listed = member.trust.rank(count)
        paid = [it.product for it in listed if not it.why.endswith("by lot")]
        assert sum(it >= 100 for it in paid) <= 1.5 * count * len(lies) / advisers
        assert len(paid) == len(listed) or advisers > 1.45 * count
        assert len({it.product for it in listed}) == len(listed) <= count
        for probe in listed[:1]:
            member.rate(probe.product, good=False)


def test_a_list_is_full_in_a_club_of_two_even_after_the_friend_has_been_wrong():
    member = Member()
    member.hear({b"friend": Shelf.of(range(40))})
    for _ in range(3):
        listed = member.top(10)
        assert len(listed) == 10
        for product in listed[:5]:
            member.rate(product, good=False)


def test_where_nobody_agrees_lots_fill_the_list_fairly_and_asking_again_draws_the_same():
    shelves = {b"honest%d" % each: Shelf.of([each]) for each in range(1, 37)}
    shelves |= {
        b"liar%d" % each: Shelf.of([0, *range(500 + 9 * each, 509 + 9 * each)]) for each in range(4)
    }
    junk = []
    for seed in range(40):
        member = Member(seed=seed)
        member.log.record(0, IMPORTED)
        member.hear(shelves)
        listed = member.top(10)
        member.restart()
        assert (len(listed), member.top(10)) == (10, listed)
        junk.append(sum(product >= 500 for product in listed))
    assert 0.6 < np.mean(junk) <= 1.5


def test_no_shelf_can_make_its_author_outstay_the_others():
    member = Member(products=5000)
    member.log.record(0, IMPORTED)
    member.hear(group("copycat", 50, likes=[0, 1]))
    for start in range(0, 600, 100):
        member.hear({b"%d" % each: Shelf.of([10 + each]) for each in range(start, start + 100)})
        member.hear(group("copycat", 50, likes=[0, 2 + start]) if start < 400 else {})
    assert not any(key.startswith(b"copycat") for key in member.beliefs())


@pytest.mark.parametrize("hides", [False, True])
def test_a_liars_share_shrinks_once_its_suggestion_has_failed(hides):
    member = Member()
    member.hear(group("honest", 2, likes=range(40)) | group("liar", 2, likes=range(500, 540)))
    member.hear({b"honest2": Shelf.of(range(30, 70))})
    for product in range(530, 540):
        member.log.record(product, IMPORTED)
    junk = [product for product in member.top(10) if product >= 500]
    if hides:
        member.hear(group("liar", 2, likes=range(520, 560)))
    member.restart()
    for product in junk:
        member.rate(product, good=False)
    assert len(junk) >= 4
    assert sum(product >= 500 for product in member.top(10)) <= len(junk) - 2


def test_a_bloc_cannot_choose_which_honest_likes_lead():
    rng, member = Random(0), Member()
    for product in range(200, 230):
        member.log.record(product, IMPORTED)
    for number in range(36):
        rest = rng.sample(range(10, 20), 2) + rng.sample(range(20, 230), 30)
        member.hear({b"honest%d" % number: Shelf.of(rng.sample(range(10), 8) + rest)})
    member.hear(group("liar", 4, likes=[*range(10, 20), *range(200, 230)]))
    assert sum(10 <= product < 20 for product in member.top(10)) <= 1


def test_half_of_a_swarm_that_buys_trust_with_true_tips_wastes_only_its_own_turns():
    rng, probes = Random(0), []
    shelves = {b"honest%d" % it: Shelf.of(rng.sample(range(20), 8)) for it in range(40)}
    for number in range(40):
        shelves[b"liar%d" % number] = Shelf.of([900, 901, *rng.sample(range(100, 500), 200)])
    for seed in range(5):
        member = Member(shelves, seed=seed)
        member.rate(900, good=True)
        member.rate(901, good=True)
        probes.append(member.search(good={19}).probes)
    assert np.mean(probes) < 70  # Going through the liars' 400 products first takes over 400.


def test_a_miss_that_many_backed_costs_each_of_them_little():
    member = Member()
    member.hear({bytes([each]): Shelf.of([0, 10 + each, 11 + each]) for each in range(50)})
    assert member.top() == [0]
    member.rate(0, good=False)
    assert 0.9 < min(member.beliefs().values()) < 1


def test_a_like_that_is_withdrawn_or_retired_costs_its_author_nothing():
    member = Member()
    member.hear({b"honest": Shelf.of([1, 2, 3])})
    member.top(3)
    member.log.reset(member.log.catalogue.retiring(["p1"]), member.log.ratings, member.log.skipped)
    member.hear({b"honest": Shelf.of([3])})
    assert member.beliefs() == {b"honest": 1}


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


def test_every_sixteenth_miss_in_a_row_is_the_papers_even_with_a_restart_during_each():
    member, by_paper = Member(group("friend", 1, likes=range(200))), []
    for number in range(1, 3 * PAPER_EVERY + 1):
        member.asks.clear()
        probe = member.propose()
        if not any(ask.what == "shelf" for ask in member.asks):
            by_paper.append(number)
        member.restart()
        member.rate(probe.product, good=False)
    assert by_paper == [PAPER_EVERY, 2 * PAPER_EVERY, 3 * PAPER_EVERY]


def test_a_club_where_nothing_changes_is_seldom_asked():
    shelves = {bytes([each]): Shelf.of(range(20 * each, 20 * each + 30)) for each in range(24)}
    search = Member(shelves, products=500).search(good={499})
    assert search.probes > 50
    assert search.asks < 6 * search.probes


def test_memory_is_bounded_whatever_the_size_of_the_swarm():
    member = Member(products=100_000)
    generator = np.random.default_rng(0)
    list(map(features_of(member.log.catalogue).__getitem__, range(100_000)))  # Peers share it.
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
    """Half of the members like twenty hits, and none has my taste. Only we like product 1."""
    shelves = {}
    for number in range(200):
        own = range(100 + 20 * number, 120 + 20 * number)
        shared = (2, 3, 4, *[1] * (number < 36)) if number < 40 else ()
        shelves[number.to_bytes()] = Shelf.of(
            [*(range(10, 30) if number % 5 < 3 and not shared else ()), *shared, *own]
        )
    member = Member(shelves, products=5000)
    for product in (2, 3, 4):
        member.log.record(product, Rating(good=True, grade=1, imported=True))
    member.hear(shelves)
    assert member.top() == [1]


def test_sharing_one_hit_costs_honest_advisers_no_lot():
    shelves = {b"honest%d" % each: Shelf.of([0, 1 + each]) for each in range(90)}
    shelves |= {b"liar%d" % each: Shelf.of([500 + each]) for each in range(10)}
    lists = []
    for seed in range(30):
        member = Member(seed=seed)
        member.hear(shelves)
        lists.append(member.top(10))
    assert np.mean(list(map(len, lists))) > 9.5
    assert np.mean([sum(product >= 500 for product in it) for it in lists]) <= 1.5


def test_a_product_that_most_found_bad_gains_nothing_from_that():
    member = Member()
    member.hear(group("fan", 1, likes=[1]) | group("few", 2, likes=[2], misses=[1]))
    member.hear(group("many", 8, likes=[3], misses=[1]))
    assert member.top(3) == [3, 2, 1]


def test_imported_dislikes_count_against_products_like_them():
    genres = ["Horror"] * 20 + ["Opera"] * 20
    member = Member(described=Catalogue({**catalogue(40).columns, "genres": genres}))
    member.hear({b"friend": Shelf.of(range(40))})
    for product in range(10):
        member.log.record(product, Rating(False, 1, "stars", imported=True))
    assert min(member.top(10)) >= 20


def test_likes_that_have_costs_are_a_history_like_any_other():
    member = Member()
    member.hear(group("near", 8, likes=range(5)) | group("far", 20, likes=range(10, 15)))
    for product in range(3):
        member.log.record(product, Rating(True, 40, "cost", imported=True))
    assert set(member.top(2)) == {3, 4}


def test_rating_other_products_does_not_put_off_the_papers_step():
    member, tips = Member(group("friend", 1, likes=range(200))), 0
    for other in range(500, 548):
        probe = member.propose()
        tips += not probe.why.startswith("liked")
        member.rate(probe.product, good=False)
        member.rate(other, good=False)
    assert tips >= 96 // (PAPER_EVERY + 2)


def test_members_who_have_rated_nothing_do_not_make_a_search_random():
    member = Member(group("friend", 5, likes=range(60)) | group("idle", 15))
    assert member.search(good={59}).probes < 70


@pytest.mark.parametrize(
    ("authors", "genres", "features"),
    [
        ("Austen, Jane", "(no genres listed)", ("Austen, Jane",)),
        (
            "Terry Pratchett, Neil Gaiman",
            "A, B|C",
            ("Terry Pratchett", "Neil Gaiman", *(f"the genre {it}" for it in "ABC")),
        ),
        ("Unknown", "", ()),
    ],
)
def test_only_real_names_and_genres_are_features(authors, genres, features):
    cells = {"authors": [authors], "genres": [genres], "year": ["0000"]}
    assert features_of(Catalogue({**catalogue(1).columns, **cells}))[0] == features


def club_with_hits(rng, members=36):
    """Product n is liked by about 6 in n + 8. The asker likes twenty hits and twenty rare ones."""
    member = Member(products=3000)
    for product in [*range(40, 60), *range(1000, 1020)]:
        member.log.record(product, IMPORTED)
    for number in range(members):
        likes = [product for product in range(3000) if rng.random() < 6 / (product + 8)]
        member.hear({b"honest%d" % number: Shelf.of(likes)})
    return member


@pytest.mark.parametrize("copied", [range(1000, 1012), range(40, 58)], ids=["rare", "popular"])
def test_copiers_who_back_different_products_take_only_their_share(copied):
    rng = Random(0)
    member = club_with_hits(rng)
    before = set(member.top(20))
    for camp in range(4):
        bait = [product for product in range(camp, 40, 4) if product not in before]
        member.hear({b"liar%d" % camp: Shelf.of([*copied, *bait])})
    assert len(set(member.top(10)) - before) <= 2


def test_a_taste_that_looks_like_copying_still_leads_with_its_share_of_the_list():
    member = club_with_hits(Random(0), members=30)
    member.hear(group("friend", 10, likes=[*range(1000, 1020), *range(2000, 2010)]))
    assert [product >= 2000 for product in member.top(3)] == [True, True, False]


def test_sharing_rare_likes_shows_copying_and_sharing_as_many_hits_does_not():
    member = club_with_hits(Random(0))
    usual = range(0, 120, 3)
    shelves = {member: shelf for member, shelf, _ in member.trust.shelves()}
    shelves[b"neighbour"] = Shelf.of([*usual, *range(40, 46)])
    shelves[b"copier"] = Shelf.of([*usual, *range(1000, 1008)])
    history = dict.fromkeys(member.log.ratings, 1.0)
    *others, neighbour, copier = honesty(
        Model(shelves, member.log.catalogue, history, Trust.params)
    )
    assert np.median(others) > 0.9
    assert copier < 0.01 < 0.5 < neighbour


def test_a_copier_that_is_found_out_hardly_changes_the_list():
    genres = [f"genre {product % 7 if product < 1000 else 0}" for product in range(3000)]
    member = club_with_hits(Random(0), members=11)
    described = Catalogue({**catalogue(3000).columns, "genres": genres})
    member.log.reset(described, member.log.ratings, set())
    before = member.top(10)
    member.hear({b"copier": Shelf.of([*member.log.ratings, *range(2000, 2010)])})
    assert len({*member.top(10)} & {*before}) >= 8
