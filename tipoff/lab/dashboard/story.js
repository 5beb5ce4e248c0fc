import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { tenths } from "./format.js";

const MOST_STEPS = 200;

/** One honest peer's story in the present run. It is fetched again whenever that peer probes. */
export class Story {
  #cluster;
  #menu = byId("story-peer");
  #view = null;
  #shown = null;

  constructor(cluster) {
    this.#cluster = cluster;
    this.#menu.addEventListener("change", () => this.#load());
  }

  open(user) {
    this.#menu.value = user;
    this.#load();
    byId("story").scrollIntoView({ block: "nearest" });
  }

  follow(view) {
    this.#view = view;
    const users = ["", ...view.honest.map((peer) => String(peer.user))];
    if (users.join() !== [...this.#menu.options].map((option) => option.value).join()) {
      const chosen = this.#menu.value;
      fill(
        this.#menu,
        users.map((user) => new Option(user ? `peer ${user}` : "nobody", user)),
      );
      this.#menu.value = users.includes(chosen) ? chosen : "";
    }
    this.#load();
  }

  async #load() {
    const peer = this.#view?.honest.find(({ user }) => String(user) === this.#menu.value);
    const wanted = peer ? `${this.#view.result.run} ${peer.user} ${peer.probes}` : "";
    if (wanted === this.#shown) return;
    this.#shown = wanted;
    let told;
    if (!peer) told = note("Click an honest peer in the picture, or pick one here.");
    else if (!peer.searcher) told = note(`Peer ${peer.user} only answers in this run.`);
    else told = await this.#cluster.call("story", { user: peer.user }).then(tell, failed);
    if (wanted === this.#shown) refresh(byId("story-told"), told);
  }
}

const note = (text) => html("p", { class: "soft small" }, text);
const failed = (error) => note(error.message);

function tell({ summary, advisers, steps }) {
  const believed = advisers.map(({ name, role, answers, probes, good }) =>
    row(role, name, whole(answers), whole(probes), whole(good)),
  );
  const probes = steps
    .slice(-MOST_STEPS)
    .map((step) =>
      row(
        step.role,
        `${tenths(step.time)} s`,
        `${step.answered} of ${step.asked}`,
        html("bdi", { class: step.good && "hit" }, `${step.good ? "✓" : "×"} ${step.title}`),
        step.adviser ?? "none",
        html("bdi", {}, step.why),
      ),
    );
  return [
    html("p", {}, summary.join(" ")),
    believed.length > 0 && table("Advisers", ["Adviser", "Answers", "Followed", "Good"], believed),
    table("Probes", ["Time", "Answered", "Probe", "Adviser", "Why"], probes),
    steps.length > MOST_STEPS &&
      note(`These are the last ${MOST_STEPS} of ${counted(steps.length, "probe")}.`),
  ];
}

const cells = (tag, contents) => contents.map((cell) => html(tag, {}, cell));
const row = (role, ...contents) => html("tr", { class: role }, cells("td", contents));

function table(label, header, rows) {
  const head = html("thead", {}, html("tr", {}, cells("th", header)));
  return html(
    "div",
    { class: "runs", tabindex: 0, role: "group", "aria-label": label },
    html("table", { class: "small" }, head, html("tbody", {}, rows)),
  );
}
