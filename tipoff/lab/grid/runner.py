"""Carries out the runs of a grid that its folder does not yet hold."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec.structs import replace

from peer import process
from peer.errors import TipoffError, UsageError
from tipoff.lab.cluster.controller import MOST_PEERS
from tipoff.lab.cluster.report import finished_run, live_report
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.grid.records import MEASURES, Case, Journal, Row, csv_of, figures_of
from tipoff.lab.parameters import join_settings, split_settings
from tipoff.lab.sim.experiment import MOST_RUNS, Experiment, default_runs
from tipoff.lab.sim.lists import list_totals, summarise_lists
from tipoff.lab.sim.report import run_totals, summarise
from tipoff.lab.trace.files import TraceFile
from tipoff.lab.worlds import Scenario, World

JOURNAL, RESULTS = ".journal", "results.csv"
SUMMARIES = ("summary.csv", "summary.md", *(f"{measure}.svg" for measure in MEASURES))
# results.csv is rewritten whole, so it is allowed this share of the time at most.
WRITING_SHARE = 0.02
# Cases that differ only in these have the same world, which is then built once.
NOT_OF_THE_WORLD = (
    *("strategy", "malicious", "attack", "padded", "want", "budget", "turn", "network"),
    *("schedule", "cover", "gamma", "bribe"),
)


class Run(NamedTuple):
    case: Case
    number: int

    @property
    def key(self) -> str:
        return self.case.key(self.number)


# Told of the runs that are done, of all runs, and of the seconds left if they can be guessed.
Progress = Callable[[int, int, float | None], None]


class Grid(ExitStack):
    """Holds its folder, which one command at a time may use."""

    def __init__(self, cases: Sequence[Case], folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.runs = _runs_of(cases)
        self._progress: Progress = lambda done, total, left: None
        self._spent = {False: (0.0, 0), True: (0.0, 0)}  # Seconds and runs, by whether live.
        self._next_write = 0.0
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            for name in () if (folder / JOURNAL).exists() else (RESULTS, *SUMMARIES):
                if (folder / name).exists():
                    raise UsageError(f"{folder / name} is not an experiment's. Use another --out.")
            try:
                self.enter_context(FileLock(folder / ".lock", blocking=False))
            except Timeout:
                raise TipoffError(
                    f"Another experiment is writing to {folder}. Wait, or use another --out."
                ) from None
            self._journal = Journal(folder / JOURNAL)
        self.outdated = len(self._journal.figures.keys() - {run.key for run in self.runs})
        self.pending = {it.key: it for it in self.runs if it.key not in self._journal.figures}
        self._left = {
            live: sum(it.case.live == live for it in self.pending.values())
            for live in (False, True)
        }

    def rows(self) -> list[tuple[Case, Row]]:
        """Those of the runs that are done."""
        done = ((run, self._journal.figures.get(run.key)) for run in self.runs)
        return [(run.case, run.case.parameters(run.number) | it) for run, it in done if it]

    def write(self, name: str, data: bytes) -> None:
        with self._writing():
            partial_file = self.folder / f".{name}.partial"
            partial_file.write_bytes(data)
            partial_file.replace(self.folder / name)

    def carry_out(self, jobs: int | None, progress: Progress) -> None:
        """Simulated runs go first, on every core. A live run has the machine to itself."""
        with self._writing():  # An earlier summary would pass for that of these runs.
            for name in SUMMARIES:
                (self.folder / name).unlink(missing_ok=True)
        self._progress, self._last_end = progress, time.monotonic()
        groups: dict[tuple[bool, object], list[Run]] = {}
        for run in sorted(self.pending.values(), key=lambda run: run.case.live):
            case = run.case
            shared = (case.scenario, case.pace, case.traced) if case.live else _world_of(case)
            groups.setdefault((case.live, shared), []).append(run)
        self._report()
        try:
            for (live, _), runs in groups.items():
                process.run(self._play(runs)) if live else self._simulate(runs, jobs)
        finally:
            self._write_results()

    def _simulate(self, runs: Sequence[Run], jobs: int | None) -> None:
        with Experiment(runs[0].case.scenario, jobs) as experiment:
            tasks = [(run.case.scenario, run.number) for run in runs]
            tuned: dict[str, dict[str, float]] = {}
            for scenario, _ in tasks:
                if scenario.workload == "list" and scenario.strategy not in tuned:
                    plain = replace(_world_of(runs[0].case), strategy=scenario.strategy)
                    tuned[scenario.strategy] = experiment.tune(plain)
            traces = {
                task: self._trace(run)
                for task, run in zip(tasks, runs, strict=True)
                if run.case.traced
            }
            results = experiment.results(partial(_simulated, tuned, traces), tasks)
            for run, figures in zip(runs, results, strict=True):
                self._done(run, figures)

    async def _play(self, runs: Sequence[Run]) -> None:
        """The runs of one case share a cluster, as with `tipoff cluster --runs`."""
        case, began = runs[0].case, time.monotonic()
        world = case.scenario.world()
        async with local_cluster(
            case.scenario,
            world,
            in_turns=case.scenario.schedule == "random",
            pace=case.pace,
            traced=case.traced,
            first_run=runs[0].number,
        ) as controller:
            await controller.populate()
            for run in runs:
                with ExitStack() as stack:
                    if case.traced:
                        output = TraceFile(self._trace(run))
                        controller.traces.output = stack.enter_context(closing(output))
                        stack.callback(controller.traces.end_run)
                    await (
                        controller.search()
                        if run is runs[0]
                        else controller.run_again(run=run.number)
                    )
                    played = await finished_run(controller)
                self._done(run, figures_of(live_report(world, [played], time.monotonic() - began)))
                began = time.monotonic()

    def _trace(self, run: Run) -> Path:
        with self._writing():
            (self.folder / "traces").mkdir(exist_ok=True)
        return self.folder / "traces" / f"{run.key}.jsonl"

    def _done(self, run: Run, figures: Row) -> None:
        if run.case.traced:
            figures["trace"] = self._trace(run).relative_to(self.folder).as_posix()
        with self._writing():
            self._journal.add(run.key, figures)
        del self.pending[run.key]
        now, live = time.monotonic(), run.case.live
        seconds, count = self._spent[live]
        self._spent[live], self._last_end = (seconds + now - self._last_end, count + 1), now
        self._left[live] -= 1
        self._report()
        if now >= self._next_write:
            self._write_results()
            self._next_write = now + (time.monotonic() - now) / WRITING_SHARE

    def _report(self) -> None:
        """Live runs take so much longer that simulated ones say nothing about them."""
        waiting = [(left, *self._spent[live]) for live, left in self._left.items() if left]
        known = all(count for _, _, count in waiting)
        left = sum(left * seconds / count for left, seconds, count in waiting) if known else None
        self._progress(len(self.runs) - len(self.pending), len(self.runs), left)

    def _write_results(self) -> None:
        self.write(RESULTS, csv_of([row for _, row in self.rows()]))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TipoffError(
                f"Cannot write to {self.folder}: {error.strerror}. Put that right, and run again."
            ) from None


def _world_of(case: Case) -> Scenario:
    usual = Scenario()
    return replace(case.scenario, **{name: getattr(usual, name) for name in NOT_OF_THE_WORLD})


def _runs_of(cases: Sequence[Case]) -> list[Run]:
    """Each world is built first, so that a mistake in the last shows before any run is made."""

    @cache
    def size_of(scenario: Scenario) -> tuple[int, int]:
        world = scenario.world()
        return scenario.honest(world), default_runs(scenario, world)

    runs: list[Run] = []
    for case in cases:
        honest, usual = size_of(replace(_world_of(case), seed=0))
        members = honest + case.scenario.liars(honest)
        if case.live and members > MOST_PEERS:
            raise UsageError(f"A live case has {members:,} peers, and the limit is {MOST_PEERS:,}.")
        if len(runs) + (case.runs or usual) > MOST_RUNS:
            raise UsageError(f"An experiment makes at most {MOST_RUNS:,} runs. Split it.")
        runs += (Run(case, number) for number in range(case.runs or usual))
    return runs


def _simulated(
    tuned: Mapping[str, dict[str, float]],
    traces: Mapping[tuple[Scenario, int], Path],
    scenario: Scenario,
    world: World,
    run: int,
) -> Row:
    if scenario.workload == "list":
        settings = tuned[scenario.strategy]
        strategy = join_settings(split_settings(scenario.strategy)[0], settings)
        lists = list_totals(replace(scenario, strategy=strategy), world, run)
        return figures_of(summarise_lists(scenario, world, [lists], settings))
    with ExitStack() as stack:
        path = traces.get((scenario, run))
        trace = stack.enter_context(closing(TraceFile(path))) if path else None
        return figures_of(summarise(scenario, world, [run_totals(scenario, world, run, trace)]))
