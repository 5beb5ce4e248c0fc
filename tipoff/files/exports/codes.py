"""The ids of other services, each in one spelling. What is not such an id becomes ""."""

import re
from operator import mul

_WRAPPING = re.compile(r"""\.0+$|[\s="'\u2010-\u2015-]""")
_IMDB = re.compile(r"(?:.*/title/)?(?:tt)?0*([1-9][0-9]{0,7})(?:/.*)?", re.IGNORECASE)
_ISBN_10 = re.compile(r"[0-9]{6,9}[0-9X]")
_ISBN_13 = re.compile(r"97[89][0-9]{10}")


def imdb_id(cell: str) -> str:
    found = _IMDB.fullmatch(_WRAPPING.sub("", cell))
    return f"tt{found[1]:0>7}" if found else ""


def goodreads_id(cell: str) -> str:
    digits = _WRAPPING.sub("", cell).lstrip("0")
    return digits if digits.isdecimal() else ""


def isbn_13(cell: str) -> str:
    """Restores zeros that a spreadsheet dropped. One that it rounded is past saving."""
    code = _WRAPPING.sub("", cell).upper()
    if _ISBN_13.fullmatch(code):
        return code if code == _checked(code[:12]) and not code.endswith("00000") else ""
    if not _ISBN_10.fullmatch(code):
        return ""
    stem = code[:-1].zfill(9)
    check = sum(map(mul, map(int, stem), range(1, 10))) % 11
    return _checked("978" + stem) if code[-1] == "0123456789X"[check] and int(stem) else ""


def _checked(stem: str) -> str:
    return stem + str(-(sum(map(int, stem[::2])) + 3 * sum(map(int, stem[1::2]))) % 10)
