"""The loopback API's calls, read off the type annotations of `Service`."""

import inspect
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import msgspec

from tipoff.app.service import Service


class ControlEndpoint(msgspec.Struct):
    """Written where only the home's owner can read it."""

    url: str
    token: str
    pid: int


class Call(NamedTuple):
    parameters: list[str]
    arguments: type[msgspec.Struct]
    result: Any


@cache
def describe(group: str, name: str) -> Call | None:
    method = getattr(get_type_hints(Service).get(group), name, None)
    if name.startswith("_") or not inspect.iscoroutinefunction(method):
        return None
    hints = get_type_hints(method, include_extras=True)
    _, *parameters = inspect.signature(method).parameters.values()
    fields = [
        (it.name, hints[it.name], msgspec.NODEFAULT if it.default is it.empty else it.default)
        for it in parameters
    ]
    arguments = msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)
    return Call([it.name for it in parameters], arguments, hints["return"])
