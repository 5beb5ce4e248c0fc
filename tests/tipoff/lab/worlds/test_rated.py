import pytest

from peer.errors import TipoffError
from tests.tipoff.files.tables.workbooks import sheet, workbook
from tipoff.lab.worlds import Scenario, read_ratings

SAVED_AS = {
    "movielens": "userId,movieId,rating,timestamp\n1,07,4.5,9\n2,8,3,9\n",
    "no header": "1,07,4.5\n2,8,3\n",
    "colons": "1::07::4.5::9\n2::8::3::9\n",
    "spaces": "1  07 4.5\n2   8 3\n",
    "decimal commas": "1;07;4,5\n2;8;3\n",
    "columns by name": "Rating\tItem\tUser\n4.5\t07\t1\n3\t8\t2\n",
    "unknown names": "wer,was,wie\n1,07,4.5\n2,8,3\n",
    "data frame": ",user,thing,rating\n0,1.0,07.0,4.5\n1,2.0,8.0,3.0\n",
    "unrated rows": "My ratings\nuser,item,rating\n1,07,4.5\n1,9,\n\n1,6,n/a\n2,8,3\n",
    "typed header": "item_id:token\tuser_id:token\ttimestamp:float\trating:float\n"
    "07\t1\t964982701\t4.5\n8\t2\t964982702\t3\n",
    "time first": "1,07,964982701,4.5\n2,8,964982702,3\n",
    "xlsx": workbook(sheet([[1, "07", 4.5], [2, 8, 3]])),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_ratings_read_the_same_however_they_were_saved(saved, form):
    assert list(read_ratings(saved(SAVED_AS[form]))) == [("1", "07", 4.5), ("2", "8", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,7,4\n2,8,great\n", "line 2: the rating 'great' is not a number"),
        ("1,7,4\n2,8,inf\n", "line 2: the rating 'inf'"),
        ("user,item,rating\n1,7,4\n2,8\n", "line 3 lacks"),
        ("user,item,rating\n1,7,4,5\n", "line 2 has 4 cells"),
        ("1\n2\n", "columns for user and product"),
    ],
)
def test_an_odd_rating_is_named_with_its_line(saved, content, message):
    with pytest.raises(TipoffError, match=message):
        list(read_ratings(saved(content)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("movies.csv", "movieId,title,genres\n3,Dune (1984),Sci-Fi\n5,Heat (1995),Crime|Drama\n"),
        ("movies.dat", "3::Dune (1984)::Sci-Fi\n5::Heat (1995)::Crime|Drama\n"),
    ],
)
def test_a_data_sets_own_file_describes_the_products_and_moves_none(tmp_path, name, text):
    (tmp_path / "ratings.csv").write_text("user,product,rating\na,5,4\na,9,2\na,3,5\n")
    (tmp_path / name).write_text(text)
    catalogue = Scenario(ratings=str(tmp_path / "ratings.csv"), min_likes=1).world().catalogue
    assert catalogue.ids == ["5", "9", "3"]
    assert catalogue.titles == ["Heat (1995)", "9", "Dune (1984)"]
    assert catalogue.columns["year"] == ["1995", "", "1984"]
    assert catalogue.columns["genres"] == ["Crime|Drama", "", "Sci-Fi"]


@pytest.mark.parametrize("text", ["", "id,title\n77,Heat\n"])
def test_a_file_of_other_products_beside_the_ratings_is_passed_over(ratings, text):
    ratings.with_name("movies.csv").write_text(text)
    catalogue = Scenario(ratings=str(ratings)).world().catalogue
    assert catalogue.titles == catalogue.ids


@pytest.mark.parametrize(
    ("low", "high", "scale", "merits"),
    [(2, 4.5, "stars", [0.4, 0.9]), (2, 9, "ten", [0.2, 0.9]), (-10, 30, "score", [0, 1])],
)
def test_a_history_has_the_files_grades_on_their_scale(tmp_path, low, high, scale, merits):
    (tmp_path / "ratings.csv").write_text(f"user,product,rating\na,x,{low}\na,y,{high}\n")
    history = Scenario(ratings=str(tmp_path / "ratings.csv"), min_likes=1).world().history(0)
    assert [(it.good, it.scale) for it in history.values()] == [(False, scale), (True, scale)]
    assert [it.merit for it in history.values()] == pytest.approx(merits)


@pytest.mark.parametrize("content", ["1,7\n2,8\n", "1,7,964983724\n2,8,964983725\n"])
def test_with_no_ratings_each_row_is_a_like(saved, content):
    assert list(read_ratings(saved(content), 4)) == [("1", "7", 4), ("2", "8", 4)]


def test_of_repeats_the_latest_counts(saved):
    rows = read_ratings(
        saved("1,7,5,964983730\n1,7,2,964983720\n1,8,1,964983720\n1,8,3,964983730\n")
    )
    assert {product: grade for _, product, grade in rows} == {"7": 5, "8": 3}
