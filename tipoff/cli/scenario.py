"""The options that make a scenario, declared once for `tipoff cluster` and `tipoff simulate`."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peer.errors import UsageError

if TYPE_CHECKING:
    from tipoff.lab.worlds import Scenario

WORKLOADS = ("cold", "warm", "newcomer", "list", "narrow", "fleet")
RATED = ("good_from", "min_likes")
GENERATED = ("products", "types", "good", "shared", "interests", "skew", "noise")
ATTACK_HELP = "What the liars do: a name, module:Class, tailor:g=3,d=1200, or a mix, mimic+nuke."

Command = Callable[..., None]
Option = tuple[str, type, str | None, str]  # Name, type, placeholder and help.

# The defaults are those of `Scenario`.
WORLD_OPTIONS: tuple[Option, ...] = (
    ("ratings", str, "FILE", "Real tastes: user, product, rating. Unrated counts as bad."),
    ("good_from", float, "G", "The lowest rating that is good. Default 4."),
    ("min_likes", int, "N", "Keep users with at least N good products. Default 20."),
    ("catalog", str, "FILE", "The products. Default: movies.csv or .dat beside --ratings."),
    ("products", int, "N", "Generated tastes: the number of products. Default 5000."),
    ("types", int, "K", "Generated tastes: the number of types of user. Default 4."),
    ("good", int, "N", "Generated tastes: good products for each type. Default 20."),
    ("shared", int, "N", "Types overlap: each shares N good products with the next."),
    ("interests", int, "N", "Each user joins N types, which become special interest groups."),
    ("skew", float, "S", "Types are unequal: the i-th draws users in proportion to i^-S."),
    ("noise", float, "SD", "Each user's grades, from 0 to 1, stray this far from its type's."),
    ("grades", bool, None, "Keep numeric grades, so that a tip is the best-graded product."),
    ("peers", int, "N", "Honest peers. Default: every rater, 600 generated users or 60 readers."),
    ("malicious", float, "F", "The liars' share of all members, from 0 to below 1."),
    ("attack", str, "NAME", f"{ATTACK_HELP} Default scatter."),
    ("padded", bool, None, "Liars pad their shelves with junk to an honest length."),
    ("strategy", str, "NAME", "trust (the default), paper, solo or module:Class."),
    (
        "workload",
        str,
        "NAME",
        "cold (the default), warm, newcomer or, simulated, list, narrow or fleet.",
    ),
    ("want", int, "K", "Good products that each searcher wants. Default 1 if cold, else 5."),
    ("budget", int, "N", "The most probes that a searcher may spend."),
    ("seed", int, "S", "Seeds all but a live run's timing and its tracker's samples. Default 0."),
    ("turn", str, "TIME", "Liars answer honestly until this long into a search, such as 10s."),
)
# The defaults are those of `FleetOptions`.
FLEET_OPTIONS: tuple[Option, ...] = (
    (
        "costs",
        str,
        "FILE",
        "fleet: real costs, a row for each runner and a column for each server.",
    ),
    ("servers", int, "N", "fleet: generated servers. Default 30."),
    ("working", int, "N", "fleet: only N of them work. Default: all."),
    ("regions", int, "N", "fleet: each has its own order of speeds. Default 1."),
    (
        "slowest",
        float,
        "F",
        "fleet: the slowest takes F times as long as the quickest. Default 30.",
    ),
    ("lowest", bool, None, "fleet: spend --budget, and keep the lowest cost."),
    ("together", int, "N", "fleet: N runners search at once. Default 1."),
    ("deaths", int, "N", "fleet: the favourite dies N times, at even intervals."),
    ("recovery", int, "N", "fleet: a dead server is back after N runners. Default: never."),
    ("flapping", int, "N", "fleet: the N quickest servers go up and down."),
    (
        "liars_first",
        bool,
        None,
        "fleet: all liars join before any runner, and not along with them.",
    ),
)
# The defaults are those of `Conditions`, which also reads the text.
NETWORK_OPTIONS: tuple[Option, ...] = (
    ("latency", str, "TIME", "A round trip's time, such as 80ms, or a file with a matrix of them."),
    ("jitter", str, "TIME", "The standard deviation of a round trip's time."),
    ("loss", str, "P", "The share of questions to members that are lost, such as 0.05."),
    ("churn", str, "TIME", "The mean time for which a peer stays online, and then away."),
    ("nat", str, "F", "The share of peers that cannot be dialled."),
    ("partition", str, "WHEN", "Cut some peers off: for the first 20s, or during 10s-30s."),
    ("partition_share", str, "F", "The share of peers that are cut off. Default 0.5."),
    ("outage", str, "WHEN", "Take the tracker away: for the first 20s, or during 10s-30s."),
)


def with_options(
    name: str, options: Sequence[Option], build: Callable[[dict[str, Any]], object] = dict
) -> Callable[[Command], Command]:
    """Put `options` in place of a command's parameter `name`.

    That parameter gets what `build` makes of the options that were given.
    """

    def decorate(command: Command) -> Command:
        parameters = []
        for own in inspect.signature(command).parameters.values():
            if own.name == name:
                parameters += [_parameter(*option) for option in options]
            else:
                parameters.append(own.replace(kind=own.KEYWORD_ONLY))

        @functools.wraps(command)
        def run(**values: Any) -> None:
            given = only_given(**{option: values.pop(option) for option, *_ in options})
            command(**{name: build(given)}, **values)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def only_given(**values: Any) -> dict[str, Any]:
    return {name: it for name, it in values.items() if it is not None and it is not False}


def check_range(name: str, value: float | None, lowest: float, highest: float = math.inf) -> None:
    if value is not None and not lowest <= value <= highest:
        allowed = f"from {lowest:,} to {highest:,}" if highest < math.inf else f"{lowest:,} or more"
        raise UsageError(f"{flag(name)} is {value}. Make it {allowed}.")


def check_share(name: str, share: float) -> None:
    if not 0 <= share < 1:
        raise UsageError(
            f"{flag(name)} is a share of all members, and cannot be {share:g}. "
            "Make it from 0 to below 1, such as 0.5."
        )


def refuse(names: Iterable[str], reason: str) -> None:
    """Reject options that would otherwise be ignored in silence."""
    for name in names:
        raise UsageError(f"{flag(name)} {reason}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parameter(name: str, kind: type, placeholder: str | None, text: str) -> inspect.Parameter:
    option = typer.Option(flag(name), metavar=placeholder, help=text)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, option],
    )


def build_scenario(given: dict[str, Any]) -> "Scenario":
    """With no option that picks a world, it is the bundled one of books."""
    from peer import limits
    from tipoff.lab.liars import check_attack
    from tipoff.lab.network import Conditions, duration
    from tipoff.lab.parameters import split_list
    from tipoff.lab.worlds import MEMBERS, Scenario

    network = {name: given.pop(name) for name, *_ in NETWORK_OPTIONS if name in given}
    if "partition" not in network:
        refuse(network.keys() & {"partition_share"}, "sizes a partition. Add --partition WHEN.")
    given["network"] = Conditions().changed(network)
    given["turn"] = duration("turn", given.get("turn", "0"))

    if "ratings" in given:
        refuse(filter(given.__contains__, GENERATED), "generates tastes. Drop it, or --ratings.")
    else:
        refuse(filter(given.__contains__, RATED), "applies to real tastes. Add --ratings FILE.")
    if "catalog" in given and "products" in given:
        raise UsageError("--catalog and --products both say what the products are. Drop one.")
    for name in filter(given.__contains__, ("ratings", "catalog")):
        if not Path(given[name]).is_file():
            raise UsageError(f"{flag(name)}: there is no file {given[name]!r}. Check the path.")
        given[name] = str(Path(given[name]).absolute())  # A worker may start in another folder.

    scenario = Scenario(books=given.keys().isdisjoint(("ratings", "catalog", *GENERATED)), **given)
    if scenario.workload not in WORKLOADS:
        raise UsageError(
            f"There is no workload called {scenario.workload!r}. Use {', '.join(WORKLOADS)}."
        )
    if not math.isfinite(scenario.good_from):
        raise UsageError(f"--good-from is {scenario.good_from}. Make it a rating, such as 4.")
    for name in ("products", "types", "good", "want"):
        check_range(name, getattr(scenario, name), 1, limits.PRODUCTS)
    check_range("min_likes", scenario.min_likes, 0)
    check_range("budget", scenario.budget, 1)
    check_range("peers", scenario.peers, 1, MEMBERS)
    check_range("shared", scenario.shared, 0, scenario.good - 1)
    check_range("interests", scenario.interests, 1, scenario.types)
    check_range("skew", scenario.skew, 0, 10)
    check_range("noise", scenario.noise, 0, 1)
    check_share("malicious", scenario.malicious)
    for attack in split_list(scenario.attack):
        check_attack(attack)
    return scenario


def with_fleet(scenario: "Scenario", given: dict[str, Any]) -> "Scenario":
    from msgspec.structs import replace

    from tipoff.lab.worlds import Scenario
    from tipoff.lab.worlds.fleet import MOST_SERVERS, FleetOptions

    if scenario.workload != "fleet":
        refuse(given, "describes a fleet. Add --workload fleet.")
        return scenario
    tastes = ("ratings", "catalog", "grades", "padded", "turn", *GENERATED)
    changed = (name for name in tastes if getattr(scenario, name) != getattr(Scenario(), name))
    refuse(changed, "does not apply to --workload fleet. Drop it.")
    if "costs" in given:
        generated = given.keys() & {"servers", "working", "regions", "slowest"}
        refuse(generated, "generates servers. Drop it, or --costs.")
        given["costs"] = str(Path(given["costs"]).absolute())
    fleet = FleetOptions(**given)
    check_range("servers", fleet.servers, 1, MOST_SERVERS)
    check_range("working", fleet.working, 1, fleet.servers)
    for name in ("regions", "slowest", "together", "recovery"):
        check_range(name, getattr(fleet, name), 1, 1000)
    for name in ("deaths", "flapping"):
        check_range(name, getattr(fleet, name), 0, 1000)
    if fleet.lowest and scenario.budget is None:
        raise UsageError("Looking for the lowest cost needs an end. Add --budget N.")
    if fleet.recovery and not fleet.deaths:
        raise UsageError("--recovery brings back a server that has died. Add --deaths N.")
    return replace(scenario, fleet=fleet)


with_scenario = with_options("scenario", (*WORLD_OPTIONS, *NETWORK_OPTIONS), build_scenario)
