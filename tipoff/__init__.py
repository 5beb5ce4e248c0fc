"""Peer-to-peer recommendations that still work when most members lie.

`search` is the way in, and docs/api.md is its manual. Strategies and attacks of your own import
what they need from here too.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING


def _refuse_shadowing() -> None:
    """A user's own peer.py or bootstrap.py can come before ours on the path, and must not run."""
    for name in ("peer", "bootstrap"):
        module, ours = sys.modules.get(name), Path(__file__).resolve().parents[1] / name
        spec = module.__spec__ if module else find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != ours:
            raise SystemExit(f"tipoff: {spec.origin} hides Tipoff's own `{name}`. Rename it.")


_refuse_shadowing()

_MODULES = {
    "peer.errors": ("TipoffError", "UsageError"),
    "peer.shelf": ("Shelf",),
    "peer.strategies": ("Answer", "Ask", "Probe", "Strategy"),
    "tipoff.judges": ("Command",),
    "tipoff.lab.attacks": ("Attack", "Oracle"),
    "tipoff.runner": ("search",),
    "tipoff.types": ("QUIT", "SKIP", "Judge", "NothingFound", "Product", "Result", "Verdict"),
}

if TYPE_CHECKING:
    from peer.errors import TipoffError as TipoffError
    from peer.errors import UsageError as UsageError
    from peer.shelf import Shelf as Shelf
    from peer.strategies import Answer as Answer
    from peer.strategies import Ask as Ask
    from peer.strategies import Probe as Probe
    from peer.strategies import Strategy as Strategy
    from tipoff.judges import Command as Command
    from tipoff.lab.attacks import Attack as Attack
    from tipoff.lab.attacks import Oracle as Oracle
    from tipoff.runner import search as search
    from tipoff.types import QUIT as QUIT
    from tipoff.types import SKIP as SKIP
    from tipoff.types import Judge as Judge
    from tipoff.types import NothingFound as NothingFound
    from tipoff.types import Product as Product
    from tipoff.types import Result as Result
    from tipoff.types import Verdict as Verdict
else:
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name):
        # Every command imports this package, and most need neither aiohttp nor NumPy.
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'tipoff' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
