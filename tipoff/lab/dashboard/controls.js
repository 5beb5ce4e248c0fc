import { byId, fill, html, refresh, whileBusy } from "/shared/dom.js";
import { counted } from "/shared/words.js";

const DOWNLOAD_MS = 60_000;

const options = (choices) =>
  choices.map(({ name, about }) => html("option", { value: name, title: about }, name));

function describe(select) {
  refresh(byId(`${select.id}-about`), select.selectedOptions[0]?.title);
}

async function report(button, doing, task, outcome = byId("outcome")) {
  await whileBusy(button, async () => {
    outcome.classList.remove("failed");
    refresh(outcome, doing);
    try {
      refresh(outcome, await task());
    } catch (error) {
      outcome.classList.add("failed");
      refresh(outcome, error.message);
    }
  });
}

export class Controls {
  #attack = byId("attack");
  #strategy = byId("strategy");
  #running = null;
  #conditions = {};
  #runs = byId("download-run");

  constructor(cluster) {
    for (const select of [this.#attack, this.#strategy]) {
      select.addEventListener("change", () => describe(select));
    }
    byId("lying").addEventListener("submit", (event) => {
      event.preventDefault();
      const asked = { attack: this.#attack.value, count: byId("count").valueAsNumber };
      const liars = counted(asked.count, `${asked.attack} liar`);
      report(event.submitter, `Starting ${liars}…`, async () => {
        await cluster.call("inject", asked);
        return `Added ${liars}. Run the search again to see what that costs.`;
      });
    });
    byId("clear").addEventListener("click", (event) => {
      report(event.target, "Removing liars…", async () => {
        return `Removed ${counted((await cluster.call("clear")).removed, "liar")}.`;
      });
    });
    byId("searching").addEventListener("submit", (event) => {
      event.preventDefault();
      const strategy = this.#strategy.value;
      report(event.submitter, "Putting every log back…", async () => {
        const { run } = await cluster.call("again", { strategy });
        return `Started run ${run + 1} with ${strategy}.`;
      });
    });
    const setNetwork = (button, conditions) => {
      const apply = async () => `Now: ${(await cluster.call("network", conditions)).network}.`;
      report(button, "Applying…", apply, byId("network-outcome"));
    };
    const fields = [...byId("conditions").querySelectorAll("input")];
    const typed = ({ name, value }) => value.trim() || (name === "partition_share" ? "0.5" : "0");
    byId("conditions").addEventListener("submit", (event) => {
      event.preventDefault();
      // A partition or an outage starts when it is sent, so only what has been edited is.
      const edited = fields.filter((field) => typed(field) !== this.#conditions[field.name]);
      const sent = edited.length ? edited : fields;
      setNetwork(event.submitter, Object.fromEntries(sent.map((it) => [it.name, typed(it)])));
    });
    byId("perfect").addEventListener("click", (event) => {
      for (const field of fields) field.value = "";
      setNetwork(event.target, Object.fromEntries(fields.map((it) => [it.name, typed(it)])));
    });
    byId("downloading").addEventListener("submit", (event) => {
      event.preventDefault();
      const run = Number(this.#runs.value);
      report(event.submitter, `Fetching run ${run + 1}…`, async () => {
        const href = URL.createObjectURL(await cluster.trace(run));
        html("a", { href, download: `tipoff-run-${run + 1}.jsonl` }).click();
        setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
        return `Downloaded run ${run + 1}. tipoff explain and tipoff verify read it.`;
      });
    });
  }

  offer(setup) {
    const chosen = this.#attack.value || "scatter";
    fill(
      this.#attack,
      html("optgroup", { label: "Lies" }, options(setup.lies)),
      html("optgroup", { label: "Protocol abuse" }, options(setup.abuses)),
    );
    this.#attack.value = chosen;
    describe(this.#attack);
    fill(this.#strategy, options(setup.strategies));
    this.#running = null;
  }

  /** Each control follows a change made elsewhere, and otherwise keeps what was put in it here. */
  follow(view) {
    this.#followStrategy(view.result.strategy);
    for (const [name, text] of Object.entries(view.network)) {
      if (text !== this.#conditions[name])
        byId("conditions").elements[name].value = text === "0" ? "" : text;
    }
    this.#conditions = view.network;
    refresh(byId("happening"), view.happening.length > 0 && `At present: ${view.happening.join(", ")}.`);
    const ended = [...view.earlier, view.result]
      .filter(({ status, probes }) => view.traced && probes && status !== "searching")
      .map(({ run }) => run)
      .reverse();
    if (ended.join() !== [...this.#runs.options].map((option) => option.value).join())
      fill(this.#runs, ended.map((run) => new Option(`run ${run + 1}`, run)));
    byId("downloading").hidden = !ended.length;
  }

  #followStrategy(strategy) {
    if (strategy === this.#running) return;
    this.#running = strategy;
    this.#strategy.value = strategy;
    if (this.#strategy.selectedIndex < 0)
      this.#strategy.add(new Option(strategy, strategy, false, true));
    describe(this.#strategy);
  }
}
