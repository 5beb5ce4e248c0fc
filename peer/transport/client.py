"""Outgoing requests: `Router` picks the route to a member, and `Dialer` speaks HTTP."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from ipaddress import ip_address, ip_network
from types import SimpleNamespace
from typing import Any, NoReturn
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
from aiohttp import hdrs
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable, UsageError
from peer.protocol.codec import Message
from peer.protocol.gate import Handler
from peer.protocol.link import LinkClient
from peer.protocol.statements import Contact
from peer.tasks import StallTolerantTimeout, Tasks
from peer.transport.addresses import is_literal_url, is_loopback, web_url
from peer.transport.websocket import WebSocketMux, frame_limit

ENVELOPE_PATH = "/v1/envelope"
SOCKET_PATH = "/v1/socket"
CERTIFICATE_PATH = "/v1/card"

USER_AGENT = "Tipoff"  # Cloudflare refuses a request that has none.
HEARTBEAT_SECONDS = 20
# The peers of one process may each ask a carrier only once, and all of them together often.
OFTEN_POSTS = 16
# A failure is remembered, so that it costs one wait and not one for every ask. The first may be
# only a lost packet, so its backoff is short.
BACKOFF_SECONDS = (2, 10, 60)

Request = Callable[[Contact, Message], Awaitable[Message]]


class Backoff:
    """The keys of silent members, and dead addresses, each for as long as it is left alone."""

    def __init__(self, clock: Callable[[], float], seconds: Sequence[float]) -> None:
        self._clock = clock
        self._seconds = seconds
        self.failures: LRU[bytes | str, tuple[int, float]] = LRU(2 * limits.CONTACTS)

    def __contains__(self, target: bytes | str) -> bool:
        return target in self.failures and self.failures[target][1] > self._clock()

    def is_over(self, target: bytes | str) -> bool:
        return target in self.failures and target not in self

    def add(self, target: bytes | str) -> None:
        if target in self:  # Questions that fail together are one failure.
            return
        count, _ = self.failures.get(target, (0, 0))
        seconds = self._seconds[min(count, len(self._seconds) - 1)]
        self.failures.put(target, (count + 1, self._clock() + seconds))

    def discard(self, target: bytes | str) -> None:
        self.failures.pop(target, None)


class Router:
    """Asks a member at its own address if it can, and otherwise through the relay."""

    def __init__(
        self,
        links: LinkClient,
        dialer: "Dialer",
        relay: Callable[[bytes, bytes], Awaitable[bytes]],
        clock: Callable[[], float],
    ) -> None:
        self._links = links
        self._dialer = dialer
        self._relay = relay
        self._relaying = asyncio.Semaphore(limits.RELAYS_AT_ONCE)
        self._backoff = Backoff(clock, BACKOFF_SECONDS)

    def reset_backoff(self) -> None:
        self._backoff.failures.clear()

    async def request(self, contact: Contact, question: Message) -> Message:
        if not contact.certificate or contact.key in self._backoff:
            raise Unreachable("offline, or silent a moment ago")
        try:
            reply = await self._ask_directly(contact, question)
            if reply is None:
                async with self._relaying:
                    reply = await self._links.ask(
                        contact, question, lambda envelope, _: self._relay(contact.key, envelope)
                    )
        except ProtocolError as rejected:
            if rejected.cause is Cause.TIMEOUT:
                self._backoff.add(contact.key)
            raise
        self._backoff.discard(contact.key)
        return reply

    async def _ask_directly(self, contact: Contact, question: Message) -> Message | None:
        """None if the member is not to be found at an address."""
        address = contact.address
        if address is None or address in self._backoff:
            return None
        try:
            reply = await self._links.ask(contact, question, partial(self._dialer.send, address))
        except Unreachable as error:
            # A bad seal means that another key has the address now.
            if isinstance(error, RemoteRefusal) and error.reason != Cause.BAD_SEAL:
                raise
            self._backoff.add(address)
            return None
        self._backoff.discard(address)
        return reply


class Dialer:
    """An HTTP client with aiohttp's trusting defaults turned off. A process needs only one."""

    def __init__(
        self, at_once: int = limits.DIALS_AT_ONCE, kept: int = limits.KEPT_SOCKETS
    ) -> None:
        hooks = aiohttp.TraceConfig()
        hooks.on_request_redirect.append(_refuse_redirect)  # `ws_connect` has no option for it.
        hooks.on_connection_create_end.append(_report_connected)
        self._session = aiohttp.ClientSession(
            # Nothing is pooled, so nothing goes stale, and each dial resolves its name afresh.
            connector=_Connector(limit=0, force_close=True, use_dns_cache=False),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": USER_AGENT},
            skip_auto_headers=("Accept", "Accept-Encoding"),
            timeout=aiohttp.ClientTimeout(total=None),
            max_line_size=limits.HEADER_BYTES,
            max_field_size=limits.HEADER_BYTES,
            trace_configs=[hooks],
        )
        self._slots = asyncio.Semaphore(at_once)
        self._max_sockets = kept
        self._sockets: dict[str, WebSocketMux] = {}
        self._socket_tasks: dict[str, asyncio.Task[None]] = {}
        self._posts: LRU[str, int] = LRU(2 * limits.KEPT_SOCKETS)  # To the latest addresses.
        self._shared: dict[str, WebSocketMux] = {}
        self._shared_locks: dict[str, asyncio.Lock] = {}
        self._tasks = Tasks()

    async def close(self) -> None:
        await self._tasks.close()
        await self._session.close()

    async def send(self, address: str, envelope: bytes, often: bool = False) -> bytes:
        """Exchange envelopes with a peer. One that is asked `often` gets a kept socket."""
        if mux := self._sockets.get(address):
            try:
                return await mux.request(envelope, limits.ANSWER_SECONDS)
            except ProtocolError:
                if task := self._socket_tasks.get(address):
                    task.cancel()  # The socket may be half dead.
                raise
            except Unreachable:
                pass  # It closed under us, which says nothing about the peer.
        # The tracker hands out only literal addresses, so no member can make us resolve a name.
        if not is_literal_url(address):
            raise Unreachable("not a literal address")
        self._posts.put(address, posts := self._posts.get(address, 0) + 1)
        if (
            (often or posts > OFTEN_POSTS)
            and address not in self._socket_tasks
            and len(self._socket_tasks) < self._max_sockets
        ):
            self._socket_tasks[address] = self._tasks.start(self._keep_socket(address))
        # The member's time to answer starts only once there is a slot to dial it from.
        async with self._slots:
            with _as_unreachable():
                return await self._post(address + ENVELOPE_PATH, envelope)

    async def certificate(self, tracker: str) -> bytes:
        async with self._slots:
            with proxy_for(tracker) as proxy, _as_unreachable():
                try:
                    with StallTolerantTimeout(limits.TRACKER_DIAL_SECONDS):
                        request = self._session.get(tracker + CERTIFICATE_PATH, proxy=proxy)
                        return await _read_body(await request, limits.CREDENTIAL_BYTES)
                except TimeoutError:
                    raise ProtocolError(Cause.TIMEOUT) from None

    async def shared_socket(self, tracker: str) -> WebSocketMux:
        """The process's one socket to this tracker."""
        async with self._shared_locks.setdefault(tracker, asyncio.Lock()):
            mux = self._shared.get(tracker)
            if mux is None or mux.closed:
                mux = self._shared[tracker] = await self.own_socket(tracker, None, self._tasks)
            return mux

    async def own_socket(self, tracker: str, handler: Handler | None, tasks: Tasks) -> WebSocketMux:
        """A socket to the tracker that lasts as long as `tasks`, on which `handler` answers."""
        with proxy_for(tracker) as proxy:
            limit = limits.TRACKER_REPLY_BYTES
            socket = await self._connect(tracker, limit, HEARTBEAT_SECONDS, proxy)
        mux = WebSocketMux(socket, handler)
        tasks.start(mux.run())
        return mux

    async def _post(self, url: str, envelope: bytes) -> bytes:
        connected = False

        def start_answer_timeout() -> None:
            nonlocal connected
            connected = True
            timeout.restart(limits.ANSWER_SECONDS)

        context = {"on_connected": start_answer_timeout}
        try:
            with StallTolerantTimeout(limits.DIAL_SECONDS) as timeout:
                response = await self._session.post(
                    url, data=envelope, max_headers=limits.HEADERS, trace_request_ctx=context
                )
                return await _read_body(response, limits.ANSWER_BYTES)
        except TimeoutError:
            if connected:  # Otherwise the address is at fault, and the relay may still work.
                raise ProtocolError(Cause.TIMEOUT) from None
            raise

    async def _keep_socket(self, address: str) -> None:
        reading = Tasks()
        try:
            socket = await self._connect(address, limits.ANSWER_BYTES)
            mux = self._sockets[address] = WebSocketMux(socket)
            ended, requests = reading.start(mux.run()), -1
            while not ended.done() and requests < mux.requests:
                requests = mux.requests
                await asyncio.wait([ended], timeout=limits.IDLE_SOCKET_SECONDS / 2)
        except Unreachable:
            pass  # POST still works, or will say why not.
        finally:
            self._sockets.pop(address, None)
            del self._socket_tasks[address]
            await reading.close()

    async def _connect(
        self, url: str, limit: int, heartbeat: float | None = None, proxy: str | None = None
    ) -> aiohttp.ClientWebSocketResponse:
        with _as_unreachable(), StallTolerantTimeout(limits.TRACKER_DIAL_SECONDS):
            return await self._session.ws_connect(
                url + SOCKET_PATH,
                max_msg_size=frame_limit(limit),
                heartbeat=heartbeat,
                autoping=False,
                proxy=proxy,
            )


async def _read_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    async with response:
        if response.status != 200:
            raise Unreachable(f"HTTP {response.status}")
        if (response.content_length or 0) <= limit:
            try:
                await response.content.readexactly(limit + 1)
            except asyncio.IncompleteReadError as ended:
                return ended.partial
        raise ProtocolError(Cause.OVERSIZED)


async def _refuse_redirect(*_: object) -> NoReturn:
    raise Unreachable("it answered with a redirect")


async def _report_connected(_: object, context: SimpleNamespace, __: object) -> None:
    if context.trace_request_ctx:
        context.trace_request_ctx["on_connected"]()


@contextmanager
def _as_unreachable() -> Iterator[None]:
    """Says why a dial failed, in words for a user that never quote the other side's bytes."""
    try:
        yield
    # Besides its own errors, aiohttp lets out ValueError for some URLs that it cannot use.
    except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
        match error:
            case TimeoutError():
                why = "no answer to the dial"
            case aiohttp.ClientConnectorDNSError():
                why = "the name does not resolve"
            case OSError(errno=int(code)) if not isinstance(error, aiohttp.ClientSSLError):
                why = os.strerror(code).lower()
            case aiohttp.WSServerHandshakeError(status=status):
                why = f"HTTP {status} in place of a WebSocket; a proxy must pass the Upgrade header"
            case aiohttp.ClientHttpProxyError(status=status):
                why = f"HTTP {status}"
            case aiohttp.InvalidURL():  # Its text may hold a proxy's password.
                why = "the URL cannot be used"
            case aiohttp.ClientResponseError() | HttpProcessingError():
                why = "it does not speak HTTP"
            case aiohttp.ServerDisconnectedError() | aiohttp.ClientPayloadError():
                why = "the connection closed"
            case _:
                why = str(error) or type(error).__name__
        raise Unreachable(why) from None


@contextmanager
def proxy_for(url: str) -> Iterator[str | None]:
    """The proxy that the environment names for a tracker. A failure in the block then names it.

    aiohttp's `trust_env` would also send passwords from ~/.netrc, and dial members by the proxy.
    """
    parts = urlsplit(url)
    host = parts.hostname or ""
    proxies = {} if is_loopback(host) else getproxies_environment()
    if (
        not (proxy := proxies.get(parts.scheme))
        or proxy_bypass(parts.netloc)
        or any(_is_within(host, each) for each in proxies.get("no", "").split(","))
    ):
        yield None
        return
    variable = f"{parts.scheme.upper()}_PROXY"
    try:
        proxy = web_url(proxy if "://" in proxy else f"http://{proxy}")
    except UsageError:  # Its text would show the password.
        raise Unreachable(f"{variable} is not a URL like http://proxy.example:3128") from None
    try:
        yield proxy
    except (Unreachable, ProtocolError) as error:
        if isinstance(error, ProtocolError) and error.cause is not Cause.TIMEOUT:
            raise
        why = error if isinstance(error, Unreachable) else "no answer in time"
        name = urlsplit(proxy).netloc.rpartition("@")[2]
        raise Unreachable(
            f"through the proxy {name}: {why}; check {variable}, or add {host} to NO_PROXY"
        ) from None


def _is_within(host: str, network: str) -> bool:
    """urllib matches names only, and an invite often holds an address."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(network.strip(), strict=False)
    return False


class _Connector(aiohttp.TCPConnector):
    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(req, *args, **kwargs)
        # RFC 6455 says to ask a proxy for a tunnel for a WebSocket. aiohttp does so only under
        # TLS, and common proxies drop the Upgrade header of a plain request.
        if req.proxy and not req.is_ssl() and hdrs.UPGRADE in req.headers:
            try:
                await _open_tunnel(connection, req)
            finally:
                if req.proxy:
                    connection.close()
            if req.proxy:  # A proxy that allows tunnels to port 443 only may still pass the header.
                connection = await super().connect(req, *args, **kwargs)
        # aiohttp closes gracefully, which never ends if the other side has stopped reading.
        if connection.transport:
            connection.add_callback(connection.transport.abort)
        return connection


async def _open_tunnel(connection: Connection, request: aiohttp.ClientRequest) -> None:
    """If the proxy agrees, the request becomes a direct one."""
    assert connection.protocol is not None
    target = f"{request.url.host_subcomponent}:{request.url.port}"
    headers = request.headers.copy()
    for name in headers.keys() - {hdrs.USER_AGENT, hdrs.PROXY_AUTHORIZATION}:
        del headers[name]
    headers[hdrs.HOST] = target
    connection.protocol.set_response_params(skip_payload=True)
    writer = StreamWriter(connection.protocol, asyncio.get_running_loop())
    with suppress(HttpProcessingError, aiohttp.ClientError):
        await writer.write_headers(f"CONNECT {target} HTTP/1.1", headers)
        await writer.write_eof()
        response, _ = await connection.protocol.read()
        if response.code == 200:
            request.proxy = None
            request.headers.popall(hdrs.PROXY_AUTHORIZATION, None)
