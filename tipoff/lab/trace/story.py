"""One peer's part in a run, from its trace: what it heard, whom it believed, and at what cost."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from peer.errors import UsageError
from peer.protocol.identity import fingerprint
from tipoff.lab.trace.lines import (
    AboutMember,
    AnswerLine,
    AnyLine,
    EndLine,
    ProbeLine,
    RejectionLine,
    Role,
    StartLine,
    read,
)
from tipoff.text import counted

ROLES: dict[Role, str] = {"honest": "honest peers", "liar": "liars", "guest": "guests"}


class Adviser(Struct):
    """A member whose word the peer followed."""

    name: str
    role: Role
    answers: int = 0
    probes: int = 0
    good: int = 0


class StoryStep(Struct):
    """One probe, and what the peer had heard since the one before."""

    time: float
    asked: int
    answered: int
    title: str
    good: bool
    adviser: str | None
    role: Role | None
    backers: dict[Role, int]  # Members who had by then recommended the product to this peer.
    why: str


class Story(Struct):
    run: int
    peer: int
    summary: list[str]
    advisers: list[Adviser]
    steps: list[StoryStep]
    status: str | None = None  # How the run ended, if the trace goes so far.


def read_story(path: Path, peer: int, run: int | None = None) -> Story:
    """With no `run`, it is the first in which the peer did anything."""
    of_interest = re.compile(rb'"peer": ?%d\b|"event": ?"(start|end)"' % peer)
    starts: dict[int | None, StartLine] = {}
    lines: list[AnyLine] = []
    status = None
    for _, _, line in read(path, lambda raw: bool(of_interest.search(raw))):
        if isinstance(line, StartLine):
            if lines:
                break
            starts[line.run] = line
        elif isinstance(line, EndLine) and lines:
            status = line.status
        elif line.peer == peer and line.run in starts and run in (None, line.run):
            lines.append(line)
    if not starts:
        raise UsageError(f"{path} has no run in it. Make a trace with --trace FILE.")
    if run is not None and run not in starts:
        raise UsageError(f"The trace has no run {run}. Its last is {list(starts)[-1]}.")
    if not lines:
        where = "this trace" if run is None else f"run {run}"
        raise UsageError(f"Peer {peer} has asked and probed nothing in {where}.")
    return _story(starts[lines[0].run], peer, lines, status)


def _story(start: StartLine, peer: int, lines: Iterable[AnyLine], status: str | None) -> Story:
    members: dict[str, Adviser] = {}
    backers: dict[int, set[str]] = {}
    steps: list[StoryStep] = []
    rejected: Counter[str] = Counter()
    asked = answered = asked_before = answered_before = 0

    def member_of(line: AboutMember) -> Adviser:
        return members.setdefault(_name(line), Adviser(_name(line), line.role or "guest"))

    for line in lines:
        match line:
            case AnswerLine():
                asked += 1
                if line.tip is not None or line.likes is not None or line.unchanged:
                    answered += 1
                    member_of(line).answers += 1
                for product in line.likes or () if line.tip is None else [line.tip]:
                    backers.setdefault(product, set()).add(_name(line))
            case RejectionLine():
                rejected[line.cause] += 1
            case ProbeLine():
                if adviser := member_of(line) if line.role else None:
                    adviser.probes += 1
                    adviser.good += line.good
                roles = Counter(members[name].role for name in backers.get(line.product, ()))
                step = StoryStep(
                    *(line.time or 0, asked - asked_before, answered - answered_before),
                    *(line.title or str(line.product), line.good),
                    *(adviser.name if adviser else None, line.role),
                    {role: roles[role] for role in ROLES if roles[role]},
                    line.why,
                )
                steps.append(step)
                asked_before, answered_before = asked, answered
    advisers = sorted((it for it in members.values() if it.probes), key=lambda it: -it.probes)
    summary = [
        f"Peer {peer} ran {start.strategy} in run {start.run}, and found "
        f"{counted(sum(step.good for step in steps), 'good product')} "
        f"in {counted(len(steps), 'probe')}.",
        _heard(asked, list(members.values()), rejected),
        *_spent(steps),
    ]
    return Story(start.run or 0, peer, summary, advisers, steps, status)


def _name(line: AboutMember) -> str:
    if line.role == "liar":
        return f"liar {line.member} ({line.attack})"
    return (
        f"peer {line.member}" if line.role == "honest" else f"guest {fingerprint(line.key or b'')}"
    )


def _heard(asked: int, members: list[Adviser], rejected: Counter[str]) -> str:
    answers = {role: sum(it.answers for it in members if it.role == role) for role in ROLES}
    parts = [f"{count:,} from {ROLES[role]}" for role, count in answers.items() if count]
    text = f"It made {counted(asked, 'ask')} and got {counted(sum(answers.values()), 'answer')}"
    text += f": {', '.join(parts)}." if parts else "."
    causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.most_common())
    return f"{text} Rejected: {causes}." if causes else text


def _spent(steps: list[StoryStep]) -> Iterable[str]:
    def sentence(some: list[StoryStep], what: str) -> list[str]:
        good = sum(step.good for step in some)
        return [f"{counted(len(some), 'probe')} {what}: {good:,} good."] if some else []

    for role, plural in ROLES.items():
        yield from sentence([step for step in steps if step.role == role], f"followed {plural}")
    unadvised = [step for step in steps if step.role is None]
    yield from sentence(unadvised, "had no adviser")
    yield from sentence(
        [step for step in steps if list(step.backers) == ["liar"]],
        "went to products that only liars had recommended",
    )
