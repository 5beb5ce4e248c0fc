"""`tipoff experiment`: a file's keys are the options of `simulate` and `cluster`."""

import difflib
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peer.errors import UsageError
from tipoff.cli.common import JsonOption
from tipoff.cli.scenario import (
    NETWORK_OPTIONS,
    WORLD_OPTIONS,
    build_scenario,
    check_range,
    only_given,
    refuse,
)
from tipoff.cli.simulate import RULE_OPTIONS, check_rules, progress_bar
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.lab.grid.cases import Case, ExperimentFile, Point
    from tipoff.lab.grid.summary import Summary

commands = typer.Typer()

KINDS: dict[str, type] = {
    **{name: kind for name, kind, *_ in (*WORLD_OPTIONS, *NETWORK_OPTIONS, *RULE_OPTIONS)},
    "runs": int,
    "live": bool,
    "pace": float,
    "trace": bool,
}
KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
}
# Options that read their own text, and so take `loss = 0.05` as well as `loss = "5%"`.
FROM_TEXT = ("turn", *(name for name, *_ in NETWORK_OPTIONS))
# Options of the commands that are no keys, and what to do in their place.
NOT_KEYS = {
    "sweep": "List the shares, as in malicious = [0, 0.5].",
    "plot": "An experiment always draws its plots.",
    **{name: f"Give --{name} to the command." for name in ("jobs", "json", "out", "data")},
    **dict.fromkeys(("title", "about", "measures"), "Put it above the first table."),
}


@commands.command()
def experiment(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The grid of runs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results.csv, a summary and plots.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where its data files are. Default: beside the file."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes for simulated runs. Default: one a core."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a grid of worlds, strategies, attacks, conditions and seeds, simulated or live.

    The file's keys are the options of simulate and cluster, and a list is an axis, as in
    strategy = ["paper", "trust"]. With live = true the runs are on real sockets. The same command
    resumes an experiment that was interrupted.
    """
    from tipoff.lab.grid.cases import read_experiment

    sys.path.append(str(file.absolute().parent))  # A plug-in may be beside the file.
    try:
        described = read_experiment(file)
        cases = cases_of(described, data or file.parent)
    except UsageError as error:
        raise UsageError(str(error) if str(file) in str(error) else f"{file}: {error}") from None
    summary = carry_out(described, cases, out, jobs)
    if as_json:
        say_json(summary.rows())
    for table in () if as_json else summary.tables():
        say(table.caption or described.title)
        say_table(table.header, ([cell.replace("**", "*") for cell in row] for row in table.rows))
        say("")
    plots = ", ".join(f"{measure}.svg" for measure in summary.measures)
    note(f"Wrote results.csv, summary.csv, summary.md and {plots or 'no plot'} in {out}.")


def cases_of(described: "ExperimentFile", data: Path) -> list["Case"]:
    """Every case is checked before any is run."""
    from tipoff.lab.grid.cases import MEASURES

    for measure in described.measures:
        if measure not in MEASURES:
            raise UsageError(f"There is no measure called {measure!r}. Use {', '.join(MEASURES)}.")
    seeded = len({str(point.options.get("seed")) for point in described.points}) > 1
    cases: dict[tuple[object, ...], Case] = {}
    for point in described.points:
        case = _case(point, data, runs=1 if seeded or point.options.get("live") else None)
        name = *case.labels.items(), case.scenario.strategy, case.scenario.seed
        if cases.setdefault(name, case) != case:
            shared = ", ".join(case.labels.values())
            raise UsageError(f"Two different cases are both called {shared!r}. Rename one.")
    paced = any(point.options.get("pace") for point in described.points)
    if paced and not any(case.live for case in cases.values()):
        raise UsageError("pace is only for live runs. Drop it, or add live = true.")
    return list(cases.values())


def carry_out(
    described: "ExperimentFile", cases: Sequence["Case"], out: Path, jobs: int | None
) -> "Summary":
    from tipoff.lab.grid.cases import csv_of
    from tipoff.lab.grid.charts import chart
    from tipoff.lab.grid.runner import Grid
    from tipoff.lab.grid.summary import Summary

    with Grid(cases, out) as grid:
        total = len(grid.runs)
        if done := total - len(grid.pending):
            note(f"{out} already has {done:,} of the {counted(total, 'run')}.")
        if grid.outdated:
            note(f"Not using {counted(grid.outdated, 'earlier run')} of other settings or code.")
        try:
            with progress_bar(described=True) as show:
                grid.carry_out(jobs, partial(_show_progress, show))
        finally:
            if grid.pending:
                done = total - len(grid.pending)
                note(
                    f"Stopped after {done:,} of {counted(total, 'run')}. The same command resumes."
                )
        summary = Summary(grid.rows(), described.measures)
        grid.write("summary.csv", csv_of(summary.rows()))
        parts = [
            f"# {described.title}",
            described.about,
            *(it.markdown() for it in summary.tables()),
        ]
        for measure in summary.measures:
            grid.write(f"{measure}.svg", chart(summary, measure, described.title))
            parts.append(f"![{measure}]({measure}.svg)")
        grid.write("summary.md", "\n\n".join(filter(None, parts)).encode() + b"\n")
    return summary


def _case(point: "Point", data: Path, runs: int | None) -> "Case":
    from msgspec.structs import replace

    from tipoff.lab.cluster.report import check_live
    from tipoff.lab.grid.cases import Case
    from tipoff.lab.liars import check_attack
    from tipoff.lab.network import names_file
    from tipoff.lab.sim.experiment import check

    given = only_given(**{name: _checked(name, value) for name, value in point.options.items()})
    for name in filter(given.__contains__, ("ratings", "catalog", "latency")):
        if name != "latency" or names_file(given[name]):
            given[name] = str(data / Path(given[name]).expanduser())
    runs, pace = given.pop("runs", runs), given.pop("pace", 0)
    live, traced = given.pop("live", False), given.pop("trace", False)
    check_range("runs", runs, 1)
    check_range("pace", pace, 0, 3600)
    rules = {name: given.pop(name) for name, *_ in RULE_OPTIONS if name in given}
    usual = {"schedule": "concurrent" if live else "random"}
    scenario = replace(build_scenario(given), **usual | rules)
    check_attack(scenario.attack)  # A list is refused, since that is what an axis is for.
    check_rules(scenario, rules, trace=traced)
    if scenario.workload == "fleet":
        raise UsageError("An experiment cannot run a fleet. Use `tipoff simulate`.")
    if scenario.workload == "narrow":
        raise UsageError("An experiment cannot play this or that. Use `tipoff simulate`.")
    if live:
        refuse(rules.keys() - {"schedule"}, "is only for simulated runs. Drop it, or live = true.")
    (check_live if live else check)(scenario)
    return Case(point.labels, scenario, runs, live, pace if live else 0, traced)


def _checked(name: str, value: Any) -> Any:
    if name not in KINDS:
        near = difflib.get_close_matches(name, [*KINDS, "title", "about", "measures"], 1)
        advice = f"Did you mean {near[0]}?" if near else "The keys are the options of `simulate`."
        raise UsageError(f"There is no key called {name!r} here. {NOT_KEYS.get(name, advice)}")
    kind = KINDS[name]
    if type(value) in (int, float) and (name in FROM_TEXT or kind is float):
        return kind(value)
    if type(value) is not kind:
        raise UsageError(f"{name} is {value!r}. Make it {KIND_NAMES[kind]}, or a list of them.")
    return value


def _show_progress(show: Callable[..., None], done: int, total: int, left: float | None) -> None:
    text = f"{done:,} of {counted(total, 'run')}"
    text += f", about {timedelta(seconds=round(left))} left" if left else ""
    show(done, total, text, at_once=done in (1, total))
