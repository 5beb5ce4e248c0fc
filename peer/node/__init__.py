"""A running member. Code outside this package uses only the names exported here."""

from peer.node.account import NotAdmitted, NotJoined, expect_swarm
from peer.node.node import Node, NodeStatus, Serve
from peer.node.publisher import PublishResult
from peer.node.resources import SharedResources
from peer.node.tracker_sync import MembershipState, explain
from peer.storage.state import Settings

__all__ = [
    "MembershipState",
    "Node",
    "NodeStatus",
    "NotAdmitted",
    "NotJoined",
    "PublishResult",
    "Serve",
    "Settings",
    "SharedResources",
    "expect_swarm",
    "explain",
]
