"""A large catalogue's titles are searched by their words, with the same results as by index."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from peer.catalogue import LARGE, Catalogue
from peer.rating import GOOD
from tests.tipoff.files.exports.test_matcher import TITLES
from tipoff.files.exports import Matcher, Row, Unclear, folded
from tipoff.files.exports.facts import Work
from tipoff.files.exports.words import WordSums

PIECES = (
    *("The ", ", The", ": ", " - ", ", or ", " (", ")", " (1999)", " (a.k.a. ", " (Saga, #2)"),
    *(" Part ", " Pt. ", "II", " Two", "2", "b", "Doctor ", " & ", "Monty Python's ", " in 3D"),
    *("Night", " Æon", "ß", "½", "é", "e\u0301", "한", "Ж", "\n", "\0", "-", "L'", " "),
)
titles = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10).map("".join)


@given(titles)
@example("Saga (Saga, #2 Part 2b)")
@example("x" * 390 + " unfinished sentence")
def test_a_title_covers_each_of_its_keys(title):
    words = WordSums(["", "Other", title, "Another"])
    for key in Work.of(title, "", None, "").keys:
        if key and key == folded(key):
            assert 2 in words.covering(key), key


@pytest.fixture(scope="module")
def large():
    titles = [*(f"Filler Number {at} (1950)" for at in range(LARGE)), *TITLES.values(), "Heat"]
    blank = [""] * (len(titles) - 1)
    columns = {"id": [f"p{at}" for at in range(len(titles))], "title": titles}
    return Catalogue(columns | {"year": [*blank, "1995.0"], "original_title": [*blank, "Fuego"]})


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("the matrix", "Matrix, The (1999)"),
        ("Matrix", "Matrix, The (1999)"),
        ("Se7en", "Seven (a.k.a. Se7en) (1995)"),
        ("Fast and Furious", "Fast & Furious (2009)"),
        ("Dune 2021", "Dune (2021)"),
        ("Dune (1984)", "Dune (1984)"),
        ("The Matrix Relaoded (2003)", "Matrix Reloaded, The (2003)"),
        ("Fuego", "Heat"),
    ],
)
def test_a_typed_title_is_found_without_parsing_the_rest(large, typed, title):
    matcher = Matcher(large)
    assert large.titles[matcher.resolve(typed)] == title
    assert "titles" not in vars(matcher.facts)


def test_namesakes_stay_ambiguous(large):
    with pytest.raises(Unclear, match=r"could be 'Dune \(1984\)' .* or 'Dune \(2021\)'"):
        Matcher(large).resolve("dune")
    with pytest.raises(Unclear, match="could be"):
        Matcher(large).identify(Row(GOOD, "Emma", 1996))
