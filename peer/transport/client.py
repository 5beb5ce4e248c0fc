"""Outgoing HTTP, with aiohttp's trusting defaults turned off. A process needs only one."""

import asyncio
import os
from typing import NoReturn

import aiohttp

from peer import limits
from peer.errors import Cause, ProtocolError, Unreachable
from peer.protocol.gate import Handler
from peer.tasks import StallTolerantTimeout, Tasks
from peer.transport.post import post
from peer.transport.proxy import USER_AGENT, TunnellingConnector, proxy_for
from peer.transport.websocket import WebSocketMux, frame_limit

SOCKET_PATH = "/v1/socket"
CARD_PATH = "/v1/card"

HEARTBEAT_SECONDS = 20
# Besides its own errors, aiohttp lets out ValueError for some URLs that it cannot use.
DIAL_ERRORS = (aiohttp.ClientError, OSError, ValueError)


class Dialer:
    def __init__(
        self, at_once: int = limits.DIALS_AT_ONCE, kept: int = limits.KEPT_SOCKETS
    ) -> None:
        # Nothing is pooled, so nothing goes stale, and each dial resolves its name afresh.
        connector = TunnellingConnector(limit=0, force_close=True, use_dns_cache=False)
        no_redirects = aiohttp.TraceConfig()
        no_redirects.on_request_redirect.append(_refuse_redirect)
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": USER_AGENT},
            skip_auto_headers=("Accept", "Accept-Encoding"),
            timeout=aiohttp.ClientTimeout(total=None),
            trace_configs=[no_redirects],  # `ws_connect` has no `allow_redirects`.
        )
        self._slots = asyncio.Semaphore(at_once)
        self._room = kept
        self._kept: dict[str, WebSocketMux | None] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._shared: dict[str, WebSocketMux] = {}
        self._sharing: dict[str, asyncio.Lock] = {}
        self._tasks = Tasks()

    async def close(self) -> None:
        await self._tasks.close()
        await self._session.close()

    async def send(self, address: str, envelope: bytes, often: bool = False) -> bytes:
        """Exchange envelopes with a peer. One that is asked `often` earns a kept socket."""
        channel = self._kept.get(address)
        if channel is not None:
            try:
                return await channel.request(envelope, limits.ANSWER_SECONDS)
            except ProtocolError:
                if keeper := self._keepers.get(address):
                    keeper.cancel()  # The socket may be half dead.
                raise
            except Unreachable:
                pass  # It closed under us, which says nothing about the peer.
        elif often and address not in self._kept and len(self._kept) < self._room:
            self._kept[address] = None
            self._keepers[address] = self._tasks.start(self._keep(address))
        # The member's time to answer starts only once there is a slot to dial it from.
        async with self._slots:
            try:
                return await post(address, envelope)
            except DIAL_ERRORS as error:
                raise _unreachable(error) from None

    async def card(self, tracker: str) -> bytes:
        with proxy_for(tracker) as proxy:
            try:
                async with self._slots:
                    with StallTolerantTimeout(limits.TRACKER_DIAL_SECONDS):
                        return await self._get_card(tracker, proxy)
            except TimeoutError:
                raise ProtocolError(Cause.TIMEOUT) from None
            except DIAL_ERRORS as error:
                raise _unreachable(error) from None

    async def shared_channel(self, tracker: str) -> WebSocketMux:
        """The process's one socket to this tracker."""
        async with self._sharing.setdefault(tracker, asyncio.Lock()):
            channel = self._shared.get(tracker)
            if channel is None or channel.closed:
                channel = self._shared[tracker] = await self.own_channel(tracker, None, self._tasks)
            return channel

    async def own_channel(
        self, tracker: str, handler: Handler | None, tasks: Tasks
    ) -> WebSocketMux:
        """A socket to the tracker that lasts as long as `tasks`, on which `handler` answers."""
        with proxy_for(tracker) as proxy:
            socket = await self._connect(
                tracker, limits.TRACKER_REPLY_BYTES, HEARTBEAT_SECONDS, proxy
            )
        channel = WebSocketMux(socket, handler)
        tasks.start(_read(channel, socket))
        return channel

    async def _get_card(self, tracker: str, proxy: str | None) -> bytes:
        async with self._session.get(tracker + CARD_PATH, proxy=proxy) as response:
            if response.status != 200:
                raise Unreachable(f"HTTP {response.status}")
            try:
                await response.content.readexactly(limits.CREDENTIAL_BYTES + 1)
            except asyncio.IncompleteReadError as ended:
                return ended.partial
            raise ProtocolError(Cause.OVERSIZED)

    async def _keep(self, address: str) -> None:
        reading = Tasks()
        try:
            socket = await self._connect(address, limits.ANSWER_BYTES, None)
            channel = self._kept[address] = WebSocketMux(socket)
            ended, requests = reading.start(_read(channel, socket)), -1
            while not ended.done() and requests < channel.requests:
                requests = channel.requests
                await asyncio.wait([ended], timeout=limits.IDLE_SOCKET_SECONDS / 2)
        except Unreachable:
            pass  # POST still works, or will say why not.
        finally:
            del self._kept[address], self._keepers[address]
            await reading.close()

    async def _connect(
        self, url: str, limit: int, heartbeat: float | None, proxy: str | None = None
    ) -> aiohttp.ClientWebSocketResponse:
        try:
            with StallTolerantTimeout(limits.TRACKER_DIAL_SECONDS):
                return await self._session.ws_connect(
                    url + SOCKET_PATH,
                    max_msg_size=frame_limit(limit),
                    heartbeat=heartbeat,
                    autoping=False,
                    proxy=proxy,
                )
        except aiohttp.WSServerHandshakeError as error:
            raise Unreachable(
                f"HTTP {error.status} in place of a WebSocket; a proxy must pass the Upgrade header"
            ) from None
        except DIAL_ERRORS as error:
            raise _unreachable(error) from None


async def _read(channel: WebSocketMux, socket: aiohttp.ClientWebSocketResponse) -> None:
    # aiohttp only ever closes gently, which never ends if the other side has stopped reading.
    transport = socket._writer.transport
    try:
        await channel.run()
    finally:
        transport.abort()


async def _refuse_redirect(*_: object) -> NoReturn:
    raise Unreachable("it answered with a redirect")


def _unreachable(error: Exception) -> Unreachable:
    if isinstance(error, TimeoutError):
        return Unreachable("no answer to the dial")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return Unreachable("the name does not resolve")
    if isinstance(error, OSError) and not isinstance(error, aiohttp.ClientSSLError) and error.errno:
        return Unreachable(os.strerror(error.errno).lower())
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Unreachable(f"HTTP {error.status}")
    if isinstance(error, aiohttp.InvalidURL):  # Its text may hold a proxy's password.
        return Unreachable("the URL cannot be used")
    if isinstance(error, aiohttp.ClientResponseError):  # Its text quotes the other side's bytes.
        return Unreachable("it does not speak HTTP")
    return Unreachable(str(error) or type(error).__name__)
