import { byId, html, refresh } from "/shared/dom.js";
import { figure, rejections } from "/shared/figures.js";
import { counted, whole } from "/shared/words.js";
import { attempt } from "./feedback.js";
import { call, hosted } from "./peer.js";
import { offerToShare } from "./sharing.js";

const ROUTES = {
  direct: "Members reach it at",
  relay: "Members reach it through the tracker's relay, because",
  none: "Members cannot reach it:",
};

function check(name, well, text) {
  const tone = well === null ? "" : well ? "good" : "bad";
  return [
    html(
      "dt",
      {},
      html("span", { class: `pill ${tone}` }, `${well === null ? "" : well ? "✓ " : "! "}${name}`),
    ),
    html("dd", {}, text),
  ];
}

let status;

export const latestStatus = () => status;

function problemOf({ membership, tracker_reachable, reachable }) {
  if (membership !== "active") return "No longer a member";
  return !tracker_reachable ? "Tracker away" : !reachable && "Not reachable";
}

function keepersCheck({ keeper, keepers, tracker_problem }) {
  if (keeper) return check("Keepers", true, "Your peer is one.");
  if (tracker_problem) return check("Keepers", null, "Only the tracker knows if one is online.");
  return keepers
    ? check("Keepers", true, `${whole(keepers)} online, to pass on your shelf while you are away.`)
    : check("Keepers", null, "None is online. Other members pass on your shelf while they are.");
}

export async function showStatus(fresh = false) {
  const now = (status = await call("swarm.status", { refresh: fresh }));
  const problem = problemOf(now);
  offerToShare(now);
  refresh(
    byId("presence"),
    problem || `${whole(now.online)} of ${counted(now.members, "member")} online`,
  );
  byId("presence").className = `pill ${problem ? "bad" : "good"}`;
  refresh(
    byId("swarm-figures"),
    now.tracker_problem
      ? figure("Members online", "?", "only the tracker knows")
      : figure("Members online", whole(now.online), `of ${whole(now.members)}`),
    figure("Products", whole(now.products), `you have rated ${whole(now.ratings)}`),
    figure("Asks answered", whole(now.answers), `of ${whole(now.asks)} that you made`),
    figure("Answers given", whole(now.answered), "since your peer started"),
  );
  const where = hosted ? "on the host" : `at ${now.tracker}`;
  const route =
    hosted && now.reachable
      ? "The host runs it while this page is open."
      : `${ROUTES[now.route]} ${now.route_detail}.`;
  refresh(
    byId("checks"),
    check("Tracker", !now.tracker_problem, now.tracker_problem ?? `Reachable ${where}.`),
    check("Your peer", now.reachable, route),
    keepersCheck(now),
    check(
      "Identity",
      null,
      `Member ${now.member} of swarm ${now.swarm}, using the strategy ${now.strategy}.`,
    ),
  );
  refresh(byId("rejected"), rejections(now.rejected, "None since your peer started."));
}

export function swarmView() {
  byId("check").addEventListener("click", (event) => attempt(event.target, () => showStatus(true)));
  return showStatus;
}
