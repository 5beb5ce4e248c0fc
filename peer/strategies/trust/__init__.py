"""The default strategy: learn this member's taste from shelves, and limit each adviser's say."""

from peer.strategies.trust.strategy import Trust

__all__ = ["Trust"]
