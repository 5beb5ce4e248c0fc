import pytest

from peer import limits
from peer.errors import TipoffError
from tests.support.paths import DATA
from tests.tipoff.files.tables.workbooks import sheet, workbook
from tipoff.files.tables import catalogue_of, read_catalogue

FILMS = 'id,title\n1,Amélie\n2,"Paris, Texas"\n3,Léon\n'
ROWS = [[1, "Amélie"], [2, "Paris, Texas"], [3, "Léon"]]
SAVED_AS = {
    "plain": FILMS,
    "windows": FILMS.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": FILMS.replace("\n", "\r"),
    "byte order mark": FILMS.encode("utf-8-sig"),
    "utf-16": FILMS.encode("utf-16"),
    "decomposed accents": FILMS.replace("é", "e\u0301"),
    "semicolons": "ID;Title\n1;Amélie\n2;Paris, Texas\n3;Léon\n",
    "tabs": "Movie ID\tName\n1\tAmélie\n2\tParis, Texas\n3\tLéon",
    "bars": "id | title\n1 | Amélie\n2 | Paris, Texas\n3 | Léon\n",
    "colons": "1::Amélie::A|B\n2::Paris, Texas::A|B\n3::Léon::A|B\n",
    "excel hint": "sep=,\n" + FILMS,
    "no header": FILMS.partition("\n")[2],
    "title above": "Films\nSaved on May 3, 2024\n\n" + FILMS,
    "empty rows and columns": ',,\n,id,title,\n,1,Amélie,\n\n,,,\n,2,"Paris, Texas",\n,3,Léon,\n',
    "repeated header": FILMS.replace("3,", "id,title\n3,"),
    "floats for ids": 'id,title\n1.0,Amélie\n2.0,"Paris, Texas"\n3.0,Léon\n',
    "fenced": f"```csv\n{FILMS}```\n",
    "xlsx": workbook(sheet([["Our films"], [], ["ID", "Title"], *ROWS])),
    "xlsx, second sheet": workbook(sheet([["Read me"]]), sheet([["id", "title"], *ROWS])),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_catalogue_reads_the_same_however_it_was_saved(saved, form):
    catalogue = read_catalogue(saved(SAVED_AS[form]))
    assert catalogue.ids == ["1", "2", "3"]
    assert catalogue.titles == ["Amélie", "Paris, Texas", "Léon"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Dune"],
        ["Matrix, The", "Godfather, The"],
        ["Paris, Texas", "Dune", "10,000 BC", "1984"],
        ["Dune", "Emma", "Film", "#Alive"],
        ['"Crocodile" Dundee', "Heat"],
        ["Nuta 👨‍🎨 ✅", "财楷郊梨"],
    ],
)
@pytest.mark.parametrize("top", ["", "Title\n", "Our list\n\ntitle\n"])
def test_a_bare_list_keeps_every_line_whole(saved, lines, top):
    catalogue = read_catalogue(saved(top + "\n".join(lines)))
    assert catalogue.titles == catalogue.ids == lines


def test_a_list_of_urls_has_a_url_column(saved):
    urls = ["https://a.example/?at=1,2", "https://b.example/?at=3,4"]
    assert read_catalogue(saved("\n".join(urls))).columns["url"] == urls


def test_every_column_stays_under_its_own_name(saved):
    catalogue = read_catalogue(saved("Mirror ID,Name,Base URL\nm1,Paris,https://a.example\n"))
    assert catalogue.row(0) == {
        "id": "m1",
        "title": "Paris",
        "mirror_id": "m1",
        "name": "Paris",
        "base_url": "https://a.example",
    }


def test_made_up_ids_survive_reordering_and_additions(saved):
    before = read_catalogue(saved("title,year\nDune,1984\nEmma,1996\n"))
    after = read_catalogue(saved(",Year,Title\n0,2021,Dune\n1,1996,Emma\n2,1984.0,Dune\n"))
    assert before.merged(after).ids == ["Dune (1984)", "Emma (1996)", "Dune (2021)"]


@pytest.mark.parametrize("header", ["Nr,Bezeichnung", "#,Title"])
def test_what_may_be_row_numbers_are_not_ids(saved, header):
    assert read_catalogue(saved(f"{header}\n1,Dune\n2,Emma\n")).ids == ["Dune", "Emma"]


def test_proposals_follow_the_same_id_rule(saved):
    dune = {"title": "Dune", "year": "1965", "author": "Frank Herbert"}
    from_file = read_catalogue(saved("title,author,year\nDune,Frank Herbert,1965\n"))
    assert catalogue_of([dune, dune]).ids == from_file.ids == ["Dune (1965) by Frank Herbert"]
    assert catalogue_of([]).size == 0


def test_proposed_films_are_told_apart_by_imdb_id():
    emma = {"title": "Emma", "year": "1996"}
    proposed = catalogue_of([emma, emma | {"imdb": "tt0116191"}, emma | {"imdb": "tt0118308"}])
    assert proposed.columns["imdb"] == ["tt0116191", "tt0118308"]


def test_a_line_that_a_list_repeats_is_one_product(saved):
    assert read_catalogue(saved("Dune\nEmma\nDune\n")).ids == ["Dune", "Emma"]


def test_an_unclosed_quote_swallows_no_other_product(saved):
    catalogue = read_catalogue(saved('id,title\n1,"Dune\n2,Emma\n3,"Paris, Texas"\n'))
    assert catalogue.titles == ['"Dune', "Emma", "Paris, Texas"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,title\n7,Dune\n\n8,Emma\n7,Heat\n", "id '7' on lines 2 and 5. Give each its own id"),
        ("title,genre\nDune,book\nDune,film\n", "lines 2 and 3. Add an id column"),
        ("id,title\n1,Dune\n2,Paris, Texas\n", "line 3 has 3 cells"),
        ("id,title\n", "no products"),
        ("\n\n", "is empty"),
        (b"\x89PNG\0\0\0\x01\x02", "binary data"),
        ("id,title\n1," + "x" * (limits.CELL_CHARS + 1), "line 2: the 'title' is longer"),
        ("id,title" + ",x" * limits.COLUMNS + "\n1,a", "more than 64 columns"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named_with_its_place(saved, content, message):
    with pytest.raises(TipoffError, match=message):
        read_catalogue(saved(content))


def test_a_missing_file_is_a_message(tmp_path):
    with pytest.raises(TipoffError, match="Cannot read"):
        read_catalogue(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("file", "size", "first"),
    [
        ("movielens-small/movies.csv", 9742, ("1", "Toy Story (1995)")),
        ("movietweetings/movies.dat", 10506, ("0002844", "Fantômas")),
        ("goodbooks/books.csv", 10000, ("1", "The Hunger Games (The")),
    ],
)
def test_public_catalogues_work_as_they_are(file, size, first):
    path = DATA / file
    if not path.exists():
        pytest.skip(f"{file} is not beside the checkout")
    catalogue = read_catalogue(path)
    assert (catalogue.size, catalogue.ids[0]) == (size, first[0])
    assert catalogue.titles[0].startswith(first[1])


@pytest.mark.parametrize(
    ("last", "ids"),
    [
        ("Total,,,19560882312306", ["b1"]),
        ("Sum,,,", ["b1"]),
        (",Total,2012,", ["b1", "Total (2012)"]),
    ],
)
def test_a_row_that_sums_up_the_table_is_no_product(saved, last, ids):
    assert (
        read_catalogue(saved(f"id,title,year,isbn\nb1,Dune,1965,9780441172719\n{last}")).ids == ids
    )


def test_a_server_that_is_commented_out_is_no_product(saved):
    listed = "##\n## Mirrors\n#http://off.example/\nhttp://a.example/\nhttp://b.example/\n"
    assert read_catalogue(saved(listed)).titles == ["http://a.example/", "http://b.example/"]
    assert read_catalogue(saved("Heat\n#Alive\n")).titles == ["Heat", "#Alive"]


def test_a_mirror_list_gives_its_servers_and_their_headings(saved):
    listed = (
        "##\n## Mirrors, of 1 May\n##\n\n## Chile\n#Server = http://off.example/$repo\n"
        "Server = http://a.example/$repo/os/$arch\n#slow at night\n\n## Peru\n"
        "  server=https://b.example/?x=1,2  # ours\nServer = http://a.example/$repo/os/$arch\n"
    )
    columns = read_catalogue(saved(listed)).columns
    urls = ["http://a.example/$repo/os/$arch", "https://b.example/?x=1,2"]
    assert columns == {"id": urls, "title": urls, "url": urls, "section": ["Chile", "Peru"]}


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("## Chile\n#Server = http://a.example/\n", "Every server .* is commented out"),
        ("Server = http://a.example/\nSever = http://b.example/\n", "line 2: .*Sever"),
    ],
)
def test_a_mirror_list_that_needs_editing_says_so(saved, listed, message):
    with pytest.raises(TipoffError, match=message):
        read_catalogue(saved(listed))
