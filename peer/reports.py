"""What members report of servers, and which of those servers are down or flapping."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from peer.rating import AFTER_FAILURE
from peer.shelf import MEASUREMENT, Shelf

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# How far a reader's idea of the tracker's clock may be behind an honest author's.
CLOCK_SLACK_SECONDS = 10
# A failure counts half after this long. A success does not fade, or a liar who keeps its shelf
# fresh would outweigh runners that have exited.
HALF_LIFE_SECONDS = 1800
# A server is down once two members' failures follow its last success. One could be anyone's fault.
WITNESSES = 1.5
# They hold until this many other members have reported. Then it is tried again.
RETRY_AFTER = 40
# A server has two strikes for each outage after its first, or one for each failure past the few
# that one outage brings. But it has at most one for each twelfth of its reports that are failures.
ONE_OUTAGE = 4
STRIKES_PER_RATE = 12
MOST_STRIKES = 4
FLAPPING = 1.5  # Strikes.

# For each value of `Rating.verdicts`, whether two outages began in it.
_FLAPPED = np.array([f"{verdicts:b}"[1:].count("10") > 1 for verdicts in range(256)])


class Reports:
    """One row for each member's verdict on a server. Servers are numbered as in `products`.

    A verdict with no time, or one in the future, is older than any other.
    """

    def __init__(self, shelves: Iterable[Shelf], now: float) -> None:
        parts = list(map(_records, shelves))
        rows = np.frombuffer(b"".join(parts), MEASUREMENT)
        lengths = np.array([len(part) // MEASUREMENT.itemsize for part in parts], np.intp)
        self.members = len(parts)
        self.member = np.repeat(np.arange(len(parts)), lengths)
        self.products, self.server = np.unique(rows["product"], return_inverse=True)
        self.good: Mask = rows["verdicts"] % 2 == 1
        with np.errstate(invalid="ignore"):  # An author may send a signalling NaN.
            time, cost = rows["time"], rows["cost"].astype(np.float64)
            dated = time <= now + CLOCK_SLACK_SECONDS
            self.age: Floats = np.where(dated, now - time, math.inf).clip(min=0)
            # Infinite for a failure, and for a success with no cost.
            self.cost: Floats = np.where(self.good & (cost >= 0), cost, math.inf)
        self._flapped: Mask = _FLAPPED[rows["verdicts"]]
        self._refutes: Mask = rows["verdicts"] == AFTER_FAILURE << 1 | 1
        self._fading: Floats = 0.5 ** (self.age / HALF_LIFE_SECONDS)

    def by_server(self, values: Floats | Mask | None = None) -> Floats:
        """The sum of each one's rows."""
        return np.bincount(self.server, values, len(self.products)).astype(np.float64)

    def by_member(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.member, values, self.members).astype(np.float64)

    def least_by_server(self, values: Floats) -> Floats:
        return _least(self.server, values, len(self.products))

    def least_by_member(self, values: Floats) -> Floats:
        return _least(self.member, values, self.members)

    def witnesses(self, believed: Mask) -> Floats:
        """Each server's failures since its last success, by the members who are `believed`."""
        return self.by_server(self._witnesses * believed[self.member])

    def refuters(self, believed: Mask) -> Floats:
        """For each server, those of them who have lately found it working when it was called down.

        A renewed false failure looks like a death, except that these keep appearing.
        """
        return self.by_server(self._recent * self._refutes * believed[self.member])

    def strikes(self, believed: Mask) -> Floats:
        """How unsteady each server has been since it was first seen to work."""
        weights = self._fading * believed[self.member]
        lapsed, outages = self._lapses
        failures = self.by_server(weights * lapsed)
        unexplained = failures - ONE_OUTAGE - self.refuters(believed)
        earned = np.maximum(2 * (self.by_server(weights * outages) - 1), unexplained)
        rate = failures / np.maximum(1, self.by_server(self._fading))
        strikes: Floats = np.minimum(earned, STRIKES_PER_RATE * rate).clip(0, MOST_STRIKES)
        return strikes

    @cached_property
    def _witnesses(self) -> Floats:
        """The weight of each row as a failure that nothing has overtaken."""
        last_success = self.least_by_server(np.where(self.good, self.age, math.inf))
        overtaken: Mask = self.age >= last_success[self.server]
        return self._recent * ~overtaken

    @cached_property
    def _recent(self) -> Floats:
        """The weight of each row, or 0 if too many members have reported since."""
        latest = np.sort(self.least_by_member(self.age))[:RETRY_AFTER]
        return np.where(self.age <= latest.max(initial=0), self._fading, 0)

    @cached_property
    def _lapses(self) -> tuple[Mask, Floats]:
        """The rows with a failure that followed a success, and how many outages each began."""
        first_success = -self.least_by_server(np.where(self.good, -self.age, math.inf))
        lapsed = ~self.good & (self.age < first_success[self.server])
        order = np.lexsort((-self.age, self.server))
        began = lapsed.copy()
        began[order[1:]] &= self.good[order[:-1]]
        return lapsed | self._flapped, np.where(self._flapped, 2.0, began)


def _records(shelf: Shelf) -> bytes:
    """Its measurements, and its other verdicts as measurements with no time or cost."""
    measured = shelf.measurements
    if len(measured) == len(shelf.likes) + len(shelf.misses):
        return measured.tobytes()
    rest = np.empty(len(shelf.likes) + len(shelf.misses), MEASUREMENT)
    rest["product"] = np.concatenate((shelf.likes, shelf.misses))
    rest["time"] = rest["cost"] = math.nan
    rest["verdicts"] = 0b10 + (np.arange(len(rest)) < len(shelf.likes))
    if len(measured):
        rest = rest[~np.isin(rest["product"], measured["product"])]
    return measured.tobytes() + rest.tobytes()


def _least(groups: NDArray[np.intp], values: Floats, count: int) -> Floats:
    least = np.full(count, math.inf)
    np.minimum.at(least, groups, values)
    return least
