"""Publishes a changed shelf, and says truthfully how far it got."""

from msgspec import Struct

from peer.node import Node
from peer.node.publisher import PublishResult

SUPERSEDED = (
    "Another copy of this home has changed your shelf, so this copy shares nothing. "
    "Use the other one, or run `tipoff share` to make this the one that counts."
)
REFUSALS = {"keeper_full": "it is full", "storage": "it cannot write to its disk"}


class Delivery(Struct, frozen=True):
    keepers: int  # Those online, and those away that may hold an earlier shelf.
    reached: int  # Of those, the ones that have the shelf as it now stands.
    # One line for the member, unless the change has reached everyone it should.
    warning: str | None
    delivered: bool  # Members are no longer given any earlier shelf.
    superseded: bool  # It will not be sent later either.


async def deliver(node: Node) -> Delivery:
    # A peer that runs for one command has only just tried the tracker.
    result = await node.publisher.publish(redial=node.settings.serve)
    everywhere = 0 < result.keepers == result.reached
    delivered = node.presence.outside or result.recorded or everywhere
    warning, superseded = _warning(node, result, delivered), node.publisher.superseded
    return Delivery(
        result.keepers, result.reached, warning, delivered, superseded and not delivered
    )


def _warning(node: Node, result: PublishResult, delivered: bool) -> str | None:
    if node.account.ended:
        return "You are no longer a member, so this stays on your machine."
    if node.presence.barred:
        return f"{node.presence.problem} Members see this only once you are back."
    if node.publisher.superseded:
        return SUPERSEDED
    serving, missed = node.settings.serve, result.keepers - result.reached
    retry = "This peer keeps trying." if serving else "It is sent when you are next online."
    which = "The keeper" if result.keepers == 1 else f"{missed} of {result.keepers} keepers"
    if result.refusal:
        why = REFUSALS.get(result.refusal, result.refusal)
        trouble = f"{which} did not store your shelf ({why})"
    else:
        trouble = f"{which} could not be reached"
    if not delivered:
        tracker = "The tracker has not recorded this change"
        causes = f"{tracker}, and {trouble[0].lower()}{trouble[1:]}" if missed else tracker
        return f"{causes}, so members may still see your old shelf. {retry}"
    if missed:
        return f"{trouble}. Members no longer use your old shelf, but may miss the new. {retry}"
    if not result.keepers and not serving:
        return (
            "No keeper was reached, so members learn of this only while your peer runs "
            "(`tipoff join --background`)."
        )
    return None
