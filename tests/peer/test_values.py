"""Shelves, ratings and catalogues."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import BAD, GOOD, Rating
from peer.shelf import Shelf

repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=50)
products = st.lists(st.integers(0, 20))
ids = st.lists(st.sampled_from("abcdefgh"), unique=True)


@repeatable
@given(products, products)
def test_a_shelf_names_each_product_once_in_the_order_given(likes, misses):
    shelf = Shelf.of(likes, misses)
    assert shelf.likes.tolist() == sorted(set(likes), key=likes.index)
    assert shelf.misses.tolist() == sorted(set(misses) - set(likes), key=misses.index)


def test_a_shelf_is_cut_to_its_limits():
    shelf = Shelf.of(range(1000), range(1000, 2000))
    assert (len(shelf.likes), len(shelf.misses)) == (limits.SHELF_LIKES, limits.SHELF_MISSES)


def test_a_shelfs_tip_is_its_best_like_or_else_its_latest_miss():
    assert [Shelf.of([0, 4], [5]).tip, Shelf.of([], [5, 6]).tip, Shelf.of().tip] == [0, 5, None]


def test_grades_on_different_scales_compare():
    same = [GOOD, Rating(True, 4, "stars"), Rating(True, 8, "ten"), Rating(True, 0.8, "score")]
    assert {rating.merit for rating in same} == {0.8}
    assert BAD.merit < GOOD.merit < Rating(True, 5, "stars").merit == 1


def test_a_lower_cost_has_more_merit():
    free, quick, slow = (Rating(True, cost, "cost").merit for cost in (0, 0.05, 3000))
    assert 1 == free > quick > slow > 0


@repeatable
@given(ids, ids)
def test_merging_never_moves_a_product(old, new):
    before = Catalogue.of(old)
    after = before.merged(Catalogue.of(new, [each.upper() for each in new]))
    assert list(after.ids) == old + [each for each in new if each not in old]
    assert list(after.titles) == [each.upper() if each in new else each for each in after.ids]
    assert list(before.titles) == old


def test_merging_keeps_the_columns_of_both():
    old = Catalogue({"id": ["a"], "title": ["A"], "year": ["1900"]})
    merged = old.merged(Catalogue({"id": ["b"], "title": ["B"], "url": ["there"]}))
    assert merged.row(0) == {"id": "a", "title": "A", "year": "1900", "url": ""}
    assert merged.row(1) == {"id": "b", "title": "B", "year": "", "url": "there"}


def test_a_retired_product_keeps_its_index_and_can_come_back():
    retired = Catalogue.of(["a", "b", "c"]).retiring(["a", "b"])
    assert (retired.size, retired.retired, retired.index["c"]) == (3, {0, 1}, 2)
    assert retired.merged(Catalogue.of(["b"])).retired == {0}


def test_retiring_an_unknown_id_names_it():
    with pytest.raises(TipoffError, match="'z'"):
        Catalogue.of(["a"]).retiring(["z"])


def test_a_merge_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PRODUCTS", 2)
    with pytest.raises(TipoffError, match="at most 2 products"):
        Catalogue.of(["a", "b"]).merged(Catalogue.of(["c"]))
