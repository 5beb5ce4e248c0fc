"""A catalogue made from someone's own records publishes the products, and nothing of the person."""

import json

import pytest

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tipoff.files.tables import read_catalogue, without_personal_columns

GOODREADS = (
    "Book Id,Title,Author,ISBN13,My Rating,Publisher,Date Read,Bookshelves,Exclusive Shelf,"
    "My Review,Private Notes,A New Column\n"
    "801,Emma,Jane Austen,9780141439587,2,Penguin,2020/01/02,SECRET,read,SECRET,SECRET,SECRET\n"
)
OWN = "id,title,grade,scale,good,private,imported,expires,year\n"
EMMA = "Emma by Jane Austen"
# The file, its product's id, and the columns that are published beside id and title.
FILES = {
    "Goodreads": (GOODREADS, "801", "book_id author isbn13 publisher"),
    "StoryGraph": (
        "Title,Authors,ISBN/UID,Read Status,Dates Read,Moods,Star Rating,Review,Tags,Owned?\n"
        "Emma,Jane Austen,9780141439587,read,2020/01/02,SECRET,2,SECRET,SECRET,Yes\n",
        EMMA,
        "authors isbn_uid",
    ),
    "BookWyrm": (
        "title,author_text,isbn_13,start_date,rating,review_cw,review_content,shelf_name\n"
        "Emma,Jane Austen,9780141439587,2020-01-02,2,SECRET,SECRET,SECRET\n",
        EMMA,
        "author_text isbn_13",
    ),
    "IMDb": (
        "Const,Your Rating,Date Rated,Description,Title,URL,IMDb Rating,Year,Genres\n"
        "tt0113277,3,2020-01-02,SECRET,Heat,https://imdb.example/tt0113277,8.3,1995,Crime\n",
        "Heat (1995) [tt0113277]",
        "const url imdb_rating year genres",
    ),
    "Letterboxd, whose link leads to the owner's entry": (
        "Date,Name,Year,Letterboxd URI,Rating,Rewatch,Tags\n"
        "2020-01-02,Heat,1995,https://boxd.example/SECRET,2,,SECRET\n"
        "2021-01-02,Heat,1995,https://boxd.example/SECRET2,3,Yes,\n",
        "Heat (1995)",
        "name year",
    ),
    "a Letterboxd list": (
        "Position,Name,Year,URL,Description\n1,Heat,1995,https://boxd.example/heat,SECRET\n",
        "Heat (1995)",
        "name year url",
    ),
    "Tipoff": (OWN + "b1,Emma,2,stars,no,no,no,,1815\n", "b1", "year"),
    "a spreadsheet": (
        "Title;Author;MyRating;Date;Who gave it\nEmma;Jane Austen;2;2020-01-02;SECRET\n",
        EMMA,
        "author",
    ),
    "a spreadsheet with links": (
        "Title,Link,My rating,Mood\nEmma,https://books.example/1,2,SECRET\n",
        "https://books.example/1",
        "link",
    ),
    "a spreadsheet with no grades": (
        "Title,Setting,Notes,Date read,Lent to\nEmma,Surrey,SECRET,2020-01-02,SECRET\n",
        "Emma",
        "setting",
    ),
    "a title under an unknown name": ("Werk,Rating\nEmma,2\n", "Emma", ""),
    "a header in unknown words": ("Werk,My notes\nEmma,SECRET\n", "Emma", ""),
    "notes as the only text": ("id,notes\n7,SECRET\n", "7", ""),
    "an id that must not move": ("Rating,Shop id,Title\n2,55,Emma\n", "Emma", ""),
    "servers": (
        "id,url,region,private_ip,read_timeout,score,status,private,notes\n"
        "m1,https://a.example,eu,10.0.0.1,5,9,up,yes,SECRET\n",
        "m1",
        "url region private_ip read_timeout score status",
    ),
    "the crowd's figures": (
        "id,title,average_rating,reviews_count,age_rating,tags,date\n1,Heat,4,9,15,crime,1995\n",
        "1",
        "average_rating reviews_count age_rating tags date",
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_only_what_describes_the_product_is_kept_and_its_id_stays(saved, kind):
    content, product_id, published = FILES[kind]
    catalogue = read_catalogue(saved(content))
    assert list(catalogue.columns) == ["id", "title", *published.split()]
    assert catalogue.ids[-1] == product_id
    assert "SECRET" not in str(catalogue.columns)


def test_rows_marked_private_are_left_out_even_if_the_mark_is_spoiled(saved, caplog):
    marks = {"b1": "yes", "b2": "no", "b3": "yse", "b4": "FALSE", "b5": "TRUE"}
    rows = "".join(f"{each},Book {each},5,stars,yes,{mark},no,,\n" for each, mark in marks.items())
    assert read_catalogue(saved(OWN + rows)).ids == ["b2", "b4"]
    assert "marked private: 3" in caplog.text
    with pytest.raises(TipoffError, match="marked private"):
        read_catalogue(saved(OWN + "b1,Emma,5,stars,yes,yes,no,,\n"))


def test_a_long_review_does_not_stop_the_file(saved):
    assert read_catalogue(saved("title,review\nEmma," + "x" * 5000)).ids == ["Emma"]


def test_a_catalogue_that_was_published_whole_can_be_cleaned():
    products = {"id": ["1", "2"], "title": ["Emma", "Dune"], "author": ["Austen", "Herbert"]}
    personal = {"my_rating": ["2", "5"], "exclusive_shelf": ["read", "read"]}
    published = Catalogue(products | personal).retiring(["2"])
    cleaned = without_personal_columns(published)
    assert (cleaned.columns, cleaned.retired) == (products, {1})
    assert cleaned.prefix() == published.prefix()
    assert without_personal_columns(cleaned) is cleaned


def test_the_owner_is_told_what_was_left_out(processes, tmp_path):
    (tmp_path / "export.csv").write_text(GOODREADS)
    tracker = processes.tracker("--catalog", "export.csv")
    added = processes.run("catalog", "add", "export.csv", "--home", "tracker")
    assert "my_review, private_notes" in tracker.stderr
    assert "my_review, private_notes" in added.stderr
    listed = processes.json("catalog", "list", "--home", "tracker")
    assert listed[0]["title"] == "Emma"
    assert "SECRET" not in json.dumps(listed)
