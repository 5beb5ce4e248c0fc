import { byId, fill, html } from "/shared/dom.js";
import { attempt, empty, loader } from "./feedback.js";
import { call } from "./peer.js";
import { ProductRow } from "./product.js";

const COUNT = 10;

const nothingYet = () =>
  empty(
    "No member has a tip for you yet. ",
    html("a", { href: "#import" }, "Import your history"),
    ", ",
    html("a", { href: "#search" }, "rate something you know"),
    ", or come back when more members are online.",
  );

export function suggestionsView() {
  const list = byId("suggestions");
  const load = loader(
    list,
    "Asking the swarm…",
    () => call("ratings.suggest", { count: COUNT }),
    (found) => {
      const rows = found.map(
        ({ product, why }) => new ProductRow(product, { why, skippable: true }).node,
      );
      fill(list, rows.length ? rows : nothingYet());
    },
  );
  byId("suggest").addEventListener("click", (event) => attempt(event.target, load));
  return load;
}
