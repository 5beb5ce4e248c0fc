"""Bytes to typed values and back. Nothing else in the protocol touches msgpack."""

from typing import Any, TypeVar

import msgpack
import msgspec

from peer import limits
from peer.errors import Cause, ProtocolError

Value = TypeVar("Value")

VERSION = 1


class Message(msgspec.Struct, array_like=True, frozen=True, gc=False, tag=str.lower):
    """On the wire, an array: its tag, by default its name in lower case, and then its fields."""


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(msgspec.to_builtins(value, builtin_types=(bytes,)))
    return packed


def unpack(data: bytes, kind: type[Value]) -> Value:
    return _convert(_unpack(data), kind)


def unpack_tagged(data: bytes, kinds: dict[str, type[Value]]) -> Value:
    """As `unpack` with a union, which msgspec would have to analyse anew on every call."""
    fields = _unpack(data)
    try:
        kind = kinds[fields[0]]
    except (LookupError, TypeError):
        raise ProtocolError(Cause.MALFORMED, "unexpected kind of message") from None
    return _convert(fields, kind)


def by_tag(*kinds: type[Message]) -> dict[str, type[Message]]:
    return {str(kind.__struct_config__.tag): kind for kind in kinds}


def _unpack(data: bytes) -> Any:
    try:
        # msgpack allocates each array before reading its items, so 3 KB of nested claims would
        # take 32 MB. Skimming first allocates nothing, and proves that the items are all there.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        # Strings and binaries cannot be longer than `data`, which the transport has capped.
        return msgpack.unpackb(data, max_array_len=limits.ARRAY_ITEMS, max_map_len=0, max_ext_len=0)
    except (ValueError, RecursionError, msgspec.DecodeError, msgpack.UnpackException) as error:
        raise ProtocolError(Cause.MALFORMED, str(error)) from None


def _convert(fields: Any, kind: type[Value]) -> Value:
    try:
        return msgspec.convert(fields, kind, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise ProtocolError(Cause.MALFORMED, str(error)) from None
