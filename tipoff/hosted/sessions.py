"""Signing in: a link is traded for a cookie, and each request's cookie names a device."""

import time
from hashlib import sha256
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from bootstrap.accounts import ORGANISER, Device, Purpose, WebLink
from peer.errors import TipoffError
from tipoff.hosted import limits
from tipoff.hosted.host import Host
from tipoff.hosted.links import page_of

# A device's last use is written down, and its cookie renewed, no more often than this.
RENEW_SECONDS = 3600
SPENT = "This link has been used, or is out of date."
# The cookie that a handler wants set, by its name and value.
NEW_COOKIE = web.RequestKey("new_cookie", tuple[str, str])

# Browsers name each other too, so the order matters.
_BROWSERS = {
    "Edg": "Edge",
    "SamsungBrowser": "Samsung Internet",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrome": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class LinkCode(Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    # The browser makes this up, and shows it again if it did not get the answer.
    attempt: Annotated[str, Meta(max_length=64)] = ""

    @property
    def secret(self) -> bytes:
        try:
            return bytes.fromhex(self.code)
        except ValueError:
            raise TipoffError("This link is mistyped or cut short.") from None

    @property
    def claim(self) -> bytes:
        return sha256(self.attempt.encode()).digest()


class OpenedLink(Struct, frozen=True):
    purpose: Purpose
    page: str
    replaces: bool  # This browser is signed in as someone else, and would no longer be.


class Sessions:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._accounts = host.accounts
        self._secure = host.url.startswith("https:")

    async def device(self, request: web.Request, *, organiser: bool) -> Device | None:
        """The organiser and a member have a cookie each, so that one browser can be both."""
        name, now = self._cookie_name(organiser), time.time()
        cookie = request.cookies.get(name)
        device = await self._accounts.device(cookie) if cookie else None
        if not cookie or device is None or (device.account == ORGANISER) != organiser:
            return None
        if not await self._host.is_current(device.account):
            return None
        if device.used is None or now > device.used + RENEW_SECONDS:
            await self._accounts.note_use(device, now)
            request[NEW_COOKIE] = name, cookie
        return device

    async def link(self, shown: LinkCode, *purposes: Purpose) -> WebLink:
        """Raises unless this browser may use it, for one of these purposes."""
        link = await self._accounts.link(shown.secret, now := time.time())
        if link is None or link.purpose not in purposes or link.claim not in (None, shown.claim):
            raise TipoffError(SPENT)
        if link.purpose != "join":
            usable = await self._host.is_current(link.account)
        else:
            harmless = (None, "invite_used") if link.claim else (None,)
            invites = await self._host.admin.store.invites()
            usable = any(
                it.digest == link.digest and it.refusal_reason(now) in harmless for it in invites
            )
        if not usable:
            raise TipoffError(SPENT)
        return link

    async def open(self, request: web.Request, shown: LinkCode) -> OpenedLink:
        """What a link is for. This changes nothing, since a chat app's preview may ask it too."""
        link = await self.link(shown, "join", "device", "move")
        present = await self.device(request, organiser=link.account == ORGANISER)
        replaces = present is not None and present.account != link.account
        return OpenedLink(link.purpose, page_of(link.account), replaces)

    async def enter(self, request: web.Request, shown: LinkCode) -> None:
        link = await self.link(shown, "join", "device")
        if len(shown.attempt) < 16 or not await self._accounts.claim(link, shown.claim):
            raise TipoffError(SPENT)
        if link.purpose == "join":
            await self._host.peers.join(link.account, shown.secret)
        organiser = link.account == ORGANISER
        earlier = await self.device(request, organiser=organiser)
        label = _label(request.headers.get("User-Agent", ""))
        if (cookie := await self._accounts.sign_in(link, label, time.time())) is None:
            raise TipoffError(SPENT)
        if earlier:
            await self._accounts.sign_out(earlier)
        request[NEW_COOKIE] = self._cookie_name(organiser), cookie

    def set_cookie(self, request: web.Request, response: web.StreamResponse) -> None:
        if cookie := request.get(NEW_COOKIE):
            age = limits.SESSION_SECONDS
            response.set_cookie(
                *cookie, max_age=age, secure=self._secure, httponly=True, samesite="Strict"
            )

    def _cookie_name(self, organiser: bool) -> str:
        """With the prefix, a browser takes it only from this very host, and only over HTTPS."""
        return f"{'__Host-' * self._secure}tipoff{'-organiser' * organiser}"


def _label(user_agent: str) -> str:
    browser = next((name for word, name in _BROWSERS.items() if word in user_agent), "A browser")
    return next((f"{browser} on {it}" for it in _SYSTEMS if it in user_agent), browser)
