"""What a peer tells its observer. By default nobody is listening, and nothing leaves the peer."""

from collections.abc import Callable

from msgspec import Struct

from peer.errors import Cause
from peer.shelf import Member


class Asked(Struct, frozen=True, tag=True, array_like=True):
    members: int
    answered: int


class Received(Struct, frozen=True, tag=True, array_like=True):
    """A tip or a shelf as it arrived. If it fails a check, a `ProtocolErrorEvent` follows."""

    member: Member
    signed: bytes


class ProtocolErrorEvent(Struct, frozen=True, tag=True, array_like=True):
    cause: Cause
    member: Member | None = None  # The one that was asked, if the message was an answer.


Event = Asked | Received | ProtocolErrorEvent
Observer = Callable[[Event], None]


def ignore(event: Event) -> None:
    pass
