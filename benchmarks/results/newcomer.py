from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import attacked, compare, comparison_tables, films, tweets
from benchmarks.results.page import Settings, paragraphs
from tipoff.lab.attacks import LIES
from tipoff.lab.sim.plots import plot
from tipoff.lab.worlds import COHORTS


def section(data: Path, settings: Settings) -> str:
    base = replace(films(data), workload="newcomer")
    cases = [base, *attacked(base, LIES, settings), *attacked(base, ["mimic"], settings, 0.9)]
    rows = compare(cases, settings, COHORTS)
    sparse = compare([replace(tweets(data), workload="newcomer")], settings, COHORTS)
    promoted = next(row for row in rows if row["trust"].attack == "promote")
    plot(list(rows[0].values()), settings.image("newcomer.svg"))
    plot(list(promoted.values()), settings.image("newcomer-promote.svg"))
    return paragraphs(
        "## A newcomer finds five good products",
        "Ten runs make every user a newcomer once. Each run has different newcomers, so an "
        "interval is mostly the difference between people, and every method meets the same people.",
        "![Probes on films with no liars](img/newcomer.svg)\n"
        "![Probes on films among liars](img/newcomer-promote.svg)",
        f"**films**: {rows[0]['paper'].world}",
        comparison_tables(rows),
        f"**tweets**: {sparse[0]['paper'].world}",
        comparison_tables(sparse),
    )
