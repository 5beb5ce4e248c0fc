"""What a judge is given, what it may answer, and what a search returns."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Final, Literal

from peer.errors import TipoffError


@dataclass(frozen=True)
class Product:
    """A row of the catalogue. `product["url"]` is one of its cells."""

    columns: Mapping[str, str]
    why: str = ""  # Why it was chosen for a probe.
    cost: float | None = None  # What the judge measured, once it has been found good.

    @property
    def id(self) -> str:
        return self.columns["id"]

    @property
    def title(self) -> str:
        return self.columns["title"]

    def __getitem__(self, column: str) -> str:
        return self.columns[column]


@dataclass(frozen=True)
class Verdict:
    """For a judge that has more to say than True or False."""

    good: bool
    cost: float | None = None  # Such as latency. Less is better.
    stars: float | None = None  # From 0 to 5.
    detail: str = ""  # Why it was bad. It stays on this machine.
    private: bool = False  # No member learns of it.


class Pass(Enum):
    SKIP = "skip"  # No verdict on this product, and no probe counted.
    QUIT = "quit"


SKIP: Final = Pass.SKIP
QUIT: Final = Pass.QUIT

Judge = Callable[[Product], bool | Verdict | Pass | Awaitable[bool | Verdict | Pass]]
Ending = Literal["satisfied", "budget", "deadline", "exhausted", "quit"]


class NothingFound(TipoffError):
    """A search ended with no good product."""


@dataclass(frozen=True)
class Result:
    found: tuple[Product, ...]  # Each was judged good during this search. Lowest cost first.
    end: Ending
    summary: str  # How it ended, in one line.
    probes: int
    asks: int
    answers: int
    problems: tuple[str, ...]  # What went wrong on the way, such as a tracker that was down.

    @property
    def satisfied(self) -> bool:
        return self.end == "satisfied"

    @property
    def best(self) -> Product:
        """Raises `NothingFound`, saying why, if there is none."""
        if not self.found:
            raise NothingFound(self.summary)
        return self.found[0]
