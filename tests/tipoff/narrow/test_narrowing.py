from dataclasses import replace
from random import Random

import numpy as np
import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.shelf import Shelf
from tipoff.lab.narrow.people import rated_audience
from tipoff.lab.narrow.simulate import ratings_map
from tipoff.narrow import Narrowing, Reply, build_map
from tipoff.narrow.narrowing import ViewPosterior
from tipoff.narrow.productmap import View

GENRES = ("Horror", "Romance", "Science fiction", "Travel")


def library(size):
    return Catalogue(
        {
            "id": [f"b{book}" for book in range(size)],
            "title": [f"Book {book}" for book in range(size)],
            "genre": [GENRES[book % 4] for book in range(size)],
            "year": [str(1900 + book // 4) for book in range(size)],
        }
    )


def start(catalogue, shelves=(), seed=0):
    return Narrowing(build_map(catalogue, shelves), Random(seed))


def questions_to_find(search, target):
    """The person goes by genre first, and then by year."""

    def distance(book):
        return book % 4 != target % 4, abs(book - target)

    while target not in (pair := search.pair()):
        search.answer(Reply.FIRST if distance(pair[0]) < distance(pair[1]) else Reply.SECOND)
    return search.questions + 1


def test_the_pair_stays_the_same_until_it_is_answered():
    search = start(library(40))
    pair = search.pair()
    search.guesses()
    assert (search.pair(), search.questions) == (pair, 0)
    search.answer(Reply.FIRST)
    assert search.questions == 1
    assert not set(search.pair()) & set(pair)


@pytest.mark.parametrize("reply", Reply)
@pytest.mark.parametrize("size", [2, 3, 4, 7, 40])
def test_whatever_the_answers_every_product_is_shown_and_then_the_search_ends(size, reply):
    search = start(library(size), [(Shelf.of([0, 1]), 1.0), (Shelf.of([1]), 0.5)])
    pairs = []
    while pair := search.pair():
        pairs.append(pair)
        search.answer(reply)
    assert len(pairs) == (size + 1) // 2
    assert all(first != second for first, second in pairs)
    assert {product for pair in pairs for product in pair} == set(range(size))
    assert search.guesses() == []
    with pytest.raises(TipoffError, match="No question is left"):
        search.answer(reply)
    assert search.undo()
    assert search.pair() == pairs[-1]


@pytest.mark.parametrize(("size", "guesses"), [(0, []), (1, [(0, pytest.approx(1))])])
def test_fewer_than_two_products_make_no_pair(size, guesses):
    search = start(library(size), [(Shelf.of([0]), 1.0)])
    assert search.pair() is None
    assert search.guesses() == guesses


def test_retired_products_are_never_shown_or_guessed():
    catalogue = library(12).retiring(["b0", "b5", "b11"])
    search = start(catalogue, [(Shelf.of([0, 5, 6]), 1.0)] * 9)
    assert search.guesses(1)[0].product == 6
    shown = set()
    while pair := search.pair():
        shown.update(pair)
        search.answer(Reply.FIRST)
    assert shown == set(range(12)) - {0, 5, 11}


def test_undo_restores_each_earlier_pair_and_its_guesses():
    search = start(library(60), [(Shelf.of(range(0, 60, 3)), 1.0)])
    before = []
    for reply in Reply:
        before.append((search.pair(), search.guesses(), search.questions))
        search.answer(reply)
    while before:
        assert search.undo()
        assert (search.pair(), search.guesses(), search.questions) == before.pop()
    assert not search.undo()


def test_guesses_are_probabilities_best_first():
    search = start(library(30), [(Shelf.of([7, 3]), 1.0), (Shelf.of([7]), 1.0)])
    guesses = search.guesses(100)
    assert [guess.product for guess in guesses[:2]] == [7, 3]
    assert sum(guess.chance for guess in guesses) == pytest.approx(1, abs=1e-5)


def test_neither_turns_the_search_away_from_both_genres():
    search = start(library(80))
    shown = {product % 4 for product in search.pair()}
    search.answer(Reply.NEITHER)
    assert not shown & {guess.product % 4 for guess in search.guesses(5)}


def test_not_knowing_a_pair_says_nothing_of_the_other_products():
    search = start(library(80))
    search.answer(Reply.UNKNOWN)
    assert [guess.chance for guess in search.guesses(80)] == pytest.approx([1 / 78] * 78)


def test_after_not_knowing_pairs_the_person_is_shown_better_known_products():
    rng = np.random.default_rng(0)
    liked = rng.random((60, 400)) < np.linspace(0.3, 0.05, 400)
    productmap = build_map(library(400), [(Shelf.of(np.flatnonzero(row)), 1.0) for row in liked])
    fame = {}
    for reply in Reply.UNKNOWN, Reply.FIRST:
        search, shown = Narrowing(productmap, Random(0)), []
        for _ in range(8):
            search.answer(reply)
            shown += search.pair()
        fame[reply] = np.sort(liked.sum(axis=0)[shown])
    assert fame[Reply.UNKNOWN][0] >= np.percentile(liked.sum(axis=0), 90) > fame[Reply.FIRST][0]


def test_a_well_known_product_is_shown_even_if_every_answer_leads_away_from_it():
    rng = np.random.default_rng(0)
    liked = rng.random((200, 2000)) < 0.6 / np.arange(2, 2002) ** 0.5
    shelves = [(Shelf.of(np.flatnonzero(row)), 1.0) for row in liked]
    productmap = build_map(library(2000), shelves)
    search, shown = Narrowing(replace(productmap, views=productmap.views[-1:]), Random(0)), set()
    for _ in range(40):
        shown.update(pair := search.pair())
        search.answer(Reply.FIRST if pair[0] > pair[1] else Reply.SECOND)
    assert shown >= set(np.argsort(-productmap.prior)[:5].tolist())


@pytest.mark.parametrize("members", [0, 3, 40])
def test_a_product_that_nobody_has_rated_is_reached_through_the_columns(members):
    rng = Random(0)
    shelves = [(Shelf.of(rng.sample(range(0, 400, 5), 12)), 1.0) for _ in range(members)]
    productmap = build_map(library(400), shelves)
    unrated = [target for target in range(1, 400, 33) if target % 5]
    lengths = [questions_to_find(Narrowing(productmap, rng), target) for target in unrated]
    # Paging through the catalogue would take 100 questions on average.
    assert np.mean(lengths) < 100 / 3


def evidence(drifts, answers):
    """The log odds of a product a little east over one a little west, told that east is closer."""
    points = np.array([[1.0], [-1.0], [0.1], [-0.1]])
    view = View.of(points, np.array([0.01, 0.01, 0.1, 0.1]), {0.005: 1}, drifts=drifts)
    posterior = ViewPosterior(view, np.array([-np.inf, -np.inf, 0, 0], np.float32))
    for _ in range(answers):
        posterior.compared(0, 1)
    assert view.points.tolist() == [[1.0], [-1.0], [0.1], [-0.1]]
    return posterior.log[0, 2] - posterior.log[0, 3]


def test_answers_that_point_the_same_way_add_little_where_the_idea_drifts():
    assert evidence(False, 10) == pytest.approx(10 * evidence(False, 1), rel=1e-4)
    assert evidence(True, 1) < evidence(True, 10) < 3 * evidence(True, 1)


def demand_covered(productmap):
    """The share of the prior that is shown in 50 questions to a person who tosses a coin."""
    prior = dict(zip(productmap.products.tolist(), productmap.prior, strict=True))
    rng, covered = Random(0), 0
    for _ in range(20):
        search = Narrowing(productmap, rng)
        for _ in range(50):
            covered += sum(prior[product] for product in search.pair())
            search.answer(rng.choice([Reply.FIRST, Reply.SECOND]))
    return covered / 20


def test_answers_that_say_nothing_bring_the_search_back_towards_popularity(tastes):
    productmap = ratings_map(rated_audience(tastes.world(), 300))
    without_noise = replace(productmap, views=productmap.views[:2])
    by_popularity = np.sort(productmap.prior)[-100:].sum()
    assert demand_covered(productmap) > 0.7 * by_popularity > demand_covered(without_noise)
