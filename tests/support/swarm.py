"""A real tracker and real peers inside the test's own event loop."""

from contextlib import AsyncExitStack

from bootstrap.admin import open_admin
from bootstrap.server import serving
from peer.catalogue import Catalogue
from peer.node import Settings
from peer.rating import BAD, GOOD
from peer.search import Search
from peer.storage.home import Home
from peer.strategies import Probe
from peer.transport.addresses import Endpoint
from tipoff.app import run_peer
from tipoff.app.hosting import has_peer
from tipoff.files.exports import CatalogueEditor
from tipoff.files.tables import catalogue_of


def products(count):
    return Catalogue.of([f"p{n}" for n in range(count)], [f"Product {n}" for n in range(count)])


class Swarm(AsyncExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.endpoint = Endpoint("127.0.0.1", 0)
        self.tracker = self.admin = None
        self.services = {}  # By node.
        self._running = {}  # Exit stacks, by node.
        self._tracking = AsyncExitStack()
        self.push_async_callback(self.stop_tracker)

    async def start_tracker(self, catalogue=None, *, store_url=None, **options):
        """A second start is a restart, on the same port."""
        self.admin = await self._tracking.enter_async_context(
            open_admin(self.home("tracker").tracker, store_url, create=True)
        )
        if catalogue is not None or not (await self.admin.store.versions()).catalogue:
            await self.admin.load(products(1000) if catalogue is None else catalogue)
        self.tracker, self.endpoint = await self._tracking.enter_async_context(
            serving(self.admin, self.endpoint, catalogue_of, **options)
        )
        return self.tracker

    async def start_club(self, catalogue=None, **options):
        catalogue = catalogue or Catalogue.of([])
        return await self.start_tracker(catalogue, club=CatalogueEditor, **options)

    async def stop_tracker(self):
        await self._tracking.aclose()

    def home(self, name):
        return Home(self.folder / name)

    async def join(self, name=None, *, invite=None, prepare=None, control=False, **settings):
        """Start a peer, and return its node. A name that was used before resumes."""
        if self.tracker is None and settings.get("online", True):
            await self.start_tracker()
        home = self.home(name or f"peer{len(self.services)}")
        if invite is None and not has_peer(home):
            invite = await self.admin.invite(name or "")
        nodes = []

        def capture(node):
            nodes.append(node)
            if prepare:
                prepare(node)

        stack = await self.enter_async_context(AsyncExitStack())
        service = await stack.enter_async_context(
            run_peer(home, Settings(**settings), invite, control=control, prepare=capture)
        )
        node = nodes[-1]
        self.services[node], self._running[node] = service, stack
        return node

    async def stop(self, node):
        await self._running.pop(node).aclose()

    async def catch_up(self):
        """Spread the latest news now, rather than at the next announcement."""
        await self.tracker.catch_up()
        for node in list(self._running):
            await node.announce()


async def run_search(node, likes, want=1, budget=None, strategy=None):
    """Search to the end for a member who likes these products."""
    search, chosen = Search(want, budget), node.strategies.get(strategy)
    while isinstance(probe := await node.next_probe(search, chosen), Probe):
        await node.rate(probe.product, GOOD if probe.product in likes else BAD)
        search.probed(probe.product, probe.product in likes)
    return search
