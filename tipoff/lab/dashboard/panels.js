import { byId, html, refresh } from "/shared/dom.js";
import { figure, meter, rejections } from "/shared/figures.js";
import { counted, whole } from "/shared/words.js";
import { percent, size, tenths } from "./format.js";

const FEED_ROWS = 8;
const SOURCES = [
  ["nobody", "No adviser", ""],
  ["honest", "An honest tip", "good"],
  ["liar", "A liar's tip", "bad"],
  ["guest", "A guest's tip", "guest"],
];

export function showFigures({ want }, { result, honest, liars }) {
  const offline = honest.filter((peer) => !peer.online).length;
  const satisfied = whole(result.satisfied * result.searchers);
  const liarsShare = percent(liars.length / Math.max(1, liars.length + honest.length));
  const wanted = want === 1 ? "a good product" : `${want} good products`;
  refresh(
    byId("figures"),
    figure(
      "Satisfied",
      percent(result.satisfied),
      `${satisfied} of ${whole(result.searchers)} found ${wanted}`,
    ),
    figure(
      "Probes each",
      tenths(result.mean_probes),
      `searching alone takes ${tenths(result.solo)}`,
    ),
    figure(
      "Honest peers",
      whole(honest.length),
      offline ? `${whole(offline)} offline` : "all online",
    ),
    figure(
      "Liars",
      whole(liars.length),
      liars.length ? `${liarsShare} of test peers` : "inject some below",
    ),
    figure(
      "Asks per probe",
      tenths(result.asks_per_probe),
      `${whole(result.answers)} of ${whole(result.asks)} brought advice`,
    ),
    figure(
      "Time to satisfaction",
      result.mean_seconds === null ? "–" : `${tenths(result.mean_seconds)} s`,
      `${counted(result.messages, "message")}, ${size(result.bytes)}`,
    ),
  );
}

export function showFeed({ recent, honest }) {
  const users = new Map(honest.map((peer) => [peer.id, peer.user]));
  const whose = ({ source, adviser, why }) =>
    ({
      nobody: why || "no adviser",
      honest: `tip from peer ${users.get(adviser) ?? adviser}`,
      liar: "tip from a liar",
      guest: "tip from a guest",
    })[source];
  const row = (probe) =>
    html(
      "li",
      { class: probe.good && "hit" },
      html(
        "span",
        { class: "mark soft", role: "img", "aria-label": probe.good ? "good" : "bad" },
        probe.good ? "✓" : "×",
      ),
      html("span", { class: "soft" }, `peer ${probe.user}`),
      html("bdi", { title: probe.title }, probe.title),
      html("span", { class: `soft ${probe.source}`, title: probe.why }, whose(probe)),
    );
  const rows = recent.slice(-FEED_ROWS).reverse().map(row);
  refresh(
    byId("feed"),
    rows.length
      ? rows
      : html(
          "li",
          { class: "empty" },
          "A probe is one peer trying one product. None has been reported yet.",
        ),
  );
}

export function showTallies({ tried, found, result }) {
  const probes = Math.max(
    1,
    Object.values(tried).reduce((sum, count) => sum + count, 0),
  );
  const sources = SOURCES.filter(([source]) => source !== "guest" || tried.guest).map(
    ([source, label, tone]) => {
      const count = tried[source] ?? 0;
      return meter(
        label,
        `${whole(found[source] ?? 0)} good of ${whole(count)}`,
        count / probes,
        tone,
      );
    },
  );
  const note = html(
    "li",
    { class: "soft small note" },
    `Each bar is a share of this run's ${counted(result.probes, "probe")}.`,
  );
  refresh(byId("sources"), sources, note);
  refresh(
    byId("rejected"),
    rejections(
      result.rejected,
      "None in this run. A lie is a valid message; try forge or garbage.",
    ),
  );
}
