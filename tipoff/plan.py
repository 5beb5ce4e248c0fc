"""A search's options, checked once, and where it sends word of its progress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from peer.errors import UsageError
from peer.storage.home import Home

# Most healthy servers answer in a second, and a dead one should not hold up a build for long.
PROBE_SECONDS = 10.0
# Long enough to serve a burst of jobs, and short enough that bad news does not outlive an outage.
TTL_SECONDS = 3600.0


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`tipoff.search` explains the fields."""

    home: Home
    invite: str | None = field(default=None, repr=False)
    want: int = 1
    budget: int | None = None
    deadline: float | None = None
    probe_timeout: float | None = None
    ttl: float | None = None
    lowest: bool = False
    strategy: str | None = None
    fallback_catalog: Path | None = None
    columns: Sequence[str] = ()
    # A person judges: the peer serves members meanwhile, and a failure is an error.
    patient: bool = False

    def __post_init__(self) -> None:
        for name in ("want", "budget", "deadline", "probe_timeout", "ttl"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise UsageError(f"{name} is {value}. Give a number above 0.")
        if self.lowest and self.budget is None and self.deadline is None:
            raise UsageError("Looking for the lowest cost needs an end. Add a budget or deadline.")

    def patience(self, seconds: float) -> float:
        """A wait for the swarm, cut so that most of the deadline is left for probing."""
        return seconds if self.deadline is None else min(seconds, self.deadline / 3)


class Notes:
    def __init__(self, progress: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self.progress = progress
        self.problems: list[str] = []
        self._warn = warn

    def problem(self, text: str) -> None:
        if text not in self.problems:
            self.problems.append(text)
            self._warn(text)
