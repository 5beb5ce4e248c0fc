import { byId, html, refresh, svg } from "/shared/dom.js";
import { whole } from "/shared/words.js";
import { isPartial, percent, status, tenths } from "./format.js";

const MARGIN = { top: 20, right: 28, bottom: 40, left: 40 };
const RUN_COLOURS = 12;
const TICK_PIXELS = 34;
const LABEL_PIXELS = 16;

export function drawChart({ result, earlier, alone }) {
  const runs = [...earlier.map((run) => [run, `run-${run.run % RUN_COLOURS}`]), [result, "now"]];
  // The table comes first, because the plot gets the height that it leaves.
  refresh(
    byId("runs"),
    runs
      .toReversed()
      .map(([run, tone]) => runRow(run, tone)),
    alone.length > 0 &&
      row("alone", "Searching alone", "", percent(alone.at(-1)[1]), tenths(result.solo)),
    result.bound && row("bound", "The paper's bound", faced(result), "100%", tenths(result.bound)),
  );
  const chart = byId("chart");
  const { width, height } = chart.getBoundingClientRect();
  const most =
    1.1 * Math.max(5, result.solo, result.bound ?? 0, ...runs.map(([run]) => run.mean_probes));
  // A good strategy and searching alone can be fifty times apart, which only a log scale shows.
  const x = (probes) =>
    MARGIN.left + ((width - MARGIN.left - MARGIN.right) * Math.log1p(probes)) / Math.log1p(most);
  const y = (share) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - share);
  const line = (points) =>
    svg("path", { d: `M${points.map(([probes, share]) => [x(probes), y(share)]).join("L")}` });
  const label = (text, left, top, anchor) =>
    svg("text", { x: left, y: top, "text-anchor": anchor }, text);

  const labelled = [];
  const curve = ([run, tone]) => {
    const [cx, cy] = [x(run.mean_probes), y(run.satisfied)];
    // Runs that end close together have their numbers stacked, towards the middle of the plot.
    const step = run.satisfied > 0.5 ? LABEL_PIXELS : -LABEL_PIXELS;
    const near = (one, other) => Math.abs(one - other) < LABEL_PIXELS;
    let top = cy + 0.8 * step + 4;
    while (labelled.some(([left, other]) => near(left, cx) && near(other, top))) top += step;
    labelled.push([cx, top]);
    return svg(
      "g",
      { class: `curve ${tone} ${isPartial(run) ? "partial" : ""}` },
      line(stairs([...run.curve, [run.mean_probes, run.satisfied]])),
      svg("circle", { cx, cy, r: tone === "now" ? 5 : 3.5 }),
      label(String(run.run + 1), cx + 5, top, "start"),
    );
  };
  const midway = alone.find(([, share]) => share >= alone.at(-1)[1] / 2);

  refresh(
    chart,
    [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
      svg("line", { class: "grid", x1: x(0), x2: x(most), y1: y(share), y2: y(share) }),
      label(percent(share), x(0) - 6, y(share) + 4, "end"),
    ]),
    ticks(most, x).map((probes) => label(whole(probes), x(probes), y(0) + 17, "middle")),
    label("mean probes per searcher (log scale)", (x(0) + x(most)) / 2, height - 4, "middle"),
    midway &&
      svg(
        "g",
        { class: "alone" },
        line([[0, 0], ...alone]),
        label("alone", Math.min(width, x(midway[0]) + 40), y(midway[1]) + 14, "end"),
      ),
    result.bound &&
      svg(
        "g",
        { class: "bound" },
        line([
          [result.bound, 0],
          [result.bound, 1],
        ]),
        label("the paper's bound", x(result.bound) + 8, y(1) - 8, "end"),
      ),
    runs.filter(([run]) => !run.failure).map(curve),
  );
}

/** The share holds still between one searcher's success and the next. */
function stairs(points) {
  return [
    [0, 0],
    ...points.flatMap(([probes, share], at) => [
      [probes, points[at - 1]?.[1] ?? 0],
      [probes, share],
    ]),
  ];
}

function ticks(most, x) {
  const roomy = x(most) - x(most / 2) >= TICK_PIXELS;
  const shown = [0];
  for (let power = 1; power <= most; power *= 10) {
    for (const probes of [power, 2 * power, 5 * power]) {
      if (probes <= most && (probes === power || roomy)) shown.push(probes);
    }
  }
  return shown;
}

function faced(run) {
  return (
    Object.entries(run.faced)
      .map(([attack, count]) => `${whole(count)} ${attack}`)
      .join(", ") || "no liars"
  );
}

/** A run that failed has no figures, and one that stopped early has only a lower bound. */
function runRow(run, tone) {
  const usual = run.status === "finished" && !run.absent;
  const name = `${run.run + 1}. ${run.strategy}${usual ? "" : ` (${status(run)})`}`;
  const networks = run.networks.join(", then ");
  const conditions = faced(run) + (["", "perfect"].includes(networks) ? "" : `; ${networks}`);
  if (run.failure) return row(tone, name, conditions, "–", "–");
  const probes = `${isPartial(run) ? "≥ " : ""}${tenths(run.mean_probes)}`;
  return row(tone, name, conditions, percent(run.satisfied), probes);
}

function row(tone, name, conditions, satisfied, probes) {
  const cells = [[html("i", { class: "dash" }), name], conditions, satisfied, probes];
  return html(
    "tr",
    { class: tone },
    cells.map((cell) => html("td", {}, cell)),
  );
}
