"""Times live clusters, and measures their memory. Linux only.

python -m benchmarks.cluster [--open-files N] [options of `tipoff cluster`]
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.cpu import children_cpu

SAMPLE_SECONDS = 1


def resident_mib(pid: int) -> float:
    """Of the process and its children. Shared pages count once for each, so this overstates."""
    total = 0.0
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        total += pages * resource.getpagesize() / 2**20
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_mib(int(child)) for child in children.read_text().split())
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--open-files", type=int, help="a lower limit to run under")
    own, options = parser.parse_known_args()
    if own.open_files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (own.open_files, own.open_files))
    began, peak = time.monotonic(), 0.0
    command = [sys.executable, "-m", "tipoff", "cluster", *options, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as cluster:
        output = None
        while output is None:
            peak = max(peak, resident_mib(cluster.pid))
            with suppress(subprocess.TimeoutExpired):
                output, _ = cluster.communicate(timeout=SAMPLE_SECONDS)
    if cluster.returncode:
        sys.exit(cluster.returncode)
    figures = {
        "wall_seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(children_cpu(), 1),
        "peak_mib": round(peak),
    }
    print(json.dumps(json.loads(output) | figures))


if __name__ == "__main__":
    main()
