"""Writes and reads trace files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self, get_args

import msgspec

from peer.errors import TipoffError, UsageError
from peer.protocol.identity import Identity
from peer.protocol.statements import Statement
from peer.shelf import Member
from tipoff.lab.trace.events import (
    AboutMember,
    AnswerLine,
    AnyLine,
    EndLine,
    ProbeLine,
    Role,
    StartLine,
)
from tipoff.lab.worlds import Scenario, World

# The longest line has a rejected answer in it, which is at most 256 KiB before it is encoded.
LINE_BYTES = 2**20

_decoder = msgspec.json.Decoder(AnyLine)


class TraceDigest(Statement, frozen=True):
    """By a test cluster's tracker: the SHA-256 of a run's lines, and how that run ended."""

    digest: bytes
    status: str


class Who(NamedTuple):
    role: Role
    number: int | None = None
    attack: str | None = None


def _encode(line: AnyLine) -> bytes:
    return msgspec.json.encode(line) + b"\n"


class TraceFile:
    """The file that `--trace` names. It is opened before the runs, so that they are not wasted."""

    def __init__(self, path: Path) -> None:
        self.runs = 0
        self._path = path
        with self._explained():
            if path.is_file() and path.stat().st_size:
                with path.open("rb") as earlier:
                    if not earlier.read(16).startswith(b'{"event":"start"'):
                        raise UsageError(f"{path} exists, and is not a trace. Name another file.")
            self._file = path.open("wb")

    @classmethod
    def at(cls, path: Path | None) -> AbstractContextManager[Self | None]:
        return closing(cls(path)) if path else nullcontext()

    def write(self, line: bytes) -> None:
        with self._explained():
            self._file.write(line)

    def write_all(self, lines: Iterable[bytes]) -> None:
        with self._explained():
            self._file.writelines(lines)
            self._file.flush()

    def close(self) -> None:
        with self._explained():
            self._file.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TipoffError(
                f"Cannot write the trace to {self._path}: {error.strerror}. Try another file."
            ) from None


class RunEncoder:
    """Completes one run's lines. Runs are numbered from 1, as people see them."""

    def __init__(
        self, run: int, world: World, identify: Callable[[Member], Who], swarm: bytes | None = None
    ) -> None:
        self._run = run
        self._world = world
        self._identify = identify
        self._swarm = swarm

    def start(self, scenario: Scenario) -> bytes:
        start = StartLine(
            version=version("tipoff"),
            world=self._world.about,
            products=self._world.catalogue.size,
            strategy=scenario.strategy,
            options=msgspec.to_builtins(scenario),
            swarm=self._swarm,
        )
        # DuckDB takes its columns from the first lines, and refuses any field that comes later.
        line = msgspec.json.decode(self.encode(start, 0.0)) | {"status": "searching"}
        fields = [name for kind in get_args(AnyLine) for name in kind.__struct_fields__]
        return (
            msgspec.json.encode(line | {name: None for name in fields if name not in line}) + b"\n"
        )

    def encode(self, line: AnyLine, time: float) -> bytes:
        line.run, line.time = self._run, round(time, 3)
        if isinstance(line, AboutMember) and line.key is not None:
            line.role, line.member, line.attack = self._identify(line.key)
            line.key = line.key if self._swarm else None
        match line:
            case ProbeLine(product=product) | AnswerLine(tip=int(product)):
                line.title = self._world.catalogue.titles[product]
        return _encode(line)


def sealed(lines: Iterable[bytes], run: int, status: str, tracker: Identity) -> Iterator[bytes]:
    """A live run's lines and then its last, which makes any change to the others show."""
    digest = sha256()
    for line in lines:
        if line.endswith(b"\n"):  # The last may be half written.
            digest.update(line.strip())
            yield line
    signed = tracker.sign(TraceDigest(digest.digest(), status))
    yield _encode(EndLine(run=run, status=status, signed=signed))


def read(
    path: Path, wanted: Callable[[bytes], bool] = bool
) -> Iterator[tuple[int, bytes, AnyLine]]:
    """Each line's number, bytes and meaning. `wanted` saves decoding those of no interest."""
    try:
        with path.open("rb") as file:
            for number, raw in enumerate(iter(lambda: file.readline(LINE_BYTES), b""), 1):
                raw = raw.removeprefix(b"\xef\xbb\xbf").strip()
                if raw and (number == 1 or wanted(raw)):
                    try:
                        line = _decoder.decode(raw)
                    except (msgspec.DecodeError, ValueError, RecursionError) as error:
                        raise TipoffError(
                            f"Line {number:,} of {path} is not a line of a trace ({error}). "
                            "Use a file as --trace wrote it."
                        ) from None
                    yield number, raw, line
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
