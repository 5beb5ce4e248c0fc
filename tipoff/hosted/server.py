"""Serves the hosted pages to the Internet, behind a proxy that speaks HTTPS."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from ipaddress import ip_address
from tempfile import TemporaryFile
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from bootstrap.accounts import Device, open_accounts
from bootstrap.addresses import AddressPolicy, parse_networks
from bootstrap.tracker import Health, Tracker
from peer.bounded import RateLimiter, rate_limit_key
from peer.errors import TipoffError, UsageError
from peer.node import NotJoined
from peer.storage.database import StorageError, storage_error
from peer.storage.home import Home
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint, is_loopback
from peer.transport.server import socket_address
from tipoff.app.backup import back_up
from tipoff.app.control import PAGE, calls
from tipoff.app.hosting import AlreadyRunning
from tipoff.app.service import Call
from tipoff.hosted import limits
from tipoff.hosted.calls import ALLOWED, Cost, MemberCalls, Quotas, too_many
from tipoff.hosted.host import DEVICE_CALLS, HOME_CALLS, Host, HostCall
from tipoff.hosted.links import ORGANISER_PAGE
from tipoff.hosted.organiser import ORGANISER_CALLS
from tipoff.hosted.peers import HostedPeers
from tipoff.hosted.sessions import LinkCode, Sessions
from tipoff.web import Failure
from tipoff.web.guard import (
    API,
    HEADERS,
    answer_call,
    hostname,
    json_response,
    page_app,
    refuse_other_sites,
    serving,
)

logger = logging.getLogger(__name__)

Arguments = TypeVar("Arguments")

PORT = 7468
IDLE_CHECK_SECONDS = 5
CLEAN_UP_SECONDS = 600
LOOPBACK = parse_networks(["127.0.0.0/8", "::1"])
FORWARDING = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP")
# All that the hosted page has and a member's own lacks. Its scripts look for the first line.
HOSTED_HEAD = f"""  <meta name="hosted" content="{API}" data-upload-bytes="{limits.UPLOAD_BYTES}">
  <meta name="description" content="See what your friends loved, and pick something together.">
  <link rel="manifest" href="/static/tipoff.webmanifest">
  <link rel="apple-touch-icon" href="/shared/icon-192.png">
</head>"""
HOST_FAILED = "The host cannot read or store that just now. Tell the organiser, and try again."


def listening_at(url: str, asked: Endpoint | None) -> Endpoint:
    """By default only this machine can connect, which suits a proxy or a tunnel that runs on it."""
    parts = urlsplit(url)
    if parts.scheme == "https":
        return asked or Endpoint("127.0.0.1", PORT)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
    if asked and not is_loopback(asked.host):
        raise UsageError(f"Without HTTPS the pages are for this machine only, so not on {asked}.")
    return asked or Endpoint(host, parts.port or 80)


@asynccontextmanager
async def run_host(
    home: Home,
    store_url: str | None,
    tracker: Tracker,
    tracker_endpoint: Endpoint,
    url: str,
    listen: Endpoint,
    policy: AddressPolicy,
) -> AsyncIterator[tuple[Host, Endpoint]]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(limits.THREADS))
    async with AsyncExitStack() as stack:
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(limits.SWITCH_SECONDS)
        accounts = await stack.enter_async_context(open_accounts(home.tracker))
        peers = HostedPeers(home, tracker, accounts, tracker_endpoint)
        stack.push_async_callback(peers.close)
        host = Host(url, home, store_url, tracker.admin, accounts, peers)
        endpoint = await stack.enter_async_context(serving(Site(host, policy).app(), listen))
        await accounts.set_url(url)
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        tasks.start(_maintain(host, tracker.health))
        yield host, endpoint


async def _maintain(host: Host, health: Health) -> NoReturn:
    while True:
        with health.attempt("cleaning up hosted homes"):
            await host.clean_up(time.time())
        for _ in range(CLEAN_UP_SECONDS // IDLE_CHECK_SECONDS):
            await asyncio.sleep(IDLE_CHECK_SECONDS)
            with health.attempt("stopping idle peers"):
                # A peer that was cut off in the middle of stopping would keep its log open.
                await asyncio.shield(host.peers.stop_idle())


class Site:
    def __init__(self, host: Host, policy: AddressPolicy) -> None:
        self._host = host
        self._url = urlsplit(host.url)
        self._policy = AddressPolicy([*policy.proxies, *LOOPBACK])
        self._sessions = Sessions(host)
        self._strangers = RateLimiter(limits.STRANGER_RATE)
        self._quotas = Quotas()
        self._members = MemberCalls(host.peers)

    def app(self) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            self._require_private_route(request)
            refuse_other_sites(request, self._host.url, ("/", ORGANISER_PAGE))
            try:
                response = await handler(request)
            except TipoffError as error:
                response = json_response(Failure.of(_for_members(error)), status=400)
            self._sessions.set_cookie(request, response)
            return response

        headers = HEADERS | {"Server": "Tipoff", "X-Robots-Tag": "noindex"}
        if self._url.scheme == "https":
            headers["Strict-Transport-Security"] = f"max-age={limits.SESSION_SECONDS}"
        app = page_app(guard, PAGE, limits.STRANGER_BYTES, headers)
        index = (PAGE / "index.html").read_text("utf-8").replace("</head>", HOSTED_HEAD)
        app.router.add_get("/", _page(index))
        app.router.add_get(ORGANISER_PAGE, _page((PAGE / "organiser.html").read_text("utf-8")))
        posts: dict[str, Handler] = {
            "/link/open": partial(self._link_call, self._sessions.open),
            "/link/enter": partial(self._link_call, self._sessions.enter),
            "/link/download": partial(self._link_call, self._download),
            "/link/delete": partial(self._link_call, self._delete),
            f"{ORGANISER_PAGE}{API}backup": self._backup,
        }
        posts |= {API + path: partial(self._peer_call, path) for path in ALLOWED}
        posts |= self._host_calls((*DEVICE_CALLS, *HOME_CALLS), organiser=False)
        posts |= self._host_calls((*DEVICE_CALLS, *ORGANISER_CALLS), organiser=True)
        for path, handler in posts.items():
            app.router.add_post(path, handler)
        return app

    def _require_private_route(self, request: web.Request) -> None:
        """Over HTTPS, by the word of a trusted proxy, or else from this machine itself."""
        caller = ip_address(socket_address(request) or "0.0.0.0")
        if self._url.scheme != "https":
            private = caller.is_loopback and not any(it in request.headers for it in FORWARDING)
        elif private := any(caller in network for network in self._policy.proxies):
            private = request.headers.getall("X-Forwarded-Proto", []) == ["https"]
        if not private or hostname(request.host).lower() != self._url.hostname:
            raise web.HTTPForbidden(
                text=f"This page is served only at {self._host.url}. If that is where you are, its "
                "proxy must pass Host, set X-Forwarded-Proto, and be named in --trusted-proxy."
            )

    def _host_calls(
        self, kinds: Iterable[type[HostCall[Any]]], *, organiser: bool
    ) -> dict[str, Handler]:
        prefix = ORGANISER_PAGE * organiser + API
        return {prefix + it.path: partial(self._host_call, it, organiser) for it in kinds}

    async def _peer_call(self, path: str, request: web.Request) -> web.Response:
        async def carry_out(device: Device, call: Call[Any]) -> object:
            return await self._members.call(device.account, call)

        return await self._signed_call(request, False, ALLOWED[path], calls()[path], carry_out)

    async def _host_call(
        self, kind: type[HostCall[Any]], organiser: bool, request: web.Request
    ) -> web.Response:
        return await self._signed_call(
            request, organiser, kind.cost, kind, lambda device, it: it.run(self._host, device)
        )

    async def _signed_call(
        self,
        request: web.Request,
        organiser: bool,
        cost: Cost,
        arguments: type[Arguments],
        carry_out: Callable[[Device, Arguments], Awaitable[object]],
    ) -> web.Response:
        async def if_still_signed_in(asked: Arguments) -> object:
            """A body that is sent slowly must not let a call outlast its session."""
            return await carry_out(await self._device(request, organiser=organiser), asked)

        account = (await self._device(request, organiser=organiser)).account
        size = limits.ORGANISER_BYTES if organiser else limits.BODY_BYTES
        size += limits.UPLOAD_BYTES * 4 // 3 if Cost.UPLOAD in cost else 0  # It is in base64.
        async with self._quotas.admit(account, cost):
            return await _answer(request, size, arguments, if_still_signed_in)

    async def _link_call(
        self, use: Callable[[web.Request, LinkCode], Awaitable[object]], request: web.Request
    ) -> web.Response:
        self._charge_stranger(request)
        return await _answer(request, limits.STRANGER_BYTES, LinkCode, partial(use, request))

    async def _download(self, request: web.Request, shown: LinkCode) -> bytes:
        """It can be repeated, and deletes nothing."""
        account = (await self._sessions.link(shown, "move")).account
        async with self._quotas.admit(account, Cost.HEAVY):
            return await self._host.peers.copy(account)

    async def _delete(self, request: web.Request, shown: LinkCode) -> None:
        """The member's computer has the home on its disk."""
        account = (await self._sessions.link(shown, "move")).account
        await self._host.peers.delete(account, moved=True)

    async def _backup(self, request: web.Request) -> web.Response:
        """It is made whole before any is sent, so that a failure cannot pass for a backup."""
        device, home = await self._device(request, organiser=True), self._host.home
        async with self._quotas.admit(device.account, Cost.HEAVY):
            with ExitStack() as stack:
                try:
                    file = stack.enter_context(TemporaryFile(dir=home.tracker))
                    contents = await back_up(home, self._host.store_url, file)
                    file.seek(0)
                except OSError as error:
                    raise storage_error(home.tracker, error) from None
                for problem in contents.left_out:
                    logger.warning("Left out of a backup: %s", problem)
                stack.pop_all()  # The response closes it.
        return web.Response(body=file, content_type="application/zip")

    async def _device(self, request: web.Request, *, organiser: bool) -> Device:
        if (device := await self._sessions.device(request, organiser=organiser)) is None:
            self._charge_stranger(request)
            raise web.HTTPUnauthorized(text="This device is not signed in.")
        return device

    def _charge_stranger(self, request: web.Request) -> None:
        if not self._strangers.allows(rate_limit_key(self._policy.source(request))):
            raise too_many()


async def _answer(
    request: web.Request,
    most: int,
    arguments: type[Arguments],
    carry_out: Callable[[Arguments], Awaitable[object]],
) -> web.Response:
    """A body is refused on its declared length if it has one, and otherwise as it comes."""
    too_large = web.HTTPRequestEntityTooLarge(most, text="That is more than this host takes.")
    if (request.content_length or 0) > most:
        raise too_large
    request = request.clone(client_max_size=most)
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            await request.read()
    except TimeoutError:
        raise web.HTTPRequestTimeout(text="That took too long to arrive. Try again.") from None

    async def discreetly(asked: Arguments) -> object:
        try:
            return await carry_out(asked)
        except TipoffError as error:
            raise _for_members(error) from None

    return await answer_call(request, arguments, discreetly)


def _for_members(error: TipoffError) -> TipoffError:
    """The host's own troubles name its files and processes, and belong in its log."""
    if not isinstance(error, StorageError | AlreadyRunning | NotJoined):
        return error
    logger.error("%s", "A hosted home has lost its log" if isinstance(error, NotJoined) else error)
    return TipoffError(HOST_FAILED)


def _page(text: str) -> Handler:
    async def page(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type="text/html")

    return page
