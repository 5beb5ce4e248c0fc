"""The one search loop, for the command line and the Python API. The judge runs in this process."""

import asyncio
import inspect
import math
import sys
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial

from peer.errors import UsageError
from peer.rating import Rating, Scale
from peer.search import Tally
from peer.strategies import Probe
from peer.tasks import timeout_on
from tipoff.app.searching import Turn, tallied
from tipoff.guide import Guide
from tipoff.judges import Command, flaw_in
from tipoff.plan import Notes, Plan
from tipoff.text import counted
from tipoff.threads import in_thread
from tipoff.types import QUIT, Ending, Judge, Pass, Product, Result, Verdict

# Leaving the shelf may run this far past the deadline.
GRACE_SECONDS = 1.0
# A column that is empty throughout must not fill a build's log.
ROWS_NAMED = 3

CAUSES = {
    "budget": "the budget ran out",
    "deadline": "the deadline passed",
    "exhausted": "the catalogue ran out",
    "quit": "the search was stopped",
}


async def run_search(plan: Plan, judge: Judge, notes: Notes) -> Result:
    if isinstance(judge, Command):
        plan = replace(plan, columns=(*judge.template.columns, *plan.columns))
    stack = AsyncExitStack()
    guide = Guide(plan, notes, stack)
    hunt = _Hunt(plan, judge, notes, guide)
    ends = asyncio.get_running_loop().time() + (plan.deadline or math.inf)
    try:
        end = await _until(ends, hunt, guide.stopping)
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(ends + GRACE_SECONDS if plan.deadline else None), stack:
                if hunt.tally.probes:
                    await guide.leave_shelf()
    return hunt.result(end)


async def _until(ends: float, hunt: "_Hunt", stopping: asyncio.Event) -> Ending:
    try:
        async with timeout_on(stopping, ends if ends < math.inf else None) as clock:
            return await hunt.run()
    except TimeoutError:
        if not clock.expired():
            raise
        return "quit" if stopping.is_set() else "deadline"


class _Hunt:
    def __init__(self, plan: Plan, judge: Judge, notes: Notes, guide: Guide) -> None:
        self.tally = Tally(sys.maxsize if plan.lowest else plan.want, plan.budget)
        self._plan = plan
        self._judge = judge
        self._notes = notes
        self._guide = guide
        self._found: list[Product] = []
        self._unusable = 0
        self._last_failure = ""

    async def run(self) -> Ending:
        guide = self._guide
        await guide.open()
        while True:
            turn = await guide.step(self.tally)
            self.tally = turn.tally
            if turn.probe is None:
                return turn.end.value if turn.end else "exhausted"
            product = Product(turn.columns, turn.probe.why)
            if not (self._plan.patient or self._is_usable(product)):
                continue
            verdict = await self._probe(product)
            if isinstance(verdict, Verdict):
                await self._record(turn, turn.probe, product, verdict)
            elif verdict is QUIT:
                return "quit"
            else:
                await guide.skip(turn)

    def result(self, end: Ending) -> Result:
        want, tally = self._plan.want, self.tally
        ranked = sorted(self._found, key=lambda it: math.inf if it.cost is None else it.cost)
        found = tuple(ranked[:want])
        summary = f"Found {len(found) or 'nothing good'} in {counted(tally.probes, 'probe')}"
        if len(found) == want:
            end = "satisfied"
        else:
            summary += f"{f', of the {want} wanted' if found else ''}: {CAUSES[end]}"
            if self._unusable:
                summary += f". Rows that could not be used: {self._unusable:,}"
            if self._last_failure:
                summary += f". The last failure: {self._last_failure.rstrip('.')}"
        problems = tuple(self._notes.problems)
        return Result(found, end, f"{summary}.", tally.probes, tally.asks, tally.answers, problems)

    def _is_usable(self, product: Product) -> bool:
        flaws = ((name, flaw_in(product[name])) for name in self._plan.columns)
        objection = next((f"its {name} {flaw}" for name, flaw in flaws if flaw), None)
        if objection is None and isinstance(self._judge, Command):
            objection = self._judge.template.objection(product.columns)
        if objection:
            self._unusable += 1
            if self._unusable <= ROWS_NAMED:
                self._notes.problem(f"Passing over {product.id[:80]!r}: {objection}.")
        return objection is None

    async def _probe(self, product: Product) -> Verdict | Pass:
        judge, seconds = self._judge, self._plan.probe_timeout
        try:
            async with asyncio.timeout(seconds):
                # A judge that blocks must not stop the clock, nor the peer.
                direct = isinstance(judge, Command) or inspect.iscoroutinefunction(judge)
                ruling = judge(product) if direct else await in_thread(partial(judge, product))
                if inspect.isawaitable(ruling):
                    ruling = await ruling
        except TimeoutError:
            return Verdict(False, detail="it timed out")
        if isinstance(ruling, bool):
            return Verdict(ruling)
        if not isinstance(ruling, Verdict | Pass):
            raise UsageError(
                f"The judge returned {type(ruling).__name__}. "
                "Return True, False, a Verdict, SKIP or QUIT."
            )
        return ruling

    async def _record(self, turn: Turn, probe: Probe, product: Product, verdict: Verdict) -> None:
        rating = _rating(verdict, self._plan.ttl)
        if verdict.good:
            self._found.append(replace(product, cost=verdict.cost))
            if self._plan.lowest and verdict.cost is None:
                self._notes.problem("A good probe reported no number, and so is ranked last.")
        elif verdict.detail:
            self._last_failure = f"{product.id}: {verdict.detail}"
        if not self._plan.patient:
            remark = verdict.detail if verdict.cost is None else f"cost {verdict.cost:g}"
            word = "good" if verdict.good else "bad"
            self._notes.progress(f"{word:4} {product.id} ({remark or product.why})")
        # Counted first, because the deadline may pass while it is being written down.
        self.tally = tallied(self.tally, probe.product, verdict.good)
        await self._guide.report(turn, rating)


def _rating(verdict: Verdict, ttl: float | None) -> Rating:
    """Stars are a matter of taste, which does not go out of date as a measurement does."""
    given = (("stars", verdict.stars, 5), ("cost", verdict.cost, sys.float_info.max))
    for name, grade, top in given:
        if grade is not None and not 0 <= grade <= top:
            raise UsageError(
                f"The judge gave {grade} as {name}. A cost is 0 or more, stars 0 to 5."
            )
    good, private = bool(verdict.good), bool(verdict.private)
    if verdict.stars is not None:
        return Rating(good, float(verdict.stars), "stars", private=private)
    scale: Scale = "verdict" if verdict.cost is None else "cost"
    grade = float(good if verdict.cost is None else verdict.cost)
    return Rating(good, grade, scale, private=private, expires=time.time() + ttl if ttl else None)
