"""Live clusters beside the simulator."""

from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import figure, measure
from benchmarks.results.page import Settings, paragraphs, table
from peer.process import run
from tipoff.lab.cluster.report import finished_run, live_report
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.sim.report import Report
from tipoff.lab.worlds import Scenario

LIVE_RUNS = {"paper": 80, "trust": 20}  # Those of paper are cheaper, and vary more.
SIMULATED_FOR_EACH = 5
WORLD = Scenario(products=1000, types=2, good=20, peers=40, malicious=0.5, attack="scatter")
# Each live schedule, and the simulator's that is nearest to it.
SCHEDULES = {"random": "random", "concurrent": "rounds"}


def section(data: Path, settings: Settings) -> str:
    world = replace(WORLD, peers=10, budget=6) if settings.quick else WORLD
    rows = []
    for strategy, live_runs in LIVE_RUNS.items():
        for live_schedule, schedule in SCHEDULES.items():
            scenario = replace(world, strategy=strategy)
            runs = 2 if settings.quick else live_runs
            live = run(_live(scenario, live_schedule == "random", runs))
            (simulated,) = measure(
                [replace(scenario, schedule=schedule)], runs * SIMULATED_FOR_EACH, settings
            )
            cells = figure(live), f"`{schedule}`", figure(simulated), _overlap(live, simulated)
            rows.append((f"`{strategy}`", f"`{live_schedule}`", *cells))
    return paragraphs(
        "## Live and simulated",
        f"{world.peers} honest peers of {world.types} types and as many `scatter` liars search "
        f"{world.products:,} products from nothing. There are {LIVE_RUNS['paper']} live runs of "
        f"`paper` and {LIVE_RUNS['trust']} of `trust` on real sockets, and {SIMULATED_FOR_EACH} "
        "times as many simulated. Live runs are not seeded. The simulator has no true concurrency, "
        "and rounds are its nearest schedule.",
        table(("Strategy", "Live schedule", "Live", "Schedule", "Simulated", "Intervals"), rows),
    )


async def _live(scenario: Scenario, in_turns: bool, runs: int) -> Report:
    world, results = scenario.world(), []
    async with local_cluster(scenario, world, in_turns=in_turns) as controller:
        await controller.populate()
        for number in range(runs):
            await (controller.run_again() if number else controller.search())
            results.append(await finished_run(controller))
    return live_report(world, results, seconds=0)


def _overlap(live: Report, simulated: Report) -> str:
    lows, highs = zip(live.interval or (0, 0), simulated.interval or (0, 0), strict=True)
    return "overlap" if max(lows) <= min(highs) else "**do not overlap**"
