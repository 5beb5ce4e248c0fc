import argparse
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import results
from benchmarks.results import experiments, narrow, offline, speed
from benchmarks.results.page import Settings, write_section
from peer.errors import TipoffError

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
WORK = Path(__file__).parents[2] / "build" / "results"
MODULES = {"offline": offline, "narrow": narrow, "speed": speed}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.results", description="Regenerate docs/results.md and its plots."
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument(
        "--only", action="append", choices=results.SECTIONS, help="rewrite this section in place"
    )
    parser.add_argument("--out", type=Path, default=PAGE, help="the page; plots go in img/ by it")
    parser.add_argument(
        "--work", type=Path, default=WORK, help="each experiment's runs, from which it resumes"
    )
    parser.add_argument("--jobs", type=int, help="worker processes (default: one a core)")
    parser.add_argument(
        "--slow-runs",
        type=int,
        help="runs of trust and the central methods in warm and cold rows, up to those of paper",
    )
    parser.add_argument("--quick", action="store_true", help="tiny worlds, to check the machinery")
    options = parser.parse_args(arguments)
    if not options.data.is_dir():
        parser.error(f"there is no folder {options.data}")
    if options.quick and options.out.resolve() == PAGE.resolve():
        parser.error("--quick figures must not replace the real ones: add --out FILE")
    if any(count is not None and count < 1 for count in (options.jobs, options.slow_runs)):
        parser.error("--jobs and --slow-runs must be 1 or more")

    settings = Settings(options.out, options.work, options.quick, options.slow_runs, options.jobs)
    for name in options.only or results.SECTIONS:
        began = time.monotonic()
        section = MODULES[name].section if name in MODULES else partial(experiments.section, name)
        try:
            text = section(options.data, settings)
        except TipoffError as error:
            sys.exit(f"{name}: {error}")
        # Written as each ends, so that an interruption loses one section at most.
        write_section(options.out, name, text)
        print(f"{name}: written after {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
