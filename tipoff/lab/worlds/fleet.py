"""A fleet's world: servers, and what a probe of each costs each runner."""

import math
from pathlib import Path
from random import Random

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tipoff.lab.worlds.world import World
from tipoff.text import counted

RUNNERS = 100
QUICKEST_MS = 10
MOST_SERVERS = 10_000


class FleetOptions(Struct, frozen=True, kw_only=True):
    """Each field is the option of the same name, for `--workload fleet`."""

    costs: str | None = None
    servers: int = 30
    working: int | None = None
    regions: int = 1
    slowest: float = 30
    lowest: bool = False
    together: int = 1
    deaths: int = 0
    recovery: int | None = None
    flapping: int = 0
    liars_first: bool = False


def fleet_world(options: FleetOptions, runners: int | None, rng: Random) -> World:
    if options.costs:
        rows = _read_costs(Path(options.costs))
        if (runners or 0) > len(rows):
            raise TipoffError(f"{options.costs} has only {len(rows):,} rows. Lower --peers.")
        rows = rng.sample(rows, runners) if runners else rows
        about = f"{len(rows):,} runners and {len(rows[0]):,} servers of {Path(options.costs).name}."
        return _world(rows, len(rows), about)
    servers, runners = options.servers, runners or RUNNERS
    working = rng.sample(range(servers), options.working or servers)
    rows = [np.full(servers, math.inf) for _ in range(options.regions)]
    for row in rows:
        times = QUICKEST_MS * np.linspace(1, options.slowest, len(working))
        row[rng.sample(working, len(working))] = times
    about = (
        f"{counted(runners, 'runner')} and {counted(servers, 'generated server')}, "
        f"of which {len(working):,} can work."
    )
    return _world(rows, runners, about)


def _world(regions: list[NDArray[np.float64]], runners: int, about: str) -> World:
    """The runners take the rows in turn."""
    likes = [frozenset(np.flatnonzero(row < math.inf).tolist()) for row in regions]
    places = [runner % len(regions) for runner in range(runners)]
    return World(
        Catalogue.of([f"s{server}" for server in range(len(regions[0]))]),
        [likes[place] for place in places],
        about=about,
        costs=[regions[place] for place in places],
    )


def _read_costs(path: Path) -> list[NDArray[np.float64]]:
    """A row for each runner and a column for each server. A cell of 0 or less is a failure."""
    try:
        lines = path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
        costs = np.array([line.split() for line in lines if line.strip()], np.float64)
    except (OSError, ValueError):
        costs = np.empty(0)
    if not (costs > 0).any():
        raise TipoffError(
            f"Cannot read {path} as costs. Give a line of numbers for each runner, with one "
            "number for each server."
        )
    return list(np.where(costs > 0, costs, math.inf))
