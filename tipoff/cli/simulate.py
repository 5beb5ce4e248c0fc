"""`tipoff simulate`: its options, and its reports for a person to read."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peer.errors import UsageError
from tipoff.cli.common import JsonOption
from tipoff.cli.scenario import (
    FLEET_OPTIONS,
    Option,
    check_range,
    check_share,
    only_given,
    refuse,
    with_fleet,
    with_options,
    with_scenario,
)
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.cli.trace import TraceOption
from tipoff.text import percent, tenths

if TYPE_CHECKING:
    from tipoff.lab.sim.fleet import FleetReport
    from tipoff.lab.sim.lists import ListReport
    from tipoff.lab.sim.report import BaseReport, Report
    from tipoff.lab.theory import Rounds, TypeCover
    from tipoff.lab.worlds import Scenario

commands = typer.Typer()

RULE_OPTIONS: tuple[Option, ...] = (
    ("schedule", str, "NAME", "random (the default), round-robin, adversarial or rounds."),
    ("blind", bool, None, "No test for good: spend --budget, then keep the best."),
    ("bribe", int, "N", "The adversary turns the N most useful users into liars."),
    ("cover", int, "K", "committee, svd: the number of dominant types. Default: all."),
    ("gamma", float, "P", "committee, svd: the chance of missing a type. Default 0.05."),
)
NARROW_OPTIONS: tuple[Option, ...] = (
    ("top", int, "N", "narrow: search the N most liked products. Default 2000."),
    ("wrong", float, "P", "narrow: the chance that the person errs. Default 0."),
    ("method", str, "NAME", "narrow: who picks the pairs. Default bayes."),
    ("perception", str, "NAME", "narrow: how the person sees products. Default shared."),
    ("map_from", str, "NAME", "narrow: the source of the recommender's map. Default auto."),
    ("patience", int, "N", "narrow: questions before the person gives up."),
)

LINE_SECONDS = 5

HEADER = (
    *("Strategy", "Liars", "Probes", "95% interval", "Median", "Most", "Satisfied"),
    *("Seconds", "Asks/probe", "Bound on paper"),
)
LIST_HEADER = ("Strategy", "Liars", "Precision", "NDCG", "Junk", "Catalogue listed", "Filled")


def _option(placeholder: str, text: str) -> Any:
    return typer.Option(metavar=placeholder, help=text)


@commands.command()
@with_scenario
@with_options("rules", RULE_OPTIONS)
@with_options("narrowing", NARROW_OPTIONS)
@with_options("fleet", FLEET_OPTIONS)
def simulate(
    *,
    scenario: "Scenario",
    runs: Annotated[int | None, _option("R", "Default: 10, or what suits the world.")] = None,
    sweep: Annotated[
        str | None, _option("F,F,...", "Repeat for each of these shares of liars.")
    ] = None,
    plot: Annotated[
        Path | None, _option("FILE", "Draw the result: a .png, .svg or .pdf file.")
    ] = None,
    trace: TraceOption = None,
    rules: dict[str, Any],
    jobs: Annotated[int | None, _option("N", "Worker processes. Default: one a core.")] = None,
    narrowing: dict[str, Any],
    fleet: dict[str, Any],
    json: JsonOption = False,
) -> None:
    """Run strategies against liars, with no sockets.

    --strategy and --attack take lists, such as paper,trust, to compare them. --strategy also takes
    the central baselines committee, svd, svd-fit, popular, ease and als. --workload list measures
    ten suggestions in a club of --peers, --workload narrow plays this or that, and
    --workload fleet has --peers runners look for a server, one after another.
    With no option that picks a world, it is one of real books and generated readers.
    """
    check_range("runs", runs, 1)
    scenario = with_fleet(scenario, fleet)
    if scenario.workload == "narrow":
        others = only_given(sweep=sweep, plot=plot, jobs=jobs, trace=trace)
        others |= only_given(want=scenario.want, budget=scenario.budget, turn=scenario.turn or None)
        others |= dict.fromkeys(scenario.network.in_force)
        refuse(rules | others, "does not apply to --workload narrow. Drop it.")
        _narrow(scenario, narrowing | only_given(runs=runs), json)
        return
    refuse(narrowing, "belongs to this or that. Add --workload narrow.")
    check_range("jobs", jobs, 1)
    check_rules(scenario, rules, plot=plot, trace=trace)
    _compare(_scenarios(scenario, sweep, rules), runs, jobs, plot, trace, json)


def check_rules(scenario: "Scenario", rules: Mapping[str, Any], **outputs: object) -> None:
    if scenario.workload == "list":
        others = only_given(**outputs, want=scenario.want, budget=scenario.budget)
        refuse([*rules, *others], "does not apply to --workload list. Drop it.")
    if scenario.workload == "fleet":
        refuse([*rules, *only_given(**outputs)], "does not apply to --workload fleet. Drop it.")
    check_range("bribe", rules.get("bribe"), 0)
    check_range("cover", rules.get("cover"), 1, 1_000_000)
    check_range("gamma", rules.get("gamma"), 1e-12, 1)


def _scenarios(base: "Scenario", sweep: str | None, rules: Mapping[str, Any]) -> list["Scenario"]:
    from msgspec.structs import replace

    from tipoff.lab.parameters import split_list
    from tipoff.lab.sim.simulator import has_committee

    names, attacks = split_list(base.strategy), split_list(base.attack)
    if base.workload != "list" and not any(map(has_committee, names)):
        refuse(
            filter(rules.__contains__, ("cover", "gamma")),
            "sets the size of a committee. Add --strategy committee or svd.",
        )
    shares = [base.malicious]
    if sweep is not None:
        if base.malicious:
            raise UsageError("--sweep and --malicious both set the liars' share. Drop one.")
        try:
            shares = list(dict.fromkeys(map(float, sweep.split(","))))
        except ValueError:
            raise UsageError(f"--sweep is {sweep!r}. List shares, such as 0,0.5,0.9.") from None
        for share in shares:
            check_share("sweep", share)
    base = replace(base, **rules)
    if len(attacks) > 1 and not (any(shares) or base.bribe):
        raise UsageError("--attack lists several attacks, and there are no liars. Add --malicious.")
    return [
        replace(base, strategy=name, malicious=share, attack=attack)
        for share in shares
        for attack in (attacks if share or base.bribe else attacks[:1])
        for name in names
    ]


def _compare(
    scenarios: list["Scenario"],
    runs: int | None,
    jobs: int | None,
    path: Path | None,
    trace: Path | None,
    json: bool,
) -> None:
    from tipoff.lab.sim.experiment import check, simulate
    from tipoff.lab.sim.plots import check_plot, plot
    from tipoff.lab.trace.lines import TraceFile

    for scenario in scenarios:
        check(scenario)  # Before an earlier trace is overwritten.
    if path:
        check_plot(path)
        if len({scenario.attack for scenario in scenarios}) > 1:
            raise UsageError("--plot draws one attack. Give --attack just one.")
    with progress_bar(described=False) as progress, TraceFile.at(trace) as file:
        reports = simulate(scenarios, runs, jobs, progress, file)
    if json:
        say_json(reports if len(reports) > 1 else reports[0])
    else:
        say(reports[0].world)
        views: dict[str, Callable[[Any], None]] = {"list": _show_lists, "fleet": _show_fleet}
        views.get(reports[0].workload, show_reports)(reports)
    if path:
        plot(reports, path)
        note(f"Drew {path}")


def _narrow(scenario: "Scenario", options: dict[str, Any], json: bool) -> None:
    from tipoff.lab.narrow import simulate_narrow

    report = simulate_narrow(scenario, **options)
    if json:
        say_json(report)
        return
    say(
        f"{report.runs:,} searches among {report.products:,} products ({report.entropy:.1f} bits), "
        f"by a person who errs {report.wrong:.0%} of the time."
    )
    figures = f"{report.found:.1%}", f"{report.mean_questions:.1f}", f"{report.median_questions:g}"
    say_table(("Method", "Found", "Mean questions", "Median"), [(report.method, *figures)])


@contextmanager
def progress_bar(*, described: bool) -> Iterator[Callable[..., None]]:
    """Where stderr is a file, a description takes the bar's place now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console, next_line = Console(stderr=True), 0.0

    def show(done: int, total: int, text: str = "Simulating", at_once: bool = False) -> None:
        nonlocal next_line
        bar.update(task, completed=done, total=total, description=text)
        if described and bar.disable and (at_once or time.monotonic() >= next_line):
            note(text)
            next_line = time.monotonic() + LINE_SECONDS

    bar = Progress(
        *(columns if described else Progress.get_default_columns()),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None)
    with nullcontext() if bar.disable else bar:
        yield show


def show_reports(reports: Sequence["Report"]) -> None:
    first = reports[0]
    say(
        f"Workload {first.workload}, want {first.want}, searchers {first.searchers:,}, "
        f"schedule {first.schedule}, runs {first.runs:,}{_attacks(reports)}."
    )
    if first.network.in_force:
        say(f"Network: {first.network.describe()}.")
    say("")
    columns = len(HEADER) - (first.bound is None)
    say_table(HEADER[:columns], (_row(report, reports)[:columns] for report in reports))
    say("")
    say(f"Searching alone takes {tenths(first.solo)} probes.")
    if stopped := dict.fromkeys(it.strategy for it in reports if it.status == "budget"):
        say(f"The budget stopped searches of {' and '.join(stopped)}, which would have cost more.")
    _show_winners(reports, -1, "probes", 1)
    for report in reports:
        name = f"{report.strategy}, {report.liars_share:.0%} liars"
        if report.rounds:
            _show_rounds(name, report.rounds)
        if report.cover:
            _show_cover(name, report.cover)


def _show_lists(reports: Sequence["ListReport"]) -> None:
    from tipoff.lab.parameters import join_settings

    first = reports[0]
    say(f"Workload list, a club of {first.honest:,}, runs {first.runs:,}{_attacks(reports)}.")
    say("")
    rows = (
        (
            report.strategy,
            _liars(report, reports),
            _share(report.precision, report.precision_interval),
            _share(report.ndcg, report.ndcg_interval),
            _share(report.junk, report.junk_interval),
            f"{report.coverage:.2%}",
            f"{report.filled:.0%}",
        )
        for report in reports
    )
    say_table(LIST_HEADER, rows)
    say("")
    tuned = (join_settings(it.strategy, it.tuned) for it in reports if it.tuned)
    if settings := "  ".join(dict.fromkeys(tuned)):
        say(f"Baselines ran as {settings}")
    _show_winners(reports, 1, "in precision", 3)


def _show_fleet(reports: Sequence["FleetReport"]) -> None:
    first = reports[0]
    columns: dict[str, Callable[[FleetReport], str]] = {
        "Strategy": lambda it: it.strategy,
        "Liars": lambda it: _liars(it, reports),
        "Probes": lambda it: f"{it.mean_probes:,.2f}",
        "Satisfied": lambda it: percent(it.satisfied),
        "Median cost": lambda it: _figure(it.median_cost),
        "Of 3 quickest": lambda it: percent(it.quickest),
        "Busiest": lambda it: percent(it.busiest),
        "Flapping": lambda it: "-" if it.flapping is None else percent(it.flapping),
        "Probe the dead": lambda it: _figure(it.dead_probes),
        "Found again": lambda it: _figure(it.found_again, decimals=False),
        "Asks/probe": lambda it: _figure(it.asks_per_probe),
    }
    shown = {name: cell for name, cell in columns.items() if set(map(cell, reports)) != {"-"}}
    say(f"Workload fleet, runs {first.runs:,}{_attacks(reports)}.")
    say("")
    say_table(list(shown), ([cell(report) for cell in shown.values()] for report in reports))
    say("")
    if all(report.median_cost is not None for report in reports):
        _show_winners(reports, -1, "in median cost" if first.lowest else "probes", 1)


def _show_winners(reports: Sequence["BaseReport"], sign: int, unit: str, decimals: int) -> None:
    """For each attack and share of liars, the strategy whose runs score clearly highest, if any.

    `sign` is -1 where less is better.
    """
    from tipoff.lab.sim.report import Lead

    for _, group in groupby(reports, lambda report: (report.malicious, report.attack)):
        scored = [([sign * mean for mean in report.run_means], report) for report in group]
        (highest, best), *others = sorted(scored, key=lambda pair: -sum(pair[0]))
        if not others:
            continue
        leads = [(Lead.of(highest, lower), other) for lower, other in others]
        lead, rival = min(leads, key=lambda pair: (pair[0].is_clear, pair[0].mean))
        gap = f"{lead.mean:,.{decimals}f} ± {lead.margin:,.{decimals}f} {unit}"
        satisfied = [getattr(report, "satisfied", 1) for _, report in ((highest, best), *others)]
        if best.runs == 1:
            verdict = "no winner from one run. Raise --runs."
        elif satisfied[0] < max(satisfied):
            verdict = f"no winner, since {best.strategy} is cheapest but satisfies fewer searchers."
        elif lead.is_clear:
            verdict = f"{best.strategy} wins, ahead of {rival.strategy} by {gap}."
        else:
            verdict = f"no winner. {best.strategy} and {rival.strategy} differ by {gap}."
        say(f"Liars {_liars(best, reports)}: {verdict}")


def _attacks(reports: Sequence["BaseReport"]) -> str:
    attacks = " and ".join(dict.fromkeys(report.attack for report in reports if report.attack))
    return attacks and f", attack {attacks}{' (padded)' if reports[0].padded else ''}"


def _liars(report: "BaseReport", reports: Sequence["BaseReport"]) -> str:
    """Their share, and their attack if the reports differ in that."""
    several = report.attack and any(it.attack not in (None, report.attack) for it in reports)
    return f"{report.liars_share:.0%}" + (f" {report.attack}" if several else "")


def _share(mean: float, interval: tuple[float, float] | None) -> str:
    if interval is None:
        return f"{mean:.3f}"
    return f"{mean:.3f} ± {max(mean - interval[0], interval[1] - mean):.3f}"


def _row(report: "Report", reports: Sequence["Report"]) -> tuple[str, ...]:
    return (
        report.strategy,
        _liars(report, reports),
        _figure(report.mean_probes),
        _span(report.interval),
        f"{report.median_probes:,}",
        f"{report.max_probes:,}",
        percent(report.satisfied),
        _figure(report.mean_seconds),
        _figure(report.asks_per_probe),
        _figure(report.bound),
    )


def _show_rounds(name: str, rounds: "Rounds") -> None:
    spans = {
        "Half satisfied (Theorem 4.2)": rounds.half,
        **{f"  phase {phase} (Lemma 4.1)": span for phase, span in enumerate(rounds.phases, 1)},
        "From half to all (Lemma 4.2)": rounds.tail,
        "All satisfied (Corollary 4.2)": rounds.everyone,
    }
    say("")
    say_table(
        (f"{name}: a group of {rounds.users:,}", "Most rounds", "Bound on paper"),
        (
            (claim, _figure(span.rounds, False), _figure(span.bound, False))
            for claim, span in spans.items()
        ),
    )


def _show_cover(name: str, cover: "TypeCover") -> None:
    say("")
    say(
        f"{name}: a committee of {cover.committee:,}. With k = {cover.k}, the type cover holds "
        f"{cover.share:.1%} of members, and the k largest types {cover.effective:.1%}."
    )
    if cover.mean_probes is not None:
        served = f"{cover.served:.1%}", "", f"at least {cover.served_bound:.1%}"
        bound = f"at most {_figure(cover.probes_bound)}"
        probes = _figure(cover.mean_probes), _span(cover.interval), bound
        say_table(
            ("In the cover", "Measured", "95% interval", "Expected of committee, with no liars"),
            [("Runs that satisfy all (Theorem 3.1)", *served), ("Probes (Theorem 3.2)", *probes)],
        )


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(_figure, interval)) if interval else "-"


def _figure(value: float | None, decimals: bool = True) -> str:
    return "-" if value is None else tenths(value) if decimals else f"{value:,.0f}"
