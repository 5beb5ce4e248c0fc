import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted } from "/shared/words.js";
import { button, empty, loader, onTyping, tell } from "./feedback.js";
import { call } from "./peer.js";
import { ProductRow } from "./product.js";

const COUNT = 25;

function missing(title) {
  const propose = async () => {
    await call("products.add", { title });
    tell("Proposed. It joins the catalogue if the swarm's owner approves.");
  };
  return empty(
    html("p", {}, `Nothing matches “${title}”.`),
    button("Propose it to the owner", propose),
  );
}

export function searchView() {
  const [input, list] = [byId("query"), byId("results")];
  // An empty query is sent too: the peer builds its index while the person is still typing.
  const find = async (query) => [query, await call("products.search", { query, count: COUNT })];
  const load = loader(
    list,
    "Opening the catalogue…",
    () => find(input.value.trim()),
    ([query, found]) => {
      refresh(byId("search-count"), query && counted(found.length, "result"));
      if (!query)
        fill(list, empty("Rate what you already know, and your suggestions improve at once."));
      else if (!found.length) fill(list, missing(query));
      else {
        const more =
          found.length === COUNT &&
          empty(`These are the first ${COUNT}. Add a word to narrow them.`);
        fill(
          list,
          found.map((product) => new ProductRow(product).node),
          more,
        );
      }
    },
  );
  onTyping(input, load);
  return () => {
    input.focus();
    return load();
  };
}
