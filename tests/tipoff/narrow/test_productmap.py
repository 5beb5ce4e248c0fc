import numpy as np
import pytest

from peer.catalogue import Catalogue
from peer.shelf import Shelf
from tipoff.narrow import build_map, embedding
from tipoff.narrow.embedding import column_points
from tipoff.narrow.productmap import COLUMNS_WEIGHT


def numbered(size):
    return Catalogue.of([str(product) for product in range(size)])


def placed(**columns):
    size = len(next(iter(columns.values())))
    return column_points({**numbered(size).columns, **columns}, np.arange(size))


@pytest.mark.parametrize("shape", [(15, 40), (40, 15)])
@pytest.mark.parametrize("density", [0.05, 0.4])
@pytest.mark.parametrize("uneven", [False, True])
def test_the_taste_map_is_the_svd_of_the_scaled_likes(shape, density, uneven, monkeypatch):
    monkeypatch.setattr(embedding, "BLOCK", 100)
    liked = np.random.default_rng(0).random(shape) < density
    liked[np.arange(shape[1]) % shape[0], np.arange(shape[1])] = True
    influence = np.linspace(0.2, 1, shape[1]) if uneven else None
    matrix = liked / np.sqrt(liked.sum(axis=1, keepdims=True) + 1)
    matrix *= (influence if uneven else 1) / np.linalg.norm(matrix, axis=0)
    _, values, vectors = np.linalg.svd(matrix)
    expected = vectors[:5].T * values[:5]
    points = embedding.factorise(
        list(map(np.flatnonzero, liked)), np.ones(shape[0]), shape[1], 5, influence
    )
    assert points @ points.T == pytest.approx(expected @ expected.T)


def test_past_the_size_limit_the_most_trusted_shelves_place_the_products(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_SIDE", 2)
    likes = [np.array([0]), np.array([1]), np.array([2])]
    points = embedding.factorise(likes, np.array([1, 0.1, 0.5]), 3, 5)
    assert points.any(axis=1).tolist() == [True, False, True]


def test_a_shelf_with_no_trust_changes_nothing():
    honest = [(Shelf.of([0, 1, 2]), 1.0), (Shelf.of([2, 3]), 0.7)]
    plain = build_map(numbered(8), honest)
    attacked = build_map(numbered(8), honest + [(Shelf.of([0, 7]), 0.0)] * 50)
    assert np.array_equal(plain.prior, attacked.prior)
    for before, after in zip(plain.views, attacked.views, strict=True):
        assert np.array_equal(before.points, after.points)


def test_a_few_trusted_shelves_outweigh_many_doubted_ones():
    shelves = [(Shelf.of([0, 1]), 1.0)] * 5 + [(Shelf.of([0, 2]), 0.01)] * 50
    productmap = build_map(numbered(4), shelves)
    assert productmap.prior[1] > 5 * productmap.prior[2]
    for view in productmap.views:
        assert view.points[0] @ view.points[1] > view.points[0] @ view.points[2]


def test_likes_from_a_newer_catalogue_and_empty_shelves_are_ignored():
    productmap = build_map(numbered(3), [(Shelf.of([1, 99]), 1.0), (Shelf.of([], [2]), 1.0)])
    assert productmap.prior.argmax() == 1
    assert productmap.prior[0] == productmap.prior[2] > 0


def test_an_unrated_product_takes_its_place_from_rated_ones_like_it():
    genres = ["opera", "opera", "pop", "pop", "opera"]
    catalogue = Catalogue({**numbered(5).columns, "genre": genres})
    shelves = [(Shelf.of([0, 1]), 1.0), (Shelf.of([2, 3]), 1.0)] * 20
    by_taste, blend, *_ = build_map(catalogue, shelves).views
    assert not by_taste.points[4].any()
    # The columns in their own right could make a difference of twice their weight squared.
    assert blend.points[4] @ (blend.points[0] - blend.points[2]) > 2 * COLUMNS_WEIGHT**2 + 0.2


@pytest.mark.parametrize(
    "columns",
    [
        {"genres": ["Crime|Drama", "drama|Crime|War", "Comedy|War", "Comedy"]},
        {"authors": ["Ann Leckie, Le Guin", "Le Guin", "Ann Radcliffe", "Ann Radcliffe"]},
        {"year": ["1950.0", "1952.0", "2001.0", "-700.0"]},
        {"released": ["1950-03-01", "1 May 1952", "2001-09-30", ""]},
        {"title": ["Rashomon (1950)", "Ikiru (1952)", "1950 (2001)", "Up (2009)"]},
        {"title": ["Night of the Wolf", "The Wolf Returns", "The Sea", "The Open Sea"]},
        {"title": ["Война и мир", "Война миров", "Тихий Дон", "Дон Кихот"]},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_products_that_share_a_trait_are_closer(columns):
    points = placed(**columns)
    assert points[0] @ points[1] > points[0] @ points[2] + 0.1


def test_numbers_addresses_and_what_all_products_share_place_nothing():
    points = placed(
        isbn=["9.78e+12", "9.78e+12", "043902348X"],
        cover=["https://a.example/x/1.jpg", "https://a.example/x/2.jpg", "https://b.example/3"],
        language=["en", "en", "en"],
        year=["1999", "1999", "1999"],
    )
    assert not points.any()
