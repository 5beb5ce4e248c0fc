"""Puts a bad network around live peers, from outside them.

What a peer sends passes through the dialer that it is given, and what it receives passes through
`Node.intercept`. An exchange between members is delayed or lost at the answering end, so the
asker's own timeouts, retries and relaying all run as they would on a real network.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random
from typing import cast

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError, Unreachable
from peer.node import Node, Serve, SharedResources
from peer.process import open_file_limit
from peer.protocol.codec import Message
from peer.protocol.gate import Caller, Handler, Origin, Reply
from peer.protocol.identity import Verifier
from peer.protocol.statements import CatalogueManifest
from peer.shelf import Member
from peer.tasks import Tasks
from peer.transport.client import Dialer
from peer.transport.websocket import WebSocketMux
from tipoff.lab.cluster.messages import NetworkState
from tipoff.lab.network import is_among, round_trips

# The tracker has no place, and nor has a guest, who is taken to be beside it.
Place = int | None


class Network:
    """One worker's copy of the network, as the controller last described it."""

    def __init__(self) -> None:
        self.state = NetworkState()
        self.places: dict[Member, int] = {}
        self.interfaces: set[Interface] = set()

    def update(self, state: NetworkState) -> None:
        latency = state.conditions.latency
        if isinstance(latency, str) and latency != self.state.conditions.latency:
            self._matrix = round_trips(latency)
        self.state = state
        for interface in self.interfaces:
            interface.follow()

    def is_behind_nat(self, place: Place) -> bool:
        share = self.state.conditions.nat
        return place is not None and is_among(share, place, self.state.seed, "nat")

    def is_cut_off(self, place: Place) -> bool:
        """Whether a partition has this member on the side without the tracker."""
        share = self.state.conditions.partition_share * self.state.partitioned
        return place is not None and is_among(share, place, self.state.seed, "partition")

    def round_trip(self, asker: Place, answerer: Place, rng: Random) -> float:
        latency, jitter = self.state.conditions.latency, self.state.conditions.jitter
        if isinstance(latency, str):
            hosts = len(self._matrix)
            latency = float(self._matrix[(asker or 0) % hosts, (answerer or 0) % hosts])
        return max(0, rng.gauss(latency, jitter)) if jitter else latency


class Interface(AsyncExitStack):
    """One peer's connection to the network. It takes the place of that peer's `Dialer`."""

    def __init__(self, network: Network, place: int, shared: Dialer, neighbours: int) -> None:
        super().__init__()
        self.rng = Random()
        self.online = asyncio.Event()  # While a peer is away, all that it does waits for this.
        self.online.set()
        self._network = network
        self.place = place
        self._shared = shared
        self._messages = self._bytes = 0
        self._own: Dialer | None = None
        self._sockets = open_file_limit() // 8 // neighbours
        self._tracker_lost = asyncio.Event()
        self._relay: WebSocketMux | None = None
        self._caller: Member | None = None
        self._joined = False
        self._tasks = Tasks()

    def resources(self, shared: SharedResources) -> SharedResources:
        return _PeerResources(shared, cast(Dialer, self))

    def joined(self) -> None:
        """Until now only NAT has applied, so that a peer can start on any network."""
        self._joined = True
        self._network.interfaces.add(self)
        self.follow()

    async def leave(self) -> None:
        """A peer that is stopping must not wait for the network to come back."""
        self._joined = False
        self._network.interfaces.discard(self)
        self.online.set()
        await self._tasks.close()

    def follow(self) -> None:
        state = self._network.state
        if self.place in state.away:
            self.online.clear()
        elif not self.online.is_set():
            self.online.set()
            self._tasks.start(self._node.announce())  # As a peer does when it starts.
        if state.outage or self._network.is_cut_off(self.place):
            self._tracker_lost.set()
        elif self._tracker_lost.is_set():
            self._tracker_lost = asyncio.Event()  # Connections made under the old one stay dead.

    def surround(self, node: Node) -> None:
        """Call it after any other `intercept`, so that the network is outermost."""
        self._node = node
        node.intercept(serve=self._serve, receive=self._receive, same_for_all=True)

    def take_traffic(self) -> tuple[int, int]:
        """The envelopes and bytes, both ways, of exchanges begun here since the last call."""
        traffic, self._messages, self._bytes = (self._messages, self._bytes), 0, 0
        return traffic

    async def send(self, address: str, envelope: bytes, often: bool = False) -> bytes:
        await self.online.wait()
        return await self.counting(envelope, self._dialer().send(address, envelope, often))

    async def certificate(self, tracker: str) -> bytes:
        await self.reach_tracker(self._tracker_lost, limits.TRACKER_DIAL_SECONDS)
        return await self._shared.certificate(tracker)

    async def shared_socket(self, tracker: str) -> "TrackerChannel":
        return TrackerChannel(self, await self._shared.shared_socket(tracker), self._tracker_lost)

    async def own_socket(
        self, tracker: str, handler: Handler | None, tasks: Tasks
    ) -> "TrackerChannel":
        lost, reading = self._tracker_lost, Tasks()

        async def close_when_lost() -> None:
            try:
                await lost.wait()
            finally:
                await reading.close()

        self._relay = await self._shared.own_socket(tracker, handler, reading)
        tasks.start(close_when_lost())
        return TrackerChannel(self, self._relay, lost)

    async def reach_tracker(self, lost: asyncio.Event, patience: float) -> None:
        await self.online.wait()
        delay = self._network.round_trip(self.place, None, self.rng) if self._joined else 0
        if delay:
            await asyncio.sleep(min(delay, patience))
        if lost.is_set():
            raise Unreachable("the connection closed")
        if delay >= patience:
            raise ProtocolError(Cause.TIMEOUT)

    async def counting(self, envelope: bytes, exchange: Awaitable[bytes]) -> bytes:
        self._messages, self._bytes = self._messages + 1, self._bytes + len(envelope)
        answer = await exchange
        self._messages, self._bytes = self._messages + 1, self._bytes + len(answer)
        return answer

    def _dialer(self) -> Dialer:
        """Where exchanges are slow, peers that shared sockets would queue behind each other."""
        if not self._network.state.conditions.in_force:
            return self._shared
        if self._own is None:
            dials = max(1, min(limits.DIALS_AT_ONCE, self._sockets))
            self._own = Dialer(dials, min(limits.KEPT_SOCKETS, self._sockets // 2))
            self.push_async_callback(self._own.close)
        return self._own

    def _serve(self, usual: Serve, caller: Caller, question: Message, origin: Origin) -> Reply:
        self._caller = caller.key
        return usual(caller, question, origin)

    def _receive(self, usual: Handler, envelope: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        network, me = self._network, self.place
        relayed = origin.socket is not None and origin.socket is self._relay
        if not relayed and network.is_behind_nat(me):
            raise ConnectionResetError
        if not self.online.is_set():
            return never()
        self._caller = None
        answer = usual(envelope, origin)
        caller: Member | None = self._caller  # Unless the gate turned the envelope away.
        if not self._joined:
            return answer
        asker, loss = network.places.get(caller or b""), network.state.conditions.loss
        if caller and network.is_cut_off(asker) != network.is_cut_off(me):
            return never(answer)
        if caller != self._node.identity.swarm and self.rng.random() < loss:
            return never(answer)
        # A relayed question has already paid for its way to the tracker.
        source = None if relayed or network.is_behind_nat(asker) else asker
        delay = network.round_trip(source, me, self.rng)
        return _delayed(answer, delay) if delay else answer


class TrackerChannel:
    """A socket to the tracker, which other peers may share, as one peer experiences it."""

    def __init__(self, interface: Interface, mux: WebSocketMux, lost: asyncio.Event) -> None:
        self.hold = mux.hold
        self._interface = interface
        self._mux = mux
        self._lost = lost

    @property
    def closed(self) -> bool:
        return self._mux.closed or self._lost.is_set()

    @property
    def held(self) -> bool:
        return self._mux.held

    async def request(self, envelope: bytes, seconds: float) -> bytes:
        await self._interface.reach_tracker(self._lost, seconds)
        return await self._interface.counting(envelope, self._mux.request(envelope, seconds))


class _PeerResources(SharedResources):
    """The process's resources, with one peer's own dialer."""

    def __init__(self, shared: SharedResources, dialer: Dialer) -> None:
        super().__init__(Path(), dialer)
        self.cache = shared.cache
        self._shared = shared

    def verifier(self, swarm: bytes) -> Verifier:
        return self._shared.verifier(swarm)

    async def catalogue(
        self, contents: CatalogueManifest, fetch: Callable[[bytes], Awaitable[bytes]]
    ) -> Catalogue:
        return await self._shared.catalogue(contents, fetch)


async def _delayed(answer: bytes | Awaitable[bytes], seconds: float) -> bytes:
    answer = answer if isinstance(answer, bytes) else await answer
    await asyncio.sleep(seconds)
    return answer


async def never(answer: bytes | Awaitable[bytes] = b"") -> bytes:
    """The listener cancels this when the caller hangs up, or has waited too long."""
    await _delayed(answer, 0)
    return cast(bytes, await asyncio.get_running_loop().create_future())
