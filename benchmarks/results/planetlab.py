from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from benchmarks.results.compare import HALF, figure, measure
from benchmarks.results.page import Settings, paragraphs, table
from peer.errors import TipoffError
from tipoff.lab.worlds import Scenario

NEAR_MS = 10
# Most servers are this near to most hosts, which shows when advice is not worth having.
FAR_MS = 250
STRATEGIES = ("solo", "paper", "trust")
RUNS = 4

CASES: dict[str, dict[str, object]] = {
    "All start together": {},
    "One after another": {"schedule": "adversarial"},
    "Newcomers": {"workload": "newcomer"},
    "All start together, `promote`": {"malicious": HALF, "attack": "promote"},
    "All start together, `scatter`": {"malicious": HALF, "attack": "scatter"},
}


def section(data: Path, settings: Settings) -> str:
    source = data / "planetlab" / "PlanetLabData_1"
    if not source.is_file():
        raise TipoffError(f"There is no {source}. Add it, or leave this section out with --only.")
    times = np.loadtxt(source)
    near, far = ((times > 0) & (times < limit) for limit in (NEAR_MS, FAR_MS))
    served = near[near.any(axis=1)].sum(axis=1)
    rows = [
        *_rows(near, CASES, settings),
        *_rows(far, {f"All start together, good is under {FAR_MS} ms": {}}, settings),
    ]
    return paragraphs(
        "## A fleet finds a near server",
        f"The data is round-trip times among {len(times)} PlanetLab hosts, in "
        f"`DIR/planetlab/{source.name}` "
        "(Zhu, Liu, Niu, Li and Zhao, IEEE/ACM Transactions on Networking 25, 2017). Each host "
        f"wants one server under {NEAR_MS} ms. A pair with no measurement is bad, and so is a "
        f"host's own address. All {len(served)} hosts that have a good server search, and the "
        f"median one has {np.median(served):.0f}. Here `solo` is simulated too.",
        table(("Workload", *(f"`{name}`" for name in STRATEGIES), "Runs"), rows),
        "In the second row, the hosts with the fewest good servers go first. Newcomers are a "
        "tenth of the hosts, and the rest know all their good servers. "
        f"In the last row {far.mean():.0%} of all pairs are good, and advice has little to save.",
    )


def _rows(
    good: np.ndarray, cases: dict[str, dict[str, object]], settings: Settings
) -> list[list[object]]:
    rows = []
    with TemporaryDirectory() as folder:
        ratings = Path(folder) / "planetlab.csv"
        # The first host rates every server, so that those near to nobody are in the catalogue.
        pairs = [(0, server) for server in range(len(good))]
        pairs += [(host, server) for host, server in np.argwhere(good) if host]
        lines = [f"{host},{server},{int(good[host, server])}" for host, server in pairs]
        ratings.write_text("\n".join(["user,product,rating", *lines]))
        base = Scenario(ratings=str(ratings), good_from=1, min_likes=1, want=1)
        for label, changes in cases.items():
            scenarios = [replace(base, strategy=name, **changes) for name in STRATEGIES]
            reports = measure(scenarios, settings.slow_runs or RUNS, settings)
            best = min(reports, key=lambda report: report.mean_probes)
            cells = [f"**{figure(it)}**" if it is best else figure(it) for it in reports]
            rows.append([label, *cells, best.runs])
    return rows
