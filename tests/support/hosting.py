"""A club that hosts its members, and browsers that reach it as through an HTTPS proxy."""

import base64
import secrets
import time
from contextlib import AsyncExitStack
from http.cookies import SimpleCookie
from types import SimpleNamespace

import aiohttp

from bootstrap.addresses import AddressPolicy
from peer.transport.addresses import Endpoint
from tipoff.hosted.links import CODE, joining_link, organiser_link
from tipoff.hosted.server import run_host
from tipoff.keeper import run_keeper

SITE = "https://club.test"
PROXIED = {"Host": "club.test", "X-Forwarded-Proto": "https", "X-Forwarded-For": "203.0.113.7"}


class Visitor:
    """A browser, with its cookies."""

    def __init__(self, club, api="/api/"):
        self.club, self.api = club, api
        self.cookies = {}
        self.attempt = secrets.token_hex(16)

    async def request(self, path, body=None, *, method="POST", headers=None, **options):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        proxied = PROXIED if self.club.url == SITE else {}
        headers = proxied | {"Origin": self.club.url, "Cookie": cookie} | (headers or {})
        headers = {name: value for name, value in headers.items() if value}
        url = self.club.endpoint.url + path
        async with aiohttp.request(method, url, json=body, headers=headers, **options) as response:
            data = await response.read()
            value = await response.json() if response.content_type == "application/json" else None
        for name, morsel in SimpleCookie(response.headers.get("Set-Cookie", "")).items():
            self.cookies[name] = morsel.value
        return SimpleNamespace(
            status=response.status, headers=response.headers, data=data, value=value
        )

    async def call(self, path, **arguments):
        reply = await self.request(self.api + path, arguments)
        assert reply.status == 200, reply.data
        return reply.value

    async def status_of(self, path="devices.list", **arguments):
        return (await self.request(self.api + path, arguments)).status

    async def refusal(self, path, **arguments):
        reply = await self.request(self.api + path, arguments)
        assert reply.status == 400, reply.data
        return reply.value["error"]

    async def use(self, action, link):
        body = {"code": link.partition(CODE)[2], "attempt": self.attempt}
        return await self.request(f"/link/{action}", body)

    async def enter(self, link):
        reply = await self.use("enter", link)
        assert reply.status == 200, reply.data
        await self.call("devices.list")
        return self

    async def bring(self, data, **options):
        preview = await self.call("import.preview", **upload(data), **options)
        return await self.call("import.apply", preview=preview["id"])

    async def titles(self):
        return {it["title"] for it in (await self.call("ratings.history", private=True))["entries"]}


def upload(data):
    return {"data": base64.b64encode(data).decode(), "name": "ratings.csv"}


class HostingClub:
    def __init__(self, swarm, url=SITE, port=0):
        self.url, self.port = url, port
        self.swarm, self.home = swarm, swarm.home("tracker")
        self._running = AsyncExitStack()
        swarm.push_async_callback(self.stop)

    async def start(self, catalogue=None, *, club=True):
        swarm, enter = self.swarm, self._running.enter_async_context
        await (swarm.start_club if club else swarm.start_tracker)(catalogue)
        self._running.push_async_callback(swarm.stop_tracker)
        await enter(run_keeper(swarm.admin, self.home.tracker, swarm.endpoint))
        tracker, listen = (swarm.tracker, swarm.endpoint), Endpoint("127.0.0.1", self.port)
        self.host, self.endpoint = await enter(
            run_host(self.home, None, *tracker, self.url, listen, AddressPolicy())
        )
        return self

    async def stop(self):
        await self._running.aclose()

    async def link(self, name, seconds=3600):
        admin, expires = self.swarm.admin, time.time() + seconds
        invite = await admin.invite(name, 1, expires)
        return (await joining_link(admin, self.host.accounts, invite, expires)).url

    async def member(self, name):
        visitor = await Visitor(self).enter(await self.link(name))
        key = (await self.swarm.admin.find_member(name)).key
        [visitor.account] = [it.id for it in await self.host.accounts.all() if it.key == key]
        visitor.key, visitor.home = key, self.home.hosted(visitor.account)
        return visitor

    async def organiser(self):
        link = await organiser_link(self.host.accounts)
        return await Visitor(self, "/organiser/api/").enter(link.url)
