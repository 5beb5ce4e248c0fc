"""Settings that follow the name of an attack or a baseline, as in `tailor:g=3,d=1200`."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from peer.errors import UsageError

Number = TypeVar("Number", int, float)
Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Parameter(Generic[Number]):
    """A class attribute that reads as its default until `configure` sets it."""

    key: str  # What a user types.
    meaning: str
    default: Number  # If it is an int, so is every value.
    lowest: Number
    highest: Number
    grid: tuple[Number, ...]  # The values that a search tries, rising.

    def __get__(self, instance: object, owner: type) -> Number:
        return self.default

    def read(self, text: str) -> Number | None:
        """None if the text is not a value in range."""
        try:
            value = type(self.default)(text)
        except ValueError:
            return None
        return value if self.lowest <= value <= self.highest else None

    def beside(self, value: Number) -> list[Number]:
        """The nearest values of the grid, below and above."""
        below = [each for each in self.grid if each < value]
        return below[-1:] + [each for each in self.grid if each > value][:1]


def parameters_of(owner: type) -> dict[str, Parameter[Any]]:
    """By attribute, in the order of their declaration."""
    names = dict.fromkeys(name for each in reversed(owner.__mro__) for name in vars(each))
    found = {name: inspect.getattr_static(owner, name) for name in names}
    return {name: each for name, each in found.items() if isinstance(each, Parameter)}


def split_list(text: str) -> list[str]:
    """The distinct entries of `a:x=1,y=2,b`, where a comma also separates one entry's settings."""
    entries: list[str] = []
    for part in map(str.strip, text.split(",")):
        if entries and "=" in entries[-1] and "=" in part and ":" not in part:
            entries[-1] += f",{part}"
        else:
            entries.append(part)
    return list(dict.fromkeys(entries))


def split_settings(entry: str) -> tuple[str, dict[str, str]]:
    """The name, which may be `module:Class`, and the settings after it."""
    name, colon, rest = entry.rpartition(":")
    if not (colon and "=" in rest):
        return entry, {}
    settings: dict[str, str] = {}
    for part in rest.split(","):
        key, equals, value = map(str.strip, part.partition("="))
        if not equals or key in settings:
            raise UsageError(f"Cannot read {entry!r}. Give each parameter once, as NAME=VALUE.")
        settings[key] = value
    return name, settings


def join_settings(entry: str, settings: Mapping[str, float]) -> str:
    """The entry, with these settings in place of any that it has."""
    name, _ = split_settings(entry)
    given = ",".join(f"{key}={value:.12g}" for key, value in settings.items())
    return f"{name}:{given}" if given else name


def configure(owner: Class, name: str, settings: Mapping[str, str]) -> Class:
    """A subclass of `owner` with these settings. `name` is what the user called it."""
    known = {each.key: (attribute, each) for attribute, each in parameters_of(owner).items()}
    values: dict[str, object] = {}
    for key, text in settings.items():
        if key not in known:
            choices = ", ".join(f"{each.key} ({each.meaning})" for _, each in known.values())
            advice = f"Use {choices}." if known else "It takes none."
            raise UsageError(f"{name} has no parameter {key!r}. {advice}")
        attribute, parameter = known[key]
        values[attribute] = parameter.read(text)
        if values[attribute] is None:
            kind = "whole number" if isinstance(parameter.default, int) else "number"
            raise UsageError(
                f"{name}: {key} ({parameter.meaning}) cannot be {text!r}. "
                f"Make it a {kind} from {parameter.lowest:,} to {parameter.highest:,}."
            )
    if not values:
        return owner
    configured: Any = type(owner.__name__, (owner,), {"__doc__": owner.__doc__, **values})
    return configured  # type: ignore[no-any-return]
