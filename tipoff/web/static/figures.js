import { html } from "./dom.js";
import { whole } from "./words.js";

const CAUSES = {
  malformed: "Malformed",
  oversized: "Too large",
  version: "Another protocol version",
  bad_seal: "Broken seal",
  bad_signature: "Bad signature",
  wrong_identity: "False identity",
  replayed: "Replayed",
  stale: "Out of date",
  outside_catalogue: "Not in the catalogue",
  not_a_member: "Not a member",
  revoked: "Revoked member",
  flood: "Too many at once",
  unknown_link: "Unknown link",
  timeout: "No answer in time",
};

export function figure(label, value, note) {
  const small = html("span", { class: "soft small" }, note);
  return html("div", {}, html("dt", {}, label), html("dd", {}, html("b", {}, value), small));
}

/** A labelled bar, filled to `share` of its length. */
export function meter(label, amount, share, tone) {
  const bar = html("span", { class: tone });
  bar.style.width = `${(100 * share).toFixed(1)}%`;
  return html(
    "li",
    { class: "meter" },
    html("span", {}, label),
    html("span", { class: "soft" }, amount),
    html("span", { class: "track" }, bar),
  );
}

/** A bar for each cause, largest first. */
export function rejections(counts, ifNone) {
  const causes = Object.entries(counts).sort((one, other) => other[1] - one[1]);
  if (!causes.length) return html("li", { class: "soft small" }, ifNone);
  return causes.map(([cause, count]) =>
    meter(CAUSES[cause] ?? cause, whole(count), count / causes[0][1], "bad"),
  );
}
