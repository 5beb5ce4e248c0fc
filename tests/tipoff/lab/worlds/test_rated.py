import pytest

from peer.errors import TipoffError
from tests.tipoff.files.tables.workbooks import sheet, workbook
from tipoff.lab.worlds import read_ratings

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
        ("1,7\n2,8\n", "three columns"),
    ],
)
def test_an_odd_rating_is_named_with_its_line(saved, content, message):
    with pytest.raises(TipoffError, match=message):
        list(read_ratings(saved(content)))
