"""Each attack shows the shelf and the tip that docs/simulator.md says it does."""

import sys
from collections import Counter
from textwrap import dedent

import pytest

from peer.rating import BAD, GOOD
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.attacks import ABUSES, LIES
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario


class Scene:
    """User 0 has found one product and missed three. Most of the others hold all their likes."""

    def __init__(self, attack, **options):
        world = {"peers": 40, "products": 1000, "skew": 1} | options
        scenario = Scenario(
            strategy="solo", workload="newcomer", malicious=0.5, attack=attack, **world
        )
        simulation = Simulation(scenario, scenario.world(), 0)
        self.world, self.logs = simulation.world, simulation.logs
        self.asker, self.log, self.tastes = simulation.members[0], self.logs[0], self.world.likes[0]
        self.liars = simulation.responders[40:]
        self.junk = set(range(self.world.catalogue.size)).difference(*self.world.likes)
        self.found = min(self.tastes)
        self.log.record(self.found, GOOD)
        self.missed = sorted(self.junk)[:3]
        for product in self.missed:
            self.miss(product)

    def miss(self, product):
        self.log.record(product, BAD)
        self.junk.discard(product)

    def shelf(self, liar=0):
        shelf = self.liars[liar].shelf(self.asker)
        return set(shelf.likes.tolist()), set(shelf.misses.tolist())

    def tips(self):
        return {liar.tip(self.asker) for liar in self.liars for _ in range(20)}

    def is_junk(self, products, count):
        return len(products) == count and products <= self.junk


@pytest.mark.parametrize("attack", ["silent", *ABUSES])
def test_silence_and_protocol_abuse_give_no_answer(attack):
    scene = Scene(attack)
    assert scene.tips() == {None}
    assert scene.liars[0].shelf(scene.asker) is None


def test_promote_backs_the_same_fifty_unliked_products_from_every_liar():
    scene = Scene("promote")
    likes, misses = scene.shelf()
    assert (len(likes), misses) == (50, set())
    assert likes.isdisjoint(set().union(*scene.world.likes))
    assert all(scene.shelf(liar) == (likes, misses) for liar in range(40))
    assert scene.tips() == likes


@pytest.mark.parametrize("attack", ["scatter", "clique", "mimic", "nuke", "sleeper", "camouflage"])
def test_a_tip_is_junk(attack):
    scene = Scene(attack)
    tips = scene.tips()
    assert tips <= scene.junk
    assert len(tips) >= 10


def test_junk_is_what_the_asker_dislikes_where_everything_is_liked_by_someone():
    scene = Scene("scatter", products=80, skew=0)
    assert scene.tips() | scene.shelf()[0] <= set(range(80)) - scene.tastes


def test_scatter_shows_five_fresh_junk_products_each_time():
    scene = Scene("scatter")
    (first, misses), (second, _) = scene.shelf(), scene.shelf()
    assert scene.is_junk(first, 5)
    assert scene.is_junk(second, 5)
    assert first != second
    assert not misses


def test_ten_cliques_each_back_five_junk_products_and_replace_those_tried():
    scene = Scene("clique")
    cliques = Counter(frozenset(scene.shelf(liar)[0]) for liar in range(40))
    assert list(cliques.values()) == [4] * 10
    assert scene.is_junk(set().union(*cliques), 50)
    before = scene.shelf()[0]
    scene.miss(min(before))
    after = scene.shelf()[0]
    assert scene.is_junk(after, 5)
    assert before - after == {min(before)}


def test_mimic_copies_the_askers_log_and_adds_five_fresh_junk_products():
    scene = Scene("mimic")
    likes, misses = scene.shelf()
    assert scene.found in likes
    assert misses == set(scene.missed)
    assert scene.is_junk(likes - {scene.found}, 5)
    assert scene.shelf()[0] != likes


def test_nuke_lists_what_the_asker_would_like_as_misses():
    scene = Scene("nuke")
    likes, misses = scene.shelf()
    assert likes == {scene.found} | Scene("clique").shelf()[0]
    assert misses == scene.tastes - {scene.found}


def test_sleeper_gives_one_good_product_until_the_asker_has_found_two():
    scene = Scene("sleeper")
    likes = scene.shelf()[0]
    [bait] = (likes & scene.tastes) - {scene.found}
    assert likes == {scene.found, bait} | Scene("clique").shelf()[0]
    scene.log.record(bait, GOOD)
    assert scene.shelf()[0] == likes


def test_camouflage_is_a_real_shelf_with_half_of_its_likes_replaced_by_junk():
    scene = Scene("camouflage")
    shelves = [likes for liar in range(40) if len(likes := scene.shelf(liar)[0]) > 1]
    assert len(shelves) > 30
    for likes in shelves:
        assert scene.is_junk(likes & scene.junk, 10)
        assert len(likes) == 20
        assert any(likes - scene.junk < real for real in scene.world.likes)


def test_spite_copies_the_askers_log_and_backs_the_most_popular_products_it_dislikes():
    scene = Scene("spite")
    likes, misses = scene.shelf()
    fans = Counter(product for liked in scene.world.likes for product in liked - scene.tastes)
    bait = likes - {scene.found}
    assert scene.found in likes
    assert misses == set(scene.missed)
    assert sorted(fans[product] for product in bait) == sorted(fans.values())[-30:]
    [tip] = scene.tips()
    assert fans[tip] == max(fans.values())


@pytest.mark.parametrize("attack", ["scatter", "clique", "mimic", "nuke", "sleeper"])
def test_padding_brings_a_shelf_to_an_honest_length(attack):
    plain, padded = Scene(attack), Scene(attack, padded=True)
    assert max(len(plain.shelf(liar)[0]) for liar in range(40)) <= 7
    assert Counter(len(padded.shelf(liar)[0]) for liar in range(40))[20] > 30


@pytest.mark.parametrize("attack", LIES)
def test_no_attack_stops_the_papers_algorithm(attack):
    report = simulate(f"--strategy paper --peers 12 --malicious 0.5 --runs 1 --attack {attack}")
    assert report["satisfied"] == 1


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    source = """
        from peer.shelf import Shelf
        from peer.strategies import Ask, Probe, Strategy
        from tipoff.lab.attacks import Attack

        class Helpful(Attack):
            def tip(self, asker):
                return min(self.oracle.tastes(asker))

        class Outside(Attack):
            def tip(self, asker):
                return 10**6

            def lie(self, asker):
                return Shelf.of([10**6, -1])

        class InOrder(Strategy):
            def next(self):
                return Probe(len(self.log.ratings), "next in the catalogue")

        class Stuck(Strategy):
            def next(self):
                return Ask("tip", strangers=1)
    """
    (tmp_path / "my_lab.py").write_text(dedent(source))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_lab", None)


def test_a_users_own_attack_is_loaded_from_the_working_folder(own_module):
    report = simulate("--strategy paper --malicious 0.9 --attack my_lab:Helpful --runs 1")
    assert report["mean_probes"] < 3


def test_an_answer_outside_the_catalogue_is_dropped_as_a_live_peer_drops_it(own_module):
    scene = Scene("my_lab:Outside")
    assert scene.tips() == {None}
    assert scene.liars[0].shelf(scene.asker) is None


def test_a_users_own_strategy_is_loaded_from_the_working_folder(own_module):
    report = simulate("--strategy my_lab:InOrder --types 1 --peers 3 --runs 1")
    assert report["mean_probes"] == min(Scenario(types=1, peers=3).world().likes[0]) + 1


def test_a_strategy_that_never_probes_is_reported_and_does_not_hang(own_module):
    status, _, err = run("--strategy my_lab:Stuck --runs 1")
    assert status == 1
    assert "Stuck took" in err
