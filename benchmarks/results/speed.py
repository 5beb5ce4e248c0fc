import platform
import time
from dataclasses import replace as copy
from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import films, measure
from benchmarks.results.page import Settings, paragraphs, table
from tipoff.lab.worlds import COHORTS, Scenario


def section(data: Path, settings: Settings) -> str:
    large = Scenario(strategy="paper", peers=100_000)
    work = {
        "`paper`, 100,000 users of types, one run": (large, 1),
        "`trust`, newcomers to films, ten runs": (
            replace(films(data), strategy="trust", workload="newcomer"),
            COHORTS,
        ),
    }
    rows = []
    for name, (scenario, runs) in work.items():
        began = time.process_time()
        [report] = measure([scenario], runs, copy(settings, jobs=1))
        seconds = time.process_time() - began
        probes = report.mean_probes * report.searchers * report.runs
        rows.append((name, f"{seconds:.1f}", f"{seconds / probes * 1e6:,.0f}"))
    return paragraphs(
        "## The simulator's speed",
        f"On one core ({platform.machine()}, {platform.system()}, Python "
        f"{platform.python_version()}), loading included. Runs spread over all cores by default.",
        table(("Work", "CPU seconds", "Microseconds a probe"), rows),
    )
