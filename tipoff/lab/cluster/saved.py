"""What a compose cluster's controller keeps in the tracker's store."""

from collections import Counter
from dataclasses import replace as amended
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrap.admin import Admin
from peer.events import Probed
from peer.protocol.invite import Invite
from peer.shelf import Member
from tipoff.lab.cluster.board import Board, Progress, Result, Source
from tipoff.lab.cluster.orders import Lying, Plan
from tipoff.lab.scenario import Scenario

STANDING, RECORD = "test standing", "test record"


class Standing(Struct, frozen=True):
    """What must never be lost: peers keep or clear their logs by the run's number."""

    configured: Scenario  # The plan's may differ, as the dashboard can switch strategy.
    plan: Plan
    guest: str

    @classmethod
    async def recall(cls, admin: Admin) -> Self | None:
        saved = await admin.store.setting(STANDING)
        return msgspec.json.decode(saved, type=cls) if saved else None

    @classmethod
    async def found(cls, admin: Admin, scenario: Scenario) -> Self:
        peers, guests = [await admin.invite(name, uses=None) for name in ("test peer", "guest")]
        return cls(scenario, Plan(scenario, peers.encode()), guests.encode())

    async def save(self, admin: Admin) -> None:
        await admin.store.set_setting(STANDING, msgspec.json.encode(self))

    def under(self, scenario: Scenario, pace: float, inside: str, outside: str) -> Self:
        """Changed options start a new run. Replicas dial `inside`, and guests `outside`."""
        plan = self.plan
        if scenario != self.configured:
            plan = replace(plan, scenario=scenario, run=plan.run + 1, searching=False)
        plan = replace(plan, invite=_aimed(plan.invite, inside), pace=pace)
        return replace(self, configured=scenario, plan=plan, guest=_aimed(self.guest, outside))


class Record(Struct, frozen=True):
    """What peers' logs cannot tell a controller that restarts."""

    earlier: list[Result]
    latest: Result
    searchers: dict[int, Progress]
    milestones: list[int]
    recent: list[tuple[int, Probed]]
    tried: dict[Source, int]
    found: dict[Source, int]
    liars: list[Member]  # Those whose tips are mentioned above.

    @classmethod
    def of(cls, board: Board, earlier: list[Result]) -> Self:
        run = board.run
        advisers = {it.adviser for it in run.searchers.values()}
        advisers.update(probed.adviser for _, probed in run.recent)
        return cls(
            *(earlier, board.result(), run.searchers, run.milestones, list(run.recent)),
            *(dict(run.tried), dict(run.found)),
            [key for key in advisers if key and board.source(key) == "liar"],
        )

    @classmethod
    async def recall(cls, admin: Admin) -> Self | None:
        try:
            return msgspec.json.decode(await admin.store.setting(RECORD) or b"", type=cls)
        except msgspec.DecodeError:
            return None  # There is none yet, or it is another version's. Only charts are lost.

    async def save(self, admin: Admin) -> None:
        await admin.store.set_setting(RECORD, msgspec.json.encode(self))

    def restore(self, board: Board) -> None:
        """Every searcher starts out offline, and so is not waited for."""
        run, latest = board.run, self.latest
        run.searchers = {user: amended(it, finished=True) for user, it in self.searchers.items()}
        run.milestones, run.satisfied = self.milestones, len(self.milestones)
        run.probes, run.asks, run.answers = latest.probes, latest.asks, latest.answers
        run.rejected, run.faced = Counter(latest.rejected), Counter(latest.faced)
        run.tried, run.found = Counter(self.tried), Counter(self.found)
        run.recent.extend(self.recent)
        for key in self.liars:
            board.apply(Lying(key, ""))
        board.liars.clear()


def _aimed(invite: str, url: str) -> str:
    return replace(Invite.decode(invite), urls=[url]).encode()
