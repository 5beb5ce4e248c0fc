"""Reaches the tracker through the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY call for.

aiohttp's `trust_env` would also send passwords from ~/.netrc, and dial members through the proxy.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
from aiohttp import hdrs
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError
from aiohttp.tracing import Trace

from peer.errors import Cause, ProtocolError, Unreachable, UsageError
from peer.transport.addresses import is_loopback, web_url

USER_AGENT = "Tipoff"  # Cloudflare refuses a request that has none.


@contextmanager
def proxy_for(url: str) -> Iterator[str | None]:
    """The proxy's URL, if one applies. A failure to dial in the block then names it."""
    parts, proxies = urlsplit(url), getproxies_environment()
    proxy, host = proxies.get(parts.scheme), parts.hostname or ""
    if (
        not proxy
        or is_loopback(host)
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


class TunnellingConnector(aiohttp.TCPConnector):
    """Asks a proxy for a tunnel for a WebSocket, as RFC 6455 says to.

    aiohttp does so only under TLS, and common proxies drop the Upgrade header of a plain request.
    """

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        connection = await super()._create_connection(req, traces, timeout)
        transport = connection.transport
        if not (req.proxy and transport) or req.is_ssl() or hdrs.UPGRADE not in req.headers:
            return connection
        try:
            opened = await _open_tunnel(connection, req)
        except BaseException:
            transport.abort()
            raise
        if not opened:  # A proxy that allows tunnels to port 443 only may still pass the header.
            transport.abort()
            return await super()._create_connection(req, traces, timeout)
        req.proxy = None
        req.headers.popall(hdrs.PROXY_AUTHORIZATION, None)
        tunnel = self._factory()
        transport.set_protocol(tunnel)
        tunnel.connection_made(transport)
        return tunnel


async def _open_tunnel(connection: ResponseHandler, request: aiohttp.ClientRequest) -> bool:
    target = f"{request.url.host_subcomponent}:{request.url.port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}", f"User-Agent: {USER_AGENT}"]
    if password := request.headers.get(hdrs.PROXY_AUTHORIZATION):
        lines.append(f"Proxy-Authorization: {password}")
    assert connection.transport
    connection.set_response_params(skip_payload=True)
    connection.transport.write("\r\n".join((*lines, "", "")).encode())
    with suppress(HttpProcessingError, aiohttp.ClientError):
        response, _ = await connection.read()
        return response.code == 200
    return False
