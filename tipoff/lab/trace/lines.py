"""The lines of a trace: what they hold, how a search produces them, and their file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import msgspec
import numpy as np
from msgspec import Struct

from peer.errors import TipoffError, UsageError
from peer.events import ProtocolErrorEvent, Received
from peer.protocol.identity import Identity
from peer.protocol.statements import Statement
from peer.ratings import RatingLog
from peer.search import End, Search
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask, Probe, Strategy
from tipoff.lab.worlds import Scenario, World

# The longest line has a rejected answer in it, which is at most 256 KiB before it is encoded.
LINE_BYTES = 2**20


Role = Literal["honest", "liar", "guest"]


class Line(Struct, tag_field="event", kw_only=True, omit_defaults=True):
    """The writer fills in the run, the time, titles and what is known of a member."""

    run: int | None = None
    time: float | None = None
    peer: int | None = None  # The honest user to whom this happened.


class AboutMember(Line, kw_only=True):
    role: Role | None = None
    member: int | None = None
    attack: str | None = None
    key: bytes | None = None


class StartLine(Line, tag="start", kw_only=True):
    version: str
    world: str
    products: int
    strategy: str
    options: dict[str, Any]
    swarm: bytes | None = None  # Only in a live run.


class AskLine(Line, tag="ask", kw_only=True):
    what: str
    strangers: int
    named: int


class AnswerLine(AboutMember, tag="answer", kw_only=True):
    what: str
    tip: int | None = None
    title: str | None = None
    likes: list[int] | None = None
    misses: list[int] | None = None
    unchanged: bool = False  # The shelf is the one that this member last showed this peer.
    signed: bytes | None = None


class ProbeLine(AboutMember, tag="probe", kw_only=True):
    """The member is the adviser, if the strategy named one."""

    product: int
    title: str | None = None
    good: bool
    why: str


class RejectionLine(AboutMember, tag="rejection", kw_only=True):
    cause: str
    signed: bytes | None = None


class EndLine(Line, tag="end", kw_only=True):
    status: str
    signed: bytes | None = None  # The tracker's signature on the run's other lines.


class TraceDigest(Statement, frozen=True):
    """By a test cluster's tracker: the SHA-256 of a run's lines, and how that run ended."""

    digest: bytes
    status: str


PeerLine = AskLine | AnswerLine | ProbeLine | RejectionLine
AnyLine = StartLine | PeerLine | EndLine
_decoder = msgspec.json.Decoder(AnyLine)


class Tracer:
    """Turns what happens to one honest peer in one run into lines."""

    def __init__(self, peer: int, emit: Callable[[PeerLine], None]) -> None:
        self._peer = peer
        self._emit = emit
        self._what = ""
        self._probe: Probe | None = None
        self._signed: dict[Member, bytes] = {}
        self._shelves: dict[Member, Shelf] = {}

    def received(self, event: Received) -> None:
        self._signed[event.member] = event.signed

    def rejected(self, event: ProtocolErrorEvent) -> None:
        signed = self._signed.pop(event.member, None) if event.member else None
        cause = event.cause.value
        self._emit(RejectionLine(peer=self._peer, key=event.member, cause=cause, signed=signed))

    def chose(self, action: Ask | Probe | End) -> None:
        if isinstance(action, Probe):
            self._probe = action
        elif isinstance(action, Ask):
            self._what, named = action.what, len(action.members)
            self._emit(
                AskLine(
                    peer=self._peer, what=action.what, strangers=int(action.strangers), named=named
                )
            )

    def answered(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            member, shelf = answer.member, answer.shelf
            line = AnswerLine(peer=self._peer, key=member, what=self._what)
            line.tip = None if answer.tip is None else int(answer.tip)
            line.signed = self._signed.get(member)
            if shelf is not None and _is_same(shelf, self._shelves.get(member)):
                line.unchanged = True
            elif shelf is not None:
                self._shelves[member] = shelf
                line.likes, line.misses = shelf.likes.tolist(), shelf.misses.tolist()
            self._emit(line)
        self._signed.clear()

    def probed(self, product: int, good: bool) -> None:
        # The members of a committee probe without having chosen to.
        probe, self._probe = self._probe or Probe(product, "it is on the committee"), None
        product, why = int(product), str(probe.why)  # A plug-in may give NumPy's kind of integer.
        self._emit(
            ProbeLine(peer=self._peer, key=probe.adviser, product=product, good=good, why=why)
        )


class TracedSearch(Search, kw_only=True):
    tracer: Tracer

    def next(self, strategy: Strategy, log: RatingLog) -> Ask | Probe | End:
        self.tracer.chose(action := super().next(strategy, log))
        return action

    def answered(self, answers: Sequence[Answer]) -> None:
        self.tracer.answered(answers)
        super().answered(answers)

    def probed(self, product: int, good: bool) -> None:
        self.tracer.probed(product, good)
        super().probed(product, good)


def _is_same(shelf: Shelf, other: Shelf | None) -> bool:
    return shelf is other or (
        other is not None
        and np.array_equal(shelf.likes, other.likes)
        and np.array_equal(shelf.misses, other.misses)
    )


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
