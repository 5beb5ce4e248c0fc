"""A peer's connection to its tracker."""

import asyncio
from typing import TypeVar

from peer import limits
from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable
from peer.node.resources import SharedResources
from peer.protocol.codec import Message
from peer.protocol.gate import Handler
from peer.protocol.identity import Identity
from peer.protocol.link import LinkClient, data_of
from peer.protocol.messages import AskNames, AskSample, Attach, Have, Locate, Ping, Relay
from peer.protocol.statements import Contact, KeyCertificate, Statement
from peer.tasks import Tasks
from peer.transport.websocket import WebSocketMux

Kind = TypeVar("Kind", bound=Statement)

# Each of the tracker's addresses gets this head start on the next.
STAGGER_SECONDS = 0.15
# A search waits for these, and can do without them.
TIMEOUTS: dict[type[Message], float] = {
    AskSample: limits.ANSWER_SECONDS,
    Have: limits.ANSWER_SECONDS,
    Locate: limits.ANSWER_SECONDS,
    AskNames: limits.ANSWER_SECONDS,
    Relay: limits.RELAYED_ANSWER_SECONDS + limits.DIAL_SECONDS,
}


class TrackerClient:
    """Every failure comes out as `Unreachable`, which says why in words fit for a user.

    Only `connect` dials. While the connection is down or stalled the other calls fail at once, so
    that a search waits at most once for a tracker that is away.
    """

    def __init__(self, identity: Identity, urls: list[str], resources: SharedResources) -> None:
        self.url = urls[0]
        self.needs_reconnect = asyncio.Event()  # By `connect`, or by `attach`.
        self._stalled = False
        self._doubted = False  # It has stalled, and has answered nothing since.
        self._urls = urls
        self._dialer = resources.dialer
        self._verifier = resources.verifier(identity.swarm)
        self._links = LinkClient(identity, self._verifier)
        self._contact = Contact(identity.swarm)
        self._channel: WebSocketMux | None = None
        self._tasks = Tasks()

    @property
    def connected(self) -> bool:
        return self._channel is not None and not self._channel.closed

    async def close(self) -> None:
        await self._tasks.close()

    async def connect(self) -> None:
        self._stalled = False
        if not self.connected:
            self.url, certificate = await self._find()
            self._contact = Contact(self._contact.key, certificate)
            await self._use(await self._dialer.shared_socket(self.url))

    async def attach(self, handler: Handler) -> None:
        """Have the relay bring this peer its questions, down a socket of its own."""
        if not (self._channel and self._channel.held):
            channel = await self._dialer.own_socket(self.url, handler, self._tasks)
            channel.hold(self.needs_reconnect.set)
            await self._use(channel)
        await self.ask(Attach())

    async def ask(self, question: Message) -> Message:
        channel, seconds = self._channel, TIMEOUTS.get(type(question), limits.TRACKER_SECONDS)
        if channel is None or self._stalled or (self._doubted and type(question) in TIMEOUTS):
            raise Unreachable("not connected")
        try:
            reply = await self._links.ask(
                self._contact, question, lambda envelope, _: channel.request(envelope, seconds)
            )
        except ProtocolError as rejected:
            if rejected.cause is not Cause.TIMEOUT:
                raise Unreachable(str(rejected)) from None
            self._stalled = self._doubted = True
            self.needs_reconnect.set()
            raise Unreachable("it did not answer in time") from None
        self._doubted = False
        return reply

    async def fetch(self, question: Message) -> bytes:
        try:
            return data_of(await self.ask(question))
        except ProtocolError as rejected:
            raise Unreachable(str(rejected)) from None

    async def statement(self, question: Message, kind: type[Kind]) -> Kind:
        return self.open(await self.fetch(question), kind)

    def open(self, signed: bytes, kind: type[Kind]) -> Kind:
        try:
            return self._verifier.open(signed, self._contact.key, kind)
        except ProtocolError as rejected:
            raise Unreachable(str(rejected)) from None

    async def relay(self, member: bytes, envelope: bytes) -> bytes:
        try:
            return await self.fetch(Relay(member, envelope))
        except RemoteRefusal as refused:
            # What the relay saw the member do counts as if this peer had seen it.
            if refused.reason in (Cause.TIMEOUT, Cause.OVERSIZED, Cause.MALFORMED):
                raise ProtocolError(Cause(refused.reason)) from None
            raise Unreachable(f"the relay {refused}") from None

    async def _use(self, channel: WebSocketMux) -> None:
        """Open the link now, or a burst of questions would each open one of their own."""
        self._channel = channel
        await self.ask(Ping())

    async def _find(self) -> tuple[str, bytes]:
        """The first address at which the pinned key answers, and the tracker's certificate."""
        failures: dict[str, Exception] = {}

        async def attempt(place: int, url: str) -> tuple[str, bytes] | None:
            await asyncio.sleep(place * STAGGER_SECONDS)
            try:
                certificate = await self._dialer.certificate(url)
                self._verifier.open(certificate, self._contact.key, KeyCertificate)
            except (Unreachable, ProtocolError) as error:
                failures[url] = error
                return None
            return url, certificate

        attempts = Tasks()
        urls = sorted(self._urls, key=lambda url: url != self.url)
        try:
            for done in asyncio.as_completed(
                [attempts.start(attempt(*it)) for it in enumerate(urls)]
            ):
                if found := await done:
                    return found
        finally:
            await attempts.close()
        raise Unreachable("; ".join(f"{url}: {_explain(failures[url])}" for url in urls))


def _explain(error: Exception) -> str:
    if not isinstance(error, ProtocolError):
        return str(error)
    if error.cause is Cause.TIMEOUT:
        return "no answer in time"
    if error.cause is Cause.VERSION:
        return "it speaks another version of the protocol; upgrade the older side"
    return "what answers there is not this swarm's tracker"
