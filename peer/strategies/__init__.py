"""Strategies decide whom to ask and what to probe next."""

from peer.plugins import load_class
from peer.strategies.base import Answer, Ask, Goal, Probe, Strategy

__all__ = ["DEFAULT", "STRATEGIES", "Answer", "Ask", "Goal", "Probe", "Strategy", "load_strategy"]

STRATEGIES = {
    "trust": "peer.strategies.trust:Trust",
    "paper": "peer.strategies.paper:Paper",
    "solo": "peer.strategies.solo:Solo",
}
DEFAULT = "trust"


def load_strategy(name: str) -> type[Strategy]:
    strategy: type[Strategy] = load_class(name, STRATEGIES, Strategy)
    return strategy
