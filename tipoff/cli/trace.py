"""`tipoff explain` and `tipoff verify`, which read what `--trace` wrote."""

from pathlib import Path
from typing import Annotated

import typer

from peer.errors import TipoffError
from tipoff.cli.common import JsonOption
from tipoff.cli.terminal import say, say_json, say_table
from tipoff.text import counted, tenths

commands = typer.Typer()

TraceFile = Annotated[Path, typer.Argument(metavar="FILE", help="A trace, in JSON Lines.")]
TraceOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write every ask, answer, probe and rejection here."),
]
UNFINISHED = {
    None: "The trace stops before the run's end",
    "cut short": "The run was cut short",
    "failed": "The run failed",
}


@commands.command()
def explain(
    file: TraceFile,
    peer: Annotated[int, typer.Option(min=0, metavar="N", help="An honest peer, from 0.")],
    run: Annotated[
        int | None,
        typer.Option(min=1, metavar="R", help="From 1. Default: the first that it searched in."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Tell from a trace what one peer heard, whom it believed, and what that cost."""
    from tipoff.lab.trace.story import read_story

    story = read_story(file, peer, run)
    if as_json:
        say_json(story)
        return
    steps = (
        (
            f"{tenths(step.time)} s",
            f"{step.answered} of {step.asked}",
            step.title,
            "good" if step.good else "bad",
            step.adviser or "-",
            ", ".join(f"{count} {role}" for role, count in step.backers.items()) or "-",
            step.why,
        )
        for step in story.steps
    )
    say_table(("Time", "Answered", "Probe", "Verdict", "Adviser", "Backers", "Why"), steps)
    if story.advisers:
        say("")
        advisers = [(it.name, it.answers, it.probes, it.good) for it in story.advisers]
        say_table(("Adviser", "Answers", "Followed", "Good"), advisers)
    for sentence in ("", *story.summary):
        say(sentence)
    if story.status in UNFINISHED:
        say(f"{UNFINISHED[story.status]}, so this may be only part of the story.")


@commands.command()
def verify(file: TraceFile, as_json: JsonOption = False) -> None:
    """Check every signature in a live run's trace, and that no line has been changed."""
    from tipoff.lab.trace import verify

    found = verify.verify(file)
    if as_json:
        say_json(found)
    elif found.ok:
        say(
            f"{file} is intact: {counted(len(found.runs), 'run')} of swarm "
            f"{', '.join(found.swarms)}, {counted(found.lines, 'line')}, and "
            f"{counted(found.signatures, 'good signature')}."
        )
        if found.forgeries:
            say(f"The {counted(found.forgeries, 'signature')} that peers rejected are indeed bad.")
    else:
        for problem in found.problems:
            say(problem)
    if not found.ok:
        raise TipoffError(f"{file} fails {counted(found.failures, 'check')}. Do not rely on it.")
