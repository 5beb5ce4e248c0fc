"""Takes a hosted home to the member's own computer, for `tipoff restore LINK`."""

from typing import TypeVar

import aiohttp
import msgspec

from peer.errors import TipoffError, Unreachable
from peer.transport.client import USER_AGENT, proxy_for
from tipoff.hosted import limits
from tipoff.hosted.links import CODE, site_url
from tipoff.text import CONTROLS
from tipoff.web import Failure

Value = TypeVar("Value")

# A log that one import has taken well past its limit, in base64.
REPLY_BYTES = 4 * limits.LOG_BYTES
SILENCE_SECONDS = 60


def is_link(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


async def download_home(link: str) -> bytes:
    """A backup. The hosted copy stays as it is."""
    try:
        return await _post(link, "download", bytes)
    except TipoffError as error:
        raise TipoffError(
            f"{error} Nothing has changed. Try again, with a new link from your page if need be."
        ) from None


async def delete_hosted_copy(link: str) -> None:
    try:
        await _post(link, "delete", type(None))
    except TipoffError as error:
        raise TipoffError(
            f"Your home is here, but the hosted copy may not have been deleted. {error} "
            "If your page still opens, move again, with a new link."
        ) from None


async def _post(link: str, action: str, kind: type[Value]) -> Value:
    site, _, code = link.partition(CODE)
    if not code:
        raise TipoffError("That link is cut short.")
    site = site_url(site)
    try:
        with proxy_for(site) as proxy:
            async with aiohttp.request(
                "POST",
                f"{site}/link/{action}",
                json={"code": code},
                headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
                allow_redirects=False,
                auto_decompress=False,
                proxy=proxy,
                timeout=aiohttp.ClientTimeout(None, SILENCE_SECONDS, SILENCE_SECONDS),
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > REPLY_BYTES:
                        raise TipoffError(f"{site} sent more than any home holds.")
        if response.status == 400:
            raise TipoffError(CONTROLS.sub(" ", msgspec.json.decode(body, type=Failure).error))
        if response.status != 200:
            raise TipoffError(f"{site} answered with HTTP {response.status}.")
        return msgspec.json.decode(body, type=kind)
    except (aiohttp.ClientError, TimeoutError, Unreachable, msgspec.DecodeError) as error:
        raise TipoffError(f"There was no whole answer from {site} ({error}).") from None
