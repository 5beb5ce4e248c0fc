"""The sections that come from benchmarks/experiments: NAME.toml, and then each NAME-PART.toml."""

import shutil
from dataclasses import replace
from pathlib import Path

from benchmarks.results.page import Settings, paragraphs
from tipoff.cli.experiment import carry_out, cases_of
from tipoff.lab.grid.cases import Case, Point, read_experiment

FOLDER = Path(__file__).parents[1] / "experiments"
PLOTTED = ("newcomer", "sweep")


def section(name: str, data: Path, settings: Settings) -> str:
    parts = sorted(FOLDER.glob(f"{name}-*.toml"))
    return paragraphs(
        "## " + _part(FOLDER / f"{name}.toml", data, settings),
        *("### " + _part(path, data, settings) for path in parts),
    )


def _part(path: Path, data: Path, settings: Settings) -> str:
    described, folder = read_experiment(path), settings.work / path.stem
    if settings.quick:
        described = replace(described, points=list(map(_tiny, described.points)))
    cases = cases_of(described, data)
    if settings.slow_runs:
        cases = [_with_slow_runs(case, cases, settings.slow_runs) for case in cases]
    summary = carry_out(described, cases, folder, settings.jobs)
    texts = [described.title, described.about]
    if path.stem in PLOTTED:
        shutil.copyfile(folder / f"{summary.measures[0]}.svg", settings.image(f"{path.stem}.svg"))
        texts.append(f"![{described.title}](img/{path.stem}.svg)")
    return paragraphs(*filter(None, texts), *(table.markdown() for table in summary.tables()))


def _tiny(point: Point) -> Point:
    options = point.options | {"peers": 8, "runs": 2}
    smaller = {"products": 130} if "products" in options else {"budget": 6}
    return Point(options | smaller, point.labels)


def _with_slow_runs(case: Case, cases: list[Case], runs: int) -> Case:
    """A method that has fewer runs than `paper` in its row gets `runs`, up to that many."""
    row = case.labels | {"strategy": "paper"}
    most = next((other.runs for other in cases if other.labels == row), None)
    return replace(case, runs=min(runs, most)) if most and case.runs != most else case
