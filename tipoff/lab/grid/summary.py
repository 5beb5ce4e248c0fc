"""Pools an experiment's runs over seeds and repetitions, into means with intervals and tables."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tipoff.lab.grid.cases import LIST_MEASURES, MEASURES, Case, Row
from tipoff.lab.sim.report import Interval, Lead, interval
from tipoff.text import percent, tenths

CAPTIONS = {
    "mean_probes": "Probes per searcher",
    "mean_seconds": "Seconds to satisfaction",
    "asks_per_probe": "Asks per probe",
    "messages": "Messages in a run",
    "bytes": "Bytes in a run",
    "solo": "Alone",
    "ndcg": "NDCG",
    "half_rounds": "Rounds until half are satisfied",
    "tail_rounds": "Rounds from half to all",
    "everyone_rounds": "Rounds until all are satisfied",
    **dict.fromkeys(("half_bound", "tail_bound", "everyone_bound"), "Bound"),
}
# Where a table may name a winner: whether more is better.
RANKED = {"mean_probes": False, "mean_seconds": False, "precision": True, "ndcg": True}
SHARES = ("satisfied", *LIST_MEASURES)
COUNTS = ("asks", "answers", "messages", "bytes", "rejected")


class Estimate(NamedTuple):
    mean: float
    interval: Interval | None


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]  # A winner's cell is between double asterisks.

    def markdown(self) -> str:
        rows = ([cell.replace("|", "\\|") for cell in row] for row in (self.header, *self.rows))
        first, *others = (f"| {' | '.join(row)} |" for row in rows)
        lines = "\n".join([first, "|---" * len(self.header) + "|", *others])
        return f"{self.caption}:\n\n{lines}" if self.caption else lines


@dataclass
class Pool:
    """The runs of one strategy at one point of the grid."""

    labels: dict[str, str]  # A value for each axis but the strategy.
    strategy: str
    rows: list[Row]

    def estimate(self, measure: str) -> Estimate | None:
        """A mean over searchers weighs each run by its searchers."""
        rows = [row for row in self.rows if row.get(measure) is not None]
        if not rows:
            return None
        weights = [1] * len(rows)
        if measure in ("mean_probes", "satisfied", "solo"):
            weights = [row["searchers"] for row in rows]
        elif measure == "mean_seconds":
            weights = [round(row["searchers"] * row["satisfied"]) for row in rows]
        totals = [row[measure] * weight for row, weight in zip(rows, weights, strict=True)]
        span = interval(totals, weights, 1.0 if measure in SHARES else math.inf)
        return Estimate(sum(totals) / sum(weights), span)

    @property
    def satisfied(self) -> float:
        return estimate.mean if (estimate := self.estimate("satisfied")) else 1

    def text(self, measure: str) -> str:
        if (estimate := self.estimate(measure)) is None:
            return ""
        mean, span = estimate
        text = number_text(measure, mean)
        if span and span[1] - span[0] > 1e-9 and measure != "solo" and "bound" not in measure:
            text += f" ± {number_text(measure, max(mean - span[0], span[1] - mean))}"
        # A strategy that gives up early looks cheap and quick, so say whom it left out.
        left_out = measure in ("mean_probes", "mean_seconds") and self.satisfied < 1 - 1e-9
        return f"{text} ({percent(self.satisfied)} satisfied)" if left_out else text

    def beats(self, other: "Pool", measure: str) -> bool:
        """Clearly, on the runs that both have made."""
        mine, theirs = (
            {
                (row["seed"], row["run"]): row[measure]
                for row in pool.rows
                if row.get(measure) is not None
            }
            for pool in (self, other)
        )
        shared = [run for run in mine if run in theirs]
        if not shared or self.satisfied < other.satisfied - 1e-9:
            return False
        higher, lower = (mine, theirs) if RANKED[measure] else (theirs, mine)
        return Lead.of([higher[run] for run in shared], [lower[run] for run in shared]).is_clear


class Summary:
    def __init__(self, rows: Sequence[tuple[Case, Row]], measures: Sequence[str]) -> None:
        named = dict.fromkeys(axis for case, _ in rows for axis in case.labels)
        self.axes = [axis for axis in named if axis != "strategy"]
        self.points: dict[tuple[str, ...], dict[str, Pool]] = {}
        for case, row in rows:
            labels = {axis: case.labels.get(axis, "") for axis in self.axes}
            pools = self.points.setdefault(tuple(labels.values()), {})
            strategy = case.labels.get("strategy", case.scenario.strategy)
            pools.setdefault(strategy, Pool(labels, strategy, [])).rows.append(row)
        self.pools = [pool for pools in self.points.values() for pool in pools.values()]
        self.strategies = list(dict.fromkeys(pool.strategy for pool in self.pools))
        usual = ["mean_probes", "precision", "junk"]
        if any(case.live or case.scenario.network.in_force for case, _ in rows):
            usual += ["mean_seconds", "messages", "bytes"]
        self.measures = self._measured(measures or usual)

    def rows(self) -> list[Row]:
        measures, rows = self._measured(MEASURES), []
        for pool in self.pools:
            row: Row = {**pool.labels, "strategy": pool.strategy, "runs": len(pool.rows)}
            for measure in measures:
                mean, span = pool.estimate(measure) or (None, None)
                low, high = span or (None, None)
                row |= {measure: mean, f"{measure}_low": low, f"{measure}_high": high}
            rows.append(row)
        return rows

    def tables(self) -> list[Table]:
        """With several strategies, a table for each measure. With one, a column for each."""
        if len(self.strategies) > 1:
            return [self._comparison(measure) for measure in self.measures]
        rows = [
            [*pool.labels.values(), *map(pool.text, self.measures), str(len(pool.rows))]
            for pool in self.pools
        ]
        return [Table("", [*self.axes, *map(caption_of, self.measures), "Runs"], rows)]

    def _comparison(self, measure: str) -> Table:
        extras = ["Alone"] * (measure == "mean_probes") + ["Runs"] * (measure == self.measures[0])
        rows = []
        for labels, pools in self.points.items():
            cells = {name: pool.text(measure) for name, pool in pools.items()}
            for name, pool in pools.items() if measure in RANKED and len(pools) > 1 else ():
                if all(pool.beats(other, measure) for other in pools.values() if other is not pool):
                    cells[name] = f"**{cells[name]}**"
            counts = sorted({len(pool.rows) for pool in pools.values()})
            most_run = max(pools.values(), key=lambda pool: len(pool.rows))
            extra = {"Alone": most_run.text("solo"), "Runs": " or ".join(map(str, counts))}
            if any(cells.values()):
                figures = (cells.get(name, "") for name in self.strategies)
                rows.append([*labels, *figures, *(extra[name] for name in extras)])
        return Table(caption_of(measure), [*self.axes, *self.strategies, *extras], rows)

    def _measured(self, measures: Iterable[str]) -> list[str]:
        return [it for it in measures if any(pool.estimate(it) for pool in self.pools)]


def caption_of(measure: str) -> str:
    return CAPTIONS.get(measure, measure.replace("_", " ").capitalize())


def number_text(measure: str, value: float) -> str:
    if measure in SHARES:
        return f"{value:.3f}"
    return f"{value:,.0f}" if measure in COUNTS else tenths(value)
