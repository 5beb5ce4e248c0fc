import platform
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.page import Settings, films, paragraphs, table
from tipoff.lab.sim.experiment import simulate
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
        if settings.quick:
            scenario = replace(scenario, peers=10, budget=6)
        began = time.process_time()
        [report] = simulate([scenario], runs, jobs=1)
        seconds = time.process_time() - began
        probes = report.mean_probes * report.searchers * report.runs
        rows.append((name, f"{seconds:.1f}", f"{seconds / probes * 1e6:,.0f}"))
    return paragraphs(
        "## The simulator's speed",
        f"On one core ({platform.machine()}, {platform.system()}, Python "
        f"{platform.python_version()}), loading included. Runs spread over all cores by default.",
        table(("Work", "CPU seconds", "Microseconds a probe"), rows),
    )
