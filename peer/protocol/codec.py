"""Bytes to typed values and back. Nothing else in the protocol touches msgpack."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar

import msgpack
import msgspec

from peer import limits
from peer.errors import Cause, ProtocolError

Value = TypeVar("Value")

VERSION = 1

# A decoder builds only what its type allows. Every list on the wire has this cap or a lower one.
Array = Annotated[list[Value], msgspec.Meta(max_length=limits.ARRAY_ITEMS)]

_decoder: Callable[[Any], msgspec.msgpack.Decoder[Any]] = cache(msgspec.msgpack.Decoder)


class Message(msgspec.Struct, array_like=True, frozen=True, gc=False, tag=str.lower):
    """On the wire, an array: its tag, by default its name in lower case, and then its fields."""


def pack(value: object) -> bytes:
    """A message that sets `omit_defaults` has no last field unless there is something in it."""
    items = msgspec.to_builtins(value, builtin_types=(bytes,))
    if isinstance(value, Message) and not items[-1] and value.__struct_config__.omit_defaults:
        items = items[:-1]
    packed: bytes = msgpack.packb(items)
    return packed


def unpack(data: bytes, kind: type[Value]) -> Value:
    try:
        value: Value = _decoder(kind).decode(data)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise ProtocolError(Cause.MALFORMED, str(error)) from None
    return value


def unpack_message(data: bytes, kinds: UnionType) -> Message:
    """Whichever of these kinds its tag names."""
    return unpack(data, kinds)  # type: ignore[arg-type]
