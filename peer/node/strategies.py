"""The strategies that a peer has in use: the one it joined with, and any that a search names."""

import logging
from collections.abc import Set as AbstractSet
from contextlib import suppress
from random import Random

from peer.errors import UsageError
from peer.ratings import RatingLog
from peer.shelf import Member
from peer.strategies import STRATEGIES, Strategy, load_strategy

logger = logging.getLogger(__name__)


class Strategies:
    """Each is loaded when it is first needed, so that listing a log needs no plug-in."""

    def __init__(self, own: str, log: RatingLog, rng: Random) -> None:
        self.saved: dict[str, bytes] = {}
        self._own = own
        self._log = log
        self._rng = rng
        self._offered: dict[str, type[Strategy]] = {}
        self._loaded: dict[str, Strategy] = {}
        self._revoked: AbstractSet[Member] = frozenset()

    def offer(self, name: str, strategy: type[Strategy]) -> None:
        """Let searches name this class."""
        self._offered[name] = strategy

    def get(self, name: str | None = None) -> Strategy:
        """The name may come through the control API, so it never chooses a module to import."""
        name = name or self._own
        if name not in self._loaded:
            if name not in (*self._offered, *STRATEGIES, self._own):
                raise UsageError(
                    f"The peer that is running here cannot load the strategy {name}. Use "
                    f"{', '.join(STRATEGIES)}, or end that peer with `tipoff stop` first."
                )
            strategy = (self._offered.get(name) or load_strategy(name))(self._log, self._rng)
            if saved := self.saved.pop(_checkpoint_name(strategy), None):
                try:
                    strategy.restore(saved)
                except Exception as error:  # It may be a user's own, and may have changed.
                    logger.warning(
                        "Cannot read what %s saved, so it starts afresh: %r", name, error
                    )
            self._drop_revoked(strategy)
            self._loaded[name] = strategy
        return self._loaded[name]

    def probed(self, product: int, good: bool) -> None:
        """Tell those that are in use or, if none is yet, the peer's own."""
        with suppress(UsageError):  # A rating stands even if a plug-in cannot be loaded.
            for strategy in list(self._loaded.values()) or [self.get()]:
                strategy.probed(product, good)

    def checkpoints(self) -> dict[str, bytes]:
        return {_checkpoint_name(it): it.save() for it in self._loaded.values()}

    def reset(self, own: str | None = None, rng: Random | None = None) -> None:
        """Forget all that has been learned."""
        self._own, self._rng = own or self._own, rng or self._rng
        self._loaded.clear()
        self.saved.clear()

    def revoke(self, revoked: AbstractSet[Member]) -> None:
        if revoked is not self._revoked:  # Listing a strategy's shelves is costly.
            self._revoked = revoked
            for strategy in self._loaded.values():
                self._drop_revoked(strategy)

    def _drop_revoked(self, strategy: Strategy) -> None:
        if self._revoked:
            for member in [held[0] for held in strategy.shelves() if held[0] in self._revoked]:
                strategy.drop(member)


def _checkpoint_name(strategy: Strategy) -> str:
    return f"strategy {type(strategy).__name__}"
