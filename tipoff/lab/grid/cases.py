"""An experiment's cases: how its file's axes expand into them, and the row of each run."""

import csv
import inspect
import io
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import file_digest, sha256
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

import bootstrap
import peer
from peer.errors import UsageError
from peer.strategies import load_strategy
from tipoff import lab
from tipoff.files.tables.text import lines_of
from tipoff.lab.attacks import load_attack
from tipoff.lab.liars import parts_of
from tipoff.lab.parameters import split_settings
from tipoff.lab.sim.lists import ListReport
from tipoff.lab.sim.report import Report
from tipoff.lab.worlds import Scenario

FILE_BYTES = 2**20
MOST_CASES = 100_000
DEEPEST = 8
# These tell repetitions of a case apart, and not one case from another.
REPEATS = ("seed", "runs")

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


class Point(NamedTuple):
    """One combination of the axes' values."""

    options: dict[str, Any]
    labels: dict[str, str]  # What tells it from the others, by axis.


@dataclass(frozen=True)
class ExperimentFile:
    title: str
    about: str
    measures: list[str]
    points: list[Point]


def read_experiment(path: Path) -> ExperimentFile:
    try:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise UsageError(f"{path} is over 1 MiB. Name an experiment file, in TOML.")
        table = tomllib.loads("".join(lines_of(data, str(path))) if data.strip() else "")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f'{path} is not TOML: {error}. Put text and times in quotes, as in latency = "80ms".'
        ) from None
    title, about = table.pop("title", path.stem), table.pop("about", "")
    measures = table.pop("measures", [])
    measures = measures if isinstance(measures, list) else [measures]
    if not all(isinstance(each, str) for each in (title, about, *measures)):
        raise UsageError(f"{path}: title, about and measures take text, in quotes.")
    if not table:
        raise UsageError(f'{path} sets no option. Start with strategy = ["paper", "trust"].')
    if (count := _count(table, 0)) > MOST_CASES:
        raise UsageError(f"{path} has {count:,} cases, and the limit is {MOST_CASES:,}.")
    return ExperimentFile(title, about.strip(), measures, list(_expand(table, labelled=False)))


def _values(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _count(table: Mapping[str, Any], depth: int) -> int:
    for key, value in table.items():
        if value == []:
            raise UsageError(f"{key} is an empty list. Give it a value, or remove it.")
    if depth > DEEPEST:
        raise UsageError(f"Tables are nested more than {DEEPEST} deep. Flatten them.")
    return math.prod(
        sum(_count(it, depth + 1) if isinstance(it, dict) else 1 for it in _values(value))
        for value in table.values()
    )


def _expand(table: Mapping[str, Any], labelled: bool) -> Iterator[Point]:
    """Every list is an axis. What a table sets overrides what is set outside it."""
    keys = sorted(table, key=lambda key: isinstance(_values(table[key])[0], dict))
    for parts in product(*(list(_axis(key, table[key], labelled)) for key in keys)):
        options = {key: value for part in parts for key, value in part.options.items()}
        labels: dict[str, str] = {}
        for part in parts:
            labels = {key: text for key, text in labels.items() if key not in part.options}
            labels |= part.labels
        yield Point(options, labels)


def _axis(key: str, value: Any, labelled: bool) -> Iterator[Point]:
    key, values = key.replace("-", "_"), _values(value)
    for each in values:
        if not isinstance(each, dict):
            shown = (labelled or len(values) > 1) and key not in REPEATS
            yield Point({key: each}, {key: text_of(each)} if shown else {})
        elif "name" in each:  # The name stands for all that the table fixes.
            rest = {name: it for name, it in each.items() if name != "name"}
            for point in _expand(rest, labelled=False):
                yield Point(point.options, {key: text_of(each["name"])} | point.labels)
        else:
            yield from _expand(each, labelled or len(values) > 1)


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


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
