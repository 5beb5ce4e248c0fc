"""Network conditions: how they are written, and which member they touch at what time.

Nothing here has a socket or a clock, so the simulator and a live cluster share it. A member is
named by its *place*: honest user N has place N, and liar N has place -1 - N.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from peer.errors import UsageError

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
OFF = ("0", "none", "off")
# Every wait of a peer's is shorter than this, so more would change nothing.
LONGEST_DELAY = 10
SHORTEST_CHURN = 0.1  # A live cluster looks at the clock this often.
MATRIX_BYTES = 256 * 2**20
BLOCK = 10  # A share of the members is exact in each run of this many places.


class Window(NamedTuple):
    """Seconds from the start of a search."""

    start: float
    end: float


class Conditions(Struct, frozen=True, kw_only=True):
    """Each field is the option of the same name, and times are in seconds."""

    latency: float | str = 0  # One round-trip time, or the path of a matrix of them.
    jitter: float = 0
    loss: float = 0
    churn: float = 0
    nat: float = 0
    partition: Window | None = None
    partition_share: float = 0.5
    outage: Window | None = None

    @property
    def in_force(self) -> list[str]:
        names = [name for name in self.__struct_fields__ if getattr(self, name)]
        return [name for name in names if name != "partition_share"]

    def changed(self, texts: Mapping[str, str]) -> Self:
        """With these options, as a user would type them."""
        for name in texts.keys() - _READERS.keys():
            raise UsageError(f"There is no network condition called {name!r}.")
        values = {name: _READERS[name](name, text) for name, text in texts.items()}
        return structs.replace(self, **values)

    def texts(self) -> dict[str, str]:
        """What `changed` would make these conditions from. A matrix is named without its folder."""
        return {
            "latency": Path(it).name if isinstance(it := self.latency, str) else _time_text(it),
            "jitter": _time_text(self.jitter),
            "loss": f"{self.loss:g}",
            "churn": _time_text(self.churn),
            "nat": f"{self.nat:g}",
            "partition": "-".join(map(_time_text, self.partition or [0])),
            "partition_share": f"{self.partition_share:g}",
            "outage": "-".join(map(_time_text, self.outage or [0])),
        }

    def describe(self) -> str:
        texts = self.texts()
        texts["partition"] = f"of {self.partition_share:.0%} for {texts['partition']}"
        return ", ".join(f"{name} {texts[name]}" for name in self.in_force) or "perfect"


def duration(name: str, text: str) -> float:
    """A bare number is refused, since some would mean milliseconds by it and some seconds."""
    text = text.strip().lower()
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?(ms|s|m|h)", text)
    if text in (*OFF, "0.0"):
        return 0
    if not found:
        raise _refusal(name, text, "Give a time with its unit, such as 80ms, 30s or 2m")
    return round(float(found[1]) * UNITS[found[2]], 9)


def _time_text(seconds: float) -> str:
    return "0" if not seconds else f"{seconds * 1000:g}ms" if seconds < 1 else f"{seconds:g}s"


def _refusal(name: str, text: str, advice: str) -> UsageError:
    return UsageError(f"--{name.replace('_', '-')} is {text!r}. {advice}.")


def _delay(name: str, text: str) -> float:
    if (seconds := duration(name, text)) > LONGEST_DELAY:
        raise _refusal(name, text, f"Make it at most {LONGEST_DELAY}s")
    return seconds


def names_file(latency: str) -> bool:
    return not re.fullmatch(r"[-+\d., ]*[a-z]{0,3}|none", latency.strip().lower())


def _latency(name: str, text: str) -> float | str:
    if not names_file(text):
        return _delay(name, text)
    path = str(Path(text).absolute())  # A worker may start in another folder.
    round_trips(path)
    return path


def _churn(name: str, text: str) -> float:
    if 0 < (seconds := duration(name, text)) < SHORTEST_CHURN:
        raise _refusal(name, text, f"Make it 0, or at least {_time_text(SHORTEST_CHURN)}")
    return seconds


def _share(name: str, text: str) -> float:
    number = "0" if text.strip().lower() in OFF else text.strip()
    with suppress(ValueError):
        share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        if 0 <= share <= 1:
            return share
    raise _refusal(name, text, "Give a share from 0 to 1, such as 0.05 or 5%")


def _window(name: str, text: str) -> Window | None:
    start, dash, end = text.rpartition("-")
    with suppress(UsageError):
        window = Window(duration(name, start) if dash else 0, duration(name, end))
        if window.start < window.end or not dash:
            return window if window.end else None
    raise _refusal(name, text, "Give a length such as 20s, or a start and an end such as 10s-30s")


_READERS: Mapping[str, Callable[[str, str], Any]] = {
    "latency": _latency,
    "jitter": _delay,
    "churn": _churn,
    **dict.fromkeys(("loss", "nat", "partition_share"), _share),
    **dict.fromkeys(("partition", "outage"), _window),
}


def round_trips(path: str) -> NDArray[np.float64]:
    """Seconds, from a square of milliseconds. Where a pair has no measurement, the median."""
    try:
        status = Path(path).stat()
        if not Path(path).is_file() or status.st_size > MATRIX_BYTES:
            raise ValueError(f"it is not a file of at most {MATRIX_BYTES >> 20} MiB")
        return _read_matrix(path, status.st_mtime_ns)
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise UsageError(
            f"--latency: cannot use {path}: {why}. Give a time such as 80ms, or a file with a "
            "square of round-trip times in milliseconds and no header."
        ) from None


@lru_cache(maxsize=1)
def _read_matrix(path: str, modified: int) -> NDArray[np.float64]:
    from tipoff.files.tables.text import lines_of

    rows: list[NDArray[np.float64]] = []
    for number, line in enumerate(lines_of(Path(path).read_bytes(), path), 1):
        # Where something else separates the cells, a comma is a decimal point.
        line = line.replace('"', "").strip()
        spaced = re.search(r"[;\t]|\d +\d", line)
        if cells := line.replace(",", "." if spaced else " ").replace(";", " ").split():
            try:
                rows.append(np.array(cells, float))
            except ValueError:
                raise ValueError(f"line {number} is not all numbers") from None
    if not rows or any(len(row) != len(rows) for row in rows):
        raise ValueError(f"it has {len(rows)} rows, and not as many numbers in each")
    times = np.array(rows) / 1000
    measured = np.isfinite(times) & (times > 0)
    if not measured.any():
        raise ValueError("it has no time above 0")
    times[~measured] = np.median(times[measured])
    np.fill_diagonal(times, 0)
    return times


def liar_place(number: int) -> int:
    return -1 - number


@lru_cache(maxsize=2**16)
def is_among(share: float, place: int, *seed: object) -> bool:
    """Whether this member is in a random `share` of them all, however many more may join."""
    block, offset = divmod(place, BLOCK)
    rank = block * BLOCK + Random(repr((*seed, block))).sample(range(BLOCK), BLOCK)[offset]
    return math.floor((rank + 1) * share + 1e-9) > math.floor(rank * share + 1e-9)


class Timeline:
    """The conditions that vary during one search. `now` is seconds into it, and never goes back."""

    def __init__(self, conditions: Conditions, seed: object) -> None:
        self.conditions = conditions
        self._seed = seed
        self._since: dict[str, float] = {}
        self._spells: dict[int, tuple[int, float]] = {}  # Each member's latest, and when it ends.

    def change(self, conditions: Conditions, names: Collection[str], now: float) -> None:
        """The conditions that are named count their time from now."""
        self.conditions = conditions
        self._since |= dict.fromkeys(names, now)
        if "churn" in names:
            self._spells.clear()

    def is_away(self, place: int, now: float) -> bool:
        """Every member starts online. Its spells online and away are exponentially distributed."""
        if not (mean := self.conditions.churn):
            return False
        spell, ends = self._spells.get(place) or (-1, self._since.get("churn", 0))
        while ends <= now:
            spell += 1
            ends += mean * Random(repr((self._seed, place, spell))).expovariate(1)
        self._spells[place] = spell, ends
        return spell % 2 == 1

    def is_on(self, name: str, now: float) -> bool:
        """Whether the "partition" or the "outage" is in progress."""
        window: Window | None = getattr(self.conditions, name)
        return window is not None and window.start <= now - self._since.get(name, 0) < window.end
