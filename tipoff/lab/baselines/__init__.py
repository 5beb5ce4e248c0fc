"""Central methods to compare with. They see every log, so no peer could run them."""

from tipoff.lab.baselines.central import Als, Baseline, Ease, Popular
from tipoff.lab.baselines.committee import (
    Committee,
    CommitteeFavourites,
    NearestType,
    Reconstruction,
)

__all__ = ["BASELINES", "Baseline", "Committee"]

BASELINES: dict[str, type[Baseline]] = {
    "committee": CommitteeFavourites,
    "svd": NearestType,
    "svd-fit": Reconstruction,
    "popular": Popular,
    "ease": Ease,
    "als": Als,
}
