"""What a member who has chosen a name shows beyond its shelf, and the text that it may write."""

from collections.abc import Mapping
from enum import IntEnum
from unicodedata import category

from msgspec import Struct

from peer.rating import Rating

# Four and a half stars, or nine of ten.
LOVED_FROM = 0.9
# Half marks. A plain "bad" is less.
DISLIKED_UP_TO = 0.5
# Emoji and several scripts need these, and they can neither drive a terminal nor reorder a line.
JOINERS = "\u200c\u200d"


class Opinion(IntEnum):
    """As much of a grade as a profile shows. The numbers are on the wire."""

    SEEN = 0  # With no grade.
    DISLIKED = 1
    SO_SO = 2
    LIKED = 3
    LOVED = 4

    @staticmethod
    def of(rating: Rating) -> "Opinion":
        if rating.scale == "cost":  # A measurement has no marks to be half of.
            return Opinion.LIKED if rating.good else Opinion.DISLIKED
        if rating.good:
            return Opinion.LOVED if rating.merit >= LOVED_FROM else Opinion.LIKED
        return Opinion.DISLIKED if rating.merit <= DISLIKED_UP_TO else Opinion.SO_SO

    @property
    def good(self) -> bool:
        return self >= Opinion.LIKED


class Profile(Struct, frozen=True):
    """By product. Its author has both latest first, so that a limit leaves out the oldest."""

    opinions: Mapping[int, Opinion] = {}
    notes: Mapping[int, str] = {}


def one_line(text: str) -> str:
    """Without whatever could drive a terminal, reorder a line or fail to be encoded."""
    hidden = "Cc", "Cf", "Cs"
    kept = (it for it in text if it.isspace() or it in JOINERS or category(it) not in hidden)
    return " ".join("".join(kept).split())
