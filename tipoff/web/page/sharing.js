// A shelf that waits to be shared: after joining again, or in a copy of a home that is outdated.

import { byId, fill, html } from "/shared/dom.js";
import { counted } from "/shared/words.js";
import { button, listing, tell, warn } from "./feedback.js";
import { gradePill } from "./grades.js";
import { call } from "./peer.js";

export const verdictListing = (entries) =>
  listing(
    "What members will see",
    entries.map(({ label, good }) =>
      html("li", { class: "lead" }, html("bdi", {}, label), gradePill({ good })),
    ),
  );

async function share() {
  const delivery = await call("share.apply").finally(() => (byId("unshared").hidden = true));
  tell("Your shelf is shared again.");
  warn(delivery);
}

async function preview() {
  const { shown, under_name, named, hidden, superseded, compared } = await call("share.preview");
  fill(
    byId("unshared"),
    html("p", {}, html("strong", {}, `Members will see ${counted(shown.length, "verdict")}`)),
    [
      under_name,
      named && "Your name comes off, as notes here may be old. You can choose it again under Members.",
      hidden.length > 0 && `Withdrawn in the later copy, so made private: ${counted(hidden.length, "rating")}.`,
      superseded && !compared && "No keeper has the later shelf, so check for ratings that you withdrew there.",
    ].map((text) => text && html("p", {}, text)),
    shown.length > 0 && verdictListing(shown),
    html("p", {}, button("Share", share, { class: "primary" })),
  );
}

export function offerToShare({ unapproved, superseded, membership }) {
  const panel = byId("unshared");
  const [shown, waiting] = [!panel.hidden, membership === "active" && (unapproved || superseded)];
  panel.hidden = !waiting;
  if (shown || !waiting) return;
  const why = superseded
    ? "A later copy of your log has changed your shelf, so this one shares nothing."
    : `You have joined again. Until you agree, members do not see your ${counted(unapproved, "earlier rating")}.`;
  fill(panel, html("p", {}, why), html("p", {}, button("See what would be shared", preview)));
}
