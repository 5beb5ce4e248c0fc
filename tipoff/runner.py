"""Runs a search, for the command line and the Python API. The judge runs in this process."""

import asyncio
import inspect
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

import msgspec

from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.node import Node, NotAdmitted, NotJoined, Settings
from peer.protocol.invite import Invite
from peer.rating import AFTER_FAILURE, Rating, Scale
from peer.ratings import RatingLog
from peer.search import End, Search, check_where
from peer.storage.database import StorageError
from peer.storage.home import Home
from peer.strategies import Probe, load_strategy
from peer.strategies.solo import Solo
from peer.tasks import in_thread, timeout_on
from tipoff.app import ServiceClient, open_service
from tipoff.app.lookup import ProductRef
from tipoff.app.ratings import SKIP_SECONDS, RecordVerdict, Skip
from tipoff.app.searching import (
    FinishSearch,
    GetCatalogue,
    NextProbe,
    SearchInfo,
    StartSearch,
    Step,
)
from tipoff.app.service import SUPERSEDED, Call
from tipoff.app.swarm import ConfirmSwarm
from tipoff.judges import Command, flaw_in
from tipoff.text import counted
from tipoff.types import QUIT, Ending, Judge, Pass, Product, Result, Verdict

Value = TypeVar("Value")

logger = logging.getLogger("tipoff")

# Most healthy servers answer in a second, and a dead one should not hold up a build for long.
PROBE_SECONDS = 10.0
# Long enough to serve a burst of jobs, and short enough that bad news does not outlive an outage.
TTL_SECONDS = 3600.0
# Longer than a dial of the tracker may take, so that a peer which knows its keepers still starts.
JOIN_SECONDS = 5.0
# A peer that takes longer over one step is given up.
STEP_SECONDS = 8.0
# It waits for members for this share of that: time for a silent carrier and then an author.
ASKING_SHARE = 0.75
# Publishing the shelf may run this far past the deadline.
GRACE_SECONDS = 1.0
# A column that is empty throughout must not fill a build's log.
ROWS_NAMED = 3
# Each may be a process with two pipes, and macOS allows 256 open files.
MOST_PARALLEL = 32

CAUSES = {
    "budget": "the budget ran out",
    "deadline": "the deadline passed",
    "exhausted": "the catalogue ran out",
    "quit": "the search was stopped",
}
NO_KEEPER = (
    "No keeper is online, so runners cannot learn from one another. The swarm's owner should run "
    "`tipoff tracker --keeper`, or `tipoff join INVITE --keeper` with an invite that is not "
    "ephemeral."
)
NOT_KEPT = "No keeper took this runner's shelf. The swarm's owner should check on the keepers."
TIMED_OUT = Verdict(False, detail="it timed out")
EMPTY = "The catalogue is empty. Its owner can fill it with `tipoff catalog add FILE`."


async def search(
    judge: Judge,
    *,
    invite: str | None = None,
    home: str | Path | None = None,
    want: int = 1,
    budget: int | None = None,
    deadline: float | None = None,
    probe_timeout: float | None = PROBE_SECONDS,
    ttl: float | None = TTL_SECONDS,
    lowest: bool = False,
    parallel: int = 1,
    where: Mapping[str, str | Sequence[str]] | None = None,
    columns: Sequence[str] = (),
    fallback_catalog: str | Path | None = None,
    strategy: str | None = None,
) -> Result:
    """Join a swarm, find products that `judge` calls good, and leave word for other members.

    Args:
        judge: Probes one `Product`. A plain function is run in a thread. If it raises
            `TimeoutError` the product is bad. Any other exception ends the search, unrecorded.
        invite: By default `$TIPOFF_INVITE`. A home that has joined needs none.
        home: Where state lives. By default `$TIPOFF_HOME`, or the platform's data folder.
        want: How many good products to find.
        budget: The most probes to spend.
        deadline: Seconds for the whole search, joining included.
        probe_timeout: Seconds after which a probe is cancelled and the product is bad.
        ttl: Seconds that a verdict lasts. None is for tastes, which do not change: verdicts are
            kept, and only products that have none are probed.
        lowest: Spend the whole budget or deadline, and keep the products that cost least.
        parallel: Probes to run side by side. Those that turn out not to be needed are cancelled.
        where: Probe only rows that have this cell, or one of these, in each of these columns.
        columns: Cells that the caller needs. Rows that lack one are passed over.
        fallback_catalog: A file of products to probe alone if the swarm cannot be reached.
        strategy: "trust", "paper", "solo" or "module:Class". By default, the home's own.

    Raises:
        UsageError: An argument, or the judge's answer, makes no sense.
        TipoffError: There is no catalogue to be had from the swarm, the cache or the fallback.
    """
    options = SearchOptions(
        home=Home.at(home),
        invite=invite or os.environ.get("TIPOFF_INVITE"),
        want=want,
        budget=budget,
        deadline=deadline,
        probe_timeout=probe_timeout,
        ttl=ttl,
        lowest=lowest,
        parallel=parallel,
        where={
            name.strip().lower(): [cells] if isinstance(cells, str) else list(cells)
            for name, cells in (where or {}).items()
        },
        columns=(columns,) if isinstance(columns, str) else columns,
        fallback_catalog=Path(fallback_catalog) if fallback_catalog else None,
        strategy=strategy,
    )
    return await SearchLoop(options, judge).run()


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """`search` explains the fields."""

    home: Home
    invite: str | None = field(default=None, repr=False)
    want: int = 1
    budget: int | None = None
    deadline: float | None = None
    probe_timeout: float | None = None
    ttl: float | None = None
    lowest: bool = False
    parallel: int = 1
    where: dict[str, list[str]] = field(default_factory=dict)
    strategy: str | None = None
    fallback_catalog: Path | None = None
    columns: Sequence[str] = ()
    # A person judges: the peer serves members meanwhile, and a failure is an error.
    interactive: bool = False
    on_probe: Callable[[str], None] = logger.info
    on_problem: Callable[[str], None] = logger.warning

    def __post_init__(self) -> None:
        for name in ("want", "budget", "deadline", "probe_timeout", "ttl"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise UsageError(f"{name} is {value}. Give a number above 0.")
        if not 1 <= self.parallel <= MOST_PARALLEL:
            raise UsageError(f"parallel is {self.parallel}. Make it from 1 to {MOST_PARALLEL}.")
        if self.lowest and self.budget is None and self.deadline is None:
            raise UsageError("Looking for the lowest cost needs an end. Add a budget or deadline.")

    def timeout(self, seconds: float) -> float:
        """A wait for the swarm, cut so that most of the deadline is left for probing."""
        return seconds if self.deadline is None else min(seconds, self.deadline / 3)


class RunningProbe(NamedTuple):
    probe: Probe
    product: Product
    began: float  # By `time.monotonic`.


class SearchLoop:
    """Has the judge probe each product that the search names, and records its verdict."""

    def __init__(self, options: SearchOptions, judge: Judge) -> None:
        if isinstance(judge, Command):
            options = replace(options, columns=(*judge.template.columns, *options.columns))
        self._options = options
        self._judge = judge
        retry = options.ttl is not None
        self._search = Search(options.want, options.budget, retry, options.lowest, options.where)
        self._probing: dict[asyncio.Task[Verdict | Pass], RunningProbe] = {}
        self._problems: list[str] = []
        self._session = SwarmSession(options, self._problem)
        self._found: list[Product] = []
        self._unusable = 0
        self._last_failure = ""

    async def run(self) -> Result:
        session, deadline = self._session, self._options.deadline
        ends = deadline and asyncio.get_running_loop().time() + deadline
        last_verdicts: list[tuple[RunningProbe, Verdict]] = []
        try:
            async with timeout_on(session.stopping, ends) as clock:
                await session.open()
                end = await self._loop()
        except TimeoutError:
            if not clock.expired():
                raise
            end = "quit" if session.stopping.is_set() else "deadline"
            if end == "deadline":
                last_verdicts = list(self._verdicts_at_deadline())
        finally:
            for task in self._probing:
                task.cancel()
            await asyncio.gather(*self._probing, return_exceptions=True)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(ends and ends + GRACE_SECONDS), session:
                    for running, verdict in last_verdicts:
                        await self._record(running, verdict)
                    if self._search.probes:
                        await session.publish()
        return self._result(end)

    async def _loop(self) -> Ending:
        probing = self._probing
        while not (end := self._search.end):
            await self._start_probes()
            if not probing:
                return End.EXHAUSTED.value
            await asyncio.wait(probing, return_when=asyncio.FIRST_COMPLETED)
            for task in [task for task in probing if task.done()]:
                running = probing.pop(task)
                if (verdict := task.result()) is QUIT:
                    return "quit"
                await self._record(running, verdict)
        return end.value

    async def _start_probes(self) -> None:
        """As many as may run at once. It stops early if one has a verdict, which may be enough."""
        options, probing = self._options, self._probing
        room = min(options.parallel, (options.budget or sys.maxsize) - self._search.probes)
        while len(probing) < room and not any(task.done() for task in probing):
            self._search.under_way = [it.probe.product for it in probing.values()]
            step = await self._session.next_probe(self._search)
            self._search = step.search
            if step.probe is None:
                return
            product = Product(step.row, step.probe.why)
            if options.interactive or self._is_usable(product):
                task = asyncio.create_task(self._probe(product))
                probing[task] = RunningProbe(step.probe, product, time.monotonic())

    def _verdicts_at_deadline(self) -> Iterator[tuple[RunningProbe, Verdict]]:
        """A probe that has had half of the search's time has timed out.

        Otherwise a server that hangs would use up every later runner's deadline too.
        """
        options = self._options
        limit = options.deadline if options.probe_timeout and options.ttl else None
        for task, running in self._probing.items():
            if not task.done():
                if limit and time.monotonic() - running.began >= limit / 2:
                    yield running, TIMED_OUT
            elif not task.exception() and isinstance(verdict := task.result(), Verdict):
                yield running, verdict

    async def _record(self, running: RunningProbe, verdict: Verdict | Pass) -> None:
        options, session, (probe, product, _) = self._options, self._session, running
        if isinstance(verdict, Verdict):
            rating = _rating(verdict, options.ttl)
            if probe.disputed and rating.expires:
                rating = msgspec.structs.replace(rating, earlier=AFTER_FAILURE)
            # Counted first, because the deadline may pass while it is being stored.
            self._search.probed(probe.product, rating.good)
            self._note(product, verdict)
            await session.call(RecordVerdict(dict(product.columns), rating))
        else:
            seconds = SKIP_SECONDS if options.interactive else options.ttl or TTL_SECONDS
            await session.call(Skip(ProductRef(product.id, product.title), seconds))

    def _is_usable(self, product: Product) -> bool:
        flaws = ((name, flaw_in(product[name])) for name in self._options.columns)
        objection = next((f"its {name} {flaw}" for name, flaw in flaws if flaw), None)
        if objection is None and isinstance(self._judge, Command):
            objection = self._judge.template.objection(product.columns)
        if objection:
            self._unusable += 1
            if self._unusable <= ROWS_NAMED:
                self._problem(f"Passing over {product.id[:80]!r}: {objection}.")
        return objection is None

    async def _probe(self, product: Product) -> Verdict | Pass:
        judge = self._judge
        try:
            async with asyncio.timeout(self._options.probe_timeout):
                # A judge that blocks must not stop the clock, nor the peer.
                direct = isinstance(judge, Command) or inspect.iscoroutinefunction(judge)
                answer = judge(product) if direct else await in_thread(partial(judge, product))
                if inspect.isawaitable(answer):
                    answer = await answer
        except TimeoutError:
            return TIMED_OUT
        if isinstance(answer, bool):
            return Verdict(answer)
        if not isinstance(answer, Verdict | Pass):
            raise UsageError(
                f"The judge returned {type(answer).__name__}. "
                "Return True, False, a Verdict, SKIP or QUIT."
            )
        return answer

    def _note(self, product: Product, verdict: Verdict) -> None:
        if verdict.good:
            self._found.append(replace(product, cost=verdict.cost))
            if self._options.lowest and verdict.cost is None:
                self._problem("A good probe reported no number, and so is ranked last.")
        elif verdict.detail:
            self._last_failure = f"{product.id}: {verdict.detail}"
        if not self._options.interactive:
            remark = verdict.detail if verdict.cost is None else f"cost {verdict.cost:g}"
            word = "good" if verdict.good else "bad"
            self._options.on_probe(f"{word:4} {product.id} ({remark or product.why})")

    def _problem(self, text: str) -> None:
        if text not in self._problems:
            self._problems.append(text)
            self._options.on_problem(text)

    def _result(self, end: Ending) -> Result:
        want, search = self._options.want, self._search
        ranked = sorted(self._found, key=lambda it: math.inf if it.cost is None else it.cost)
        found = tuple(ranked[:want])
        summary = f"Found {len(found) or 'nothing good'} in {counted(search.probes, 'probe')}"
        if len(found) == want:
            end = "satisfied"
        else:
            summary += f"{f', of the {want} wanted' if found else ''}: {CAUSES[end]}"
            if self._unusable:
                summary += f". Rows that could not be used: {self._unusable:,}"
            if self._last_failure:
                summary += f". The last failure: {self._last_failure.rstrip('.')}"
        counts = search.probes, search.asks, search.answers
        return Result(found, end, f"{summary}.", *counts, tuple(self._problems))


class SwarmSession(AsyncExitStack):
    """A search's use of its home's peer. When that fails, a runner goes on alone."""

    def __init__(self, options: SearchOptions, problem: Callable[[str], None]) -> None:
        super().__init__()
        self.stopping = asyncio.Event()  # Set by `tipoff stop`, if the peer runs here.
        self._options = options
        self._problem = problem
        self._strategy = load_strategy(options.strategy) if options.strategy else None
        self._client: ServiceClient | None = None
        self._solo_log = RatingLog(Catalogue.of([]))  # In use once there is no peer.
        self._expects_keeper = False
        self._can_publish = False
        self._is_cached = False  # The catalogue is a cached one, so the fallback may have more.

    async def open(self) -> None:
        options, fallback = self._options, self._options.fallback_catalog
        try:
            invite = Invite.decode(options.invite) if options.invite else None
            connect = self._connect_person if options.interactive else self._connect_runner
            client, info = await connect(invite)
            if not info.products:
                raise TipoffError(info.problem or EMPTY)
        except UsageError:
            raise
        except TipoffError as error:
            return await self._fall_back(error)
        self._check(info.columns)
        if fallback and not os.access(fallback, os.R_OK):
            self._problem(f"Cannot read {fallback}. Put it right before it is needed.")
        self._client, self._is_cached = client, info.problem is not None
        self._can_publish = info.problem is None and not info.read_only
        self._expects_keeper = info.problem is None and info.keepers > 0
        if info.read_only:
            self._problem(
                f"{options.home.root} cannot be written, so no verdict is kept or shared."
            )
        if info.superseded:
            self._problem(SUPERSEDED)
        if info.problem:
            self._problem(f"{info.problem} Probing from the cached catalogue, alone if need be.")
        elif not (info.keepers or info.carriers or info.serving):
            self._problem(NO_KEEPER)
        return None

    async def next_probe(self, search: Search) -> Step:
        options = self._options
        seconds = None if options.interactive else ASKING_SHARE * options.timeout(STEP_SECONDS)
        step = await self.call(NextProbe(search, options.interactive, options.strategy, seconds))
        step = step or self._next_alone(search)
        has_run_out = not (step.probe or step.search.end or search.under_way)
        if has_run_out and self._is_cached and options.fallback_catalog:
            await self._fall_back(TipoffError("The cached catalogue has run out."))
            step = self._next_alone(step.search)
        return step

    async def call(self, call: Call[Value]) -> Value | None:
        """None once the search is on its own."""
        if (client := self._client) is None or self._options.interactive:
            return await client.call(call) if client else None
        seconds = self._options.timeout(STEP_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                return await client.call(call)
        except UsageError:
            raise
        except TipoffError as error:
            failure = error
        except TimeoutError:
            failure = TipoffError(f"The swarm did not answer within {seconds:.2g} s.")
        self._client = None
        try:
            async with asyncio.timeout(seconds):
                snapshot = await client.call(GetCatalogue())
        except (TipoffError, TimeoutError):
            if self._options.fallback_catalog:
                await self._fall_back(failure)
            else:
                self._problem(str(failure))  # What has been found is still good.
        else:
            self._solo_log = RatingLog(Catalogue(snapshot.columns, snapshot.retired))
            self._problem(f"{failure} Probing alone.")
        return None

    async def publish(self) -> None:
        """Other processes may share the peer, so this cannot be left until it stops."""
        interactive = self._options.interactive
        if self._client and (self._can_publish or interactive):
            try:
                async with asyncio.timeout(STEP_SECONDS):
                    delivery = await self._client.call(FinishSearch())
                if delivery.warning and (interactive or delivery.superseded):
                    self._problem(delivery.warning)
                elif self._expects_keeper and not delivery.reached:
                    self._problem(NOT_KEPT)
            except TimeoutError:
                self._problem(NOT_KEPT)
            except TipoffError as error:
                self._problem(str(error))

    def _next_alone(self, search: Search) -> Step:
        log = self._solo_log
        probe = search.next(Solo(log, Random()), log)
        if not isinstance(probe, Probe):
            return Step(search)
        log.skip(probe.product)
        return Step(search, probe, log.catalogue.row(probe.product))

    async def _connect_person(self, invite: Invite | None) -> tuple[ServiceClient, SearchInfo]:
        try:
            # An invite would reset the options that the peer was last run with.
            client, info = await self._connect(Settings(), None)
        except (NotJoined, NotAdmitted):
            if invite is None:
                raise
            return await self._connect(Settings(), invite)
        if invite:
            await client.call(ConfirmSwarm(invite.swarm))
        return client, info

    async def _connect_runner(self, invite: Invite | None) -> tuple[ServiceClient, SearchInfo]:
        """With no help from the tracker, it has the home's cache, which may be empty."""
        options = self._options
        # With nothing to fall back on, a slow tracker is still the best hope.
        has_fallback = options.fallback_catalog or any(options.home.catalogue_cache.glob("*"))
        seconds = options.timeout(JOIN_SECONDS)
        try:
            async with asyncio.timeout(seconds if has_fallback else None):
                return await self._connect(Settings(serve=False), invite)
        except (UsageError, StorageError, NotJoined):
            raise
        except TipoffError as error:
            problem = str(error)
        except TimeoutError:
            problem = f"The tracker did not answer within {seconds:.2g} s."
        try:
            async with asyncio.timeout(JOIN_SECONDS if has_fallback else None):
                client, info = await self._connect(Settings(online=False, serve=False), invite)
        except TimeoutError:
            raise TipoffError(f"The peer of {options.home.root} does not answer.") from None
        return client, msgspec.structs.replace(info, problem=problem)

    async def _connect(
        self, settings: Settings, invite: Invite | None
    ) -> tuple[ServiceClient, SearchInfo]:
        def prepare(node: Node) -> None:
            if self._options.strategy and self._strategy:
                node.strategies.offer(self._options.strategy, self._strategy)

        home, stop = self._options.home, self.stopping
        service = open_service(home, settings, invite, control=True, prepare=prepare, stopping=stop)
        client = await self.enter_async_context(service)
        return client, await client.call(StartSearch(self._options.where))

    async def _fall_back(self, failure: TipoffError) -> None:
        path = self._options.fallback_catalog
        if path is None:
            raise failure
        from tipoff.files.tables import read_catalogue  # Its spreadsheet readers are slow to load.

        self._problem(f"{failure} Probing alone, from {path}.")
        catalogue = await asyncio.to_thread(read_catalogue, path)
        self._check(catalogue.columns)
        check_where(catalogue, self._options.where)
        self._client, self._solo_log, self._is_cached = None, RatingLog(catalogue), False

    def _check(self, columns: Collection[str]) -> None:
        for name in self._options.columns:
            if name not in columns:
                raise UsageError(
                    f"The catalogue has no column {name!r}. Use {', '.join(columns)}. "
                    f"In a command, write {{{{{name}}}}} for literal braces."
                )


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
