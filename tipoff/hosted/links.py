"""Links to the hosted pages, and their QR codes."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self
from urllib.parse import urlsplit

import segno
from msgspec import Struct

from bootstrap.accounts import (
    ORGANISER,
    Accounts,
    Purpose,
    has_accounts,
    new_account_id,
    open_accounts,
)
from bootstrap.admin import Admin, digest_of
from bootstrap.names import NameTable
from peer.errors import TipoffError, UsageError
from peer.protocol.invite import Invite
from peer.storage.home import Home
from peer.transport.addresses import is_loopback, web_url
from tipoff.hosted import limits

# The code is in the fragment, which a browser sends to no server, and so to no proxy's log.
CODE = "#link="
ORGANISER_PAGE = "/organiser"
NOT_HOSTING = (
    "This tracker hosts no pages. Start it with --web URL, such as "
    "--web https://club.example.org, or --web http://127.0.0.1:7468 to try it on this machine."
)


class ShownLink(Struct, frozen=True):
    url: str
    expires: float | None
    qr: list[str]  # Rows of 0 and 1, with the margin that a scanner needs.

    @classmethod
    def of(cls, url: str, expires: float | None) -> Self:
        rows = segno.make_qr(url, error="l").matrix_iter()
        return cls(url, expires, ["".join(map(str, row)) for row in rows])


def site_url(text: str) -> str:
    """Check where the pages are to be, and spell it as a browser does in `Origin`."""
    parts = urlsplit(web_url(text if "://" in text else f"https://{text}").lower())
    if parts.scheme != "https" and not is_loopback(parts.hostname):
        raise UsageError(
            f"{text} would carry members' cookies unencrypted. Use https://, or a loopback address."
        )
    if parts.path or parts.username:
        raise UsageError(f"The pages need a name of their own, such as https://{parts.hostname}.")
    return parts.geturl().removesuffix(":443" if parts.scheme == "https" else ":80")


def page_of(account: str) -> str:
    return ORGANISER_PAGE if account == ORGANISER else "/"


@asynccontextmanager
async def hosting_accounts(home: Home) -> AsyncIterator[Accounts]:
    """Raises unless the home's tracker was last started with its pages."""
    if not has_accounts(home.tracker):
        raise TipoffError(NOT_HOSTING)
    async with open_accounts(home.tracker) as accounts:
        if await accounts.url() is None:
            raise TipoffError(NOT_HOSTING)
        yield accounts


async def joining_link(
    admin: Admin, accounts: Accounts, invite: Invite, expires: float | None, former: bytes = b""
) -> ShownLink:
    """Its code is the invite's secret, so revoking the invite ends the link.

    It leads to the home, with its whole log, of any `former` key or key that the invite replaces.
    """
    replacements = (await NameTable.read(admin.store)).replacements
    keys = [former, *(it.former for it in replacements if it.invite == digest_of(invite.secret))]
    account = next((it.id for it in await accounts.all() if it.key in keys), new_account_id())
    return await _link(accounts, "join", account, expires, invite.secret)


async def account_link(accounts: Accounts, purpose: Purpose, account: str) -> ShownLink:
    return await _link(accounts, purpose, account, time.time() + limits.LINK_SECONDS)


async def organiser_link(accounts: Accounts) -> ShownLink:
    return await _link(accounts, "device", ORGANISER, time.time() + limits.ORGANISER_LINK_SECONDS)


async def _link(
    accounts: Accounts, purpose: Purpose, account: str, expires: float | None, secret: bytes = b""
) -> ShownLink:
    code = await accounts.add_link(purpose, account, expires, secret)
    return ShownLink.of(f"{await accounts.url()}{page_of(account)}{CODE}{code}", expires)
