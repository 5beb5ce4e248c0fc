from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks.results.page import Settings, films, paragraphs, table, tweets
from tipoff.lab.narrow import NarrowReport, simulate_narrow
from tipoff.lab.worlds import Scenario

Measure = Callable[..., NarrowReport]

METHODS = ("non-adaptive", "greedy", "exploratory", "bayes")
PEOPLE: dict[str, dict[str, Any]] = {
    "never errs": {},
    "errs one time in ten": {"wrong": 0.1},
    "judges by the other half of the users": {"perception": "other-half"},
    "answers by coin toss": {"wrong": 0.5},
}
TARGETS = 500
FEWER = 150  # For the rows whose searches are long.


def section(data: Path, settings: Settings) -> str:
    def measure(scenario: Scenario, **options: Any) -> NarrowReport:
        if settings.quick:
            scenario, options = (
                replace(scenario, peers=10, budget=6),
                options | {"top": 20, "runs": 5},
            )
        return simulate_narrow(scenario, **{"runs": TARGETS, **options})

    described = replace(films(data), catalog=str(data / "movielens-small" / "movies.csv"))
    worlds = {
        "films": described,
        "tweets": replace(tweets(data), catalog=str(data / "movietweetings" / "movies.dat")),
    }
    return paragraphs(
        "## This or that",
        f"[The papers](paper.md#this-or-that) defines the terms. Each cell is for {TARGETS} "
        "targets among the 2,000 most liked products, unless it says otherwise: the share found "
        "within 120 questions, then the mean and the median number of questions. A failed search "
        "counts as 120. `non-adaptive` has no cap.",
        _people(measure, worlds),
        "### Where the map comes from",
        "The world is films, and the person errs one time in ten. A peer's map is built from what "
        "a `trust` newcomer holds after finding five good films, and five peers share the targets. "
        "The liars' junk is outside the 2,000, so they can only displace honest shelves and likes.",
        _gathered(measure, described),
        "### The paper's scales",
        "The world is films, and the person never errs.",
        _scales(measure, described),
        "### The paper's argument",
        f"These are mean questions for {FEWER} targets on one perfect scale, with no errors and "
        "no cap. The entropy is the paper's estimate. `greedy` is slow only where the likeliest "
        "products are neighbours: with popularity unrelated to position, it is a binary search by "
        "accident.",
        _lines(measure),
        "### Lock-in",
        "5,000 visitors all want the same one of 50 products, and each is shown one pair. The "
        "share who were shown it, in each of eight seeds:",
        _lock_in(measure),
    )


def _cell(report: NarrowReport) -> str:
    return f"{report.found:.1%}, {report.mean_questions:.1f}, {report.median_questions:g}"


def _row(measure: Measure, methods: tuple[str, ...] = METHODS) -> list[str]:
    return [_cell(measure(method=method)) for method in methods]


def _header(*first: str, methods: tuple[str, ...] = METHODS) -> list[str]:
    return [*first, *(f"`{method}`" for method in methods)]


def _people(measure: Measure, worlds: dict[str, Scenario]) -> str:
    rows = [
        [name, person, *_row(partial(measure, scenario, **options))]
        for name, scenario in worlds.items()
        for person, options in PEOPLE.items()
    ]
    bare = replace(worlds["films"], catalog=None)
    rows += [
        ["films, no columns", person, *_row(partial(measure, bare, **options))]
        for person, options in PEOPLE.items()
    ]
    return table(_header("World", "The person"), rows)


def _gathered(measure: Measure, world: Scenario) -> str:
    attacked = replace(world, malicious=0.5, attack="camouflage", padded=True)
    peer = {"map_from": "peer"}
    cases: dict[str, tuple[Scenario, dict[str, Any]]] = {
        "The catalogue alone": (world, {"map_from": "catalogue", "runs": FEWER}),
        "A peer, no liars": (world, peer),
        "A peer, half `camouflage`": (attacked, peer),
    }
    rows = [
        [
            name,
            options.get("runs", TARGETS),
            *_row(partial(measure, scenario, wrong=0.1, **options)),
        ]
        for name, (scenario, options) in cases.items()
    ]
    return table(_header("Map", "Targets"), rows)


def _scales(measure: Measure, world: Scenario) -> str:
    methods = ("exploratory", "exploratory-peaks", "clusters")
    rows = [
        [f"`{source}`", *_row(partial(measure, world, map_from=source), methods)]
        for source in ("ratings", "ratings-1d", "comparisons", "comparisons-1d")
    ]
    return table(_header("Map", methods=methods), rows)


def _lines(measure: Measure) -> str:
    methods = ("non-adaptive", "greedy", "exploratory", "exploratory-peaks", "bayes")
    rows = []
    for popularity in ("linear", "uniform", "shuffled"):
        for size in (8, 64, 1024):
            line = partial(
                measure, Scenario(), runs=FEWER, top=size, perception=f"line-{popularity}"
            )
            reports = [line(method=method) for method in methods]
            means = (f"{report.mean_questions:.1f}" for report in reports)
            rows.append([popularity, f"{size:,}", f"{reports[0].entropy:.1f}", *means])
    return table(_header("Popularity", "Products", "Entropy", methods=methods), rows)


def _lock_in(measure: Measure) -> str:
    visits = partial(measure, top=50, runs=5000, perception="line-single")
    rows = [
        [
            f"`{method}`",
            ", ".join(
                f"{visits(Scenario(seed=seed), method=method).found:.0%}" for seed in range(8)
            ),
        ]
        for method in ("lock-in", "epsilon-greedy")
    ]
    return table(("Method", "Shown their target"), rows)
