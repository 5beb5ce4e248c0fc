"""The page: its fixed opening, its marked sections, and the Markdown that they share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.results import SECTIONS
from tipoff.lab.worlds import Scenario

OPENING = """\
# Results

`python -m benchmarks.results --data DIR` writes this page, and `--only SECTION` rewrites one part.
Most of it comes from the [experiment files](experiments.md) in `benchmarks/experiments`.
[The simulator's reference](simulator.md) defines the workloads, attacks and baselines.

| World | Source | Good |
|---|---|---|
| films | MovieLens latest-small, by GroupLens, in `DIR/movielens-small` | 4 stars or more |
| tweets | MovieTweetings, by Simon Dooms, in `DIR/movietweetings` | 8 or more of 10 |
| types | Generated: 600 users in 4 equal types, 5,000 products | 20 products a type |

A figure is the mean number of probes (products tried) per honest searcher, ± the 95% interval over
runs. It does not depend on the machine. A figure is bold if it leads every other in its row by more
than the width of the lead's interval. "Alone" is the expected cost of searching alone. Liars are
half of all members unless a row says otherwise. Padded shelves cannot affect `paper`, which asks
only for tips. The central recommenders see all ratings. They meet only `promote`, because the other
attacks tell each asker something different.
"""
MARKED = re.compile(r"^<!-- section: (\w+) -->\n", re.MULTILINE)


@dataclass(frozen=True)
class Settings:
    page: Path
    work: Path  # A folder for each experiment's runs.
    quick: bool = False  # Tiny worlds and few runs, whose figures mean nothing.
    slow_runs: int | None = None  # In place of a section's own count for the slow methods.
    jobs: int | None = None

    def image(self, name: str) -> Path:
        """Where to draw a plot. The page refers to it as `img/NAME`."""
        folder = self.page.parent / "img"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name


def films(data: Path) -> Scenario:
    return Scenario(ratings=str(data / "movielens-small" / "ratings.csv"), good_from=4)


def tweets(data: Path) -> Scenario:
    return Scenario(ratings=str(data / "movietweetings" / "ratings.dat"), good_from=8)


def write_section(page: Path, name: str, text: str) -> None:
    _, *parts = MARKED.split(page.read_text(encoding="utf-8") if page.exists() else "")
    sections = dict(zip(parts[::2], parts[1::2], strict=True)) | {name: text}
    marked = [
        f"<!-- section: {each} -->\n{sections[each].strip()}\n"
        for each in SECTIONS
        if each in sections
    ]
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text("\n".join([OPENING, *marked]), encoding="utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def paragraphs(*texts: str) -> str:
    return "\n\n".join(texts)
