"""A listener's sockets, and who has to go when they or their buffers run short."""

import asyncio
from typing import TYPE_CHECKING

from peer import limits
from peer.bounded import rate_limit_key

if TYPE_CHECKING:
    from peer.transport.websocket import WebSocketMux

# Less than this, the kernel usually takes at once.
TRIFLING_BYTES = 64 * 1024


class ConnectionLimiter:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._hosts: dict[asyncio.Transport, str | None] = {}
        self._by_host: dict[str | None, dict[asyncio.Transport, WebSocketMux | None]] = {}
        self._backlogged: dict[asyncio.Transport, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._hosts)

    def enter(self, transport: asyncio.Transport, address: str | None) -> None:
        self._hosts[transport] = host = rate_limit_key(address)
        self._by_host.setdefault(host, {})[transport] = None
        if len(self._hosts) > self._capacity:
            self._make_room()

    def upgrade(self, transport: asyncio.Transport, channel: "WebSocketMux") -> None:
        if transport in self._hosts:
            self._by_host[self._hosts[transport]][transport] = channel

    def leave(self, transport: asyncio.Transport) -> None:
        if transport in self._hosts:
            host = self._hosts.pop(transport)
            del self._by_host[host][transport]
            if not self._by_host[host]:
                del self._by_host[host]
            self._clear(transport)

    def close(self) -> None:
        self._capacity = 0  # A socket that has been accepted may have yet to enter.
        for transport in list(self._hosts):
            self._expel(transport)

    def before_write(self, transport: asyncio.Transport, size: int) -> None:
        """A caller can ask for much and read nothing, which would fill this process's memory."""
        unsent = transport.get_write_buffer_size()
        if not unsent and self._backlogged:
            self._clear(transport)
        if unsent + size < TRIFLING_BYTES or transport not in self._hosts:
            return
        sizes = {each: each.get_write_buffer_size() for each in self._backlogged}
        for each in [each for each, left in sizes.items() if not left]:
            self._clear(each)
        if transport not in self._backlogged:
            self._backlogged[transport] = asyncio.get_running_loop().call_later(
                limits.UNSENT_SECONDS, self._overdue, transport
            )
        sizes[transport] = unsent + size
        while sum(sizes.values()) > limits.UNSENT_BYTES:
            worst = max(sizes, key=sizes.__getitem__)
            del sizes[worst]
            self._expel(worst)

    def _overdue(self, transport: asyncio.Transport) -> None:
        self._clear(transport)
        if transport.get_write_buffer_size():
            self._expel(transport)

    def _clear(self, transport: asyncio.Transport) -> None:
        if deadline := self._backlogged.pop(transport, None):
            deadline.cancel()

    def _make_room(self) -> None:
        """Drop the oldest socket of the greediest host, so that a hoarder locks nobody out."""
        for sockets in sorted(self._by_host.values(), key=len, reverse=True):
            for transport, channel in sockets.items():
                if not (channel and channel.held):
                    self._expel(transport)
                    return

    def _expel(self, transport: asyncio.Transport) -> None:
        self.leave(transport)
        transport.abort()
