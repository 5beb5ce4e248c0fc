import pytest

from peer.errors import TipoffError
from tipoff.lab.worlds import Scenario


def test_the_default_world_has_four_equal_types_with_no_product_in_common():
    world = Scenario().world()
    assert [(len(group.users), len(group.products)) for group in world.groups] == [(150, 20)] * 4
    assert len(frozenset().union(*world.likes)) == 80
    assert world.catalogue.size == 5000


def test_each_type_shares_products_with_the_next():
    first, second, third = (group.products for group in Scenario(types=3, shared=5).world().groups)
    assert (len(first & second), len(second & third), len(first & third)) == (5, 5, 0)


def test_the_bundled_readers_each_like_books_of_one_genre():
    world = Scenario(books=True).world()
    catalogue = world.catalogue
    assert len(catalogue.index) == catalogue.size > 300
    assert catalogue.row(catalogue.index["moby-dick"])["author"] == "Herman Melville"
    assert all(int(year) < 1930 for year in catalogue.columns["year"])
    genres = [{catalogue.columns["genre"][book] for book in likes} for likes in world.likes]
    assert [len(each) for each in genres] == [1] * 60
    assert len(set().union(*genres)) == 6


def test_real_tastes_keep_every_product_and_only_users_with_enough_likes(ratings):
    with ratings.open("a") as file:
        file.write("\nrare,only-this,5")
    world = Scenario(ratings=str(ratings)).world()
    assert [len(likes) for likes in world.likes] == [20] * 40
    assert "only-this" in world.catalogue.index
    assert not world.groups
    assert len(Scenario(ratings=str(ratings), min_likes=1).world().likes) == 41
    assert len(Scenario(ratings=str(ratings), peers=7).world().likes) == 7


def test_asking_for_more_raters_than_there_are_names_the_fix(ratings):
    with pytest.raises(TipoffError, match=r"has 40 users.*--peers"):
        Scenario(ratings=str(ratings), peers=41).world()


def test_real_grades_are_kept_on_request_and_seed_the_logs(ratings):
    scenario = Scenario(ratings=str(ratings), grades=True, workload="warm")
    world = scenario.world()
    grades = {world.judge(0, product).grade for product in range(world.catalogue.size)}
    assert grades == {0, 0.2, 0.6, 0.8, 1}
    log = scenario.start(world, 0).history(0, world.catalogue)
    assert {rating.grade for rating in log.ratings.values()} == {0.8, 1}


def test_a_catalogue_gives_titles_to_rated_products_and_adds_none(ratings, tmp_path):
    titles = tmp_path / "titles.csv"
    titles.write_text("id,title,year\nm1,First,1901\nunrated,Other,1902\n")
    catalogue = Scenario(ratings=str(ratings), catalog=str(titles)).world().catalogue
    assert catalogue.ids == Scenario(ratings=str(ratings)).world().catalogue.ids
    assert catalogue.row(catalogue.index["m1"]) == {"id": "m1", "title": "First", "year": "1901"}
    assert catalogue.row(catalogue.index["m2"]) == {"id": "m2", "title": "m2", "year": ""}


def test_a_catalogue_of_other_products_is_refused_for_ratings_and_serves_generated_tastes(ratings):
    titles = ratings.with_name("titles.csv")
    titles.write_text("id,title\na,Alpha\nb,Beta\n")
    with pytest.raises(TipoffError, match="none of the rated products"):
        Scenario(ratings=str(ratings), catalog=str(titles)).world()
    world = Scenario(catalog=str(titles), types=2, good=1).world()
    assert list(world.catalogue.titles) == ["Alpha", "Beta"]


def test_ten_newcomer_runs_cover_everyone_once_and_the_rest_hold_all_their_likes():
    scenario = Scenario(peers=43, workload="newcomer")
    world = scenario.world()
    starts = [scenario.start(world, run) for run in range(10)]
    assert sorted(user for start in starts for user in start.searchers) == list(range(43))
    assert starts[3].searchers == [3, 13, 23, 33]
    for user, known in enumerate(starts[3].known):
        assert set(known) == (set() if user % 10 == 3 else world.likes[user])


def test_a_warm_user_holds_a_random_half_of_its_likes():
    scenario = Scenario(peers=8, workload="warm")
    world = scenario.world()
    first, second = scenario.start(world, 0), scenario.start(world, 1)
    assert all(set(known) < likes for known, likes in zip(first.known, world.likes, strict=True))
    assert {len(known) for known in first.known} == {10}
    assert first.known != second.known
