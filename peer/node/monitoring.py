"""A peer's port: envelopes for members, health and metrics for its operator."""

from typing import TYPE_CHECKING

from peer.transport.server import Listener, Metric, ServerLimits, monitoring_handlers

if TYPE_CHECKING:
    from peer.node.node import Node


def listener_for(node: "Node") -> Listener:
    def measure() -> list[Metric]:
        counts, in_touch = node.counts, node.presence.problem is None
        return [
            Metric("probes", "counter", "Products tried.", counts["probes"]),
            Metric("asks", "counter", "Questions put to members.", counts["asks"]),
            Metric("answers", "counter", "Tips and shelves received.", counts["answers"]),
            Metric("answered", "counter", "Members' questions answered.", node.answerer.answered),
            Metric("rejected", "counter", "Messages rejected.", node.rejected, "cause"),
            Metric("tracker_up", "gauge", "Whether the last announcement worked.", in_touch),
            Metric("contacts", "gauge", "Members remembered.", len(node.directory)),
            Metric(
                "kept", "gauge", "Shelves held as keeper.", node.keeper.held if node.keeper else 0
            ),
        ]

    # Everyone calls on a keeper, and a whole fleet may do so at once.
    capacity = ServerLimits.of_process() if node.keeper else ServerLimits()
    return Listener(node.receive, node.reject, monitoring_handlers(measure), capacity)
