"""Many runs of many scenarios, on every core.

A run depends only on its scenario and its number, so the count of workers changes no result.
"""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from multiprocessing.connection import Connection, wait
from statistics import fmean
from typing import Any, TypeVar

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from peer.errors import TipoffError, UsageError
from peer.strategies import load_strategy
from tipoff.lab.baselines import RANKERS, Baseline, load_ranker
from tipoff.lab.liars import failure_text
from tipoff.lab.parameters import join_settings, parameters_of, split_settings
from tipoff.lab.sim.fleet import fleet_totals, summarise_fleet
from tipoff.lab.sim.lists import check_lists, list_totals, summarise_lists
from tipoff.lab.sim.report import run_totals, summarise
from tipoff.lab.sim.simulator import SIMULATED_CONDITIONS, load_method, load_schedule
from tipoff.lab.trace.lines import TraceFile
from tipoff.lab.worlds import COHORTS, Scenario, World

RUNS = 10
# By default a large world gets fewer runs: enough for about this many searches.
SEARCHES = 20_000
# Every run is queued at the start, at about 2 kB each.
MOST_RUNS = 100_000
# Windows lets one process wait on no more workers than this.
MOST_WORKERS = 61
# For lists, the default is enough runs for about this many, within these bounds.
LISTS = 2400
LIST_RUNS = (5, 200)

Task = tuple[Scenario, int]
Totals = TypeVar("Totals")
Measure = Callable[[Scenario, World, int], Totals]
Progress = Callable[[int, int], None]


class Experiment(ExitStack):
    """Runs scenarios that share the world of `first`. Its workers last as long as it does."""

    def __init__(self, first: Scenario, jobs: int | None, progress: Progress | None = None) -> None:
        super().__init__()
        self.world = first.world()
        self._first = first
        self._workers = min(jobs or cores(), MOST_WORKERS)
        self._progress = progress or (lambda done, total: None)
        self._pool: ProcessPoolExecutor | None = None
        self._tunings: dict[str, dict[str, float]] = {}

    def totals(
        self, measure: Measure[Totals], scenarios: Sequence[Scenario], runs: Sequence[int]
    ) -> list[list[Totals]]:
        """For each scenario, what `measure` makes of each of the numbered runs."""
        for scenario in scenarios:
            scenario.members(self.world)  # It refuses a swarm too large.
        if len(runs) * len(scenarios) > MOST_RUNS:
            raise UsageError(f"One command makes at most {MOST_RUNS:,} runs in all. Lower --runs.")
        tasks = [(scenario, run) for scenario in scenarios for run in runs]
        totals: list[Totals] = []
        self._progress(0, len(tasks))
        for result in self.results(measure, tasks):
            totals.append(result)
            self._progress(len(totals), len(tasks))
        return [totals[start : start + len(runs)] for start in range(0, len(tasks), len(runs))]

    def tune(self, scenario: Scenario) -> dict[str, float]:
        """A list baseline's settings: those given, and the rest climbed to along their grids.

        They are judged with no liars, on runs with negative numbers, which nothing else uses.
        """
        name, given = split_settings(scenario.strategy)
        ranker = load_ranker(scenario.strategy) if scenario.workload == "list" else None
        if ranker is None or scenario.strategy in self._tunings:
            return self._tunings.get(scenario.strategy, {})
        declared = parameters_of(RANKERS[name])
        best = {each.key: getattr(ranker, attribute) for attribute, each in declared.items()}
        free = [each for each in declared.values() if each.key not in given]
        count = math.ceil(ranker.validation_lists / scenario.honest(self.world))
        runs = range(-min(count, LIST_RUNS[1]), 0)

        @cache
        def precision(entry: str) -> float:
            trial = replace(scenario, strategy=entry, malicious=0, attack="silent")
            return fmean(run.precision for run in self.totals(list_totals, [trial], runs)[0])

        settled = not free
        while not settled:
            before = best
            for each in free:
                nearby = (best | {each.key: value} for value in each.beside(best[each.key]))
                best = max(best, *nearby, key=lambda it: precision(join_settings(name, it)))
            settled = best is before
        self._tunings[scenario.strategy] = best
        return best

    def tuned(self, scenario: Scenario) -> Scenario:
        return replace(scenario, strategy=join_settings(scenario.strategy, self.tune(scenario)))

    def report(self, scenario: Scenario, totals: Sequence[Any]) -> Any:
        """From what `measure_run` made of each run. Each workload has its own kind of report."""
        if scenario.workload == "list":
            return summarise_lists(scenario, self.world, totals, self.tune(scenario))
        if scenario.workload == "fleet":
            return summarise_fleet(scenario, self.world, totals)
        return summarise(scenario, self.world, totals)

    def results(self, measure: Measure[Totals], tasks: Sequence[Task]) -> Iterator[Totals]:
        """In the order of the tasks, each as soon as it and those before it are done."""
        if self._workers == 1 or (len(tasks) == 1 and self._pool is None):
            yield from (_run(measure, scenario, self.world, run) for scenario, run in tasks)
            return
        self._pool = self._pool or self.enter_context(_worker_pool(self._workers))
        work: Callable[[Scenario, int], Totals] = partial(_run_in_worker, measure, self._first)
        try:
            futures = [self._pool.submit(work, *task) for task in tasks]
            yield from (future.result() for future in futures)
        except BrokenProcessPool:
            raise TipoffError(
                "A worker process died, perhaps for lack of memory. Lower --jobs or --peers."
            ) from None


def simulate(
    scenarios: Sequence[Scenario],
    runs: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    trace: TraceFile | None = None,
) -> list[Any]:
    """For each scenario, the report that suits its workload. They share the world of the first."""
    for scenario in scenarios:
        check(scenario)
    with Experiment(scenarios[0], 1 if trace else jobs, progress) as experiment:
        numbers = range(runs or default_runs(scenarios[0], experiment.world))
        tuned = list(map(experiment.tuned, scenarios))
        totals = experiment.totals(partial(measure_run, trace=trace), tuned, numbers)
        return list(map(experiment.report, scenarios, totals))


def measure_run(scenario: Scenario, world: World, run: int, trace: TraceFile | None = None) -> Any:
    if scenario.workload == "list":
        return list_totals(scenario, world, run)
    if scenario.workload == "fleet":
        return fleet_totals(scenario, world, run)
    return run_totals(scenario, world, run, trace)


def check(scenario: Scenario) -> None:
    for name in scenario.network.in_force:
        if name not in SIMULATED_CONDITIONS:
            raise UsageError(
                f"--{name} needs real sockets. Use `tipoff cluster`, or live = true in an "
                "experiment. The simulator takes --loss and --churn."
            )
    if scenario.workload == "list":
        if scenario.turn or scenario.network.churn:
            raise UsageError("A list is made in an instant, so drop --turn and --churn.")
        check_lists(scenario)
        return
    if scenario.workload == "fleet":
        load_strategy(scenario.strategy)
        return
    load_schedule(scenario.schedule)
    method = load_method(scenario.strategy)
    if scenario.blind and scenario.budget is None:
        raise UsageError("With --blind nobody knows when to stop. Add --budget N.")
    if issubclass(method, Baseline):
        method.check(scenario)


def default_runs(scenario: Scenario, world: World) -> int:
    if scenario.workload == "newcomer":
        return COHORTS  # Everyone is a newcomer once.
    if scenario.workload == "list":
        return max(LIST_RUNS[0], min(LIST_RUNS[1], LISTS // scenario.honest(world)))
    return max(1, min(RUNS, SEARCHES // len(world.likes)))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def _worker_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context("spawn")
    child_end, parent_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (child_end,))
    try:
        yield pool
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


def _run_in_worker(
    measure: Measure[Totals], first: Scenario, scenario: Scenario, run: int
) -> Totals:
    return _run(measure, scenario, _world_of(first), run)


def _run(measure: Measure[Totals], scenario: Scenario, world: World, run: int) -> Totals:
    # Sums depend on the number of BLAS threads, and so would results.
    with threadpool_limits(1):
        try:
            return measure(scenario, world, run)
        except TipoffError:
            raise
        except (Exception, SystemExit) as error:
            raise TipoffError(failure_text(f"A run of {scenario.strategy}", error)) from None
