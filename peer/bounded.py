"""Containers that other machines fill, and so cannot be left to grow."""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import TypeVar

from peer import limits
from peer.errors import Cause, ProtocolError

Key = TypeVar("Key")
Value = TypeVar("Value")


class LRU(OrderedDict[Key, Value]):
    """Keeps the `capacity` entries that were last put or used."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def put(self, key: Key, value: Value) -> Value | None:
        """Returns the value that had to make room, if one did."""
        self[key] = value
        self.move_to_end(key)
        return self.popitem(last=False)[1] if len(self) > self.capacity else None

    def use(self, key: Key) -> Value | None:
        value = self.get(key)
        if value is not None:
            self.move_to_end(key)
        return value


def rate_limit_key(address: str | None) -> str | None:
    """What counts as one caller. A single IPv6 machine can speak from a whole /64."""
    if address is None or ":" not in address:
        return address
    return ip_address(address).packed[:8].hex()


class TokenBucket:
    __slots__ = ("_burst", "_left", "_per_second", "_then")

    def __init__(self, rate: tuple[float, float], now: float) -> None:
        self._per_second, self._burst = rate
        self._left = self._burst
        self._then = now

    def spend(self, now: float) -> bool:
        self._left = min(self._burst, self._left + (now - self._then) * self._per_second)
        self._then = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class RateLimiter:
    """A token bucket for each member or address, so that none takes more than its share."""

    def __init__(
        self, rate: tuple[float, float], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.rate = rate
        self._clock = clock
        self._buckets: LRU[Hashable, TokenBucket] = LRU(limits.ADDRESSES_TRACKED)

    def allows(self, who: Hashable) -> bool:
        now = self._clock()
        bucket = self._buckets.get(who) or TokenBucket(self.rate, now)
        self._buckets.put(who, bucket)
        return bucket.spend(now)

    def charge(self, who: Hashable) -> None:
        if not self.allows(who):
            raise ProtocolError(Cause.FLOOD)


class ConcurrencyLimit:
    def __init__(self, most: int) -> None:
        self._most = most
        self._busy: Counter[bytes] = Counter()

    @contextmanager
    def slot(self, member: bytes) -> Iterator[None]:
        if self._busy[member] >= self._most:
            raise ProtocolError(Cause.FLOOD)
        self._busy[member] += 1
        try:
            yield
        finally:
            self._busy[member] -= 1
            if not self._busy[member]:
                del self._busy[member]
