"""A running member: its log, its standing with the tracker, its questions and its answers."""

from peer.node.node import Node
from peer.node.resources import SharedResources
from peer.storage.state import Settings

__all__ = ["Node", "Settings", "SharedResources"]
