// Choosing for a group. The list is for all to see, so it shows none of this member's own grades.

import { byId, fill, html, refresh } from "/shared/dom.js";
import { button, complain, empty, loader, onTyping } from "./feedback.js";
import { call } from "./peer.js";
import { heading, quotes } from "./product.js";
import { Filters } from "./suggestions.js";

const COUNT = 10;
const CHOSEN = "together";

const joined = (names) => new Intl.ListFormat("en-GB").format(names);

const pick = ({ product, why, notes }) =>
  html(
    "li",
    { class: "pick", "aria-label": product.label },
    heading(product),
    html("p", { class: "why" }, why),
    quotes(notes),
  );

export function togetherView() {
  const [people, picks, words] = ["group", "picks", "group-words"].map(byId);
  const filters = new Filters(byId("together-filters"));
  const chosen = new Set(JSON.parse(sessionStorage.getItem(CHOSEN) ?? "[]"));

  function showPicks(found) {
    refresh(byId("group-summary"), found && `For ${joined(["you", ...found.names])}.`);
    const nothing = found
      ? empty("Nothing fits that is new to all of you. Picks come from members outside the group, so leave someone out or invite more friends.")
      : empty("Choose who is with you.");
    fill(picks, found?.picks.length ? found.picks.map(pick) : nothing);
  }

  const ask = () =>
    chosen.size ? call("together", { names: [...chosen], count: COUNT, ...filters.asked }) : null;
  const loadPicks = loader(picks, "Asking the swarm…", ask, showPicks);

  function person(name) {
    const toggle = ({ currentTarget }) => {
      if (!chosen.delete(name)) chosen.add(name);
      currentTarget.ariaPressed = chosen.has(name);
      sessionStorage.setItem(CHOSEN, JSON.stringify([...chosen]));
      refresh(byId("group-summary"));
      loadPicks();
    };
    const pressed = String(chosen.has(name));
    return html("li", {}, html("button", { "aria-pressed": pressed, onclick: toggle }, name));
  }

  function showPeople({ members, matching }) {
    const names = members.map((it) => it.name);
    const whole = !words.value && matching === names.length;
    if (whole) for (const name of chosen) if (!names.includes(name)) chosen.delete(name);
    words.parentElement.hidden = whole && document.activeElement !== words;
    const shown = [...new Set([...names, ...chosen])];
    fill(
      people,
      shown.length
        ? shown.map(person)
        : empty(
            words.value ? "No name matches. " : "No other member shows a name yet. ",
            "Each chooses one under ",
            html("a", { href: "#members" }, "Members"),
            ".",
          ),
    );
  }

  const listed = () => call("members.list", { words: words.value, compare: false });
  const loadPeople = loader(people, "Asking the tracker…", listed, showPeople);
  const reload = () => Promise.all([filters.show(), loadPeople().then(loadPicks)]);
  onTyping(words, loadPeople);
  filters.node.addEventListener("change", loadPicks);
  byId("together-lead").append(button("Refresh", reload));
  return () => reload().catch(complain);
}
