"""One row for each finished run, and the journal that lets an experiment resume."""

import csv
import inspect
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

import bootstrap
import peer
from peer.strategies import load_strategy
from tipoff import lab
from tipoff.lab.attacks import load_attack
from tipoff.lab.grid.file import text_of
from tipoff.lab.liars import parts_of
from tipoff.lab.parameters import split_settings
from tipoff.lab.sim.lists import ListReport
from tipoff.lab.sim.report import Report
from tipoff.lab.worlds import Scenario

Row = dict[str, Any]

SEARCH_MEASURES = (
    *("satisfied", "mean_probes", "median_probes", "max_probes", "mean_seconds", "asks"),
    *("answers", "asks_per_probe", "messages", "bytes", "solo", "bound", "seconds"),
)
LIST_MEASURES = ("precision", "ndcg", "junk", "coverage", "filled")
ROUNDS = ("half", "tail", "everyone")
MEASURES = (
    *(*SEARCH_MEASURES, "rejected", *LIST_MEASURES),
    *(f"{span}_{figure}" for span in ROUNDS for figure in ("rounds", "bound")),
)


@dataclass(frozen=True)
class Case:
    labels: Mapping[str, str]
    scenario: Scenario
    runs: int | None = None  # By default, as many as `tipoff simulate` makes.
    live: bool = False
    pace: float = 0
    traced: bool = False

    @cached_property
    def code(self) -> str:
        """A digest of Tipoff's source, this case's plug-ins and its data files."""
        scenario = self.scenario
        files = [scenario.ratings, scenario.catalog, scenario.network.latency]
        for name in (scenario.strategy, *parts_of(scenario.attack)):
            if ":" in (plug_in := split_settings(name)[0]):
                load = load_strategy if name == scenario.strategy else load_attack
                files.append(inspect.getsourcefile(load(plug_in)))
        digests = [_digest_of(Path(it)) for it in files if isinstance(it, str)]
        return sha256(b"".join([_source_digest(), *digests])).hexdigest()[:12]

    def key(self, run: int) -> str:
        """Runs with the same key are the same run, so one that is in the journal is not redone."""
        settings = self.scenario, self.live, self.pace, self.traced, self.code, run
        return sha256(msgspec.json.encode(settings)).hexdigest()[:16]

    def parameters(self, run: int) -> Row:
        scenario, network = self.scenario, self.scenario.network
        row = dict.fromkeys(self.labels) | structs.asdict(scenario) | structs.asdict(network)
        del row["network"], row["books"]
        row |= {name: network.texts()[name] for name in ("partition", "outage")}
        row |= {"want": scenario.wanted, "live": self.live, "pace": self.pace, "run": run + 1}
        if scenario.ratings or scenario.books:
            row |= dict.fromkeys(("types", "good", "shared", "interests", "skew", "noise"))
        if not scenario.ratings:
            row |= dict.fromkeys(("good_from", "min_likes"))
        row |= {name: text for name, text in self.labels.items() if row.get(name) is None}
        return row | {"version": version("tipoff"), "code": self.code}


@cache
def _digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


@cache
def _source_digest() -> bytes:
    folders = [Path(inspect.getfile(package)).parent for package in (peer, bootstrap, lab)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return sha256(b"".join(map(_digest_of, paths))).digest()


def figures_of(report: Report | ListReport) -> Row:
    """From the report of one run."""
    row: Row = {"peers": report.honest, "liars": report.malicious, "products": report.products}
    if isinstance(report, ListReport):
        tuned = ",".join(f"{name}={value:g}" for name, value in report.tuned.items())
        return row | {name: getattr(report, name) for name in LIST_MEASURES} | {"tuned": tuned}
    row |= {name: getattr(report, name) for name in ("status", "searchers", *SEARCH_MEASURES)}
    row["rejected"] = sum(report.rejected.values())
    for name in ROUNDS if report.rounds else ():
        span = getattr(report.rounds, name)
        row |= {f"{name}_rounds": span.rounds, f"{name}_bound": span.bound}
    return row


class Journal:
    """Each run's figures are added as it ends. A line that an interruption cut short is skipped."""

    def __init__(self, path: Path) -> None:
        self.figures: dict[str, Row] = {}
        self._path = path
        path.touch()
        for line in path.read_bytes().splitlines():
            try:
                key, figures = msgspec.json.decode(line, type=tuple[str, Row])
            except ValueError:
                continue
            self.figures[key] = figures

    def add(self, key: str, figures: Row) -> None:
        self.figures[key] = figures
        with self._path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode((key, figures)))


def csv_of(rows: Sequence[Row]) -> bytes:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    lines: Iterable[Iterable[object]] = (columns, *(map(row.get, columns) for row in rows))
    csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue().encode()


def _cell(value: object) -> str:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # Or a spreadsheet would take it for a formula.
    return "" if value is None else text_of(value)
