"""One search: what is wanted, what it may cost, what it has tried, and what to do next."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from enum import StrEnum
from itertools import chain, islice

from msgspec import Struct

from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.ratings import RatingLog
from peer.strategies.base import Answer, Ask, Goal, Probe, Strategy

# A strategy that goes this long without naming an open product is broken, and must not hang a peer.
IDLE_STEPS = 1000
# A strategy does not know which products the judge could not use. Once it has named this many of
# them in a row, the search takes the next product in the catalogue instead.
REPEATS = 64


class End(StrEnum):
    SATISFIED = "satisfied"
    BUDGET = "budget"
    EXHAUSTED = "exhausted"


class Search(Struct):
    """The live peer, a runner with no swarm and the simulator only carry out what `next` returns.

    It is plain data, so it can pass between the process that judges and the one that runs the peer.
    """

    want: int = 1
    budget: int | None = None
    # For products that change, such as servers. Earlier likes are probed again first, and earlier
    # misses last.
    retry: bool = False
    lowest: bool = False  # It spends its budget, and keeps the `want` products that cost least.
    where: dict[str, list[str]] = {}  # A product must have one of these cells in each column.
    now: float = 0  # The tracker's clock. Whoever carries out the steps keeps it up.
    began: float | None = None
    under_way: list[int] = []  # Probes that run side by side, and have no verdict yet.
    found: list[int] = []
    probes: int = 0
    asks: int = 0
    answers: int = 0
    tried: set[str] = set()  # By id, which means the same in a fallback catalogue.
    idle: int = 0  # The strategy's steps since it last named a product.
    repeats: list[int] = []  # The products in `tried` that it has named in those steps.
    cursor: int = 0  # Where the last scan of the catalogue stopped.

    @property
    def satisfied(self) -> bool:
        return len(self.found) >= self.want

    @property
    def end(self) -> End | None:
        if self.satisfied and not self.lowest:
            return End.SATISFIED
        return End.BUDGET if self.budget is not None and self.probes >= self.budget else None

    def next(self, strategy: Strategy, log: RatingLog) -> Ask | Probe | End:
        """No product is named twice."""
        if (end := self.end) is not None:
            return end
        self.began = self.now if self.began is None else self.began
        started, found = self.probes + len(self.under_way), tuple(self.found)
        goal = Goal(self.began, self.now, self.lowest, self.budget, started, self.want, found)
        strategy.goal = goal if self.retry else None
        closed = excluded(log.catalogue, self.where).union(self.under_way)
        with log.closing(closed) if closed else nullcontext():
            action = (
                self.earlier_like(log)
                or self._advice(strategy, log)
                or self._unrated(log)
                or self._earlier_rating(log)
            )
        if isinstance(action, Probe):
            self.tried.add(log.catalogue.ids[action.product])
            self.idle, self.repeats = 0, []
        return action or End.EXHAUSTED

    def answered(self, answers: Sequence[Answer]) -> None:
        self.asks += len(answers)
        self.answers += sum(not answer.is_empty for answer in answers)

    def probed(self, product: int, good: bool) -> None:
        self.probes += 1
        if good:
            self.found.append(product)

    def earlier_like(self, log: RatingLog) -> Probe | None:
        """A search for the lowest cost keeps half of its budget for what may be better."""
        if self.lowest and len(self.found + self.under_way) >= max(1, (self.budget or 4) // 2):
            return None
        for product in log.shelf().likes.tolist() if self.retry else ():
            if self._is_new(product, log) and not log.ratings[product].imported:
                return Probe(product, "it was good here before")
        return None

    def _advice(self, strategy: Strategy, log: RatingLog) -> Ask | Probe | None:
        """The repeats are hidden from the strategy, but not from other searches."""
        hidden = list(filter(log.is_open, self.repeats))
        try:
            for product in hidden:
                log.skip(product)
            while len(self.repeats) < REPEATS:
                if self.idle == IDLE_STEPS:
                    raise TipoffError(
                        f"{type(strategy).__name__} took {IDLE_STEPS} steps without naming an "
                        "untried product. A strategy must return None when nothing is left."
                    )
                self.idle += 1
                action = strategy.next()
                if not isinstance(action, Probe):
                    return action
                if log.is_open(action.product):
                    if log.catalogue.ids[action.product] not in self.tried:
                        return action
                    self.repeats.append(action.product)
                    hidden.append(action.product)
                    log.skip(action.product)
        finally:
            for product in hidden:
                log.unskip(product)
        return None

    def _unrated(self, log: RatingLog) -> Probe | None:
        """A strategy may give up on purpose, but a server that works must be found even so."""
        size = log.catalogue.size if self.retry or len(self.repeats) == REPEATS else 0
        start = min(self.cursor, size)
        for product in filter(log.is_open, chain(range(start, size), range(start))):
            if self._is_new(product, log):
                self.cursor = product
                return Probe(product, "it has not been tried")
        return None

    def _earlier_rating(self, log: RatingLog) -> Probe | None:
        """The oldest verdict is the likeliest to have changed."""
        for product in log.ratings if self.retry else ():
            if self._is_new(product, log):
                return Probe(product, "it may have recovered")
        return None

    def _is_new(self, product: int, log: RatingLog) -> bool:
        catalogue = log.catalogue
        return (
            product not in catalogue.retired
            and product not in log.skipped
            and catalogue.ids[product] not in self.tried
            and all(_has(catalogue.columns[name][product], it) for name, it in self.where.items())
        )


def excluded(catalogue: Catalogue, where: Mapping[str, Sequence[str]]) -> set[int]:
    """The products that lack a wanted cell."""
    products: set[int] = set()
    for name, wanted in where.items():
        cells = catalogue.columns[name]
        unwanted = {cell for cell in set(cells) if not _has(cell, wanted)}
        products.update(product for product, cell in enumerate(cells) if cell in unwanted)
    return products


def check_where(catalogue: Catalogue, where: Mapping[str, Sequence[str]]) -> None:
    """Raises `UsageError` unless some product has the wanted cells, or there are none at all."""
    if not (where and catalogue.size):
        return
    for name, wanted in where.items():
        if name not in catalogue.columns:
            columns = ", ".join(catalogue.columns)
            raise UsageError(f"The catalogue has no column {name!r}. Use {columns}.")
        cells = dict.fromkeys(catalogue.columns[name])
        if not any(_has(cell, wanted) for cell in cells):
            some = ", ".join(repr(cell[:80]) for cell in islice(cells, 8))
            raise UsageError(
                f"No row's {name} is {' or '.join(map(repr, wanted))}. Some are {some}."
            )
    if len(excluded(catalogue, where) | catalogue.retired) == catalogue.size:
        raise UsageError(f"No row on offer has the wanted {' and '.join(where)}. Ask for less.")


def _has(cell: str, wanted: Sequence[str]) -> bool:
    return any(cell.strip().casefold() == it.strip().casefold() for it in wanted)
