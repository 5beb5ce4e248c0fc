from pathlib import Path

from msgspec.structs import replace

from benchmarks.results.compare import figure
from benchmarks.results.page import Settings, paragraphs, table
from tipoff.lab.sim.experiment import simulate
from tipoff.lab.sim.report import Report
from tipoff.lab.sim.simulator import SCHEDULES
from tipoff.lab.worlds import Scenario

ONE_TYPE = Scenario(strategy="paper", peers=100, types=1, products=2000, good=10, malicious=0.5)
LARGE_TYPES = Scenario(strategy="paper", peers=2000, types=2, schedule="rounds", malicious=0.5)
# The SVD methods are told of four types in each of these.
WORLDS = {
    "4 separate types, want 15": Scenario(want=15),
    "4 types that share half their products, want 15": Scenario(want=15, shared=10),
    "4 separate types, want 1": Scenario(),
    "6 equal types taken for 4 (no gap), want 1": Scenario(types=6, cover=4),
    "4 separate types and 18 bribes, want 1": Scenario(bribe=18),
}
METHODS = ("svd", "svd-fit", "committee", "paper")


def section(data: Path, settings: Settings) -> str:
    def measure(scenarios: list[Scenario], runs: int) -> list[Report]:
        if settings.quick:
            scenarios, runs = [replace(each, peers=24, products=130) for each in scenarios], 2
        return simulate(scenarios, runs, settings.jobs)

    atomic = [replace(ONE_TYPE, schedule=name) for name in SCHEDULES if name != "rounds"]
    [synchronous] = measure([LARGE_TYPES], 10)
    rounds = synchronous.rounds
    assert rounds
    spans = {
        "Half are satisfied (Theorem 4.2)": rounds.half,
        "From half to all (Lemma 4.2)": rounds.tail,
        "All are satisfied (Corollary 4.2)": rounds.everyone,
    }
    central = {
        name: measure([replace(world, strategy=method) for method in METHODS], 10)
        for name, world in WORLDS.items()
    }
    return paragraphs(
        "## The paper's claims",
        "[The papers](paper.md) has the commands. This is Theorem 4.1, for one type of 100 users "
        "among as many `scatter` liars, with 10 good products of 2,000, over 100 runs:",
        table(
            ("Schedule", "`paper`", "Bound"),
            ((run.schedule, figure(run), f"{run.bound:.1f}") for run in measure(atomic, 100)),
        ),
        f"These are synchronous rounds, for a type of {rounds.users:,} users among "
        f"{synchronous.honest + synchronous.malicious:,} members, half of them lying:",
        table(
            ("Until", "Rounds, in the slowest of 10 runs", "Bound"),
            ((claim, span.rounds, span.bound) for claim, span in spans.items()),
        ),
        "The central methods have 600 users, 5,000 products and 10 runs. Probes include the "
        "committee's, and everyone is satisfied unless a cell says otherwise:",
        table(
            ("World", *(f"`{method}`" for method in METHODS)),
            ((name, *map(figure, reports)) for name, reports in central.items()),
        ),
    )
