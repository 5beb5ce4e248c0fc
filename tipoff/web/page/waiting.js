import { byId, fill, html } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { button, listing, tell } from "./feedback.js";
import { call } from "./peer.js";

const SHOWN = 50;

async function propose() {
  const { proposed, withheld, ambiguous, untitled, deferred } = await call(
    "products.propose_unmatched",
  );
  const kept = Object.entries({
    private: withheld,
    "already in the catalogue": ambiguous,
    untitled,
    "over the owner's limit": deferred,
  });
  const reasons = kept.filter(([, count]) => count).map(([why, count]) => `${whole(count)} ${why}`);
  tell(
    `Proposed ${counted(proposed, "title")}.${reasons.length ? ` Left out: ${reasons.join(", ")}.` : ""}`,
  );
}

async function discard(total) {
  if (!confirm(`Discard ${counted(total, "unmatched rating")}?`)) return;
  await call("unmatched.forget");
  await showWaiting();
  byId("file").focus();
}

/** Imported ratings whose products the catalogue does not have yet. */
export async function showWaiting() {
  const { rows, total } = await call("unmatched.list", { count: SHOWN });
  const name = (row) =>
    [row.title || row.id || row.imdb || row.isbn || row.goodreads, row.author, row.year]
      .filter(Boolean)
      .join(" · ");
  const rest =
    total > rows.length && html("li", { class: "soft" }, `and ${whole(total - rows.length)} more`);
  byId("waiting").hidden = !total;
  fill(
    byId("waiting"),
    html("h3", {}, `${counted(total, "rating")} waiting for the catalogue`),
    html(
      "p",
      { class: "soft small" },
      "If you propose them, the swarm's owner sees the titles and no grades. Private ones are left out.",
    ),
    listing("Unmatched ratings", [
      ...rows.map((row) => html("li", { dir: "auto" }, name(row))),
      rest,
    ]),
    html(
      "div",
      { class: "row" },
      button("Propose to the owner", propose),
      button("Discard", () => discard(total), { class: "quiet" }),
    ),
  );
}
