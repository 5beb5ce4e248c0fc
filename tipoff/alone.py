"""Searching with no swarm and no disk: the last resort."""

from collections.abc import Set as AbstractSet
from random import Random

from peer.catalogue import Catalogue
from peer.ratings import RatingLog
from peer.search import End, Search, Tally
from peer.strategies.solo import Solo
from tipoff.app.searching import Turn


class Alone:
    def __init__(self, catalogue: Catalogue, tried: AbstractSet[str]) -> None:
        self._history = RatingLog(catalogue)
        self._strategy = Solo(self._history, Random())
        for product_id in tried:
            if product_id in catalogue.index:
                self._history.skip(catalogue.index[product_id])

    def step(self, tally: Tally) -> Turn:
        end = Search.resume(self._strategy, tally).end
        probe = None if end else self._strategy.next()
        if probe is None:
            return Turn(tally, end=end or End.EXHAUSTED)
        self._history.skip(probe.product)
        return Turn(tally, probe, self._history.catalogue.row(probe.product))
