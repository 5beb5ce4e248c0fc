import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { attempt, complain, empty, loader, onTyping, save, tell } from "./feedback.js";
import { call } from "./peer.js";
import { ProductRow } from "./product.js";

const SCREENFUL = 30;

const NOTES = {
  shelf: "Members can see",
  overflow: "No room on the shelf",
  retired: "Retired product",
  waiting: "Not in the catalogue now",
  withdrawn: "Withdrawn",
  unshared: "Not shared from this copy",
};

function showExposure({ counts, notice, name }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const visible = counts.shelf + (name ? counts.overflow : 0);
  const seen = `Members can see ${whole(visible)} of your ${counted(total, "rating")}; ${whole(counts.private)} private.`;
  refresh(byId("exposure"), notice ?? (total ? seen : "Members can see nothing yet."));
  return total;
}

function row({ id, title, label, details, note, visibility, ...grade }, name) {
  const rating = { ...grade, private: visibility === "private" };
  const changed = () => call("ratings.history", { count: 0 }).then(showExposure, complain);
  const product = { id, title, label, details, rating, note };
  const where = NOTES[name && visibility === "overflow" ? "shelf" : visibility];
  return new ProductRow(product, { note: where, changed }).node;
}

async function download() {
  const text = atob(await call("export"));
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  save(new Blob([bytes], { type: "text/csv" }), "tipoff-history.csv");
  tell("Exported. The file has your private ratings too.");
}

export function historyView() {
  const [list, words, visibility] = ["entries", "words", "visibility"].map(byId);
  // Changing an entry moves it to the top or removes it, so Older goes by the id that comes next.
  let [start, first, following] = [0, null, null];

  function show(page) {
    if (start && !page.entries.length) return loadFrom(0);
    [start, first, following] = [page.start, null, page.entries[SCREENFUL]?.id];
    page.entries = page.entries.slice(0, SCREENFUL);
    const nothing = showExposure(page)
      ? empty("No rating matches.")
      : empty(
          "You have rated nothing yet. ",
          html("a", { href: "#import" }, "Import a history"),
          " to start well.",
        );
    fill(list, page.entries.length ? page.entries.map((it) => row(it, page.name)) : nothing);
    const end = start + page.entries.length;
    refresh(byId("position"), `${whole(start + 1)} to ${whole(end)} of ${whole(page.matching)}`);
    byId("pager").hidden = page.matching <= SCREENFUL;
    byId("newer").ariaDisabled = start === 0;
    byId("older").ariaDisabled = end >= page.matching;
  }

  const asked = () => ({
    private: true,
    words: words.value,
    visibility: visibility.value || null,
    start,
    first,
    count: SCREENFUL + 1,
  });
  const load = loader(list, "Reading your log…", () => call("ratings.history", asked()), show);

  function loadFrom(place, id = null) {
    [start, first] = [place, id];
    return load();
  }

  for (const [id, way] of [
    ["newer", -1],
    ["older", 1],
  ]) {
    byId(id).addEventListener("click", ({ target }) => {
      if (target.ariaDisabled === "true") return;
      attempt(target, async () => {
        await loadFrom(Math.max(0, start + way * SCREENFUL), way > 0 ? following : null);
        list.focus({ preventScroll: true });
        scrollTo(0, 0);
      });
    });
  }
  onTyping(words, () => loadFrom(0));
  visibility.addEventListener("change", () => loadFrom(0));
  byId("export").addEventListener("click", (event) => attempt(event.target, download));
  return load;
}
