"""Central methods to compare with. They see every log, so no peer could run them."""

from tipoff.lab.baselines.central import Als, Baseline, Ease, Popular
from tipoff.lab.baselines.committee import (
    Committee,
    CommitteeFavourites,
    NearestType,
    Reconstruction,
)
from tipoff.lab.baselines.rankers import AlsRanker, EaseRanker, Ranker, RidgeRanker
from tipoff.lab.parameters import configure, split_settings

__all__ = ["BASELINES", "RANKERS", "Baseline", "Committee", "Ranker", "load_ranker"]

BASELINES: dict[str, type[Baseline]] = {
    "committee": CommitteeFavourites,
    "svd": NearestType,
    "svd-fit": Reconstruction,
    "popular": Popular,
    "ease": Ease,
    "als": Als,
}
RANKERS: dict[str, type[Ranker]] = {
    "popular": Ranker,
    "ridge": RidgeRanker,
    "ease": EaseRanker,
    "als": AlsRanker,
}


def load_ranker(entry: str) -> type[Ranker] | None:
    """The baseline for lists that `entry` names, as in `ease:penalty=100`, if it names one."""
    name, settings = split_settings(entry)
    return configure(RANKERS[name], name, settings) if name in RANKERS else None
