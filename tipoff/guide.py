"""Names each product to probe: by the swarm's advice while that can be had, and then without."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from typing import TypeVar

from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.rating import Rating
from peer.search import End, Tally
from peer.strategies import load_strategy
from tipoff.alone import Alone
from tipoff.app import Service
from tipoff.app.delivery import SUPERSEDED
from tipoff.app.lookup import Shown
from tipoff.app.ratings import SKIP_SECONDS
from tipoff.app.searching import Turn
from tipoff.entry import Entry
from tipoff.plan import TTL_SECONDS, Notes, Plan

Value = TypeVar("Value")

# Time for a silent member and then a silent keeper. A tracker that hangs takes longer, each step.
STEP_SECONDS = 8.0

NO_KEEPER = (
    "No keeper is online, so runners cannot learn from one another. The swarm's owner should run "
    "`tipoff tracker --keeper`, or `tipoff join INVITE --keeper` with an invite that is not "
    "ephemeral."
)
NOT_KEPT = "No keeper took this runner's shelf. The swarm's owner should check on the keepers."


class Guide:
    def __init__(self, plan: Plan, notes: Notes, stack: AsyncExitStack) -> None:
        self.stopping = asyncio.Event()  # Set by `tipoff stop`, if the peer runs here.
        self._plan = plan
        self._notes = notes
        self._entry = Entry(plan, notes, stack, self._on_host)
        self._strategy = load_strategy(plan.strategy) if plan.strategy else None
        self._tried: set[str] = set()
        self._swarm: Service | None = None
        self._alone = Alone(Catalogue.of([]), self._tried)
        self._kept = False  # A keeper is expecting the shelf.
        self._in_touch = False  # The tracker is, and this peer can publish.
        self._stale = False  # The catalogue is a cached one, so the fallback may have more.

    async def open(self) -> None:
        plan, notes = self._plan, self._notes
        try:
            swarm, outline = await (
                self._entry.for_person() if plan.patient else self._entry.for_runner()
            )
        except UsageError:
            raise
        except TipoffError as error:
            return await self._fall_back(error)
        if not outline.products:
            empty = "The catalogue is empty. Its owner can fill it with `tipoff catalog add FILE`."
            return await self._fall_back(TipoffError(outline.problem or empty))
        self._check(outline.columns)
        if plan.fallback_catalog and not os.access(plan.fallback_catalog, os.R_OK):
            notes.problem(f"Cannot read {plan.fallback_catalog}. Put it right before it is needed.")
        self._swarm, self._stale = swarm, outline.problem is not None
        self._in_touch = outline.problem is None and not outline.read_only
        if outline.read_only:
            notes.problem(f"{plan.home.root} cannot be written, so no verdict is kept or shared.")
        if outline.superseded:
            notes.problem(SUPERSEDED)
        if outline.problem:
            notes.problem(f"{outline.problem} Probing from the cached catalogue, alone if need be.")
        elif not (outline.keepers or outline.serving):
            notes.problem(NO_KEEPER)
        else:
            self._kept = outline.keepers > 0
        return None

    async def step(self, tally: Tally) -> Turn:
        plan = self._plan
        asked = tally, plan.patient, plan.strategy, self._tried, plan.ttl is not None
        turn = await self._call(lambda it: it.searching.step(*asked))
        turn = turn or self._alone.step(tally)
        if turn.end is End.EXHAUSTED and self._stale and plan.fallback_catalog:
            await self._fall_back(TipoffError("The cached catalogue has run out."))
            turn = self._alone.step(turn.tally)
        if turn.probe:
            self._tried.add(turn.columns["id"])
        return turn

    async def report(self, turn: Turn, rating: Rating) -> None:
        await self._call(lambda it: it.searching.report(turn, rating, self._plan.strategy))

    async def skip(self, turn: Turn) -> None:
        seconds = SKIP_SECONDS if self._plan.patient else self._plan.ttl or TTL_SECONDS
        product = Shown(turn.columns["id"], turn.columns["title"])
        await self._call(lambda it: it.ratings.skip(product, seconds))

    async def leave_shelf(self) -> None:
        """Other processes may share the peer, so this cannot be left until it stops."""
        if self._swarm and (self._in_touch or self._plan.patient):
            try:
                async with asyncio.timeout(STEP_SECONDS):
                    delivery = await self._swarm.searching.deliver()
                if delivery.warning and (self._plan.patient or delivery.superseded):
                    self._notes.problem(delivery.warning)
                elif self._kept and not delivery.reached:
                    self._notes.problem(NOT_KEPT)
            except TimeoutError:
                self._notes.problem(NOT_KEPT)
            except TipoffError as error:
                self._notes.problem(str(error))

    async def _call(self, call: Callable[[Service], Awaitable[Value]]) -> Value | None:
        """None once the search is on its own."""
        if self._swarm is None:
            return None
        if self._plan.patient:
            return await call(self._swarm)
        seconds = self._plan.patience(STEP_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                return await call(self._swarm)
        except UsageError:
            raise
        except TipoffError as error:
            failure = error
        except TimeoutError:
            failure = TipoffError(f"The swarm did not answer within {seconds:.2g} s.")
        await self._go_alone(self._swarm, failure, seconds)
        return None

    async def _go_alone(self, swarm: Service, failure: TipoffError, seconds: float) -> None:
        self._swarm = None
        try:
            async with asyncio.timeout(seconds):
                stock = await swarm.searching.stock()
        except (TipoffError, TimeoutError):
            if self._plan.fallback_catalog:
                return await self._fall_back(failure)
            return self._notes.problem(str(failure))  # What has been found is still good.
        self._alone = Alone(Catalogue(stock.columns, stock.retired), self._tried)
        return self._notes.problem(f"{failure} Probing alone.")

    async def _fall_back(self, failure: TipoffError) -> None:
        path = self._plan.fallback_catalog
        if path is None:
            raise failure
        from tipoff.files.tables import read_catalogue  # Its spreadsheet readers are slow to load.

        self._notes.problem(f"{failure} Probing alone, from {path}.")
        catalogue = await asyncio.to_thread(read_catalogue, path)
        self._check(catalogue.columns)
        self._swarm, self._alone, self._stale = None, Alone(catalogue, self._tried), False

    def _check(self, columns: Collection[str]) -> None:
        for name in self._plan.columns:
            if name not in columns:
                raise UsageError(
                    f"The catalogue has no column {name!r}. Use {', '.join(columns)}. "
                    f"In a command, write {{{{{name}}}}} for literal braces."
                )

    def _on_host(self, service: Service) -> None:
        service.swarm.stopping = self.stopping
        if self._plan.strategy and self._strategy:
            service.searching.offer(self._plan.strategy, self._strategy)
