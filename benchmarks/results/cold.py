from pathlib import Path

from benchmarks.results.compare import attacked, compare, comparison_tables, films
from benchmarks.results.page import Settings, paragraphs
from tipoff.lab.attacks import LIES
from tipoff.lab.worlds import Scenario

# The first gives no advice, and the others are built on likes, which nobody has yet.
LEFT_OUT = ("silent", "sleeper", "camouflage", "spite")


def section(data: Path, settings: Settings) -> str:
    attacks = [attack for attack in LIES if attack not in LEFT_OUT]
    parts = [
        "## Everyone starts from nothing",
        "Each user wants one good product. The first find is luck, so these rows vary most from "
        "run to run. `--slow-runs 100` gives every method as many runs as `paper`.",
    ]
    for name, base, runs, calm_runs, slow_runs in (
        ("types", Scenario(), 100, 100, 5),
        ("films", films(data), 20, 12, 2),
    ):
        # With no liars the searches are short, and so every method can afford more runs.
        rows = compare([base], settings, runs, calm_runs)
        rows += compare(attacked(base, attacks, settings), settings, runs, slow_runs)
        parts += [f"**{name}**", comparison_tables(rows)]
    return paragraphs(*parts)
