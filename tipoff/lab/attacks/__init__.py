"""What malicious members do in place of answering honestly."""

from peer.plugins import load_class
from tipoff.lab.attacks.base import Attack, Oracle

__all__ = ["ABUSES", "ATTACKS", "LIES", "Attack", "Oracle", "load_attack"]


def _named(module: str, *names: str) -> dict[str, str]:
    return {name: f"tipoff.lab.attacks.{module}:{name.title()}" for name in names}


LIES = {
    **_named("abuse", "silent"),
    **_named("lies", "promote", "scatter", "clique", "mimic", "nuke", "sleeper"),
    **_named("lies", "camouflage", "spite", "turncoat"),
}
ABUSES = _named("abuse", "forge", "replay", "garbage", "slow")
ATTACKS = LIES | ABUSES


def load_attack(name: str) -> type[Attack]:
    attack: type[Attack] = load_class(name, ATTACKS, Attack)
    return attack
