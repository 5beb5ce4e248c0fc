import { byId, fill, html } from "/shared/dom.js";
import { attempt, empty, loader } from "./feedback.js";
import { call } from "./peer.js";
import { ProductRow } from "./product.js";
import { latestStatus } from "./swarm.js";

const COUNT = 10;

function nothingYet(filtered) {
  if (filtered) return empty("No member has a tip that fits these filters.");
  const { members, online, keepers, tracker_problem } = latestStatus();
  const alone = members === 1 && !tracker_problem;
  return empty(
    alone ? "You are the first member, so start the others off. " : "No member has a tip for you yet. ",
    html("a", { href: "#import" }, "Import your history"),
    " or ",
    html("a", { href: "#search" }, "rate something you know"),
    alone && ". Tips come once friends have joined",
    !keepers && online < members && ". With no keeper, members who are offline may be missed",
    ".",
  );
}

/** A filter with nothing to choose between is not shown. */
function offer(select, values, name = String) {
  const chosen = select.value;
  const options = values.map((value) => html("option", { value }, name(value)));
  fill(select, html("option", { value: "" }, "Any"), options);
  select.value = values.map(String).includes(chosen) ? chosen : "";
  select.parentElement.hidden = values.length < 2;
}

/** A fieldset with selects for the kind, the genre and the decade. */
export class Filters {
  #selects;

  constructor(node) {
    this.node = node;
    this.#selects = [...node.querySelectorAll("select")];
  }

  get asked() {
    const [kind, genre, decade] = this.#selects.map((it) => it.value);
    return { kind, genre, decade: decade ? Number(decade) : null };
  }

  async show() {
    const [kind, genre, decade] = this.#selects;
    const { kinds, genres, decades } = await call("ratings.filters");
    offer(kind, kinds, (it) => it[0].toUpperCase() + it.slice(1));
    offer(genre, genres);
    offer(decade, decades, (it) => `${it}s`);
    this.node.hidden = this.#selects.every((it) => it.parentElement.hidden);
  }
}

export function suggestionsView() {
  const [list, filters] = [byId("suggestions"), new Filters(byId("suggestion-filters"))];

  function show(found) {
    const rows = found.map(
      ({ product, why, notes }) => new ProductRow(product, { why, notes, skippable: true }).node,
    );
    fill(list, rows.length ? rows : nothingYet(Object.values(filters.asked).some(Boolean)));
  }

  const ask = () => call("ratings.suggest", { count: COUNT, ...filters.asked });
  const load = loader(list, "Asking the swarm…", ask, show);
  const reload = () => Promise.all([filters.show(), load()]);
  filters.node.addEventListener("change", load);
  byId("suggest").addEventListener("click", (event) => attempt(event.target, reload));
  return reload;
}
