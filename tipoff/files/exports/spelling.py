"""The ways in which one title, one author or one id of another service is spelled."""

import re
import unicodedata
from operator import mul
from typing import NamedTuple

from tipoff.files.tables import limits

_ACCENTS = re.compile(r"[\u0300-\u036f\u2019]+")
# "+" and "#" stay, or C, C++ and C# would be one book.
_PUNCTUATION = re.compile(r"[^\w+#\n]+")
_ASCII_PUNCTUATION = bytes(code for code in range(128) if _PUNCTUATION.match(chr(code)))
_ASCII_SPACED = bytes.maketrans(_ASCII_PUNCTUATION, b" " * len(_ASCII_PUNCTUATION))

_YEAR = re.compile(r"((?:18|19|20)\d\d)(?:[-\u2013]\d{0,4} ?)?")
_VOLUME = re.compile(r"(?:#|\b(?:book|vol\.?|volume) )(\d[\d.-]*)", re.IGNORECASE)
_ALIAS = re.compile(r"a\.?k\.?a\.? ", re.IGNORECASE)
_ARTICLES = frozenset(
    ("the", "a", "an", "le", "la", "les", "l'", "un", "une", "el", "los", "las", "una", "il")
) | {"i", "lo", "der", "die", "das", "ein", "de", "den", "det", "het", "en", "o", "os", "as"}
# A subtitle that describes the book. Others, as in "Dune: Messiah", may name another book.
_BLURB = re.compile(
    r": (?:an?|how|why|what|or,?) (?!.*(?:graphic|companion|novella|\bstory$))", re.IGNORECASE
)
_BETWEEN_AUTHORS = re.compile(r"[,;/|&]| and ")
_AFTER_NAMES = frozenset(("jr", "sr", "ii", "iii", "phd", "md"))

_WRAPPING = re.compile(r"""\.0+$|[\s="'\u2010-\u2015-]""")
_IMDB = re.compile(r"(?:.*/title/)?(?:tt)?0*([1-9][0-9]{0,7})(?:/.*)?", re.IGNORECASE)
_ISBN_10 = re.compile(r"[0-9]{6,9}[0-9X]")
_ISBN_13 = re.compile(r"97[89][0-9]{10}")


class ParsedTitle(NamedTuple):
    names: list[str]  # Folded. Each is the work's title.
    aliases: list[str]  # Each may be, so it counts only when the year or the author agrees.
    year: int | None
    volume: str


def spaced(text: str) -> str:
    """Lower case, with no accents, and spaces for punctuation. Line breaks stay."""
    text = text.replace("&", " and ").replace("'", "")
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    if text.isascii():
        return text.encode().lower().translate(_ASCII_SPACED).decode()
    return _PUNCTUATION.sub(" ", text.casefold())


def folded(text: str) -> str:
    return "".join(spaced(text).split())


def parse_title(text: str) -> ParsedTitle:
    """Takes apart "Seven (a.k.a. Se7en) (1995)", "Matrix, The" and "Dune (Dune, #1)"."""
    whole = stem = text[: limits.TITLE_CHARS].strip()
    year, volume = None, ""
    others: list[str] = []
    while stem.endswith(")") and (opening := _last_bracket(stem)) > 0:
        note, stem = stem[opening + 1 : -1], stem[:opening].rstrip()
        if year is None and not others and (found := _YEAR.fullmatch(note)):
            year, whole = int(found[1]), stem
        elif not others and (found := _VOLUME.search(note)):
            volume, whole = found[1], stem
        elif found := _ALIAS.match(note):
            whole = whole if others else stem
            others.append(note[found.end() :])
        elif year:  # Beside a year, MovieLens gives the title in the film's own language.
            others.append(note)
    whole = _article_first(whole)
    names = [folded(whole) or whole]
    aliases: list[str] = []
    if stem != whole and (short := folded(stem := _article_first(stem))) not in names:
        (names if year else aliases).append(short)
    if others:
        aliases += [folded(_article_first(other)) for other in others]
    if stem[:4].lower() == "the ":
        aliases.append(folded(stem[4:]))
    if ":" in stem and (blurb := _BLURB.search(stem)):
        aliases.append(folded(stem[: blurb.start()]))
    return ParsedTitle(names, [alias for alias in aliases if alias], year, volume)


def _last_bracket(text: str) -> int:
    """Where the bracket opens that closes at the end of the text."""
    opening = text.rfind("(")
    while opening > 0 and text.count(")", opening) > text.count("(", opening):
        opening = text.rfind("(", 0, opening)
    return opening


def _article_first(title: str) -> str:
    if ", " not in title:
        return title
    head, colon, subtitle = title.partition(":")
    for part, rest in ((title, ""), (head, colon + subtitle)):
        name, comma, article = part.rpartition(", ")
        if comma and article.lower() in _ARTICLES:
            return f"{article} {name}{rest}"
    return title


def people(authors: str) -> list[tuple[str, str]]:
    """The surname and first initial of each. The initial is "" where there is none."""
    parts = (spaced(part).split() for part in _BETWEEN_AUTHORS.split(authors[: limits.TITLE_CHARS]))
    names = [name for part in parts if (name := [w for w in part if w not in _AFTER_NAMES])]
    if len(names) == 2 and "," in authors:
        # "Le Guin, Ursula" is one person and "Homer, Robert Fagles" two, so both readings stay.
        names.append(names[1] + names[0])
    return [(name[-1], name[0][0] if len(name) > 1 else "") for name in names]


def share_a_person(ours: list[tuple[str, str]], theirs: list[tuple[str, str]]) -> bool:
    return any(
        surname == other and (initial == others or not initial or not others)
        for surname, initial in ours
        for other, others in theirs
    )


def imdb_id(cell: str) -> str:
    """In one spelling. Here and below, what is not such an id becomes the empty string."""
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
