import struct
import tracemalloc
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from peer.errors import TipoffError
from tests.tipoff.files.tables.workbooks import sheet, workbook, zipped
from tipoff.files.exports import Matcher, read_export
from tipoff.files.tables import limits, read_catalogue, read_file
from tipoff.lab.worlds import read_ratings

ZEROS = b"0" * 2**23
FAR_CELL = '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
LONG_STRING = f"<sst><si><t>{'x' * 100_000}</t></si></sst>"


def understated(data):
    """The directory claims that the only member unpacks to 100 bytes."""
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", 100) + data[at + 4 :]


BOMBS = {
    "zip": (lambda: zipped({"ratings.csv": ZEROS}), "unpacks to more"),
    "zip that lies": (lambda: understated(zipped({"ratings.csv": ZEROS})), "damaged"),
    "bzip2": (lambda: understated(zipped({"a.csv": ZEROS[:999]}, zipfile.ZIP_BZIP2)), "damaged"),
    "many members": (lambda: b"PK\x03\x04" + b"PK\x01\x02" * 10_001, "more than 10,000 files"),
    "xlsx": (lambda: workbook(ZEROS.decode()), "unpacks to more"),
    "far cell": (lambda: workbook(FAR_CELL), "spans more than"),
    "one string used often": (
        lambda: workbook('<row><c t="s"><v>0</v></c></row>' * 1000, strings=LONG_STRING),
        "characters",
    ),
    "strings promised": (lambda: workbook("", strings='<sst uniqueCount="9999999999"/>'), "spans"),
    "entities": (lambda: workbook("", strings='<!DOCTYPE a [<!ENTITY b "c">]><sst/>'), "readable"),
    "deep": (lambda: workbook("<a>" * 100 + "</a>" * 100), "readable"),
    "open quotes": (lambda: b"title,grade\n" + b'a","\n' * 500, "never closed"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_before_it_is_unpacked(kind):
    make, message = BOMBS[kind]
    data = make()
    read_export(workbook(sheet([["Dune", 4]])), "loads the libraries")
    read_export(b"Dune,4", "loads the libraries")
    tracemalloc.start()
    try:
        with pytest.raises(TipoffError, match=message):
            read_export(data, "bomb")
        assert tracemalloc.get_traced_memory()[1] < len(ZEROS) / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["EXPORT_BYTES", "EXPORT_ROWS", "LINES", "LINE_CHARS"])
def test_each_limit_is_enforced(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(TipoffError, match=r"(larger|more) than"):
        read_export(b"Dune,4\n" * 6, "history")


def test_a_file_past_the_limit_is_not_read(saved):
    assert read_file(saved("12345"), most=5) == b"12345"
    with pytest.raises(TipoffError, match="larger than"):
        read_file(saved("123456"), most=5)


PIECES = [
    *',,,;\t\n\n\n\r"|() ',
    *["::", "id", "title", "grade", "scale", "good", "user", "year", "const", "isbn", "author"],
    *["4", "1.0", "8/10", "1984", "-1", "²", "★", "é", "Dune", "# ", "http://a", "sep=;", "stars"],
]
ARCHIVES = [workbook(sheet([["id", "grade"], [1, 4]])), zipped({"ratings.csv": "Dune,4"})]


@st.composite
def damaged_archives(draw):
    data = bytearray(draw(st.sampled_from(ARCHIVES)))
    for _ in range(draw(st.integers(1, 3))):
        data[draw(st.integers(4, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


FILES = st.one_of(
    st.binary(),
    st.lists(st.sampled_from(PIECES), max_size=40).map(lambda parts: "".join(parts).encode()),
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4), max_size=5).map(
        lambda rows: "\n".join(map(",".join, rows)).encode()
    ),
    damaged_archives(),
)


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(FILES)
def test_no_bytes_crash_a_reader(saved, data):
    path = saved(data)
    rows = []
    with suppress(TipoffError):
        rows = read_export(data, "history").rows
    with suppress(TipoffError):
        assert all(user and product for user, product, _ in read_ratings(path))
    with suppress(TipoffError):
        catalogue = read_catalogue(path)
        assert all(len(cells) == len(catalogue.index) for cells in catalogue.columns.values())
        matcher = Matcher(catalogue)
        matcher.match_all(rows)
        matcher.resolve(data.decode(errors="ignore")[:9])
