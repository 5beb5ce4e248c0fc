import { byId, html, refresh } from "/shared/dom.js";
import { figure, rejections } from "/shared/figures.js";
import { counted, whole } from "/shared/words.js";
import { attempt } from "./feedback.js";
import { call } from "./peer.js";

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

export async function showStatus(fresh = false) {
  const now = await call("swarm.status", { refresh: fresh });
  const problem = !now.tracker_reachable ? "Tracker away" : !now.reachable && "Not reachable";
  refresh(
    byId("presence"),
    problem || `${whole(now.online)} of ${counted(now.members, "member")} online`,
  );
  byId("presence").className = `pill ${problem ? "bad" : "good"}`;
  refresh(
    byId("swarm-figures"),
    figure("Members online", whole(now.online), `of ${whole(now.members)}`),
    figure("Products", whole(now.products), `you have rated ${whole(now.ratings)}`),
    figure("Asks answered", whole(now.answers), `of ${whole(now.asks)} that you made`),
    figure("Answers given", whole(now.answered), "since your peer started"),
  );
  refresh(
    byId("checks"),
    check("Tracker", !now.tracker_problem, now.tracker_problem ?? `Reachable at ${now.tracker}.`),
    check("Your peer", now.reachable, `${ROUTES[now.route]} ${now.route_detail}.`),
    now.keepers || now.keeper
      ? check(
          "Keepers",
          true,
          now.keeper
            ? "Your peer is one."
            : `${whole(now.keepers)} online, to pass on your shelf while you are away.`,
        )
      : check("Keepers", null, "None is online, so your tips count only while your peer runs."),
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
