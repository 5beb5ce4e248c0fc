from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import attacked, compare, comparison_tables, films
from benchmarks.results.page import Settings, paragraphs


def section(data: Path, settings: Settings) -> str:
    base = replace(films(data), workload="warm")
    rows = compare([base, *attacked(base, ["mimic"], settings)], settings, runs=10, slow_runs=2)
    return paragraphs(
        "## Everyone finds five more",
        "Each user of films starts with a random half of its likes.",
        comparison_tables(rows),
    )
