from random import Random

from peer.catalogue import Catalogue
from peer.profile import Opinion, Profile
from peer.shelf import Shelf
from tests.support.swarm import products
from tipoff.group import choose

CATALOGUE = products(1000)


def member(loved=(), disliked=()):
    return Profile(dict.fromkeys(loved, Opinion.LOVED) | dict.fromkeys(disliked, Opinion.DISLIKED))


def picks(group, shelves, count=10, catalogue=CATALOGUE, excluded=frozenset()):
    advisers = {bytes([at]): Shelf.of(likes) for at, likes in enumerate(shelves)}
    return [it.product for it in choose(group, advisers, catalogue, excluded, Random(1), count)]


def test_what_one_member_would_hate_gives_way_to_what_all_can_enjoy():
    horror, comedy = range(20), range(100, 120)
    shelves = [horror] * 4 + [comedy] * 4
    fans = [member([*horror[:6], *comedy[:4]])] * 2
    assert picks([*fans, member(comedy[:1])], shelves)[0] in horror
    assert picks([*fans, member(comedy[:1], disliked=horror[:6])], shelves)[0] in comedy


def test_a_long_history_does_not_decide_for_everyone():
    long, short = range(250), range(300, 340)
    group = [member(long[:200]), *[member(short[:30])] * 3]
    assert picks(group, [long] * 4 + [short] * 4)[0] in short


def test_one_liar_gets_no_more_than_its_share():
    rng, liked, junk = Random(2), range(100), range(900, 930)
    honest = [rng.sample(liked, 30) for _ in range(7)]
    group = [member([*rng.sample(liked, 5), *range(200, 230)]) for _ in range(4)]
    liar = [*junk, *{at for it in group for at in it.opinions}]
    listed = picks(group, [*honest, liar])
    assert len(listed) == 10
    assert sum(it in junk for it in listed) <= 1


def test_a_group_that_is_the_whole_club_gets_guesses_from_the_genres_that_all_like():
    genres = ["Comedy", "Horror", "Comedy", "Horror", "Comedy", "Horror", "Drama", "Comedy"]
    ids = list(map(str, range(len(genres))))
    catalogue = Catalogue({"id": ids, "title": ids, "genres": genres})
    group = [member([0, 1]), member([2], disliked=[3]), member()]
    assert picks(group, [], catalogue=catalogue, excluded={7}) == [4]
    assert picks([member(), member()], [], catalogue=catalogue) == []
