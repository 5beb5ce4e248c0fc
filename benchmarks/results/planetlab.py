"""Turns round-trip times into the ratings files that experiments/planetlab.toml names."""

from pathlib import Path

import numpy as np

from benchmarks.results import experiments
from benchmarks.results.page import Settings, paragraphs
from peer.errors import TipoffError

# Most servers are within the second of most hosts, which shows when advice is not worth having.
LIMITS_MS = (10, 250)


def section(data: Path, settings: Settings) -> str:
    source = data / "planetlab" / "PlanetLabData_1"
    if not source.is_file():
        raise TipoffError(f"There is no {source}. Add it, or leave this section out with --only.")
    times, folder = np.loadtxt(source), settings.work / "planetlab-ratings"
    folder.mkdir(parents=True, exist_ok=True)
    near, far = goods = [(times > 0) & (times < limit) for limit in LIMITS_MS]
    for limit, good in zip(LIMITS_MS, goods, strict=True):
        # The first host rates every server, so that those near to nobody are in the catalogue.
        pairs = [(0, server) for server in range(len(good))]
        pairs += [(host, server) for host, server in np.argwhere(good) if host]
        lines = [f"{host},{server},{int(good[host, server])}" for host, server in pairs]
        (folder / f"under-{limit}ms.csv").write_text("\n".join(["user,product,rating", *lines]))
    served = near[near.any(axis=1)].sum(axis=1)
    return paragraphs(
        experiments.section("planetlab", folder, settings),
        f"All {len(served)} hosts that have a good server search, and the median one has "
        f"{np.median(served):.0f}. In the last row {far.mean():.0%} of all pairs are good, and "
        "advice has little to save.",
    )
