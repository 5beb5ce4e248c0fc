"""What one probe yielded."""

import math
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

# "verdict": 1 or 0. "stars": up to 5. "ten": up to 10. "score": 0 to 1.
# "cost": a measurement such as latency, where less is better.
Scale = Literal["verdict", "stars", "ten", "score", "cost"]

TOP_GRADES = {"verdict": 1, "stars": 5, "ten": 10, "score": 1, "cost": math.inf}

# With the latest and a leading 1, they fill a byte.
EARLIER_VERDICTS = 6
# As `Rating.earlier`: one failure, which may be other members' word that a server was down.
AFTER_FAILURE = 0b10


class Rating(Struct, frozen=True, gc=False):
    good: bool
    grade: float
    scale: Scale = "verdict"
    imported: bool = False
    private: bool = False
    expires: float | None = None  # Unix time by this machine's clock; it is never sent.
    # A verdict that expires is a measurement, and only a measurement has these two.
    measured: float | None = None  # When, by the tracker's clock.
    earlier: int = 1  # In binary, a 1 and then the verdicts that it replaced, the latest last.

    def as_measurement(self, now: float, replacing: "Rating | None" = None) -> Self:
        earlier = self.earlier
        if replacing and replacing.measured is not None:
            earlier = replacing.verdicts
        if earlier.bit_length() > EARLIER_VERDICTS + 1:
            earlier = 1 << EARLIER_VERDICTS | earlier % (1 << EARLIER_VERDICTS)
        return replace(self, measured=now, earlier=earlier)

    @property
    def is_valid(self) -> bool:
        """One that is not cannot be ranked or put on a shelf."""
        fits = 1 <= self.earlier < 2 << EARLIER_VERDICTS
        return fits and 0 <= self.grade <= TOP_GRADES[self.scale]

    @property
    def verdicts(self) -> int:
        """Like `earlier`, with this one too."""
        return self.earlier << 1 | self.good

    @property
    def cost(self) -> float | None:
        return self.grade if self.scale == "cost" else None

    @property
    def merit(self) -> float:
        """The grade from 0 to 1, so that grades on different scales can be compared."""
        match self.scale:
            case "verdict":
                return 0.8 if self.good else 0.3  # A plain "good" is worth four stars.
            case "stars":
                return self.grade / 5
            case "ten":
                return self.grade / 10
            case "score":
                return self.grade
            case "cost":
                return 1 / (1 + self.grade)


GOOD = Rating(good=True, grade=1)
BAD = Rating(good=False, grade=0)
