"""An experiment's plots. They are written as SVG here, so that they need no extra installed."""

import math
import textwrap
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from tipoff.lab.grid.summary import Estimate, Pool, Summary, caption_of
from tipoff.lab.sim.plots import COLOURS
from tipoff.text import CONTROLS

WIDTH, PLOT_HEIGHT, LINE, BAR = 820, 300, 16, 15
LETTER = 6.6  # About the width of one, which is all that laying out labels needs.
LABEL_LETTERS = 40
INK, GRID = "#222", "#ddd"
DASHES = ("none", "7 4", "2 3", "9 3 2 3")
# An axis of numbers becomes the horizontal one if it has this many values.
FEWEST_POINTS = 3
MOST_LINES = 12

Scale = Callable[[float], float]


def chart(summary: Summary, measure: str, title: str) -> bytes:
    """Lines along a numeric axis if the grid has one, and otherwise bars."""
    pools = [(pool, estimate) for pool in summary.pools if (estimate := pool.estimate(measure))]
    picture = _Picture(title, f"{caption_of(measure)}, with 95% intervals over runs")
    colours = {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(summary.strategies)}
    for axis in summary.axes:
        values = {pool.rows[0].get(axis) for pool, _ in pools}
        lines: dict[tuple[str, str], list[tuple[Pool, Estimate]]] = {}
        for pool, estimate in pools:
            lines.setdefault((pool.strategy, _label(pool, axis)), []).append((pool, estimate))
        numeric = all(type(value) in (int, float) for value in values)
        if numeric and len(lines) <= MOST_LINES and min(map(len, lines.values())) >= FEWEST_POINTS:
            return picture.finish(_lines(picture, lines, axis, colours))
    return picture.finish(_bars(picture, pools, measure, colours))


class _Picture:
    def __init__(self, title: str, subtitle: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.add("rect", width="100%", height="100%", fill="white")
        heading = textwrap.wrap(title, 90)
        for at, line in enumerate(heading):
            self.text(line, 12, 22 + 19 * at, font_size=15, font_weight="bold")
        self.text(subtitle, 12, 22 + 19 * len(heading))
        self.top = 44 + 19 * len(heading)

    def add(self, tag: str, **attributes: object) -> Element:
        texts = {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, texts)

    def text(self, text: str, x: float, y: float, anchor: str = "start", **style: object) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, **style).text = CONTROLS.sub(" ", text)

    def line(
        self, x1: float, y1: float, x2: float, y2: float, stroke: str = INK, **style: object
    ) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)

    def legend(self, entries: Sequence[tuple[str, str, str | None]]) -> None:
        """Each is a name, a colour, and the dashes of a line or None for a bar."""
        left = 12.0
        for name, colour, dashes in entries:
            if left + (width := 44 + LETTER * len(name)) > WIDTH:
                left, self.top = 12, self.top + LINE
            style = {"stroke_width": 2 if dashes else 10, "stroke_dasharray": dashes or "none"}
            self.line(left, self.top - 4, left + 24, self.top - 4, colour, **style)
            self.text(name, left + 29, self.top)
            left += width
        self.top += LINE

    def finish(self, height: float) -> bytes:
        self._root.attrib |= {"viewBox": f"0 0 {WIDTH} {height:.0f}", "width": str(WIDTH)}
        self._root.attrib |= {"font-family": "sans-serif", "font-size": "12", "fill": INK}
        return bytes(tostring(self._root, "utf-8", xml_declaration=True)) + b"\n"


def _bars(
    picture: _Picture, pools: Sequence[tuple[Pool, Estimate]], measure: str, colours: dict[str, str]
) -> float:
    picture.legend([(name, colour, None) for name, colour in colours.items()])
    groups: dict[str, list[tuple[Pool, Estimate]]] = {}
    for pool, estimate in pools:
        groups.setdefault(_label(pool), []).append((pool, estimate))
    labels = {label: textwrap.wrap(label, LABEL_LETTERS) for label in groups}
    heights = {it: max(BAR * len(groups[it]), LINE * len(labels[it])) + 12 for it in groups}
    left = 20 + LETTER * max((len(it) for lines in labels.values() for it in lines), default=0)
    right = WIDTH - 16 - LETTER * max(len(pool.text(measure)) for pool, _ in pools)
    ticks, top = _ticks([estimate for _, estimate in pools]), float(picture.top)
    x, bottom = _scale(0, ticks[-1], left, right), top + sum(heights.values())
    for tick in ticks:
        picture.line(x(tick), top, x(tick), bottom, GRID)
        picture.text(f"{tick:,.12g}", x(tick), bottom + LINE, "middle")
    for label, group in groups.items():
        for at, line in enumerate(labels[label]):
            middle = top + heights[label] / 2 + LINE * (at - (len(labels[label]) - 1) / 2)
            picture.text(line, left - 8, middle + 4, "end")
        for at, (pool, (mean, span)) in enumerate(group):
            y = top + heights[label] / 2 + BAR * (at - (len(group) - 1) / 2)
            picture.line(left, y, x(mean), y, colours[pool.strategy], stroke_width=BAR - 2)
            for end in span or ():
                picture.line(x(mean), y, x(end), y)
                picture.line(x(end), y - 3, x(end), y + 3)
            picture.text(pool.text(measure), x(span[1] if span else mean) + 6, y + 4)
        top += heights[label]
    return bottom + 2 * LINE


def _lines(
    picture: _Picture,
    lines: dict[tuple[str, str], list[tuple[Pool, Estimate]]],
    axis: str,
    colours: dict[str, str],
) -> float:
    variants = dict.fromkeys(label for _, label in lines)
    dashes = {label: DASHES[at % len(DASHES)] for at, label in enumerate(variants)}
    picture.legend([(", ".join(filter(None, it)), colours[it[0]], dashes[it[1]]) for it in lines])
    points = [point for line in lines.values() for point in line]
    marks = {pool.rows[0][axis]: pool.labels[axis] for pool, _ in points}
    ticks, bottom = _ticks([estimate for _, estimate in points]), picture.top + PLOT_HEIGHT
    left = 24 + LETTER * len(f"{ticks[-1]:,.12g}")
    x = _scale(min(marks), max(marks), left + 20, WIDTH - 40)
    y = _scale(0, ticks[-1], bottom, picture.top)
    for tick in ticks:
        picture.line(left, y(tick), WIDTH - 20, y(tick), GRID)
        picture.text(f"{tick:,.12g}", left - 6, y(tick) + 4, "end")
    free = 0.0
    for value, text in sorted(marks.items()):
        if x(value) - LETTER * len(text) / 2 >= free:
            picture.text(text, x(value), bottom + LINE, "middle")
            free = x(value) + LETTER * (len(text) / 2 + 1)
    left_out = any(pool.satisfied < 1 - 1e-9 for pool, _ in points)
    hollow = ". At a hollow point, some searchers were left unsatisfied" * left_out
    picture.text(axis + hollow, (left + WIDTH) / 2, bottom + 2.2 * LINE, "middle")
    for (strategy, label), line in lines.items():
        colour, line = colours[strategy], sorted(line, key=lambda it: it[0].rows[0][axis])
        path = " ".join(f"{x(pool.rows[0][axis]):.1f},{y(it.mean):.1f}" for pool, it in line)
        style = {"stroke": colour, "stroke_width": 2}
        picture.add("polyline", points=path, fill="none", stroke_dasharray=dashes[label], **style)
        for pool, (mean, span) in line:
            across, fill = x(pool.rows[0][axis]), "white" if pool.satisfied < 1 - 1e-9 else colour
            for end in span or ():
                picture.line(across, y(mean), across, y(end), colour)
                picture.line(across - 3, y(end), across + 3, y(end), colour)
            picture.add("circle", cx=across, cy=y(mean), r=3.5, fill=fill, **style)
    return bottom + 3 * LINE


def _label(pool: Pool, without: str = "") -> str:
    """A name speaks for itself, and a number needs its axis."""
    shown = {axis: text for axis, text in pool.labels.items() if text and axis != without}
    return ", ".join(
        f"{axis} {text}" if text[0].isdigit() or text in ("true", "false") else text
        for axis, text in shown.items()
    )


def _ticks(estimates: Sequence[Estimate]) -> list[float]:
    """Round numbers from 0 to past the highest."""
    most = max(span[1] if span else mean for mean, span in estimates) or 1
    power = 10.0 ** math.floor(math.log10(most / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= 6)
    return [step * count for count in range(math.ceil(most / step) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * (value - low) / (high - low or 1)
