"""A cluster's progress on stderr, and its results on stdout."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from peer.tasks import Tasks
from tipoff.cli.output import note, say, say_table
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.state import Summary
from tipoff.text import counted

REDRAW_SECONDS = 0.2
REDRAWS_PER_LINE = 25  # Where stderr is a file, a line takes the bar's place.


@asynccontextmanager
async def watching(controller: Controller) -> AsyncIterator[None]:
    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )

    async def draw() -> None:
        task, redraws = bar.add_task(""), 0
        while True:
            done, total, text = _state(controller)
            bar.update(task, completed=done, total=total, description=text, refresh=True)
            if not console.is_terminal and redraws % REDRAWS_PER_LINE == 0:
                note(text)
            redraws += 1
            await asyncio.sleep(REDRAW_SECONDS)

    drawing = Tasks()
    with bar:
        drawing.start(draw())
        try:
            yield
        finally:
            await drawing.close()


def show(summary: Summary) -> None:
    liars = f" and {counted(summary.malicious, f'{summary.attack} liar')}" * bool(summary.malicious)
    say(
        f"{counted(summary.honest, 'honest peer')}{liars}, {counted(summary.products, 'product')}: "
        f"{summary.satisfied:.0%} of {counted(summary.searchers, 'searcher')} satisfied "
        f"in {summary.seconds:g} s."
    )
    rows = [(f"{summary.strategy}, live", summary.mean_probes), ("searching alone", summary.solo)]
    if summary.bound is not None:
        rows.append(("the paper's bound", summary.bound))
    say_table(("", "Probes per honest user"), [(name, f"{value:,.1f}") for name, value in rows])
    rejected = ", ".join(f"{count:,} {cause}" for cause, count in sorted(summary.rejected.items()))
    say(
        f"{summary.answers:,} of {counted(summary.asks, 'ask')} brought a tip or a shelf "
        f"({summary.asks_per_probe:.1f} asks a probe). Rejected: {rejected or 'none'}."
    )


def _state(controller: Controller) -> tuple[int, int, str]:
    state, run = controller.state, controller.state.run
    if not controller.plan.searching:
        honest = len(state.world.likes)
        up, total = len(run.ready) + len(state.liars), honest + run.plan.scenario.liars(honest)
        return up, total, f"{up:,} of {counted(total, 'peer')} started"
    total = len(run.searchers)
    each = run.probes / max(1, total)
    return run.satisfied, total, f"{run.satisfied:,} of {total:,} satisfied, {each:.1f} probes each"
