import { pause } from "/shared/api.js";
import { byId } from "/shared/dom.js";
import { accountView } from "./account.js";
import { complain, ignoreDoubleClicks, reviewWarning, showView } from "./feedback.js";
import { historyView } from "./history.js";
import { importView } from "./import.js";
import { markedView } from "./marked.js";
import { membersView } from "./members.js";
import { narrowView } from "./narrow.js";
import { enter, hosted, isShut, lift } from "./peer.js";
import { searchView } from "./search.js";
import { followLink, isAway } from "./signin.js";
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
if (hosted) views.set("account", accountView());

async function route() {
  if (hosted && !(await followLink())) return;
  if (!hosted && location.hash.startsWith(CODE)) {
    const code = location.hash.slice(CODE.length);
    history.replaceState(null, "", "/");
    await enter(code);
  }
  if (byId("inside").hidden) {
    await showStatus();
    lift();
  }
  await showView(views);
}

addEventListener("hashchange", () => route().catch(complain));
// Another tab has been opened from a fresh link to this port.
addEventListener("storage", () => isShut() && route().catch(complain));
ignoreDoubleClicks();
route().catch(complain);

// Not once the gate is down: the port may by then belong to someone else.
for (;;) {
  await pause(STATUS_MS);
  if (!document.hidden && !isShut()) await showStatus().then(reviewWarning).catch(complain);
  else if (!document.hidden && isAway()) await route().catch(complain);
}
