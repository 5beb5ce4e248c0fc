"""Checks a live run's trace: each member's signatures, and the tracker's on the whole run."""

from hashlib import sha256
from pathlib import Path
from typing import cast

import numpy as np
from msgspec import Struct

from peer.errors import Cause, ProtocolError, TipoffError
from peer.protocol.identity import Verifier, fingerprint
from peer.protocol.statements import SignedShelf, Tip
from tipoff.lab.trace.lines import (
    AnswerLine,
    AnyLine,
    EndLine,
    RejectionLine,
    StartLine,
    TraceDigest,
    read,
)

MOST_PROBLEMS = 20
Advice = cast("type[Tip | SignedShelf]", Tip | SignedShelf)


class Verification(Struct):
    ok: bool = True
    runs: list[int | None] = []
    swarms: list[str] = []
    lines: int = 0
    signatures: int = 0  # Those that are good.
    forgeries: int = 0  # Answers that a peer rejected for their signatures, which are indeed bad.
    failures: int = 0
    problems: list[str] = []  # The first few of the failures.

    def fail(self, number: int, problem: str) -> None:
        self.ok, self.failures = False, self.failures + 1
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(f"Line {number:,}: {problem}.")


def verify(path: Path) -> Verification:
    found, number = Verification(), 0
    run: _RunChecker | None = None
    seen: set[tuple[bytes, int | None]] = set()
    for number, raw, line in read(path):
        found.lines += 1
        if isinstance(line, StartLine):
            if run:
                found.fail(number, "the run before this one has no signed end")
            if line.swarm is None:
                raise TipoffError(
                    f"Run {line.run} of {path} was simulated, so nothing in it is signed. "
                    "Verify a trace from `tipoff cluster`."
                )
            if (line.swarm, line.run) in seen:
                found.fail(number, f"run {line.run} is in the file twice")
            seen.add((line.swarm, line.run))
            run = _RunChecker(line.swarm, line.products, found)
            found.runs.append(line.run)
            found.swarms = list(dict.fromkeys([*found.swarms, fingerprint(line.swarm)]))
        if problem := run.check(raw, line) if run else "it is outside any run":
            found.fail(number, problem)
        if isinstance(line, EndLine):
            run = None
    if not found.lines:
        raise TipoffError(f"{path} is empty. Make a trace with `tipoff cluster --trace FILE`.")
    if run:
        found.fail(number, "the file stops before the run's signed end")
    return found


class _RunChecker:
    def __init__(self, swarm: bytes, products: int, found: Verification) -> None:
        self._verifier = Verifier(swarm)
        self._products = products
        self._found = found
        self._digest = sha256()
        self._run: int | None = None

    def check(self, raw: bytes, line: AnyLine) -> str | None:
        """What is wrong with the line, if anything."""
        try:
            match line:
                case EndLine():
                    return self._check_end(line)
                case StartLine():
                    self._run = line.run
                case AnswerLine():
                    return self._check_answer(line)
                case RejectionLine(signed=bytes(signed), key=bytes(key)):
                    return self._check_rejection(signed, key, line.cause)
        except (ProtocolError, ValueError):
            return "its signature is not valid"
        finally:
            self._digest.update(raw)
        return None

    def _check_end(self, line: EndLine) -> str | None:
        statement = self._verifier.open(line.signed or b"", self._verifier.swarm, TraceDigest)
        self._found.signatures += 1
        expected = EndLine(run=self._run, status=statement.status, signed=line.signed)
        if statement.digest != self._digest.digest() or line != expected:
            return "this run's lines have been changed, added to or cut since they were signed"
        return None

    def _check_answer(self, line: AnswerLine) -> str | None:
        if line.signed is None:
            empty = line.tip is None and not (line.likes or line.misses)
            return None if empty else "the answer has no signature"
        statement = self._verifier.open(line.signed, line.key or b"", Advice)
        self._found.signatures += 1
        if isinstance(statement, Tip):
            agrees = line.tip in (None, statement.product) and not (line.likes or line.misses)
        else:  # A keeper gives a shelf even when a tip is asked for.
            likes, misses = self._listed(statement.likes), self._listed(statement.misses)
            agrees = line.tip in (None, *likes, *misses)
            agrees &= line.likes in (None, likes) and line.misses in (None, misses)
        return None if agrees else "the answer is not what the member signed"

    def _check_rejection(self, signed: bytes, key: bytes, cause: str) -> str | None:
        if cause != Cause.BAD_SIGNATURE:
            return None
        try:
            self._verifier.open(signed, key, Advice)
        except ProtocolError:
            self._found.forgeries += 1
            return None
        return "it calls a valid signature bad"

    def _listed(self, packed: bytes) -> list[int]:
        products = np.frombuffer(packed, "<i4")
        return list(products[products < self._products].tolist())
