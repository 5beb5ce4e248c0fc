from collections import Counter
from statistics import NormalDist

import aiohttp
import pytest

from peer.errors import RemoteRefusal
from peer.storage.database import StorageError


def refused(reason):
    return pytest.raises(RemoteRefusal, match=f"refused: {reason}$")


def looks_uniform(drawn, among):
    """Pearson's chi-squared test at the 0.1% level, by Wilson and Hilferty's approximation."""
    counts, expected, freedom = Counter(drawn), len(drawn) / len(among), len(among) - 1
    statistic = sum((counts[each] - expected) ** 2 / expected for each in among)
    spread = 2 / (9 * freedom)
    critical = freedom * (1 - spread + NormalDist().inv_cdf(0.999) * spread**0.5) ** 3
    return set(counts) == set(among) and statistic < critical


async def get(endpoint, path, headers=None):
    async with aiohttp.request("GET", endpoint.url + path, headers=headers) as response:
        return response.status, await response.text()


def silence(tracker, monkeypatch):
    """From now on, nothing that it says reaches the others. Returns what is lost."""
    lost = []

    async def fail(_, message):
        lost.append(message)
        raise StorageError("cut off")

    monkeypatch.setattr(tracker.store.bus, "publish", fail)
    return lost
