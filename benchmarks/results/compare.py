"""Tables that set every method against the same worlds and attacks."""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.page import Settings, paragraphs, table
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


def comparison_tables(rows: Sequence[Row]) -> str:
    """The cases that every method meets, and then a line for each of the other attacks."""
    calm, last = rows[0], rows[-1]
    runs = f"{calm['trust'].runs}"
    if last["trust"].runs != calm["trust"].runs:
        runs += f", or {last['trust'].runs} with liars"
    parts = [
        f"Searching alone takes {calm['paper'].solo:,.1f} expected probes. `paper` has "
        f"{calm['paper'].runs} runs, and the others have {runs}.",
        table(
            ("Attack", *(f"`{name}`" for name in METHODS), "`trust`'s asks a probe"),
            (_cells(row) for row in rows if len(row) == len(METHODS)),
        ),
    ]
    others = [row for row in rows if len(row) < len(METHODS)]
    if others:
        header = ("Attack", "`paper`", "`trust`", "`trust`, padded", "Asks a probe: plain, padded")
        by_attack = groupby(others, key=lambda row: (row["trust"].attack, row["trust"].liars_share))
        parts.append(table(header, (_attack_cells(list(pair)) for _, pair in by_attack)))
    return paragraphs(*parts)


def figure(report: Report) -> str:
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
    return [
        _attack(trust.attack, trust.padded, trust.liars_share),
        *(
            f"**{figure(row[name])}**" if row[name] is best else figure(row[name])
            for name in METHODS
        ),
        f"{trust.asks_per_probe:.1f}",
    ]


def _attack_cells(rows: Sequence[Row]) -> list[str]:
    """One attack: plain, and then padded if it has a shelf to pad."""
    plain, *padded = reports = [row["trust"] for row in rows]
    return [
        _attack(plain.attack, False, plain.liars_share),
        figure(rows[0]["paper"]),
        figure(plain),
        figure(padded[0]) if padded else "",
        ", ".join(f"{report.asks_per_probe:.1f}" for report in reports),
    ]
