"""Tables that set every method against the same worlds and attacks."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.page import Settings, table
from tipoff.lab.cluster.state import Summary
from tipoff.lab.sim.experiment import simulate
from tipoff.lab.sim.report import Report
from tipoff.lab.worlds import Scenario

CENTRAL = ("popular", "ease", "als")
METHODS = ("paper", "trust", *CENTRAL)
HALF = 0.5

Row = dict[str, Report]  # By method.


def films(data: Path) -> Scenario:
    return Scenario(ratings=str(data / "movielens-small" / "ratings.csv"), good_from=4)


def tweets(data: Path) -> Scenario:
    return Scenario(ratings=str(data / "movietweetings" / "ratings.dat"), good_from=8)


def attacked(
    base: Scenario, attacks: Iterable[str], settings: Settings, share: float = HALF
) -> list[Scenario]:
    """Each attack, plain and padded."""
    return [
        replace(base, malicious=share, attack=attack, padded=padded)
        for attack in list(attacks)[: 2 if settings.quick else None]
        for padded in ((False,) if attack == "silent" else (False, True))
    ]


def measure(scenarios: Sequence[Scenario], runs: int, settings: Settings) -> list[Report]:
    """The scenarios share one world."""
    if settings.quick:
        scenarios, runs = [replace(each, peers=10, budget=6) for each in scenarios], 2

    def progress(done: int, total: int) -> None:
        if done and done % runs == 0:
            last = scenarios[done // runs - 1]
            print(f"  {done}/{total} {last.strategy}: {_label(last)}", file=sys.stderr)

    return simulate(scenarios, runs, settings.jobs, progress)


def compare(
    cases: Sequence[Scenario], settings: Settings, runs: int, slow_runs: int | None = None
) -> list[Row]:
    """`paper` is quick and gets `runs`. The other methods get `slow_runs`, if that is given."""
    plain = list(dict.fromkeys(_for_paper(case) for case in cases))
    slow = [replace(case, strategy=name) for case in cases for name in _slow_methods(case)]
    reports = dict(zip(plain, measure(plain, runs, settings), strict=True))
    count = runs if slow_runs is None else min(runs, settings.slow_runs or slow_runs)
    reports.update(zip(slow, measure(slow, count, settings), strict=True))
    return [
        {"paper": reports[_for_paper(case)]}
        | {name: reports[replace(case, strategy=name)] for name in _slow_methods(case)}
        for case in cases
    ]


def comparison_table(rows: Sequence[Row]) -> str:
    names = [f"`{name}`" for name in ("solo", *METHODS)]
    header = ("Attack", *names, "Asks a probe, `trust`", "Runs: `paper`, others")
    return table(header, map(_cells, rows))


def figure(report: Report | Summary) -> str:
    """The mean and its interval, and who was left out, since giving up early looks cheap."""
    text = f"{report.mean_probes:,.1f}"
    if report.interval:
        text += f" ± {report.interval[1] - report.mean_probes:,.1f}"
    return text if report.satisfied == 1 else f"{text} ({report.satisfied:.1%} satisfied)"


def _for_paper(case: Scenario) -> Scenario:
    return replace(case, strategy="paper", padded=False)


def _slow_methods(case: Scenario) -> tuple[str, ...]:
    return ("trust", *CENTRAL) if not case.malicious or case.attack == "promote" else ("trust",)


def _label(case: Scenario) -> str:
    return _attack(case.attack, case.padded, case.malicious)


def _attack(name: str | None, padded: bool, share: float) -> str:
    if not share:
        return "none"
    liars = "" if share == HALF else f", {share:.0%} liars"
    return f"`{name}`{', padded' if padded else ''}{liars}"


def _cells(row: Row) -> list[str]:
    trust = row["trust"]
    best = min(row.values(), key=lambda report: (-report.satisfied, report.mean_probes))
    figures = {
        name: f"**{figure(report)}**" if report is best else figure(report)
        for name, report in row.items()
    }
    return [
        _attack(trust.attack, trust.padded, trust.liars_share),
        f"{row['paper'].solo:,.1f}",
        *(figures.get(name, "") for name in METHODS),
        f"{trust.asks_per_probe:.1f}",
        f"{row['paper'].runs}, {trust.runs}",
    ]
