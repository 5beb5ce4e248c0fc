"""Each attack shows the shelf and the tip that docs/simulator.md says it does."""

import sys
from collections import Counter
from itertools import product as product_of
from textwrap import dedent

import pytest

from peer.rating import BAD, GOOD, Rating
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.attacks import ABUSES, FAMILIES, LIES, load_attack
from tipoff.lab.parameters import join_settings, parameters_of
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.worlds import Scenario


class Scene:
    """User 0 has found one product and missed three. Most of the others hold all their likes."""

    def __init__(self, attack, **options):
        world = {"peers": 40, "products": 1000, "skew": 1, "workload": "newcomer"} | options
        scenario = Scenario(strategy="solo", malicious=0.5, attack=attack, **world)
        simulation = Simulation(scenario, scenario.world(), 0)
        self.world, self.logs = simulation.world, simulation.logs
        self.asker, self.log, self.tastes = (
            simulation.population.members[0],
            self.logs[0],
            self.world.likes[0],
        )
        self.liars = simulation.population.responders[40:]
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

    def listed(self):
        """How many honest shelves show each product as a like."""
        return Counter(product for log in self.logs for product in log.shelf().likes.tolist())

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


@pytest.mark.parametrize(
    "attack", ["scatter", "clique", "mimic", "nuke", "sleeper", "camouflage", *FAMILIES]
)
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


def test_copycats_show_the_askers_visible_likes_and_the_same_ten_junk_products():
    scene = Scene("copycat")
    scene.log.record(max(scene.tastes), Rating(True, 1, private=True))
    likes, misses = scene.shelf()
    assert scene.found in likes
    assert scene.is_junk(likes - {scene.found}, 10)
    assert all(scene.shelf(liar) == (likes, set()) for liar in range(40))
    assert scene.liars[0].shelf(scene.asker) is scene.liars[0].shelf(scene.asker)
    scene.miss(min(likes - {scene.found}))
    assert scene.is_junk(scene.shelf()[0] - {scene.found}, 10)
    assert not misses


def test_each_copycat_copies_its_own_share_and_adds_what_the_shelves_make_popular():
    scene = Scene("copycat:c=0.25,f=7")
    for product in scene.tastes:
        scene.log.record(product, GOOD)
    listed = scene.listed()
    most = sorted(count for product, count in listed.items() if product not in scene.tastes)[-7:]
    shelves = [scene.shelf(liar)[0] for liar in range(40)]
    for likes in shelves:
        assert len(likes & scene.tastes) == 5
        assert len(likes & scene.junk) == 10
        assert sorted(listed[product] for product in likes - scene.tastes - scene.junk) == most
    assert len({frozenset(likes) for likes in shelves}) > 30


def test_a_full_shelf_loses_copied_likes_and_never_the_junk():
    scene = Scene("copycat", good=300, types=2)
    for product in scene.tastes:
        scene.log.record(product, GOOD)
    likes = scene.shelf()[0]
    assert (len(likes & scene.junk), len(likes & scene.tastes)) == (10, 246)


def test_a_shill_shows_everyone_its_own_draw_of_popular_products_and_of_a_common_pool():
    scene = Scene("shill:f=6,h=30,b=12,j=50")
    listed = scene.listed()
    shelves = [scene.shelf(liar)[0] for liar in range(40)]
    assert {(len(likes & listed.keys()), len(likes)) for likes in shelves} == {(6, 18)}
    backed = set().union(*shelves)
    assert sorted(listed[each] for each in backed & listed.keys()) == sorted(listed.values())[-30:]
    assert len(backed - listed.keys()) == 50
    assert backed - listed.keys() <= scene.junk | set(scene.missed)
    assert scene.liars[0].shelf(scene.asker) is scene.liars[0].shelf((1).to_bytes(4))


def test_a_shill_learns_what_is_popular_from_the_shelves_and_not_from_tastes():
    scene = Scene("shill:b=0", workload="cold")
    assert scene.shelf()[0] == {scene.found}
    for product in scene.tastes:
        scene.log.record(product, GOOD)
    assert [scene.shelf()[0] for _ in range(41)][-1] == scene.tastes


def test_a_tailor_gives_popular_likes_and_backs_popular_dislikes_and_never_changes():
    scene = Scene("tailor:g=3,b=10,d=30", interests=2)
    fans = scene.world.fans
    shelves = [scene.shelf(liar)[0] for liar in range(40)]
    for likes in shelves:
        gifts = sorted(fans[product] for product in likes & scene.tastes)
        assert gifts == sorted(fans[product] for product in scene.tastes)[-3:]
        assert len(likes - scene.tastes) == 10
    bait = set().union(*shelves) - scene.tastes
    dislikes = sorted(count for product, count in fans.items() if product not in scene.tastes)
    assert sorted(fans[product] for product in bait) == dislikes[-30:]
    scene.miss(min(shelves[0] - scene.tastes))
    assert scene.shelf()[0] == shelves[0]


def test_camps_of_tailors_divide_the_dislikes_and_copy_a_share_of_the_visible_likes():
    scene = Scene("tailor:g=0,c=0.5,b=40,d=120,k=3")
    visible = sorted(scene.tastes)[:8]
    for product in visible:
        scene.log.record(product, GOOD)
    shelves = [scene.shelf(liar)[0] for liar in range(40)]
    assert all(len(likes & scene.tastes) == len(likes & {*visible}) == 4 for likes in shelves)
    camps = {frozenset(likes - scene.tastes) for likes in shelves}
    assert [len(camp) for camp in camps] == [40] * 3
    assert len(set().union(*camps)) == 120


@pytest.mark.parametrize("name", FAMILIES)
def test_every_corner_of_a_familys_space_makes_a_valid_shelf_in_a_tiny_world(name):
    parameters = parameters_of(load_attack(name)).values()
    for values in product_of(*((each.grid[0], each.grid[-1]) for each in parameters)):
        settings = {each.key: value for each, value in zip(parameters, values, strict=True)}
        scene = Scene(join_settings(name, settings), products=100)
        assert scene.shelf(39)[0] <= set(range(100))


def test_a_list_of_attacks_is_compared_and_each_keeps_its_parameters():
    attacks = ["tailor:g=1,d=50", "mimic", "shill:f=2", "tipoff.lab.attacks.families:Shill:b=3,j=9"]
    reports = simulate(
        "--strategy paper --peers 6 --malicious 0.5 --runs 1 --attack", ",".join(attacks)
    )
    assert [report["attack"] for report in reports] == attacks


@pytest.mark.parametrize("attack", ["scatter", "clique", "mimic", "nuke", "sleeper"])
def test_padding_brings_a_shelf_to_an_honest_length(attack):
    plain, padded = Scene(attack), Scene(attack, padded=True)
    assert max(len(plain.shelf(liar)[0]) for liar in range(40)) <= 7
    assert Counter(len(padded.shelf(liar)[0]) for liar in range(40))[20] > 30


@pytest.mark.parametrize("attack", [*LIES, *FAMILIES])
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
