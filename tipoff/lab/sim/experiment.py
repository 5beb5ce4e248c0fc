"""Many runs of many scenarios, on every core.

A run depends only on its scenario and its number, so the count of workers changes no result.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from functools import lru_cache
from itertools import islice
from multiprocessing.connection import Connection, wait

from threadpoolctl import threadpool_limits

from peer.errors import TipoffError, UsageError
from tipoff.lab.baselines import Baseline
from tipoff.lab.sim.report import Report, RunTotals, run_totals, summarise
from tipoff.lab.sim.simulator import load_method, load_schedule
from tipoff.lab.worlds import COHORTS, Scenario, World

RUNS = 10
# By default a large world gets fewer runs: enough for about this many searches.
SEARCHES = 20_000
# Every run is queued at the start, at about 2 kB each.
MOST_RUNS = 100_000
# Windows lets one process wait on no more workers than this.
MOST_WORKERS = 61

Task = tuple[Scenario, int]


def simulate(
    scenarios: Sequence[Scenario],
    runs: int | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Report]:
    """A report for each scenario. They share the world of the first."""
    for scenario in scenarios:
        check(scenario)
    world = scenarios[0].world()
    for scenario in scenarios:
        scenario.liars(len(world.likes))  # It refuses a swarm too large, before any work is done.
    runs = runs or default_runs(scenarios[0], world)
    if runs * len(scenarios) > MOST_RUNS:
        raise UsageError(f"One command makes at most {MOST_RUNS:,} runs in all. Lower --runs.")
    tasks = [(scenario, run) for scenario in scenarios for run in range(runs)]
    workers = min(jobs or cores(), len(tasks), MOST_WORKERS)
    totals: list[RunTotals] = []
    progress(0, len(tasks))
    in_process = (_run(scenario, world, run) for scenario, run in tasks)
    with closing(in_process if workers == 1 else _in_workers(tasks, workers)) as results:
        for result in results:
            totals.append(result)
            progress(len(totals), len(tasks))
    remaining = iter(totals)
    return [summarise(scenario, world, list(islice(remaining, runs))) for scenario in scenarios]


def check(scenario: Scenario) -> None:
    load_schedule(scenario.schedule)
    method = load_method(scenario.strategy)
    if scenario.blind and scenario.budget is None:
        raise UsageError("With --blind nobody knows when to stop. Add --budget N.")
    if issubclass(method, Baseline):
        method.check(scenario)


def default_runs(scenario: Scenario, world: World) -> int:
    if scenario.workload == "newcomer":
        return COHORTS  # Everyone is a newcomer once.
    return max(1, min(RUNS, SEARCHES // len(world.likes)))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _in_workers(tasks: Sequence[Task], workers: int) -> Generator[RunTotals, None, None]:
    context = multiprocessing.get_context("spawn")
    child_end, parent_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (child_end,))
    try:
        futures = [pool.submit(_run_in_worker, tasks[0][0], *task) for task in tasks]
        for future in futures:
            yield future.result()
    except BrokenProcessPool:
        raise TipoffError(
            "A worker process died, perhaps for lack of memory. Lower --jobs or --peers."
        ) from None
    except BaseException:
        parent_end.close()  # Stops the workers in the middle of their runs.
        raise
    finally:
        pool.shutdown()
        parent_end.close()
        child_end.close()


def _start_worker(child_end: Connection) -> None:
    """A worker ends when its parent closes its end of the pipe, whether by choice or by dying."""

    def watch() -> None:
        wait([child_end])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@lru_cache(maxsize=1)
def _world_of(scenario: Scenario) -> World:
    """Only workers call this, and none outlives one experiment, so no file can go stale."""
    return scenario.world()


def _run_in_worker(first: Scenario, scenario: Scenario, run: int) -> RunTotals:
    return _run(scenario, _world_of(first), run)


def _run(scenario: Scenario, world: World, run: int) -> RunTotals:
    # Sums depend on the number of BLAS threads, and so would results.
    with threadpool_limits(1):
        return run_totals(scenario, world, run)
