// This member's name, the others who show one, and their shelves.

import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { attempt, button, empty, loader, onTyping, warn } from "./feedback.js";
import { call } from "./peer.js";
import { ProductRow } from "./product.js";

const SCREENFUL = 30;
const VERBS = { loved: "loved it", liked: "liked it", "so-so": "found it so-so", disliked: "disliked it" };

function agreement({ ratings, in_common, agreed }) {
  if (ratings === null) return "Their ratings come when they are next online.";
  const rated = counted(ratings, "rating");
  return in_common
    ? `${rated}. You agree on ${whole(agreed)} of the ${whole(in_common)} that you both rated.`
    : `${rated}, and none in common with you yet.`;
}

function meter({ in_common, agreed }) {
  if (!in_common) return null;
  const part = html("span", { class: "good" });
  part.style.width = `${(100 * agreed) / in_common}%`;
  return html("div", { class: "track", "aria-hidden": "true" }, part);
}

/** A list that comes a screenful at a time, and is filtered by what is typed in `words`. */
function paged(list, words, fetch, nothing) {
  const page = (start) => fetch({ words: words.value, start, count: SCREENFUL });

  function rows({ items, matching }, start) {
    const end = start + items.length;
    const showMore = async () => {
      const next = rows(await page(end), end);
      more.replaceWith(...next);
      next[0]?.querySelector("button")?.focus();
    };
    const more = empty(button(`Show more of ${whole(matching - end)}`, showMore));
    return items.length && end < matching ? [...items, more] : items;
  }

  function show(found) {
    words.parentElement.hidden = !words.value && found.matching <= SCREENFUL / 3;
    fill(list, found.items.length ? rows(found, 0) : empty(words.value ? "No match." : nothing));
  }

  const load = loader(list, "Asking the swarm…", () => page(0), show);
  onTyping(words, load);
  return load;
}

function ownName() {
  const [form, input, save, remove] = ["own-name", "name", "name-save", "name-off"].map(byId);

  function show({ name, shares, warning, delivery }) {
    // A late answer must not wipe what is being typed.
    if (name !== input.defaultValue) input.value = input.defaultValue = name;
    remove.hidden = !name;
    refresh(save, name ? "Change" : "Show my name");
    refresh(byId("name-state"), name ? `Members see you as ${name}.` : "You show no name.");
    refresh(byId("name-shares"), shares);
    refresh(byId("name-warning"), warning);
    warn(delivery);
  }

  const choose = async (name) => show(await call("name.set", { name }));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(save, () => choose(input.value));
  });
  remove.addEventListener("click", () => attempt(remove, () => choose("").then(() => input.focus())));
  return async () => show(await call("name.get"));
}

export function membersView() {
  const [overview, browsing, title] = ["members-overview", "browsing", "shelf-title"].map(byId);
  const showOwn = ownName();
  let name;

  async function entries(page) {
    const { member, entries, matching } = await call("members.shelf", { name, ...page });
    refresh(byId("shelf-agreement"), agreement(member));
    const row = ({ product, opinion, note }) => {
      const notes = note ? [{ name: member.name, text: note }] : [];
      const why = `${member.name} ${VERBS[opinion]}`;
      const { node } = new ProductRow(product, { why, notes });
      node.classList.add(opinion);
      return node;
    };
    return { items: entries.map(row), matching };
  }

  const loadShelf = paged(byId("shelf"), byId("shelf-words"), entries, "No public rating yet.");

  function browse(member) {
    [name, byId("shelf-words").value] = [member.name, ""];
    [overview.hidden, browsing.hidden] = [true, false];
    refresh(title, `${name}’s shelf`);
    refresh(byId("shelf-agreement"), agreement(member));
    fill(byId("shelf"));
    title.focus();
    return loadShelf();
  }

  const person = (member) =>
    html(
      "li",
      { class: "lead person", "aria-label": member.name },
      html(
        "div",
        {},
        html("h3", { dir: "auto" }, member.name),
        html("p", { class: "soft small" }, agreement(member)),
        meter(member),
      ),
      button("Shelf", () => browse(member), { "aria-label": `${member.name}’s shelf` }),
    );

  async function people(page) {
    const { members, matching } = await call("members.list", page);
    return { items: members.map(person), matching };
  }

  const nobody = "No other member shows a name yet.";
  const loadPeople = paged(byId("members"), byId("member-words"), people, nobody);

  function showOverview() {
    [overview.hidden, browsing.hidden] = [false, true];
    return Promise.all([showOwn(), loadPeople()]);
  }

  const back = byId("shelf-back");
  back.addEventListener("click", () =>
    attempt(back, () => showOverview().then(() => byId("members-title").focus())),
  );
  // The address is the same on a shelf, so the menu's link would do nothing there.
  const link = document.querySelector('nav a[href="#members"]');
  link.addEventListener("click", () => link.ariaCurrent && back.click());
  return showOverview;
}
