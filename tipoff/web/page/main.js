import { pause } from "/shared/api.js";
import { byId } from "/shared/dom.js";
import { clearFailure, complain, reviewWarning } from "./feedback.js";
import { historyView } from "./history.js";
import { importView } from "./import.js";
import { markedView } from "./marked.js";
import { membersView } from "./members.js";
import { narrowView } from "./narrow.js";
import { enter, isShut, lift } from "./peer.js";
import { searchView } from "./search.js";
import { suggestionsView } from "./suggestions.js";
import { showStatus, swarmView } from "./swarm.js";
import { togetherView } from "./together.js";

const STATUS_MS = 5000;
const CODE = "#code=";

// Each view wires its controls once, and returns what to do whenever it comes on show.
const views = new Map([
  ["suggestions", suggestionsView()],
  ["together", togetherView()],
  ["members", membersView()],
  ["search", searchView()],
  ["narrow", narrowView()],
  ["wanted", markedView()],
  ["history", historyView()],
  ["import", importView()],
  ["swarm", swarmView()],
]);

async function route() {
  if (location.hash.startsWith(CODE)) {
    const code = location.hash.slice(CODE.length);
    history.replaceState(null, "", "/");
    await enter(code);
  }
  if (byId("inside").hidden) {
    await showStatus();
    lift();
  }
  clearFailure();
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "suggestions";
  for (const link of document.querySelectorAll("nav a")) {
    const current = link.hash === `#${name}`;
    link.ariaCurrent = current ? "page" : null;
    byId(`${link.hash.slice(1)}-view`).hidden = !current;
    if (current) document.title = `${link.textContent} · Tipoff`;
  }
  await views.get(name)();
}

addEventListener("hashchange", () => route().catch(complain));
// Another tab has been opened from a fresh link to this port.
addEventListener("storage", () => isShut() && route().catch(complain));
// The second click of a double click would land on whatever the first has put in its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
route().catch(complain);

// Not once the gate is down: the port may by then belong to someone else.
for (;;) {
  await pause(STATUS_MS);
  if (!document.hidden && !isShut()) await showStatus().then(reviewWarning).catch(complain);
}
