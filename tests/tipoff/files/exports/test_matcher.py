import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import BAD, GOOD
from tipoff.files.exports import Matcher, Row, read_export, readable

TITLES = {
    "1": "Matrix, The (1999)",
    "2": "Seven (a.k.a. Se7en) (1995)",
    "3": "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "4": "Emma (1996)",
    "5": "Emma (1996)",
    "6": "Dune (1984)",
    "7": "Dune (2021)",
    "8": "Hunger (2008)",
    "9": "Night of the Hunter, The (1955)",
    "10": "300 (2007)",
    "11": "Matrix Reloaded, The (2003)",
    "300": "Fast & Furious (2009)",
}
FILMS = Catalogue.of(list(TITLES), list(TITLES.values()))
BOOKS = Catalogue(
    {
        "id": ["1", "2", "3", "4", "5"],
        "title": ["Dune (Dune, #1)", "Poems", "Sapiens: A Brief History", "C++", "Earthsea"],
        "authors": ["Frank Herbert", "Emily Brontë", "Y. N. Harari", "Bo Li", "Ursula K. Le Guin"],
        "year": ["1965.0", "", "", "", ""],
        "goodreads_book_id": ["77", "", "", "", ""],
        "isbn": ["441172717", "", "", "", ""],
        "isbn13": ["", "9.78043902348e+12", "", "", ""],
    }
)


def matched(catalogue, title="", year=None, **fields):
    product = Matcher(catalogue).match(Row(GOOD, title, year, **fields))
    return None if product is None else catalogue.ids[product]


@pytest.mark.parametrize(
    ("title", "year", "expected"),
    [
        ("The Matrix", 1999, "1"),
        ("Se7en", 1995, "2"),
        ("Amélie", 2001, "3"),
        ("Le Fabuleux Destin d\u2019Amélie Poulain", 2001, "3"),
        ("FAST AND FURIOUS", 2009, "300"),
        ("Dune", 2021, "7"),
        ("The Night of the Hunter", 1956, "9"),
        ("Hunger", 2009, None),
        ("Emma", 1996, None),
        ("Dune", 2000, None),
        ("The Matrix", None, None),
    ],
)
def test_a_film_matches_by_title_and_year(title, year, expected):
    assert matched(FILMS, title, year, kind="film") == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"title": "Der Wüstenplanet", "goodreads": "77"}, "1"),
        ({"title": "Der Wüstenplanet", "isbn": "9780441172719"}, "1"),
        ({"title": "Dune", "author": "Herbert, Frank", "year": 2005}, "1"),
        ({"title": "Earthsea", "author": "Le Guin, Ursula K."}, "5"),
        ({"title": "Sapiens", "author": "Yuval Noah Harari"}, "3"),
        ({"title": "Dune (Dune, #2)", "author": "Frank Herbert"}, None),
        ({"title": "Dune: Messiah", "author": "Frank Herbert"}, None),
        ({"title": "Poems", "author": "Anne Bronte"}, None),
        ({"title": "C#", "author": "Bo Li"}, None),
        ({"title": "Other", "goodreads": "2"}, None),
    ],
)
def test_a_book_matches_by_id_or_by_title_and_author(fields, expected):
    assert matched(BOOKS, kind="book", **fields) == expected


def same(ours, theirs):
    """Whichever of the two the catalogue has. Each is a title, a year and perhaps an author."""
    found = set()
    for has, row in ((ours, theirs), (theirs, ours)):
        cells = dict(zip(("title", "year", "author"), map(str, has), strict=False))
        found.add(
            matched(Catalogue.of_rows([{"id": "x", **cells}]), *row[:2], author="".join(row[2:]))
        )
    (answer,) = found
    return answer == "x"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("Star Wars", 1977), ("Star Wars: Episode IV - A New Hope", 1977)),
        (
            ("The Empire Strikes Back", 1980),
            ("Star Wars: Episode V - The Empire Strikes Back", 1980),
        ),
        (("Return of the Jedi", 1983), ("Star Wars: Episode VI - Return of the Jedi", 1983)),
        (("Ex Machina", 2014), ("Ex Machina", 2015)),
        (("Life of Brian", 1979), ("Monty Python's Life of Brian", 1979)),
        (("Death Wish II", 1982), ("Death Wish 2", 1982)),
        (("Ice Age: The Meltdown", 2006), ("Ice Age 2: The Meltdown", 2006)),
        (("The Shawshank Redemtion", 1994), ("Shawshank Redemption, The", 1994)),
        (("Æon Flux", 2005), ("Aeon Flux", 2005)),
        (
            ("Bad Blood", 2018, "J. Carreyrou"),
            ("Bad Blood: Secrets and Big Lies", 2018, "Carreyrou"),
        ),
        (
            ("Quiet", 0, "Susan Cain"),
            ("Quiet: The Power of Introverts in a World", 0, "Susan Cain"),
        ),
        (
            ("The Last Wish (Witcher, #1)", 0, "A. S."),
            ("The Last Wish (Witcher, #0.5)", 0, "A. S."),
        ),
        (("The Idiot", 1869, "Fyodor Dostoevsky"), ("Idiot", 2004, "Fyodor Dostoyevsky")),
    ],
)
def test_one_work_is_known_however_it_is_spelled(ours, theirs):
    assert same(ours, theirs)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("Gift", 2015), ("The Gift", 2015)),
        (("Nine", 2009), ("9", 2009)),
        (("Alien", 1979), ("Aliens", 1979)),
        (("Revolution", 2012), ("Resolution", 2012)),
        (("War", 2007), ("Charlie Wilson's War", 2007)),
        (("Kill Bill: Vol. 1", 2003), ("Kill Bill: Vol. 2", 2003)),
        (("The Girl with the Dragon Tattoo", 2009), ("The Girl with the Dragon Tattoo", 2011)),
        (("Kung Fu Panda", 2008), ("Kung Fu Panda: Secrets of the Furious Five", 2008)),
        (("Eleanor Rigby: Him", 2013), ("Eleanor Rigby: Her", 2013)),
        (("Twilight", 2005, "S. Meyer"), ("Twilight: The Graphic Novel", 2005, "S. Meyer")),
        (("Saga (Saga, #1)", 2012, "B. Vaughan"), ("Saga (Saga, #2)", 2012, "B. Vaughan")),
    ],
)
def test_two_works_that_look_alike_stay_two(ours, theirs):
    assert not same(ours, theirs)


def test_a_near_or_double_match_has_its_candidates():
    def near(*row):
        return [FILMS.ids[at] for at in Matcher(FILMS).near(Row(GOOD, *row))]

    assert near("Hunger", 2009) == ["8"]
    assert near("Emma", 1996) == ["4", "5"]
    assert near("The Matrx") == ["1"]
    assert near("Brazil", 1985) == near("Dune", 2000) == []


def test_of_two_editions_the_one_read_last_counts():
    shelf = (
        b"Book Id,Title,Author,My Rating,Date Read\n"
        b"78,Dune,Frank Herbert,2,2024/01/02\n77,Dune,Frank Herbert,5,2019/05/06\n"
    )
    ratings, _ = Matcher(BOOKS).match_all(read_export(shelf, "f").rows)
    assert ratings[0].grade == 2


def test_an_episode_or_a_book_is_not_the_film_of_that_name():
    assert matched(FILMS, "Dune", 1984, kind="episode") is None
    assert matched(FILMS, "Dune", author="Frank Herbert", kind="book") is None
    assert matched(BOOKS, "Dune", 1965, kind="film") is None


def test_a_number_is_an_imdb_id_only_where_the_catalogue_bears_it_out():
    titles = ["Leon (1994)", "Heat (1995)"]
    tweets = Catalogue.of(["0110413", "0113277"], titles)
    assert matched(tweets, "Der Profi", 1994, imdb="tt0110413") == "0110413"
    assert matched(tweets, "Up", 2009, imdb="tt0110413") is None
    serial = Catalogue.of(["0110413", "0110414"], titles)
    assert matched(serial, "Der Profi", 1994, imdb="tt0110413") is None


def test_different_imdb_ids_are_different_films():
    films = Catalogue({"id": ["a"], "title": ["Emma (1996)"], "imdbid": ["116191"]})
    assert matched(films, imdb="tt0116191") == "a"
    assert matched(films, "Emma", 1996, imdb="tt0118308") is None


def test_an_id_from_another_catalogue_does_not_move_a_rating():
    assert matched(FILMS, "Dune (2021)", id="1") == "7"
    assert matched(FILMS, "Jaws", id="1") is None


def test_a_number_among_titles_is_not_taken_for_an_id():
    def ids(content):
        return [Matcher(FILMS).match(row) for row in read_export(content, "f").rows]

    assert ids(b"product,grade\n300,4\n1,4") == [FILMS.index["300"], 0]
    assert ids(b"product,grade\n300,4\nThe Matrix,4") == [None, 0]


def test_two_films_that_claim_one_bare_title_both_wait():
    rows = [Row(BAD, "Dune", 1984), Row(GOOD, "Dune", 2021), Row(GOOD, "Heat", 1995)]
    assert Matcher(Catalogue.of(["Dune", "Heat"])).match_all(rows) == ({1: GOOD}, rows[:2])


def test_a_retired_twin_gives_way():
    assert matched(FILMS.retiring(["4"]), "Emma", 1996) == "5"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4", "4"),
        ("id:300", "300"),
        ("300 (2007)", "10"),
        ("the matrix", "1"),
        ("Matrix", "1"),
        ("se7en", "2"),
        ("dune (1984)", "6"),
        ("dune 1984", "6"),
    ],
)
def test_a_person_names_a_product_by_id_or_title(text, expected):
    assert FILMS.ids[Matcher(FILMS).resolve(text)] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Dune", r"could be 'Dune \(1984\)' \(id '6'\) or 'Dune \(2021\)' \(id '7'\)"),
        ("300", r"could be '300 \(2007\)'.* or 'Fast & Furious"),
        ("The Matirx", r"Did you mean 'Matrix, The \(1999\)'"),
        ("reloaded", "Did you mean 'Matrix Reloaded"),
        ("zzz", "Check the spelling"),
        ("", "No product"),
    ],
)
def test_an_unclear_name_gets_the_candidates(text, message):
    with pytest.raises(TipoffError, match=message):
        Matcher(FILMS).resolve(text)


def test_a_misspelling_finds_a_title_that_starts_with_an_article():
    with pytest.raises(TipoffError, match="Did you mean 'The Matrix'"):
        Matcher(Catalogue.of(["1", "2"], ["Heat", "The Matrix"])).resolve("The Matrx")


def test_search_ranks_the_closest_first_and_hides_the_retired():
    assert Matcher(FILMS).find("the matr", 5) == [0, 10]
    assert Matcher(FILMS).find("matr", 1) == [0]
    assert Matcher(FILMS).find("poul AMÉ", 5) == [2]
    assert Matcher(FILMS.retiring(["1"])).find("matr", 5) == [10]
    assert Matcher(BOOKS).find("herb", 5) == [0]
    assert Matcher(Catalogue.of([])).find("a", 5) == Matcher(FILMS).find(" ", 5) == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *(("Shawshank Redemtion", 0), ("Godfater", 1), ("Spiderman", 2), ("godfather 2", 3)),
        *(("dune 2021", 5), ("bat man", 6)),
    ],
)
def test_search_forgives_typing_and_reads_the_year(query, expected):
    titles = [
        "Shawshank Redemption, The",
        "Godfather, The",
        "Spider-Man",
        "Godfather: Part II, The",
    ]
    titles += ["Dune", "Dune", "Batman"]
    years = ["1994", "1972", "2002", "1974", "1984", "2021", "1989"]
    catalogue = Catalogue({"id": list("abcdefg"), "title": titles, "year": years})
    assert Matcher(catalogue).find(query, 1) == [expected]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Matrix, The (1999)", "The Matrix (1999)"),
        ("Good, the Bad and the Ugly, The (1966)", "The Good, the Bad and the Ugly (1966)"),
        ("Atalante, L' (1934)", "L'Atalante (1934)"),
        ("Night, The (Notte, La) (1960)", "The Night (La Notte) (1960)"),
        ("Paris, Texas", "Paris, Texas"),
        ("Withnail and I", "Withnail and I"),
    ],
)
def test_a_title_is_shown_as_people_say_it(title, expected):
    assert readable(title) == expected


def test_search_finds_the_exact_title_behind_many_longer_ones():
    titles = [f"Up and away {number}" for number in range(2000)] + ["Up"]
    assert Matcher(Catalogue.of(titles)).find("up", 1) == [2000]
