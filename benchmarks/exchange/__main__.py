"""python -m benchmarks.exchange [--json] [--rounds N] [--members N]"""

import argparse
import json
import sys
from collections import defaultdict
from importlib.metadata import version
from importlib.util import find_spec
from operator import truediv
from statistics import median

from benchmarks.exchange.confinement import confine
from benchmarks.exchange.timing import microseconds_each
from peer.process import run

# Exchanges with each member in a round, chosen so that each batch takes about as long.
REPEATS = {"ipv8": 6, "kept": 32, "first_contact": 3}
PACES = {"one_at_a_time": False, "all_at_once": True}
WARM_UP_ROUNDS = 2

Table = dict[str, dict[str, float]]


async def measure(rounds: int) -> dict[str, dict[str, list[float]]]:
    """The sides take turns in short batches, so that a change in load falls on both."""
    from benchmarks.exchange import ours, theirs

    costs: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in REPEATS}
    async with ours.exchanges() as tipoff, theirs.signed_exchanges() as ipv8:
        for place in range(-WARM_UP_ROUNDS, rounds):
            for pace, together in PACES.items():
                for name, exchanges in {"ipv8": ipv8, **tipoff}.items():
                    cost = await microseconds_each(exchanges, REPEATS[name], together)
                    if place >= 0:
                        costs[name][pace].append(cost)
    return costs


async def measure_shelves(rounds: int, members: int) -> dict[str, dict[str, list[float]]]:
    from benchmarks.exchange import ours, theirs
    from benchmarks.swarm import settled_swarm

    costs: dict[str, dict[str, list[float]]] = {"ipv8": defaultdict(list), "shelf": {"survey": []}}
    async with settled_swarm(members) as swarm, theirs.signed_exchanges() as ipv8:
        for place in range(-WARM_UP_ROUNDS, rounds):
            for pace, together in PACES.items():
                costs["ipv8"][pace].append(await microseconds_each(ipv8, REPEATS["ipv8"], together))
            costs["shelf"]["survey"].append(await ours.microseconds_a_shelf(swarm, place))
    return {
        name: {pace: each[WARM_UP_ROUNDS:] for pace, each in by_pace.items()}
        for name, by_pace in costs.items()
    }


def summarise(costs: dict[str, dict[str, list[float]]]) -> tuple[dict[str, float], Table]:
    """Each side goes at whichever pace suits it, and is compared with the other round by round."""
    best = {name: min(by_pace.values(), key=median) for name, by_pace in costs.items()}
    theirs = best.pop("ipv8")
    ratios = {name: round(median(map(truediv, theirs, ours)), 3) for name, ours in best.items()}
    return ratios, {
        name: {pace: round(median(each), 1) for pace, each in by_pace.items()}
        for name, by_pace in costs.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Time an ask and answer beside py-ipv8's.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--members", type=int, default=1000, help="of the swarm, for `shelf`")
    options = parser.parse_args()
    if min(options.rounds, options.members) < 1:
        parser.error("--rounds and --members must be at least 1")
    if find_spec("ipv8") is None:
        sys.exit("py-ipv8 is not installed. Run `pip install -e '.[bench]'`.")
    confine()
    ratios, costs = summarise(run(measure(options.rounds)))
    ratio, beside = summarise(run(measure_shelves(options.rounds, options.members)))
    ratios |= ratio
    if options.json:
        costs |= {"shelf": beside["shelf"], "ipv8_beside_shelf": beside["ipv8"]}
        print(json.dumps({**ratios, "cpu_microseconds": costs, "pyipv8": version("pyipv8")}))
        return
    print(f"{'CPU microseconds':18}{'one at a time':>15}{'all at once':>13}{'rate / ipv8':>13}")
    for name, by_pace in costs.items():
        alone, together = by_pace.values()
        print(f"{name:18}{alone:15.1f}{together:13.1f}{ratios.get(name, 1):13.2f}")
    print(f"{'shelf':33}{beside['shelf']['survey']:13.1f}{ratios['shelf']:13.2f}")


if __name__ == "__main__":
    main()
