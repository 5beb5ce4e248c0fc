import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted } from "/shared/words.js";
import { attempt, empty, loader, onTyping, tell, warn } from "./feedback.js";
import { call, HERE } from "./peer.js";
import { ProductRow, rowName } from "./product.js";
import { latestStatus } from "./swarm.js";

const COUNT = 25;
const DATED = /^(.+?),? \(?((?:18|19|20)\d\d)\)?$/;

const hasResults = () => Boolean(byId("results").querySelector(".product"));

const OUTCOMES = {
  added: (name) => `Added ${name}.`,
  known: (name) => `The catalogue already has ${name}.`,
  proposed: (name) => `Proposed ${name}. It joins the catalogue if the swarm's owner approves.`,
  waiting: (name) => `Kept ${HERE} until the catalogue has ${name}.`,
};

/** The form for a product that the catalogue lacks. `showProduct` is given the one that it gains. */
function additionForm(query, showProduct) {
  const [form, opener] = [byId("addition"), byId("missing")];
  const { name, year, author, verdict, secret } = form.elements;
  const stars = Array.from({ length: 10 }, (_, at) => 5 - at / 2);
  verdict.append(...stars.map((value) => html("option", { value }, `${value} of 5 stars`)));

  function open(shown) {
    form.hidden = !shown;
    opener.ariaExpanded = shown;
  }

  function explain() {
    const graded = verdict.value && verdict.value !== "wanted";
    secret.disabled = !graded;
    year.required = !author.value.trim();
    const shared = latestStatus().may_add
      ? "It joins the catalogue at once, where every member can find it."
      : "The swarm's owner is asked to add it. Your verdict waits, and counts once it is there.";
    const kept = verdict.value === "wanted" || (graded && secret.checked);
    refresh(byId("addition-effect"), kept ? `This stays ${HERE}, and adds nothing.` : shared);
  }

  async function add(asked) {
    const { outcome, row, product, change, problem } = await call("products.add", asked);
    open(false);
    opener.focus();
    tell([OUTCOMES[outcome](product?.label ?? rowName(row)), problem].filter(Boolean).join(" "));
    warn(change?.delivery);
    if (product) showProduct(product);
  }

  opener.addEventListener("click", () => {
    open(form.hidden);
    if (form.hidden) return;
    const typed = query.value.trim();
    const dated = DATED.exec(typed);
    const hasYear = dated && dated[2] <= new Date().getFullYear() + 2;
    form.reset();
    [name.value, year.value] = hasYear ? dated.slice(1) : [typed, ""];
    explain();
    (typed ? year : name).focus();
  });
  form.addEventListener("input", explain);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const wanted = verdict.value === "wanted";
    const asked = {
      title: name.value,
      year: year.valueAsNumber || null,
      author: author.value,
      // The results that it resembles are on show, so the person has seen that it is none of them.
      distinct: name.value.trim() === query.value.trim() && hasResults(),
      grade: (!wanted && verdict.value) || null,
      private: (secret.checked && !secret.disabled) || null,
      mark: wanted ? "wanted" : null,
    };
    attempt(form, () => add(asked));
  });
}

export function searchView() {
  const [input, list] = [byId("query"), byId("results")];
  // An empty query is sent too: the peer builds its index while the person is still typing.
  const find = async (query) => [query, await call("products.search", { query, count: COUNT })];

  function show([query, found]) {
    refresh(byId("search-count"), query && counted(found.length, "result"));
    const hint = "Rate what you already know, and your suggestions improve at once.";
    fill(
      list,
      found.map((product) => new ProductRow(product).node),
      !found.length && empty(query ? `Nothing matches “${query}”.` : hint),
      found.length === COUNT && empty(`These are the first ${COUNT}. Add a word to narrow them.`),
    );
  }

  const load = loader(list, "Opening the catalogue…", () => find(input.value.trim()), show);
  onTyping(input, load);
  additionForm(input, (product) => fill(list, new ProductRow(product).node));
  return () => {
    input.focus();
    return load();
  };
}
