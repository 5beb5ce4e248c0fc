"""A running member: its log, its standing with the tracker, its questions and its answers."""

from peer.node.commons import Commons
from peer.node.node import Node
from peer.state import Settings

__all__ = ["Commons", "Node", "Settings"]
