import { pause } from "/shared/api.js";
import { byId, refresh } from "/shared/dom.js";
import { drawChart } from "./chart.js";
import { Cluster } from "./cluster.js";
import { Controls } from "./controls.js";
import { isPartial, status } from "./format.js";
import { showGuests, showJoin } from "./join.js";
import { showFeed, showFigures, showTallies } from "./panels.js";
import { Picture } from "./picture.js";
import { Story } from "./story.js";

const POLL_MS = 500;

function showState(text, tone) {
  refresh(byId("state"), text);
  byId("state").className = `pill ${tone}`;
}

function show(setup, view) {
  const { result } = view;
  const tone = result.status === "searching" ? "good" : isPartial(result) ? "bad" : "";
  if (result.status === "starting") showState("Starting peers", "");
  else showState(`Run ${result.run + 1}: ${status(result)}`, tone);
  refresh(byId("failure"), result.failure);
  showFigures(setup, view);
  showFeed(view);
  showTallies(view);
  showGuests(view.guests);
  drawChart(view);
  picture.show(setup, view);
  controls.follow(view);
  story.follow(view);
}

function showTrouble(text) {
  refresh(byId("trouble"), text);
  document.querySelector("main").classList.toggle("stale", Boolean(text));
}

async function poll() {
  try {
    return await cluster.look();
  } catch (error) {
    showState("Reconnecting", "bad");
    showTrouble(
      `The cluster is not answering. This page carries on when it is back. ${error.message}`,
    );
    return null;
  }
}

const cluster = new Cluster();
const story = new Story(cluster);
const picture = new Picture(byId("picture"), byId("pointed"), POLL_MS, (user) => story.open(user));
const controls = new Controls(cluster);

for (let shown = null; ; await pause(POLL_MS)) {
  const latest = document.hidden ? null : await poll();
  if (!latest) continue;
  if (latest.setup !== shown) {
    shown = latest.setup;
    refresh(byId("about"), shown.about);
    showJoin(shown.join);
    controls.offer(shown);
  }
  showTrouble("");
  show(shown, latest.view);
}
