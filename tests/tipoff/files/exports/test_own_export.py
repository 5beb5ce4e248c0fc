import csv
import io
import math

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from tipoff.files.exports import Matcher, Row, read_export, write_export

RATINGS = [
    GOOD,
    BAD,
    Rating(True, 3.25, "stars", imported=True, private=True),
    Rating(False, 9, "ten"),
    Rating(True, 1 / 3, "score"),
    Rating(True, 1e-05, "cost", expires=1_800_000_000.123),
    Rating(False, math.inf, "cost"),
]
FORMULAS = ["=1+1", "+1", "-1", "@SUM(1)", "'=1", "a;=1", "a\t=1", 'a;"=1']


def test_an_export_reads_back_exactly():
    catalogue = Catalogue.of(list("0123456"), ["Emma (1996)"] * 7).retiring(["2"])
    ratings = dict(enumerate(RATINGS))
    waiting = [
        Row(RATINGS[2], "Odyssey", -720, "Homer", isbn="9780441172719", goodreads="7", kind="book"),
        Row(BAD, "Der Pilot", 1994, original_title="Pilot", imdb="tt0583459", kind="episode"),
        Row(GOOD, "From another swarm", id="3"),
    ]
    export = read_export(write_export(catalogue, ratings, waiting), "mine.csv")
    assert (export.source, export.odd) == ("Tipoff", [])
    assert Matcher(catalogue).match_all(export.rows) == (ratings, waiting)


def test_an_empty_history_reads_back():
    assert read_export(write_export(Catalogue.of([]), {}, []), "mine.csv").rows == []


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_whatever_the_list_separator(separator):
    ratings = dict.fromkeys(range(len(FORMULAS)), GOOD)
    text = write_export(Catalogue.of(FORMULAS), ratings, []).decode("utf-8-sig")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []


TEXT = st.text("=+-@#'\";,\t\n |:()`aé1财", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(TEXT, TEXT, max_size=4))
@example({"```": "1", "# a": "2"})
def test_any_id_and_title_survive_the_round_trip(products):
    catalogue = Catalogue.of(list(products), list(products.values()))
    ratings = dict(zip(range(catalogue.size), RATINGS, strict=False))
    rows = read_export(write_export(catalogue, ratings, []), "mine.csv").rows
    assert {row.id: row.title for row in rows} == products
    assert Matcher(catalogue).match_all(rows) == (ratings, [])


def test_a_spoiled_privacy_cell_does_not_publish_the_rating():
    data = write_export(Catalogue.of(["Dune"]), {0: Rating(False, 0, private=True)}, [])
    export = read_export(data.replace(b"yes", b"ja"), "mine.csv")
    assert (export.rows, export.odd[0].reason) == ([], "private is 'ja', not yes or no")


def test_two_products_with_one_imdb_id_keep_their_own_ratings():
    catalogue = Catalogue({"id": ["a", "b"], "title": ["a", "b"], "imdb": ["tt0113277"] * 2})
    rows = read_export(write_export(catalogue, {0: GOOD, 1: BAD}, []), "mine.csv").rows
    assert Matcher(catalogue).match_all(rows) == ({0: GOOD, 1: BAD}, [])
