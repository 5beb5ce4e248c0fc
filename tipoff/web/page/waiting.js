import { byId, fill, html } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { attempt, button, keyHint, listing, tell, warn } from "./feedback.js";
import { gradePill } from "./grades.js";
import { call } from "./peer.js";
import { rowName } from "./product.js";

const SHOWN = 50;

// The keys of the rows that have been put off, until the page is next loaded.
const later = new Set();

async function propose() {
  const sent = await call("products.propose_unmatched");
  const kept = Object.entries({
    private: sent.withheld,
    "already in the catalogue": sent.ambiguous,
    untitled: sent.untitled,
    episodes: sent.episodes,
    "over the owner's limit": sent.deferred,
  });
  const reasons = kept.filter(([, count]) => count).map(([why, count]) => `${whole(count)} ${why}`);
  const done = `${sent.added ? "Added" : "Proposed"} ${counted(sent.proposed, "title")}.`;
  tell(reasons.length ? `${done} Left out: ${reasons.join(", ")}.` : done);
  await showWaiting();
}

async function discard(total) {
  if (!confirm(`Discard ${counted(total, "unmatched rating")}?`)) return;
  await call("unmatched.forget");
  await showWaiting();
  byId("file").focus();
}

/** One row at a time, with its candidates. */
function showDoubt(doubts, mayAdd) {
  const panel = byId("doubts");
  panel.hidden = !doubts.length;
  if (panel.hidden) return;
  const [{ key, row, candidates }] = doubts;
  const settle = async (product) => warn(await call("unmatched.settle", { key, product }));

  function choice(label, shortcut, task, tone) {
    const choose = async () => {
      await task();
      later.add(key);
      await showWaiting();
      panel.focus({ preventScroll: true });
    };
    const onclick = () => attempt(panel, choose);
    const attributes = { class: tone, "aria-keyshortcuts": shortcut, onclick };
    return html("button", attributes, html("bdi", {}, label), keyHint(shortcut));
  }

  const other = row.rating.private ? "Keep it waiting" : mayAdd ? "Add it" : "Propose it";
  fill(
    panel,
    html("p", { class: "soft small" }, "Which one did you mean?"),
    html("div", { class: "lead" }, html("h3", { dir: "auto" }, rowName(row)), gradePill(row.rating)),
    candidates.map(({ id, title, label, details }, at) =>
      choice([label, details].filter(Boolean).join(" · "), `${at + 1}`, () => settle({ id, title })),
    ),
    html(
      "div",
      { class: "row" },
      choice(`Not here? ${other}`, "A", () => settle(null)),
      choice("Later", "L", () => {}, "quiet"),
    ),
  );
}

export function unmatchedListing(rows, total) {
  const rest = total - rows.length;
  return listing("Unmatched ratings", [
    ...rows.map((row) => html("li", { dir: "auto" }, rowName(row))),
    rest > 0 && html("li", { class: "soft" }, `and ${whole(rest)} more`),
  ]);
}

/** Imported ratings whose products the catalogue does not have yet. */
export async function showWaiting() {
  const asked = { count: SHOWN, doubts: later.size + 1 };
  const { rows, total, doubts, may_add } = await call("unmatched.list", asked);
  showDoubt(
    doubts.filter(({ key }) => !later.has(key)),
    may_add,
  );
  const effect = may_add
    ? "If you add them, every member sees the titles."
    : "If you propose them, the swarm's owner sees the titles and no grades.";
  byId("waiting").hidden = !total;
  fill(
    byId("waiting"),
    html("h3", {}, `${counted(total, "rating")} waiting for the catalogue`),
    html("p", { class: "soft small" }, `${effect} Private ones are left out.`),
    unmatchedListing(rows, total),
    html(
      "div",
      { class: "row" },
      button(may_add ? "Add to the catalogue" : "Propose to the owner", propose),
      button("Discard", () => discard(total), { class: "quiet" }),
    ),
  );
}
