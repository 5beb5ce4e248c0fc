"""Charts of reports: bars for a comparison, and lines for a sweep over the liars' share."""

import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from peer.errors import TipoffError, UsageError
from tipoff.lab.sim.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>"
MEASURE = "Probes per searcher, with 95% intervals"


def check_plot(path: Path) -> None:
    """Called before the runs, so that they are not wasted."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"Cannot draw {path.name!r}. End its name with {' or '.join(FORMATS)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"Cannot write the plot to {path}. Name a file in a folder that exists.")
    if find_spec("matplotlib") is None:
        raise TipoffError("--plot needs matplotlib. In the clone, run: pip install '.[plot]'")


def plot(reports: Sequence[Report], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Fixed ids and no date make the file repeat exactly, and a "$" in a name stays a "$".
    with rc_context({"svg.hashsalt": "tipoff", "svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure(figsize=(7.5, 4.2), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        swept = len({report.malicious for report in reports}) > 1
        (_lines if swept else _bars)(axes, reports)
        last = max(reports, key=lambda report: report.malicious)
        liars = f" Attack: {last.attack}." if last.attack else ""
        if last.malicious and not swept:
            liars += f" Liars: {last.liars_share:.0%}."
        title = f"{last.world} Workload: {last.workload}, want {last.want}.{liars}"
        figure.suptitle(textwrap.fill(title, 95), fontsize=9)
        undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
        try:
            figure.savefig(path, metadata=undated.get(path.suffix.lower()))
        except OSError as error:
            raise TipoffError(f"Cannot write {path}: {error.strerror}. Try another file.") from None


def _bars(axes: "Axes", reports: Sequence[Report]) -> None:
    means = [report.mean_probes for report in reports]
    names = [report.strategy for report in reports]
    bars = axes.barh(names, means, xerr=_errors(reports), color=COLOURS, capsize=3)
    axes.bar_label(bars, [_label(report) for report in reports], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.set_xlabel(f"{MEASURE} (alone: {reports[0].solo:,.0f})")


def _lines(axes: "Axes", reports: Sequence[Report]) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

    ordered = sorted(reports, key=lambda report: report.malicious)
    for place, name in enumerate(dict.fromkeys(report.strategy for report in reports)):
        line = [report for report in ordered if report.strategy == name]
        worst = min(report.satisfied for report in line)
        axes.errorbar(
            [report.liars_share for report in line],
            [report.mean_probes for report in line],
            _errors(line),
            label=name if worst == 1 else f"{name} (satisfies {worst:.1%} at worst)",
            color=COLOURS[place % len(COLOURS)],
            marker=MARKERS[place % len(MARKERS)],
            capsize=3,
        )
    axes.axhline(reports[0].solo, color="grey", linestyle=":", label="alone")
    axes.set(xlabel="Liars' share of all members", ylabel=MEASURE, yscale="log")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _errors(reports: Sequence[Report]) -> list[list[float]]:
    spans = [(report.mean_probes, report.interval) for report in reports]
    return [[abs(span[end] - mean) if span else 0 for mean, span in spans] for end in (0, 1)]


def _label(report: Report) -> str:
    """A method that gives up early looks cheap, so say whom it left out."""
    unmet = "" if report.satisfied == 1 else f" ({report.satisfied:.1%} satisfied)"
    return f"{report.mean_probes:,.1f}{unmet}"
