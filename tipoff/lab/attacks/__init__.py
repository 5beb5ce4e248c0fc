"""What malicious members do in place of answering honestly."""

from peer.errors import UsageError
from peer.plugins import load_class
from tipoff.lab.attacks.base import Attack, Oracle
from tipoff.lab.parameters import configure, split_list, split_settings

__all__ = [
    "ABUSES",
    "ATTACKS",
    "CARRIERS",
    "FAMILIES",
    "FLEET_ATTACKS",
    "LIES",
    "Attack",
    "Oracle",
    "load_attack",
]


def _named(module: str, *names: str) -> dict[str, str]:
    return {name: f"tipoff.lab.attacks.{module}:{name.title()}" for name in names}


LIES = {
    **_named("abuse", "silent"),
    **_named("lies", "promote", "scatter", "clique", "mimic", "nuke", "sleeper"),
    **_named("lies", "camouflage", "spite", "turncoat"),
}
FAMILIES = _named("families", "copycat", "shill", "tailor")
ABUSES = _named("abuse", "forge", "replay", "garbage", "slow")
CARRIERS = _named("carriers", "withhold", "stall", "stale")
ATTACKS = LIES | FAMILIES | ABUSES | CARRIERS
FLEET_ATTACKS = _named("costs", "undercut", "blackout")


def load_attack(entry: str) -> type[Attack]:
    """A name or `module:Class`, perhaps with settings, as in `tailor:g=3,d=1200`."""
    if len(split_list(entry)) > 1 and ":" not in entry.partition(",")[0]:
        raise UsageError(
            f"{entry!r} is not one attack. Give one, with any parameters as in tailor:g=3,d=1200."
        )
    name, settings = split_settings(entry)
    family, colon, rest = name.partition(":")
    if colon and family in FAMILIES | FLEET_ATTACKS and not rest[:1].isupper():
        raise UsageError(f"Cannot read {entry!r}. Give one attack, as in tailor:g=3,d=1200.")
    attack: type[Attack] = load_class(name, ATTACKS | FLEET_ATTACKS, Attack)
    return configure(attack, name, settings)
