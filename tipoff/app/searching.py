"""A search, one step at a time. The caller holds the tally and does the judging."""

import asyncio
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from peer import limits
from peer.catalogue import Catalogue, ProductName
from peer.errors import TipoffError
from peer.node import Node
from peer.node.account import Barred
from peer.rating import Rating
from peer.search import End, Search, Tally
from peer.storage.state import PendingProbe
from peer.strategies import Probe, Strategy
from tipoff.app.delivery import Delivery, deliver
from tipoff.app.lookup import Lookup

# Products that the judge cannot use, and that a strategy may name before it is given up on.
UNUSABLE_IN_A_ROW = 64


class Turn(Struct, frozen=True):
    tally: Tally
    probe: Probe | None = None
    columns: dict[str, str] = {}  # The product's row of the catalogue.
    end: End | None = None


class Outline(Struct, frozen=True):
    """What a search has to work with."""

    columns: list[str]
    products: int
    problem: str | None  # Why the tracker is no help, if it is not.
    keepers: int
    serving: bool  # Members can ask the peer itself.
    superseded: bool  # Another copy of the home has the shelf.
    read_only: bool


class Stock(Struct, frozen=True):
    """The whole catalogue."""

    columns: dict[str, list[str]]
    retired: frozenset[int]


def tallied(tally: Tally, product: int, good: bool) -> Tally:
    """Counts a probe that no log is to hear of."""
    return replace(tally, probes=tally.probes + 1, found=tally.found + (product,) * good)


class Searching:
    def __init__(self, node: Node, lookup: Lookup) -> None:
        self._node = node
        self._lookup = lookup

    def offer(self, name: str, strategy: type[Strategy]) -> None:
        """Let searches name this class. Not a coroutine, so the loopback API cannot call it."""
        self._node.strategies.offer(name, strategy)

    async def outline(self) -> Outline:
        node = self._node
        catalogue, presence = node.history.catalogue, node.presence
        return Outline(
            list(catalogue.columns),
            catalogue.size - len(catalogue.retired),
            presence.problem,
            len(presence.keepers),
            node.settings.serve,
            node.publisher.superseded,
            node.log.database.read_only,
        )

    async def stock(self) -> Stock:
        """It comes from memory, so a search can go on with it when the disk has failed."""
        catalogue = self._node.history.catalogue
        columns = {name: list(cells) for name, cells in catalogue.columns.items()}
        return Stock(columns, catalogue.retired)

    async def step(
        self,
        tally: Tally,
        patient: bool = False,
        strategy: str | None = None,
        tried: set[str] | None = None,
        retry: bool = False,
    ) -> Turn:
        """A `patient` judge is a person, who may come back days later with the verdict.

        `tried` has the ids that this search has had. `retry` is for products that change, such as
        servers: no other verdict is final. Earlier likes come first, and earlier misses last.
        """
        node, tried = self._node, tried or set()
        search = Search.resume(node.strategies.get(strategy), tally)
        action: Probe | End | None = search.end
        if action is None and patient:
            action = self._pending()
        if action is None and retry:
            await node.expire()
            action = self._earlier_like(tried)
        if action is None:
            if patient or not (tally.probes or tally.asks):
                await node.revalidate(search.strategy)
            action = await self._advised(search, tried) or self._leftover(tried, retry)
        if isinstance(action, End):
            return Turn(search.tally, end=action)
        catalogue = node.history.catalogue
        if patient:
            name = catalogue.name(action.product)
            await node.log.save(pending=PendingProbe(name, action.why, action.adviser))
        return Turn(search.tally, action, catalogue.row(action.product))

    async def report(self, turn: Turn, rating: Rating, strategy: str | None = None) -> None:
        """The verdict is on disk when this returns. One that expires replaces no lasting one."""
        node, row = self._node, turn.columns
        async with node.log.editing:
            try:
                log, product = self._lookup.locate(ProductName(row["id"], row["title"]))
            except TipoffError:  # It has gone while it was being tried, so its rating waits.
                return await node.record({0: rating}, Catalogue.of_rows([row]))
            held = log.ratings.get(product)
            if held and held.expires is None and rating.expires is not None:
                return None
            if held and held.private:
                rating = replace(rating, private=True)
            if log is not node.history or turn.probe is None:
                return await node.record({product: rating}, log.catalogue)
            search = Search.resume(node.strategies.get(strategy), turn.tally)
            if node.log.database.read_only:  # It still guides the rest of this search.
                log.record(product, replace(rating, private=True))
                return search.probed(product, rating.good)
            return await node.probed(search, replace(turn.probe, product=product), rating)

    async def deliver(self) -> Delivery:
        """Publish the shelf now. Raises `Barred` if that fails because this is no member."""
        presence, delivery = self._node.presence, await deliver(self._node)
        if not delivery.reached and presence.problem is None:
            with suppress(TimeoutError):  # Only the tracker is believed about a revocation.
                async with asyncio.timeout(limits.ANSWER_SECONDS):
                    await presence.announce()
        if presence.barred:
            raise Barred(presence.problem)
        return delivery

    async def _advised(self, search: Search, tried: set[str]) -> Probe | None:
        """A product that this search had no use for is hidden from the strategy for this step."""
        history, skipped = self._node.history, self._node.history.skipped
        hidden: list[int] = []
        try:
            while len(hidden) < UNUSABLE_IN_A_ROW:
                action = await self._node.step(search)
                if isinstance(action, End):
                    break
                if self._is_new(action.product, tried):
                    return action
                history.skip(action.product)
                hidden.append(action.product)
        finally:
            if history.skipped is skipped:
                for product in hidden:
                    history.unskip(product)
        return None

    def _pending(self) -> Probe | None:
        history, pending = self._node.history, self._node.log.state.get("pending")
        product = history.catalogue.find(pending.product) if pending else None
        if pending is None or product is None or not history.is_open(product):
            return None
        return Probe(product, pending.why, pending.adviser)

    def _earlier_like(self, tried: set[str]) -> Probe | None:
        history = self._node.history
        for product in history.shelf().likes.tolist():
            if self._is_new(product, tried) and not history.ratings[product].imported:
                return Probe(product, "it was good here before")
        return None

    def _leftover(self, tried: set[str], retry: bool) -> Probe | End:
        """The oldest verdict is the likeliest to have changed."""
        history = self._node.history
        for product in filter(history.is_open, range(history.catalogue.size)):
            if self._is_new(product, tried):
                return Probe(product, "it has not been tried")
        for product in history.ratings if retry else ():
            if self._is_new(product, tried):
                return Probe(product, "it may have recovered")
        return End.EXHAUSTED

    def _is_new(self, product: int, tried: set[str]) -> bool:
        history = self._node.history
        return (
            product < history.catalogue.size
            and product not in history.catalogue.retired
            and product not in history.skipped
            and history.catalogue.ids[product] not in tried
        )
