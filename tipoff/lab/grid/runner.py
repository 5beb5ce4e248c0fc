"""Carries out the runs of a grid that its folder does not yet hold."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from peer import process
from peer.errors import TipoffError, UsageError
from tipoff.lab.cluster.controller import MOST_PEERS
from tipoff.lab.cluster.report import finished_run, live_report
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.grid.cases import MEASURES, Case, Row, csv_of, figures_of
from tipoff.lab.sim.experiment import MOST_RUNS, Experiment, Task, default_runs, measure_run
from tipoff.lab.sim.lists import ListReport
from tipoff.lab.sim.report import Report
from tipoff.lab.trace.lines import TraceFile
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


class Journal:
    """Each run's figures are added as it ends. A line that an interruption cut short is skipped."""

    def __init__(self, path: Path) -> None:
        self.figures: dict[str, Row] = {}
        self._path = path
        path.touch()
        for line in path.read_bytes().splitlines():
            try:
                key, figures = msgspec.json.decode(line, type=tuple[str, Row])
            except ValueError:
                continue
            self.figures[key] = figures

    def add(self, key: str, figures: Row) -> None:
        self.figures[key] = figures
        with self._path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode((key, figures)))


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
        self._left = Counter(run.case.live for run in self.pending.values())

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
            tasks = [(experiment.tuned(run.case.scenario), run.number) for run in runs]
            traces = {
                it: path for it, run in zip(tasks, runs, strict=True) if (path := self._trace(run))
            }
            results = experiment.results(partial(_measure_traced, traces), tasks)
            for run, totals in zip(runs, results, strict=True):
                self._done(run, experiment.report(run.case.scenario, [totals]))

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
                with TraceFile.at(self._trace(run)) as controller.traces.output:
                    try:
                        if run is not runs[0]:
                            await controller.run_again(run=run.number)
                        await controller.search()
                        played = await finished_run(controller)
                    finally:
                        controller.traces.end_run()
                self._done(run, live_report(world, [played], time.monotonic() - began))
                began = time.monotonic()

    def _trace(self, run: Run) -> Path | None:
        if not run.case.traced:
            return None
        with self._writing():
            (self.folder / "traces").mkdir(exist_ok=True)
        return self.folder / "traces" / f"{run.key}.jsonl"

    def _done(self, run: Run, report: Report | ListReport) -> None:
        figures = figures_of(report)
        if trace := self._trace(run):
            figures["trace"] = trace.relative_to(self.folder).as_posix()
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


def _measure_traced(traces: Mapping[Task, Path], scenario: Scenario, world: World, run: int) -> Any:
    with TraceFile.at(traces.get((scenario, run))) as trace:
        return measure_run(scenario, world, run, trace)
