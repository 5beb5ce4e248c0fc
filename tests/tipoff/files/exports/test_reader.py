import msgspec
import pytest

from peer.errors import TipoffError, UsageError
from peer.rating import BAD, GOOD, Rating
from tests.tipoff.files.tables.workbooks import sheet, workbook, zipped
from tipoff.files.exports import Row, parse_grade, read_export, read_history

GOODREADS = '''\
Book Id,Title,Author,ISBN,ISBN13,My Rating,Average Rating,Exclusive Shelf,My Review,Private Notes
77,"Dune (Dune, #1)",Frank Herbert,"=""0441172717""","=""""",5.0,4.2,read,"SECRET
review",SECRET note
78,Emma,Jane Austen,="",="",0,4.0,to-read,,
'''
STORYGRAPH = """\
Title,Authors,ISBN/UID,Read Status,Star Rating,Review
Dune,Frank Herbert,9780441172719,read,3.75,SECRET
Emma,Jane Austen,,to-read,,
"""
BOOKWYRM = """\
title,author_text,goodreads_key,isbn_10,isbn_13,rating,review_content
Dune,Frank Herbert,77,080442957X,,4.00,SECRET
Emma,Jane Austen,,,,,
"""
IMDB = """\
Const,Your Rating,Title,Original Title,Title Type,IMDb Rating,Year
tt0211915,8,Die fabelhafte Welt der Amélie,Amélie,Film,2.0,2001
tt0000002,,Unrated,,Film,9.0,2001
"""
FILMS = "Date,Name,Year,Letterboxd URI,Rating\n"


def read(content, **options):
    return read_export(content.encode() if isinstance(content, str) else content, "f", **options)


def grades(content, **options):
    return {row.title or row.id: row.rating.grade for row in read(content, **options).rows}


def stars(grade):
    return Rating(grade >= 4, grade, "stars", imported=True)


DUNE = {"author": "Frank Herbert", "isbn": "9780441172719", "kind": "book"}


@pytest.mark.parametrize(
    ("source", "content", "row"),
    [
        ("Goodreads", GOODREADS, Row(stars(5), "Dune (Dune, #1)", goodreads="77", **DUNE)),
        ("StoryGraph", STORYGRAPH, Row(stars(3.75), "Dune", **DUNE)),
        (
            "BookWyrm",
            BOOKWYRM,
            Row(stars(4), "Dune", goodreads="77", **DUNE | {"isbn": "9780804429573"}),
        ),
        (
            "IMDb",
            IMDB.encode("cp1252"),
            Row(
                Rating(True, 8, "ten", imported=True),
                "Die fabelhafte Welt der Amélie",
                2001,
                original_title="Amélie",
                imdb="tt0211915",
                kind="film",
            ),
        ),
        (
            "Letterboxd",
            FILMS + ",Heat,1995,u,0.5\n,Up,,u,",
            Row(stars(0.5), "Heat", 1995, kind="film"),
        ),
    ],
    ids=range(5),
)
def test_a_service_is_known_by_its_header_and_no_review_is_kept(source, content, row):
    export = read(content)
    assert (export.source, export.rows, export.unrated, export.odd) == (source, [row], 1, [])
    stored = msgspec.msgpack.encode(export.rows[0])
    assert msgspec.msgpack.decode(stored, type=Row) == row
    assert b"SECRET" not in stored


def test_an_old_imdb_export_has_other_names():
    (row,) = read("position,const,Title,Title type,You rated\n1,tt0583459,Pilot,TV Episode,3").rows
    assert (row.imdb, row.kind, row.rating.scale) == ("tt0583459", "episode", "ten")


@pytest.mark.parametrize("folder", ["", "letterboxd-export/"])
def test_a_letterboxd_zip_gives_current_ratings_only(folder, tmp_path):
    members = {
        "deleted/ratings.csv": FILMS + "2024-01-01,Gone,2000,u,5",
        "ratings.csv": FILMS + "2020-01-01,Heat,1995,u,4",
        "diary.csv": FILMS + "2024-01-01,Heat,1995,entry,2",
        "watched.csv": "Date,Name,Year,Letterboxd URI\n,Heat,1995,u\n,Up,2009,u",
        "watchlist.csv": "Date,Name,Year,Letterboxd URI\n,Jaws,1975,u",
    }
    data = zipped({folder + path: content for path, content in members.items()})
    assert (grades(data), read(data).unrated) == ({"Heat": 4}, 1)
    assert {it.title: it.mark for it in read(data).marked} == {"Up": "seen", "Jaws": "wanted"}
    for path, content in members.items():
        (tmp_path / folder / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / path).write_text(content)
    assert read(read_history(tmp_path)) == read(data)


def test_a_shelf_says_whether_a_book_with_no_grade_is_read_or_wanted():
    rows = "1,Dune,0,read\n2,Emma,0,to-read\n3,Ulysses,0,currently-reading\n4,Kim,3,read\n"
    export = read("Book Id,Title,My Rating,Exclusive Shelf\n" + rows)
    assert [it.mark for it in export.marked] == ["seen", "wanted", "seen"]


def test_a_deleted_row_is_left_out():
    export = read("title,status,deleted,rating\nEmma,finished,true,4.5\nQuiet,finished,false,3\n")
    assert ([it.title for it in export.rows], export.marked) == (["Quiet"], [])


@pytest.mark.parametrize("column", ["Primary Author", "Author (First, Last)", "Written by"])
def test_an_author_is_found_under_other_names(column):
    assert read(f'title,"{column}",stars\nHome,Toni Morrison,4').rows[0].author == "Toni Morrison"


@pytest.mark.parametrize("cell", ["9.780441172719E+12", "9,780,441,172,719", "9780441172719.00"])
def test_a_code_that_a_spreadsheet_rewrote_is_kept_if_it_has_all_its_digits(cell):
    assert read(f'title,isbn,stars\nDune,"{cell}",4').rows[0].isbn == "9780441172719"


def test_the_latest_rated_rewatch_wins():
    diary = "2024-05-01,Heat,1995,a,5\n2019-01-01,Heat,1995,b,2\n2025-01-01,Heat,1995,c,\n"
    assert (grades(FILMS + diary), read(FILMS + diary).unrated) == ({"Heat": 5}, 0)


def test_a_key_names_the_product_and_not_the_grade():
    first, remake = read(FILMS + ",Dune,1984,u,2\n,Dune,2021,u,2").rows
    (regraded,) = read(FILMS + "2025-01-01,Dune,1984,v,5").rows
    assert first.key == regraded.key != remake.key


@pytest.mark.parametrize(
    ("content", "scale", "good"),
    [
        ("Dune,4.5\nEmma,3", "stars", [True, False]),
        ("Dune;4,5\nEmma;3", "stars", [True, False]),
        ("Dune,good\nEmma,BAD", "verdict", [True, False]),
        ("Dune 4\nEmma 3", "stars", [True, False]),
        ("Dune,1984,4\nEmma,1996,3", "stars", [True, False]),
        ("title,grade\nDune,9\nEmma,4", "ten", [True, False]),
        ("title,grade\nDune,4/10\nEmma,2/10", "ten", [False, False]),
        ("Film,Mine\nDune,★★★★½\nEmma,2 stars", "stars", [True, False]),
        ("title,liked\nDune,1\nEmma,0", "verdict", [True, False]),
        (workbook(sheet([["Name", "Score"], ["Dune", 4.5], ["Emma", 3]])), "stars", [True, False]),
    ],
    ids=range(10),
)
def test_a_plain_table_is_read_on_its_scale(content, scale, good):
    rows = read(content).rows
    assert [row.title for row in rows] == ["Dune", "Emma"]
    assert {row.rating.scale for row in rows} == {scale}
    assert [row.rating.good for row in rows] == good


@pytest.mark.parametrize(
    "column", [["1", "0"], ["85", "40"], ["8/10", "4"], ["7"] + ["4"] * 20], ids=range(4)
)
def test_an_unclear_scale_is_asked_for(column):
    with pytest.raises(TipoffError, match="--scale"):
        read("title,grade\n" + "".join(f"T{at},{cell}\n" for at, cell in enumerate(column)))


def test_options_set_the_scale_and_what_is_good():
    assert read("Dune,4", scale="ten").rows[0].rating == Rating(False, 4, "ten", imported=True)
    assert read("Dune,3.5", good_from=3.5).rows[0].rating.good
    with pytest.raises(UsageError, match="--good-from 8"):
        read(GOODREADS, good_from=8)


def test_odd_rows_are_listed_and_the_rest_go_on():
    export = read("title,grade\nDune,4\nEmma,great\n,3\nUp,45\nA,B,2\nHeat,3\nTotal,7\n")
    assert [(row.title, row.rating.scale) for row in export.rows] == [
        ("Dune", "stars"),
        ("Heat", "stars"),
    ]
    assert [odd.line for odd in export.odd] == [3, 4, 5, 6, 8]
    assert export.odd[0].reason == "'great' is not a grade"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title,Author,My Rating\n"Dune,Frank Herbert,5"\n', "one quoted cell"),
        ("Date,Name,Year,Letterboxd URI\n,Jaws,1975,u", "does not name a product and a grade"),
        ("foo,bar\nx,y", "does not name a product and a grade"),
        ("1,7,4\n1,8,5", "does not name a product and a grade"),
        ("userId,movieId,rating\n1,7,4\n2,7,5", "ratings of 2 users"),
        (zipped({"photo.jpg": "x"}), "not a Letterboxd export"),
    ],
    ids=range(6),
)
def test_the_wrong_file_is_refused_and_not_imported_as_nothing(content, message):
    with pytest.raises(TipoffError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("text", "rating"),
    [
        ("4", Rating(True, 4, "stars")),
        ("3,5", Rating(False, 3.5, "stars")),
        ("8/10", Rating(True, 8, "ten")),
        ("4 / 10", Rating(False, 4, "ten")),
        ("Good", GOOD),
        ("bad", BAD),
    ],
)
def test_a_typed_grade_is_understood(text, rating):
    assert parse_grade(text) == rating


@pytest.mark.parametrize("text", ["", "8", "-1", "nan", "11/10", "3/4", "meh"])
def test_anything_else_is_not_a_grade(text):
    with pytest.raises(UsageError, match="not a grade"):
        parse_grade(text)
