"""The ways in which one title, one author or one id of another service is spelled."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from itertools import starmap
from operator import mul
from typing import NamedTuple

from rapidfuzz.distance import OSA

from tipoff.files.tables import limits

_ACCENTS = re.compile(r"[\u0300-\u036f\u2019]+")
# "+" and "#" stay, or C, C++ and C# would be one book.
_PUNCTUATION = re.compile(r"[^\w+#\n]+")
_ASCII_PUNCTUATION = bytes(code for code in range(128) if _PUNCTUATION.match(chr(code)))
_ASCII_SPACED = bytes.maketrans(_ASCII_PUNCTUATION, b" " * len(_ASCII_PUNCTUATION))

# Letters that have no accent to drop.
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "þ": "th"})

_YEAR = re.compile(r"((?:18|19|20)\d\d)(?:[-\u2013]\d{0,4} ?)?")
_VOLUME = re.compile(r"(?:#|\b(?:book|vol\.?|volume) )(\d[\d.-]*)", re.IGNORECASE)
_PIECE = re.compile(r"\bpart \d+", re.IGNORECASE)
_ADAPTED = re.compile(r"graphic|manga|abridged|readers", re.IGNORECASE)
_ALIAS = re.compile(r"a\.?k\.?a\.? ", re.IGNORECASE)
_ARTICLES = frozenset(
    ("the", "a", "an", "le", "la", "les", "l'", "un", "une", "el", "los", "las", "una", "il")
) | {"i", "lo", "der", "die", "das", "ein", "de", "den", "det", "het", "en", "o", "os", "as"}
_LAST_ARTICLE = re.compile(r"(?:^|(?<=\())(?!a\.k\.a)([^()]{1,200}?), (\w{1,3}'?)(?=$|[:)]| \()")

_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii"
_SPELLED = "one two three four five six seven eight nine ten eleven twelve thirteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
# Words that one source spells out and another does not, and the form in which they are compared.
SHORT_FORMS = {
    **{word: str(n) for words in (_ROMAN, _SPELLED) for n, word in enumerate(words.split(), 1)},
    **{word: str(10 * n) for n, word in enumerate(_TENS.split(), 2)},
    "doctor": "dr",
    "drive": "dr",
    "mister": "mr",
    "saint": "st",
    "street": "st",
    "versus": "vs",
    "brothers": "bros",
    "volume": "vol",
    "pt": "part",
}
_BEFORE_NUMBERS = frozenset(("part", "episode", "vol", "chapter"))
_SPECIAL_WORDS = _BEFORE_NUMBERS.union(SHORT_FORMS)
_MINOR_WORDS = frozenset(("the", "a", "an", "and", "in", "on", "at", "of", "presents"))

# Letters in a title that two unrelated works hardly ever share.
LONG_TITLE = 14

_SUBTITLE = re.compile(r": | [-\u2013\u2014] |[,;] or,? ", re.IGNORECASE)
_IN_3D = re.compile(r"(.+?)(?: in)? 3-?D")
_CREDIT = re.compile(r"(?!The )(?:[\w.]+ ){1,3}[A-Z]\w+(?:['\u2019]s|s['\u2019]) (?=[A-Z])")
# A subtitle that describes the work. Others, as in "Dune: Messiah", may name another one.
_BLURB = re.compile(r"(?:an?|how|why|what|or|the story of|the movie$|episode)\b", re.IGNORECASE)
_SPIN_OFF = re.compile(
    r"\b(?:graphic|companion|novella|prequel|sequel|making|behind|workbook|cookbook|manga|"
    r"screenplay|illustrated|summary|trilogy|box(?:ed)? ?set|book \w+$|vol\b|part \w+$)",
    re.IGNORECASE,
)
_BETWEEN_AUTHORS = re.compile(r"[,;/|&]| and ")
_AFTER_NAMES = frozenset(("jr", "sr", "ii", "iii", "phd", "md"))

_WRAPPING = re.compile(r"""\.0+$|[\s="'\u2010-\u2015-]""")
_EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+?(\d\d?)")
_GROUPED = re.compile(r"(\d{1,3}(?:[,.]\d{3})+|\d+)(?:[.,]00?)?")
_IMDB = re.compile(r"(?:.*/title/)?(?:tt)?0*([1-9][0-9]{0,7})(?:/.*)?", re.IGNORECASE)
_ISBN_10 = re.compile(r"[0-9]{6,9}[0-9X]")
_ISBN_13 = re.compile(r"97[89][0-9]{10}")


class ParsedTitle(NamedTuple):
    """Each name, alias and part is a key: its words in their short forms, with no spaces."""

    names: list[str]  # Each is the work's title.
    aliases: list[str]  # Each may be, so it counts only when the year or the author agrees.
    spellings: list[str]  # The names and aliases, with their spaces.
    stem: str  # As it was written, without notes in brackets.
    year: int | None
    volume: str
    series: str


def spaced(text: str) -> str:
    """Lower case, with no accents, and spaces for punctuation. Line breaks stay."""
    text = text.replace("&", " and ").replace("'", "")
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    if text.isascii():
        return text.encode().lower().translate(_ASCII_SPACED).decode()
    return _PUNCTUATION.sub(" ", text.casefold().translate(_LIGATURES))


def folded(text: str) -> str:
    return "".join(spaced(text).split())


def short_words(text: str) -> list[str]:
    """So that "Rocky Part II" and "Rocky 2" are the same words."""
    words = spaced(text).split()
    if len(words) == 1 or _SPECIAL_WORDS.isdisjoint(words):  # "Nine" is not "9".
        return words
    short: list[str] = []
    for word in words:
        # The letters in "X-Men" and "A.I." are no numbers.
        is_letter = len(word) == 1 and (not short or len(short[-1]) == 1)
        word = word if is_letter else SHORT_FORMS.get(word, word)
        if word.isdecimal() and len(short) > 1 and short[-1] in _BEFORE_NUMBERS:
            short.pop()
        short.append(word)
    return short


def key_of(text: str) -> str:
    return "".join(short_words(text))


def parse_title(text: str, original: str = "") -> ParsedTitle:
    """Takes apart "Seven (a.k.a. Se7en) (1995)", "Matrix, The" and "Dune (Dune, #1)"."""
    whole = stem = text[: limits.TITLE_CHARS].strip()
    year, volume, series = None, "", ""
    others: list[str] = []
    while stem.endswith(")") and (opening := _last_bracket(stem)) > 0:
        note, stem = stem[opening + 1 : -1], stem[:opening].rstrip()
        if year is None and not others and (found := _YEAR.fullmatch(note)):
            year, whole = int(found[1]), stem
        elif not others and (found := _VOLUME.search(note)):
            volume, series, whole = found[1], key_of(note[: found.start()]), stem
            if piece := _PIECE.search(note, found.end()):
                whole = stem = f"{stem} {piece[0]}"
        elif found := _ALIAS.match(note):
            whole = whole if others else stem
            others.append(note[found.end() :])
        elif _ADAPTED.search(note):
            stem = f"{stem} ({note})"
            break
        elif year:  # Beside a year, MovieLens gives the title in the film's own language.
            others.append(note)
    titles = [whole]
    if stem != whole:
        (titles if year else others).append(stem)
    if original.strip() and original != text:
        others.append(original[: limits.TITLE_CHARS].strip())
    spellings = [" ".join(short_words(article_first(each))) for each in titles + others]
    keys = [each.replace(" ", "") for each in spellings]
    names = [key or whole for key in keys[: len(titles)]]
    aliases = [key for key in keys[len(titles) :] if key]
    if aliases and ": " in stem and " " not in (last := stem.rpartition(": ")[2]):
        aliases = [key for key in aliases if key != key_of(last)]  # That is only a shortening.
    return ParsedTitle(names, aliases, spellings, article_first(stem), year, volume, series)


class Shortening(IntEnum):
    """How likely a shorter form of a title is to name the same work."""

    DOUBTFUL = 0  # "Kung Fu Panda" for "Kung Fu Panda: Secrets of the Furious Five".
    LIKELY = 1  # "Life of Brian" for "Monty Python's Life of Brian".
    SAFE = 2  # "Sapiens" for "Sapiens: A Brief History of Humankind".


def shortenings(stem: str) -> dict[str, Shortening]:
    """The keys of what else a title may be called."""
    found = {}
    if stem[:4].lower() == "the ":
        # "Gift" and "The Gift" are two films of one year.
        found[key_of(stem[4:])] = _likely_if(stem.count(" ") > 2)
    if stem.replace(" ", "").isalpha():  # Most titles, which then need no pattern.
        return found
    if flat := _IN_3D.fullmatch(stem):
        found[key_of(flat[1])] = Shortening.LIKELY
    if credit := _CREDIT.match(stem):
        rest = stem[credit.end() :]
        found[key_of(rest)] = _likely_if(" " in rest or len(rest) > 7)
    if len(pieces := _SUBTITLE.split(stem)) == 1:
        return found
    head, tail, subtitle = short_words(pieces[0]), short_words(pieces[-1]), " ".join(pieces[1:])
    numbered = any(word[-1].isdecimal() for word in head[-1:])
    if _SPIN_OFF.search(subtitle):
        sure = Shortening.DOUBTFUL
    elif _BLURB.match(subtitle):
        sure = Shortening.SAFE
    else:
        is_brief = subtitle.lower().startswith("the ") and len(head) + len(tail) <= 4
        is_long = len(pieces[0].replace(" ", "")) >= LONG_TITLE
        sure = _likely_if(numbered or ":" not in stem or is_brief or is_long)
    found["".join(head)] = sure
    in_series = len(pieces) > 2 or len(head) > 2
    distinctive = len(major_words(tail)) > 2 - in_series and not _BLURB.match(pieces[-1])
    found["".join(tail)] = _likely_if(distinctive)
    found["".join(tail + head)] = Shortening.LIKELY
    if numbered and len(head) > 1:  # "Ice Age 2: The Meltdown" is "Ice Age: The Meltdown".
        found["".join(head[:-1]) + key_of(subtitle)] = Shortening.LIKELY
    found.pop("", None)
    return found


def _likely_if(condition: bool) -> Shortening:
    return Shortening.LIKELY if condition else Shortening.DOUBTFUL


def subtitle_words(stem: str) -> list[str]:
    """None if it marks a work that was made from another."""
    subtitle = " ".join(_SUBTITLE.split(stem)[1:])
    return [] if _SPIN_OFF.search(subtitle) else subtitle.lower().split()


def major_words(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in _MINOR_WORDS]


def numbers_in(spelling: str) -> list[str]:
    return [word for word in spelling.split() if word.isdecimal()]


def is_respelling(ours: str, theirs: str) -> bool:
    """Whether two spellings differ only by minor words, or by slips in long words."""
    mine, others = major_words(ours.split()), major_words(theirs.split())
    if len(mine) != len(others):
        return False
    slips = [pair for pair in zip(mine, others, strict=True) if pair[0] != pair[1]]
    if not slips:
        return len(mine) > 2
    return (
        (len(mine) > 1 or len(ours) >= LONG_TITLE)
        and len(slips) <= 2
        and all(starmap(is_slip, slips))
    )


def is_abridged(ours: str, theirs: str) -> bool:
    """Whether one is the other less a few words, and is still too long to be a coincidence."""
    shorter, longer = sorted((major_words(ours.split()), major_words(theirs.split())), key=len)
    words = iter(longer)
    return (
        len(shorter) > 2
        and 2 * len(shorter) > len(longer)
        and shorter[-1] == longer[-1]  # A word at the end often marks a sequel or a parody.
        and len("".join(shorter)) >= LONG_TITLE
        and all(word in words for word in shorter)
        and numbers_in(ours) == numbers_in(theirs)
        and not _SPIN_OFF.search(" ".join(longer))
    )


def is_slip(ours: str, theirs: str) -> bool:
    """A plural is no slip, as "Aliens" shows, and neither is "Woman" for "Women"."""
    shorter, longer = sorted((ours, theirs), key=len)
    if len(longer) < 6 or longer == f"{shorter}s" or not (ours + theirs).isalpha():
        return False
    return ours[0] == theirs[0] and OSA.distance(ours, theirs) <= 1 + (len(longer) > 9)


def readable(title: str) -> str:
    """Turns "Matrix, The (1999)" into "The Matrix (1999)", for showing."""

    def moved(found: re.Match[str]) -> str:
        name, article = found.groups()
        if article.lower() not in _ARTICLES or not article.istitle():
            return found[0]
        return article + " " * (article[-1] != "'") + name

    return _LAST_ARTICLE.sub(moved, title) if ", " in title[: limits.TITLE_CHARS] else title


def _last_bracket(text: str) -> int:
    """Where the bracket opens that closes at the end of the text."""
    opening = text.rfind("(")
    while opening > 0 and text.count(")", opening) > text.count("(", opening):
        opening = text.rfind("(", 0, opening)
    return opening


def article_first(title: str) -> str:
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
        (surname == other or is_slip(surname, other))
        and (initial == others or not initial or not others)
        for surname, initial in ours
        for other, others in theirs
    )


def imdb_id(cell: str) -> str:
    """In one spelling. Here and below, what is not such an id becomes the empty string."""
    found = _IMDB.fullmatch(_WRAPPING.sub("", _in_digits(cell)))
    return f"tt{found[1]:0>7}" if found else ""


def goodreads_id(cell: str) -> str:
    digits = _WRAPPING.sub("", _in_digits(cell)).lstrip("0")
    return digits if digits.isdecimal() else ""


def isbn_13(cell: str) -> str:
    """Restores zeros that a spreadsheet dropped. One that it rounded is past saving."""
    code = _WRAPPING.sub("", _in_digits(cell)).upper()
    if _ISBN_13.fullmatch(code):
        return code if code == _checked(code[:12]) and not code.endswith("00000") else ""
    if not _ISBN_10.fullmatch(code):
        return ""
    stem = code[:-1].zfill(9)
    check = sum(map(mul, map(int, stem), range(1, 10))) % 11
    return _checked("978" + stem) if code[-1] == "0123456789X"[check] and int(stem) else ""


def _in_digits(cell: str) -> str:
    """A spreadsheet writes a long number as 9.780441172719E+12, or as 9,780,441,172,719."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell)
    if (found := _EXPONENT.fullmatch(cell.strip())) and len(found[2]) == int(found[3]):
        return found[1] + found[2]
    grouped = _GROUPED.fullmatch(cell.strip())
    return "".join(filter(str.isdecimal, grouped[1])) if grouped else cell


def _checked(stem: str) -> str:
    return stem + str(-(sum(map(int, stem[::2])) + 3 * sum(map(int, stem[1::2]))) % 10)
