"""Each server's recent record, as members report it, for the operator of a fleet."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from msgspec import Struct

from peer.catalogue import Catalogue
from peer.reports import FLAPPING, Reports
from peer.shelf import Shelf

RECENT_SECONDS = 3600
# Each is five series for Prometheus to store, and liars can report on any row of the catalogue.
GAUGED_SERVERS = 1000


class ServerHealth(Struct, frozen=True):
    id: str
    state: Literal["up", "flapping", "down"]
    reports: int  # One for each member that has probed it.
    success_rate: float
    cost: float | None  # The median of the successes that have one.
    age: float  # Seconds since the latest report.


def health_of(
    shelves: Iterable[Shelf], catalogue: Catalogue, now: float, seconds: float = RECENT_SECONDS
) -> list[ServerHealth]:
    """Of those with a report in the last `seconds`, the most reported first."""
    reports = Reports((shelf for shelf in shelves if len(shelf.measurements)), now)
    flapping = reports.strikes(np.ones(reports.members, bool)) >= FLAPPING
    recent = np.flatnonzero(reports.age <= seconds)
    recent = recent[np.lexsort((reports.age[recent], reports.server[recent]))]
    servers, starts = np.unique(reports.server[recent], return_index=True)
    listed = []
    for server, rows in zip(servers, np.split(recent, starts[1:]), strict=False):
        if (product := int(reports.products[server])) in catalogue.retired:
            continue
        good, costs = reports.good[rows], reports.cost[rows]
        costs = costs[costs < math.inf]
        listed.append(
            ServerHealth(
                catalogue.ids[product],
                "down" if not good[:2].any() else "flapping" if flapping[server] else "up",
                len(rows),
                float(good.mean()),
                float(f"{np.median(costs):.6g}") if len(costs) else None,
                round(float(reports.age[rows[0]]), 3),
            )
        )
    return sorted(listed, key=lambda it: -it.reports)


def gauges_of(health: list[ServerHealth]) -> list[tuple[str, str, dict[str, float]]]:
    """Each one's name, its help, and its value for each server. A club has none."""
    servers = health[:GAUGED_SERVERS]
    columns: dict[tuple[str, str], Callable[[ServerHealth], float | None]] = {
        ("up", "Whether either of its last two probes worked."): lambda it: it.state != "down",
        ("success_ratio", "The share of its reports that are good."): lambda it: it.success_rate,
        ("cost", "The median cost of its good probes."): lambda it: it.cost,
        ("reports", "Members who have probed it in the last hour."): lambda it: it.reports,
        ("report_age_seconds", "Since its latest report."): lambda it: it.age,
    }
    return [
        (
            f"server_{name}",
            text,
            {it.id: value for it in servers if (value := read(it)) is not None},
        )
        for (name, text), read in columns.items()
        if servers
    ]
