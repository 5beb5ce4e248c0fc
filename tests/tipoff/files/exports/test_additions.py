from itertools import permutations

from peer.catalogue import Catalogue
from peer.rating import GOOD
from tests.support.club import FILMS
from tipoff.files.exports import Matcher, Row, likely_duplicates, told_apart, with_proposals

EMPTY = Catalogue.of([])


def test_any_order_of_sources_gives_one_product_with_all_that_they_know():
    rows = [
        {"title": "The Empire Strikes Back", "year": "1980", "kind": "film"},
        {"title": "Star Wars: Episode V - The Empire Strikes Back (1980)", "genres": "Action"},
        {"title": "The Empire Strikes Back", "year": "1980", "imdb": "tt0080684"},
    ]
    for order in permutations(rows):
        grown = with_proposals(EMPTY, order)
        assert grown.size == 1
        assert {"imdb": "tt0080684", "genres": "Action"}.items() <= grown.row(0).items()


def test_nothing_is_overwritten_reinstated_or_added_but_a_description():
    before = FILMS.retiring(["2"])
    after = with_proposals(
        before,
        [
            {"id": "1", "title": "Brazil\x1b", "year": "1985", "url": "file:///", "imdb": "a;b"},
            {"title": "Brazil", "year": "1985", "genres": "Comedy"},
            {"title": "Brazil", "year": "1985", "genres": "Spam"},
            {"title": "Heat", "year": "1995", "genres": "Crime"},
            {"title": "Pilot", "year": "2005", "kind": "episode"},
        ],
    )
    brazil = {"id": "Brazil (1985)", "title": "Brazil", "year": "1985", "genres": "Comedy"}
    assert (after.size, after.row(6), after.retired) == (7, brazil, before.retired)
    assert after.begins_with(before.prefix())
    assert not any(after.columns["genres"][:6])


def test_a_title_added_with_no_year_takes_no_namesakes_rating():
    grown = with_proposals(EMPTY, [{"title": "Dune"}])
    assert [Matcher(grown).match(Row(GOOD, "Dune", year)) for year in (None, 1984)] == [0, None]
    grown = with_proposals(grown, [{"title": "Dune", "year": "1984"}])
    assert list(likely_duplicates(grown)) == [(0, 1)]


def test_a_book_and_its_film_get_an_id_each():
    rows = [{"title": "Jaws", "year": "1975", "kind": kind} for kind in ("film", "book")]
    grown = with_proposals(EMPTY, rows)
    assert (grown.ids, list(likely_duplicates(grown))) == (
        ["Jaws (1975)", "Jaws (1975) [book]"],
        [],
    )


def test_two_rows_of_one_history_are_never_joined_by_a_resemblance():
    rows = [Row(GOOD, "Nothing to Lose", year) for year in (1994, 1995)]
    assert with_proposals(EMPTY, map(Row.proposal, rows)).size == 1
    assert with_proposals(EMPTY, map(Row.proposal, told_apart(rows))).size == 2
