"""A search, one probe at a time. The caller holds the `Search`, and does the judging."""

import asyncio
import time
from contextlib import suppress

from msgspec import Struct, field

from peer import limits
from peer.node import MembershipState, Node, NotAdmitted
from peer.search import End, Search, check_where
from peer.storage.state import PendingProbe
from peer.strategies import Probe
from tipoff.app.service import Call, Delivery, Service


class Step(Struct, frozen=True):
    search: Search
    probe: Probe | None = None  # None once the search has ended.
    row: dict[str, str] = {}  # The product's, in the catalogue.


class SearchInfo(Struct, frozen=True):
    """What a search has to work with."""

    columns: list[str]
    products: int
    problem: str | None  # Why the tracker is no help, if it is not.
    keepers: int
    carriers: int
    serving: bool  # Members can ask the peer itself.
    superseded: bool  # Another copy of the home has the shelf.
    read_only: bool


class CatalogueSnapshot(Struct, frozen=True):
    columns: dict[str, list[str]]
    retired: frozenset[int]


class StartSearch(Call[SearchInfo], frozen=True):
    path = "search.start"
    where: dict[str, list[str]] = field(default_factory=dict)

    async def run(self, service: Service) -> SearchInfo:
        node = service.node
        catalogue, status = node.log.catalogue, node.status()
        check_where(catalogue, self.where)
        return SearchInfo(
            list(catalogue.columns),
            catalogue.size - len(catalogue.retired),
            status.problem,
            status.keepers,
            len(status.last_reply.carriers) if status.last_reply else 0,
            node.settings.serve,
            node.publisher.superseded,
            node.store.read_only,
        )


class NextProbe(Call[Step], frozen=True):
    """A person may come back days later with a verdict, so an `interactive` probe is saved."""

    path = "search.next"
    search: Search
    interactive: bool = False
    strategy: str | None = None
    seconds: float | None = None  # After this long, it waits for no more answers.

    async def run(self, service: Service) -> Step:
        node, search = service.node, self.search
        deadline = None if self.seconds is None else time.monotonic() + self.seconds
        strategy = node.strategies.get(self.strategy)
        if search.end:
            return Step(search)
        probe: Probe | End | None = _pending(node) if self.interactive else None
        if probe is None:
            # An earlier like needs no network, so it does not wait for this.
            if self.interactive or not (search.asks or search.earlier_like(node.log)):
                await node.revalidate(strategy, deadline=deadline)
            probe = await node.next_probe(search, strategy, deadline)
        if isinstance(probe, End):
            return Step(search)
        catalogue = node.log.catalogue
        if self.interactive:
            name = catalogue.name(probe.product)
            await node.store.save(pending=PendingProbe(name, probe.why, probe.adviser))
        return Step(search, probe, catalogue.row(probe.product))


class FinishSearch(Call[Delivery], frozen=True):
    """Publish the shelf now. Raises `NotAdmitted` if that fails because this is no member."""

    path = "search.finish"

    async def run(self, service: Service) -> Delivery:
        node, delivery = service.node, await service.deliver()
        if not delivery.reached and node.status().problem is None:
            with suppress(TimeoutError):  # Only the tracker is believed about a revocation.
                async with asyncio.timeout(limits.ANSWER_SECONDS):
                    await node.announce()
        status = node.status()
        if status.membership is not MembershipState.ACTIVE and status.tracker_reachable:
            raise NotAdmitted(status.problem)
        return delivery


class GetCatalogue(Call[CatalogueSnapshot], frozen=True):
    """It comes from memory, so a search can go on with it when the disk has failed."""

    path = "search.catalogue"

    async def run(self, service: Service) -> CatalogueSnapshot:
        catalogue = service.node.log.catalogue
        columns = {name: list(cells) for name, cells in catalogue.columns.items()}
        return CatalogueSnapshot(columns, catalogue.retired)


def _pending(node: Node) -> Probe | None:
    pending = node.store.state.get("pending")
    product = node.log.catalogue.find(pending.product) if pending else None
    if pending is None or product is None or not node.log.is_open(product):
        return None
    return Probe(product, pending.why, pending.adviser)
