"""The simulator's progress and reports, for a person to read."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tipoff.cli.output import say, say_table
from tipoff.lab.sim.report import Report
from tipoff.lab.theory import Rounds, TypeCover

HEADER = (
    "Strategy",
    "Liars",
    "Probes",
    "95% interval",
    "Median",
    "Most",
    "Satisfied",
    "Asks/probe",
)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Simulating", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show(reports: Sequence[Report]) -> None:
    first = reports[0]
    attack = next((report.attack for report in reports if report.attack), None)
    say(first.world)
    say(
        f"Workload {first.workload}, want {first.want}, searchers {first.searchers:,}, "
        f"schedule {first.schedule}, runs {first.runs:,}"
        + (f", attack {attack}{' (padded)' if first.padded else ''}." if attack else ".")
    )
    say("")
    if first.bound is None:
        say_table(HEADER, map(_row, reports))
    else:
        rows = ((*_row(report), _figure(report.bound)) for report in reports)
        say_table((*HEADER, "Bound on paper"), rows)
    say("")
    say(f"Searching alone takes {first.solo:,.1f} probes.")
    for report in reports:
        name = f"{report.strategy}, {report.liars_share:.0%} liars"
        if report.rounds:
            _show_rounds(name, report.rounds)
        if report.cover:
            _show_cover(name, report.cover)


def _row(report: Report) -> tuple[str, ...]:
    return (
        report.strategy,
        f"{report.liars_share:.0%}",
        _figure(report.mean_probes),
        _span(report.interval),
        f"{report.median_probes:,}",
        f"{report.max_probes:,}",
        f"{report.satisfied:.1%}",
        _figure(report.asks_per_probe),
    )


def _show_rounds(name: str, rounds: Rounds) -> None:
    spans = {
        "Half satisfied (Theorem 4.2)": rounds.half,
        **{f"  phase {phase} (Lemma 4.1)": span for phase, span in enumerate(rounds.phases, 1)},
        "From half to all (Lemma 4.2)": rounds.tail,
        "All satisfied (Corollary 4.2)": rounds.everyone,
    }
    say("")
    say_table(
        (f"{name}: a group of {rounds.users:,}", "Most rounds", "Bound on paper"),
        ((claim, _figure(span.rounds, 0), _figure(span.bound, 0)) for claim, span in spans.items()),
    )


def _show_cover(name: str, cover: TypeCover) -> None:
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


def _figure(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"
