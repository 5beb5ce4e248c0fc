"""Calls a cluster's controller, for `tipoff inject` and for workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from peer.errors import TipoffError
from tipoff.web import Failure

SESSION_PATH = "/session"
SESSION_SECONDS = 30


class NoCluster(TipoffError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"No test cluster answers at {url}. Start one with `docker compose up` or "
            "`tipoff cluster --keep`, or name it with --cluster URL."
        )


@asynccontextmanager
async def session_with(url: str) -> AsyncIterator[aiohttp.ClientSession]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None)) as session:
        try:
            timeout = aiohttp.ClientTimeout(SESSION_SECONDS)
            async with session.get(
                url + SESSION_PATH, timeout=timeout, allow_redirects=False
            ) as reply:
                token = (await reply.json())["token"]
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError):
            raise NoCluster(url) from None
        session.headers["Authorization"] = f"Bearer {token}"
        try:
            yield session
        except aiohttp.ClientError:
            raise NoCluster(url) from None


async def command(url: str, name: str, **arguments: object) -> Any:
    async with (
        session_with(url) as session,
        session.post(f"{url}/api/{name}", json=arguments, allow_redirects=False) as reply,
    ):
        answer = await reply.json()
    if reply.status != 200:
        raise Failure(**answer).exception()
    return answer
