"""Hosts, ports and listening sockets."""

import errno
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from peer.errors import TipoffError, UsageError

BACKLOG = 1024


class Endpoint(NamedTuple):
    host: str  # Empty for every interface.
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            parts = urlsplit(f"//{text}" if ":" in text else f"//:{text}")
            if parts.port is not None and not parts.path:
                return cls(parts.hostname or "", parts.port)
        raise UsageError(f"{text!r} is not HOST:PORT. Try 127.0.0.1:7465, [::1]:7465 or :7465.")

    @property
    def url(self) -> str:
        return f"http://{self}"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def web_url(text: str) -> str:
    """Check a URL that a user typed, and put it in the form that paths are appended to."""
    with suppress(ValueError):
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if usable and text.isascii() and not (parts.query or parts.fragment or " " in text):
            return parts.geturl().rstrip("/")
    raise UsageError(f"{text!r} is not a usable URL. Write it like http://example.org:7465.")


def is_literal_url(url: str) -> bool:
    """Whether it is exactly `http://IP:PORT`."""
    with suppress(UsageError, ValueError):
        endpoint = Endpoint.parse(url.removeprefix("http://"))
        return bool(ip_address(endpoint.host)) and endpoint.url == url
    return False


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"


def bind(endpoint: Endpoint) -> socket.socket:
    dual = endpoint.host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual or ":" in endpoint.host else socket.AF_INET
    try:
        return socket.create_server(endpoint, family=family, backlog=BACKLOG, dualstack_ipv6=dual)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise TipoffError(
                f"Port {endpoint.port} is in use. Stop what is using it, or choose another port."
            ) from None
        raise TipoffError(
            f"Cannot listen on {endpoint}: {error.strerror}. Choose an address of this machine."
        ) from None
