from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import figure, films, measure
from benchmarks.results.page import Settings, paragraphs, table
from tipoff.lab.sim.plots import plot
from tipoff.lab.worlds import COHORTS

SHARES = (0, 0.25, 0.5, 0.75, 0.9)
METHODS = ("paper", "trust", "ease")


def section(data: Path, settings: Settings) -> str:
    base = replace(films(data), workload="newcomer", attack="promote")
    cases = [replace(base, malicious=share, strategy=name) for share in SHARES for name in METHODS]
    reports = measure(cases, COHORTS, settings)
    plot(reports, settings.image("sweep.svg"))
    rows = (
        (f"{share:.0%}", *map(figure, reports[place * len(METHODS) :][: len(METHODS)]))
        for place, share in enumerate(SHARES)
    )
    return paragraphs(
        "## As the liars' share grows",
        "Newcomers to films, against `promote`.",
        "![Probes against the liars' share](img/sweep.svg)",
        table(("Liars", *(f"`{name}`" for name in METHODS)), rows),
    )
