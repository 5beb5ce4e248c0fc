"""Peer-to-peer recommendations that still work when most members lie.

`search` is the way in, and docs/api.md is its manual.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from peer.errors import TipoffError, UsageError

__all__ = [
    "QUIT",
    "SKIP",
    "Command",
    "Judge",
    "NothingFound",
    "Product",
    "Result",
    "TipoffError",
    "UsageError",
    "Verdict",
    "search",
]

if TYPE_CHECKING:
    from tipoff.api import search
    from tipoff.judges import Command
    from tipoff.types import QUIT, SKIP, Judge, NothingFound, Product, Result, Verdict
else:

    def __getattr__(name):
        # Every command imports this package, and most need neither aiohttp nor NumPy.
        if name not in __all__:
            raise AttributeError(f"module 'tipoff' has no attribute {name!r}")
        module = {"search": "api", "Command": "judges"}.get(name, "types")
        return getattr(import_module(f"tipoff.{module}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
