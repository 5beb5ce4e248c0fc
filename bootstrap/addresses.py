"""Which addresses the tracker believes, dials and hands out.

A member must not be able to aim the tracker, or through it the swarm, at somebody else.
"""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

import ifaddr
from aiohttp import web

from peer import limits
from peer.errors import UsageError
from peer.protocol.statements import Announcement
from peer.transport.addresses import Endpoint
from peer.transport.server import socket_address

Network = IPv4Network | IPv6Network

# More would make an invite too long to paste.
URLS_IN_AN_INVITE = 4
LOOPBACK = "loopback"


def parse_networks(texts: Sequence[str]) -> list[Network]:
    try:
        return [ip_network(text, strict=False) for text in texts]
    except ValueError as error:
        raise UsageError(f"{error}. Write one like 127.0.0.1 or 10.0.0.0/8.") from None


@lru_cache(limits.ADDRESSES_TRACKED)
def private_network(address: str | None) -> str | None:
    """The network within which this address means something, or None if it does everywhere."""
    if address is None or (ip := ip_address(address)).is_global:
        return None
    if ip.is_loopback:
        return LOOPBACK
    return str(ip_network((ip.packed, 16 if ip.version == 4 else 48), strict=False))


def own_urls(bound: Endpoint) -> list[str]:
    """Where a tracker that was not told its public URL can be found."""
    if not ip_address(bound.host).is_unspecified:
        return [bound.url]
    found = (each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips)
    addresses = [ip_address(ip if isinstance(ip, str) else ip[0]) for ip in found]
    usable = [
        ip
        for ip in sorted(addresses, key=lambda ip: (ip.version, not ip.is_global))
        if not (ip.is_loopback or ip.is_link_local) and (ip.version == 4 or ":" in bound.host)
    ]
    hosts = ["127.0.0.1", *map(str, usable)][:URLS_IN_AN_INVITE]
    return [Endpoint(host, bound.port).url for host in hosts]


@dataclass(frozen=True)
class AddressPolicy:
    proxies: Sequence[Network] = ()
    advertisable: Sequence[Network] = ()

    def source(self, request: web.BaseRequest) -> str | None:
        """None behind a proxy that the operator has not named, rather than the proxy's address."""
        address = socket_address(request)
        hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
        if address is None or hops == [""]:
            proxied = "Forwarded" in request.headers or "X-Real-IP" in request.headers
            return None if proxied or (address and _within(address, self.proxies)) else address
        with suppress(ValueError):
            if _within(address, self.proxies):
                # Each proxy appends its caller. Whatever stands before that, the caller wrote.
                while hops and _within(address, self.proxies):
                    address = str(ip_address(hops.pop().strip().removeprefix("::ffff:")))
                return address
        return None

    async def candidate(self, announcement: Announcement, source: str | None) -> Endpoint | None:
        """Where to dial back. Without the operator's consent, a member chooses only the port."""
        host, port = source, announcement.port
        if announcement.advertise:
            with suppress(ValueError, OSError):
                parts = urlsplit(announcement.advertise)
                port = parts.port or 80
                host = await self._permitted(parts.hostname or "") or source
        return Endpoint(host, port) if host and port else None

    async def _permitted(self, name: str) -> str | None:
        if not self.advertisable:
            return None
        async with asyncio.timeout(limits.DIAL_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(name, 0, type=socket.SOCK_STREAM)
        addresses = (str(entry[4][0]) for entry in found)
        return next((each for each in addresses if _within(each, self.advertisable)), None)


def _within(address: str, networks: Sequence[Network]) -> bool:
    return any(ip_address(address) in network for network in networks)
