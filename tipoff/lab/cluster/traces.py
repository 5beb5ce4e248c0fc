"""A cluster's traces: a file for each recent run, and the one file that the user asked for."""

from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from peer.errors import UsageError
from peer.protocol.identity import Identity
from tipoff.lab.cluster.state import EARLIER_RUNS, ClusterState
from tipoff.lab.trace.lines import PeerLine, RunEncoder, TraceFile, sealed


class Traces:
    """Runs are numbered from 0 here, as in the plan."""

    def __init__(self, folder: Path, tracker: Identity, state: ClusterState) -> None:
        self.output: TraceFile | None = None  # Each run is added to it, when the run ends.
        self._folder = folder / f"traces-{tracker.key[:6].hex()}"
        self._tracker = tracker
        self._state = state
        self._file: BinaryIO | None = None

    def write(self, line: PeerLine) -> None:
        state, plan = self._state, self._state.run.plan
        encoder = RunEncoder(plan.run + 1, state.world, state.identify, self._tracker.swarm)
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in self._folder.glob("*.jsonl"):
                if int(path.stem) < plan.run - EARLIER_RUNS:
                    path.unlink()
            self._file = self._path(plan.run).open("ab")
            if not self._file.tell():  # Or else the run has been reopened.
                self._file.write(encoder.start(plan.scenario))
        self._file.write(encoder.encode(line, state.run.elapsed))

    def end_run(self) -> None:
        """A container that comes late may yet reopen the run."""
        if self._file is not None:
            self._file.close()
            self._file = None
            if self.output:
                result = self._state.result().ended()
                self.output.write_all(self.lines(result.run, result.status))

    def path(self, run: int) -> Path:
        """The run's lines so far."""
        if self._file:
            self._file.flush()
        if not self._path(run).is_file():
            raise UsageError(
                f"Nothing has been recorded of run {run + 1}."
                if self._state.run.plan.traced
                else "This cluster is too large to be traced unasked. Start it with --trace FILE."
            )
        return self._path(run)

    def lines(self, run: int, status: str) -> Generator[bytes, None, None]:
        with self.path(run).open("rb") as file:
            yield from sealed(file, run + 1, status, self._tracker)

    def _path(self, run: int) -> Path:
        return self._folder / f"{run}.jsonl"
