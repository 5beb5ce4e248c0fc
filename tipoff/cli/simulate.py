"""`tipoff simulate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peer.errors import UsageError
from tipoff.cli.common import JsonOption
from tipoff.cli.output import note, say, say_json, say_table
from tipoff.cli.world import check_range, check_share, refuse, with_scenario

if TYPE_CHECKING:
    from tipoff.lab.worlds import Scenario

commands = typer.Typer()


def _option(placeholder: str, text: str) -> Any:
    return typer.Option(metavar=placeholder, help=text)


@commands.command()
@with_scenario
def simulate(
    scenario: "Scenario",
    runs: Annotated[int | None, _option("R", "Default 10, or fewer in a large world.")] = None,
    sweep: Annotated[
        str | None, _option("F,F,...", "Repeat for each of these shares of liars.")
    ] = None,
    plot: Annotated[
        Path | None, _option("FILE", "Draw the result: a .png, .svg or .pdf file.")
    ] = None,
    schedule: Annotated[
        str | None, _option("NAME", "random (the default), round-robin, adversarial or rounds.")
    ] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="No test for good: spend --budget, then keep the best.")
    ] = False,
    bribe: Annotated[
        int | None, _option("N", "The adversary turns the N most useful users into liars.")
    ] = None,
    cover: Annotated[
        int | None, _option("K", "committee, svd: the number of dominant types. Default: all.")
    ] = None,
    gamma: Annotated[
        float | None, _option("P", "committee, svd: the chance of missing a type. Default 0.05.")
    ] = None,
    jobs: Annotated[int | None, _option("N", "Worker processes. Default: one a core.")] = None,
    top: Annotated[
        int | None, _option("N", "narrow: search the N most liked products. Default 2000.")
    ] = None,
    wrong: Annotated[
        float | None, _option("P", "narrow: the chance that the person errs. Default 0.")
    ] = None,
    method: Annotated[
        str | None, _option("NAME", "narrow: who picks the pairs. Default bayes.")
    ] = None,
    perception: Annotated[
        str | None, _option("NAME", "narrow: how the person sees products. Default shared.")
    ] = None,
    map_from: Annotated[
        str | None, _option("NAME", "narrow: the source of the recommender's map. Default auto.")
    ] = None,
    patience: Annotated[
        int | None, _option("N", "narrow: questions before the person gives up.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Run strategies against liars, with no sockets.

    --strategy takes a list, such as paper,trust, to compare them. It also takes the central
    baselines committee, svd, svd-fit, popular, ease and als. --workload narrow plays this or that.
    With no option that picks a world, it is one of real books and generated readers.
    """
    from msgspec.structs import replace

    rules = _given(schedule=schedule, blind=blind or None, bribe=bribe, cover=cover, gamma=gamma)
    narrowing = _given(
        top=top,
        wrong=wrong,
        method=method,
        perception=perception,
        map_from=map_from,
        patience=patience,
    )
    check_range("runs", runs, 1)
    if scenario.workload == "narrow":
        others = _given(
            sweep=sweep, plot=plot, jobs=jobs, want=scenario.want, budget=scenario.budget
        )
        refuse(rules | others, "does not apply to --workload narrow. Drop it.")
        _narrow(scenario, narrowing | _given(runs=runs), json)
        return
    refuse(narrowing, "belongs to this or that. Add --workload narrow.")
    check_range("jobs", jobs, 1)
    check_range("bribe", bribe, 0)
    check_range("cover", cover, 1, 1_000_000)
    check_range("gamma", gamma, 1e-12, 1)
    _compare(_scenarios(replace(scenario, **rules), sweep, rules), runs, jobs, plot, json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _scenarios(base: "Scenario", sweep: str | None, rules: Mapping[str, Any]) -> list["Scenario"]:
    from msgspec.structs import replace

    from tipoff.lab.sim.simulator import has_committee

    names = list(dict.fromkeys(name.strip() for name in base.strategy.split(",")))
    if not any(map(has_committee, names)):
        refuse(
            filter(rules.__contains__, ("cover", "gamma")),
            "sets the size of a committee. Add --strategy committee or svd.",
        )
    shares = [base.malicious]
    if sweep is not None:
        if base.malicious:
            raise UsageError("--sweep and --malicious both set the liars' share. Drop one.")
        try:
            shares = list(dict.fromkeys(map(float, sweep.split(","))))
        except ValueError:
            raise UsageError(f"--sweep is {sweep!r}. List shares, such as 0,0.5,0.9.") from None
        for share in shares:
            check_share("sweep", share)
    return [replace(base, strategy=name, malicious=share) for share in shares for name in names]


def _compare(
    scenarios: list["Scenario"], runs: int | None, jobs: int | None, path: Path | None, json: bool
) -> None:
    from tipoff.cli.simulate_view import progress_bar, show
    from tipoff.lab.sim.experiment import simulate
    from tipoff.lab.sim.plots import check_plot, plot

    if path:
        check_plot(path)
    with progress_bar() as progress:
        reports = simulate(scenarios, runs, jobs, progress)
    if json:
        say_json(reports if len(reports) > 1 else reports[0])
    else:
        show(reports)
    if path:
        plot(reports, path)
        note(f"Drew {path}")


def _narrow(scenario: "Scenario", options: dict[str, Any], json: bool) -> None:
    from tipoff.lab.narrow import simulate_narrow

    report = simulate_narrow(scenario, **options)
    if json:
        say_json(report)
        return
    say(
        f"{report.runs:,} searches among {report.products:,} products ({report.entropy:.1f} bits), "
        f"by a person who errs {report.wrong:.0%} of the time."
    )
    figures = f"{report.found:.1%}", f"{report.mean_questions:.1f}", f"{report.median_questions:g}"
    say_table(("Method", "Found", "Mean questions", "Median"), [(report.method, *figures)])
