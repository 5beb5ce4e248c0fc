"""`tipoff search`, with a person or a command as the judge."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError, UsageError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking, seconds
from tipoff.cli.terminal import ask, note, say, say_json

if TYPE_CHECKING:
    from tipoff.types import Pass, Product, Result, Verdict

commands = typer.Typer()

QUESTION = "Good or bad? [y, n, 0-5 stars, skip, quit] "
NOTICE = "Members will see each verdict. To keep one to yourself, add 'private', as in '2 private'."


@commands.command()
@blocking
async def search(
    want: Annotated[int, typer.Option(min=1, metavar="K", help="Good products to find.")] = 1,
    budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most probes to spend.")
    ] = None,
    deadline: Annotated[
        str | None, typer.Option(metavar="TIME", help="For the whole search, joining included.")
    ] = None,
    probe_cmd: Annotated[
        str | None,
        typer.Option(
            metavar="'CMD {id}'",
            help="Judge by this command, run with no shell. Any column is a placeholder, "
            "and exit status 0 is good.",
        ),
    ] = None,
    probe_timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="A slower probe is bad. Default 10s.")
    ] = None,
    lowest: Annotated[
        bool,
        typer.Option(
            "--lowest",
            help="The probe's last line is a number, such as latency. Spend the whole "
            "--budget or --deadline, and keep the lowest.",
        ),
    ] = False,
    parallel: Annotated[
        int, typer.Option(min=1, metavar="N", help="Run this many probes side by side.")
    ] = 1,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=CELL",
            help="Probe only such rows. Repeat it for another column, or another allowed cell.",
        ),
    ] = None,
    ttl: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="How long a command's verdict lasts. Default 1h. With 'never' it does not "
            "expire, and nothing is probed twice.",
        ),
    ] = None,
    fallback_catalog: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Probe these alone if the swarm cannot be reached."),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option("--print", metavar="COLUMN", help="Default: title, or id with --probe-cmd."),
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(
            envvar="TIPOFF_STRATEGY",
            metavar="NAME",
            help="trust, paper, solo or module:Class. By default, the one you joined with.",
        ),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find good products. You give each verdict, or --probe-cmd does.

    With TIPOFF_INVITE set, it joins first.
    """
    from tipoff.judges import Command
    from tipoff.runner import PROBE_SECONDS, TTL_SECONDS, SearchLoop, SearchOptions

    command = None if probe_cmd is None else Command(probe_cmd, measures=lowest)
    if command is None and (probe_timeout or lowest or parallel > 1 or ttl or fallback_catalog):
        raise UsageError(
            "--probe-timeout, --lowest, --parallel, --ttl and --fallback-catalog are for a "
            "command. Add --probe-cmd, or leave them out."
        )
    timeout = seconds(probe_timeout, "--probe-timeout") if probe_timeout else PROBE_SECONDS
    lifetime = None if ttl == "never" else seconds(ttl, "--ttl") if ttl else TTL_SECONDS
    printed = column.lower() if column else "id" if command else "title"
    options = SearchOptions(
        home=Home.at(home),
        invite=os.environ.get("TIPOFF_INVITE"),
        want=want,
        budget=budget,
        deadline=seconds(deadline, "--deadline") if deadline else None,
        probe_timeout=timeout if command else None,
        ttl=lifetime if command else None,
        lowest=lowest,
        parallel=parallel,
        where=_conditions(where or []),
        strategy=strategy,
        fallback_catalog=fallback_catalog,
        columns=() if column is None else (printed,),
        interactive=command is None,
        on_probe=note,
        on_problem=lambda text: note(f"tipoff: {text}"),
    )
    if command is None:
        note(NOTICE)
    _show(await SearchLoop(options, command or _ask_person).run(), printed, as_json)


def _conditions(given: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for condition in given:
        name, equals, cell = condition.partition("=")
        if not (equals and name.strip()):
            raise UsageError(
                f"--where is {condition!r}. Give a column and a cell, as in region=eu."
            )
        where.setdefault(name.strip().lower(), []).append(cell)
    return where


def _show(result: "Result", column: str, as_json: bool) -> None:
    if as_json:
        found = [{"id": it.id, "title": it.title, **vars(it)} for it in result.found]
        say_json({**vars(result), "found": found, "satisfied": result.satisfied})
    else:
        for product in result.found:
            say(product[column])
    note(result.summary if result.satisfied else f"tipoff: {result.summary}")
    if not (result.satisfied or (result.found and result.end == "quit")):
        raise typer.Exit(1)


async def _ask_person(product: "Product") -> "Verdict | Pass":
    from tipoff.files.exports import parse_grade
    from tipoff.types import QUIT, SKIP, Verdict

    author = product.columns.get("author") or product.columns.get("authors")
    note(f"Try {product.title}{f' by {author}' if author else ''} ({product.why})")
    while (typed := await ask(QUESTION)) is not None:
        word = typed.lower()
        if word in ("q", "quit"):
            break
        if word in ("s", "skip"):
            return SKIP
        try:
            grade = word.removesuffix("private").strip()
            rating = parse_grade({"g": "good", "b": "bad"}.get(grade, grade))
        except TipoffError as error:
            note(str(error))
        else:
            stars = None if rating.scale == "verdict" else round(5 * rating.merit, 2)
            return Verdict(rating.good, stars=stars, private=grade != word)
    note("Your verdicts are saved. `tipoff search` carries on from here.")
    return QUIT
