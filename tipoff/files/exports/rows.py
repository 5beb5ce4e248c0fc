"""What is kept of an export: rows, with their grades read as people write them.

Only a row of Tipoff's own export has a note. No other service's reviews or notes are read.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple, Self, cast, get_args

from msgspec import Struct
from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.rating import GOOD, Rating, Scale
from peer.storage.state import Mark
from tipoff.files.exports.spelling import folded, goodreads_id, imdb_id, isbn_13
from tipoff.files.tables import derived_id, limits, number, quoted, year_in
from tipoff.text import CONTROLS

Kind = Literal["", "book", "film", "series", "episode"]
# All that a member may tell the tracker of a product. Any other cell, such as a URL, could end
# up in a probe command.
DESCRIPTIVE = (
    *("title", "year", "author", "isbn", "imdb"),
    *("goodreads", "original_title", "kind", "genres"),
)

SCALE_OPTION = 'under "Bare numbers" on the page, or with --scale'

_GOOD = ("good", "yes", "y", "true", "like", "liked", "👍")
_BAD = ("bad", "no", "n", "false", "dislike", "disliked", "👎")
_OUT_OF = re.compile(r"([\d.,]+) ?(?:(?:/|of|out of) ?(5|10)(?: stars)?|stars?|[*★])")
_GLYPHS = re.compile(r"([★⭐*]*)(½?)☆*")
_TOP = {"verdict": 1, "stars": 5, "ten": 10}
# Four stars, or eight out of ten.
_GOOD_SHARE = 0.8
# When fewer grades than this are above 5, they may as well be slips among stars.
_STRAY_SHARE = 0.1


class Row(Struct, frozen=True, omit_defaults=True):
    rating: Rating
    title: str = ""
    year: int | None = None
    author: str = ""
    original_title: str = ""
    id: str = ""  # In the catalogue. It equals the title where a cell could be either.
    imdb: str = ""  # As tt0114709.
    isbn: str = ""  # Thirteen digits.
    goodreads: str = ""
    kind: Kind = ""
    genres: str = ""
    mark: Mark | None = None  # With one, `rating` means nothing.
    distinct: bool = False  # It is known to be another work than any that it only resembles.
    note: str = ""

    @property
    def key(self) -> str:
        """Names the product and not the grade, so a later import replaces an earlier one."""
        if self.mark:
            return f"marked {replace(self, mark=None).key}"
        work = f"{' '.join(self.title.casefold().split())}|{self.year or ''}|{folded(self.author)}"
        if self.id:  # Another swarm may use the same id for another work.
            return f"id:{self.id}|{work}"
        for service in ("imdb", "goodreads", "isbn"):
            if code := getattr(self, service):
                return f"{service}:{code}"
        return f"title:{work}"

    def derived_ids(self) -> list[str]:
        """Its id in a club, and then those that it may have got when less was known of it."""
        facts = product((str(self.year or ""), ""), (self.author, ""), (self.imdb, ""))
        return [derived_id(self.title, *each) for each in facts]

    def proposal(self) -> dict[str, str]:
        """What the tracker needs to add this product. It omits the grade."""
        cells = {name: str(getattr(self, name) or "") for name in DESCRIPTIVE}
        cells["distinct"] = "yes" * self.distinct
        cells["id"] = self.id if self.id and self.id in self.derived_ids() else ""
        return {name: cell for name, cell in cells.items() if cell}

    @classmethod
    def of_proposal(cls, cells: Mapping[str, str]) -> Self:
        """The cells are a member's, so each is cut down to what its column can mean."""

        def text(name: str) -> str:
            return " ".join(CONTROLS.sub(" ", cells.get(name, "")[: limits.TITLE_CHARS]).split())

        return cls(
            GOOD,
            text("title"),
            year_in(text("year")),
            text("author"),
            text("original_title"),
            imdb=imdb_id(text("imdb")),
            isbn=isbn_13(text("isbn")),
            goodreads=goodreads_id(text("goodreads")),
            kind=cast(Kind, text("kind")) if text("kind") in get_args(Kind) else "",
            genres=text("genres"),
            distinct=bool(text("distinct")),
        )


class OddRow(Struct, frozen=True):
    line: int
    reason: str


class Export(Struct, frozen=True):
    source: str
    rows: list[Row]  # One for each key, the latest last.
    unrated: int
    odd: list[OddRow]
    marked: list[Row] = []  # Seen without a grade, or wanted.


class ParsedGrade(NamedTuple):
    value: float
    scale: Scale | None  # None for a bare number.


def grade_in(text: str) -> ParsedGrade | None:
    text = " ".join(text.lower().replace("\ufe0f", "").split())
    if (value := number(text)) is not None:
        return ParsedGrade(value, None)
    if text in _GOOD or text in _BAD:
        return ParsedGrade(float(text in _GOOD), "verdict")
    if (found := _OUT_OF.fullmatch(text)) and (value := number(found[1])) is not None:
        return ParsedGrade(value, "ten" if found[2] == "10" else "stars")
    if (found := _GLYPHS.fullmatch(text)) and (found[1] or found[2]):
        return ParsedGrade(len(found[1]) + len(found[2]) / 2, "stars")
    return None


def top_of(scale: Scale) -> int:
    if scale not in _TOP:
        raise UsageError(f"There is no scale {quoted(scale)}. Use --scale stars, ten or verdict.")
    return _TOP[scale]


def rating_of(
    value: float, scale: Scale, good_share: float | None = None, *, imported: bool = False
) -> Rating | None:
    """None when the value is not on the scale."""
    if scale == "verdict":
        return Rating(value == 1, value, imported=imported) if value in (0, 1) else None
    if not 0 <= value <= (top := top_of(scale)):
        return None
    good = value / top >= (_GOOD_SHARE if good_share is None else good_share)
    return Rating(good, value, scale, imported)


def parse_grade(text: str) -> Rating:
    """A bare number is stars. 8 is refused, or the same person's 4 would be taken for good."""
    grade = grade_in(text)
    if grade is not None and (rating := rating_of(grade.value, grade.scale or "stars")):
        return rating
    raise UsageError(
        f"{quoted(text)} is not a grade. Give stars up to 5 (4 or 4.5), a grade out of ten (8/10), "
        "good or bad."
    )


def scale_of(values: Sequence[float], name: str) -> Scale:
    """The scale of a column's bare numbers, where they are unambiguous."""
    plausible = [value for value in values if 0 <= value <= 10]
    high = sum(value > 5 for value in plausible)
    if not values:
        return "stars"
    if len(values) - len(plausible) > max(1, _STRAY_SHARE * len(values)) or not plausible:
        raise TipoffError(
            f"{name} has grades from {min(values):g} to {max(values):g}, which fit no known scale. "
            f"Convert them to stars or to grades out of ten, and say which {SCALE_OPTION}."
        )
    if max(plausible) <= 1:
        problem = "no grade above 1, which could mean good or one star"
    elif 0 < high < _STRAY_SHARE * len(plausible):
        problem = f"only {high} of {len(plausible)} grades above 5, so its scale is unclear"
    else:
        return "ten" if high else "stars"
    raise TipoffError(f"{name} has {problem}. Say which {SCALE_OPTION} stars, ten or verdict.")
