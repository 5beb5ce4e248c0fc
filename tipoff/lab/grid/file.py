"""Reads an experiment file, and expands its axes into the options of each case."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from peer.errors import UsageError
from tipoff.files.tables.text import lines_of

FILE_BYTES = 2**20
MOST_CASES = 100_000
DEEPEST = 8
# These tell repetitions of a case apart, and not one case from another.
REPEATS = ("seed", "runs")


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
