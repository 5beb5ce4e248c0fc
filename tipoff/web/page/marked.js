import { byId, fill, html } from "/shared/dom.js";
import { whole } from "/shared/words.js";
import { button, empty, loader } from "./feedback.js";
import { call } from "./peer.js";
import { heading, ProductRow, rowName } from "./product.js";

const SCREENFUL = 50;

export function markedView() {
  const [list, mark] = [byId("marked"), byId("mark")];
  let count = SCREENFUL;

  function absent(row, key) {
    const remove = () => call("marks.drop", { key }).then(load);
    return html(
      "li",
      { class: "lead absent" },
      html("div", {}, heading({ label: rowName(row), details: "Not in the catalogue yet" })),
      button("Remove", remove, { class: "quiet" }),
    );
  }

  function show({ products, rows, keys }) {
    const entries = [
      ...products.map((product) => () => new ProductRow(product).node),
      ...rows.map((row, at) => () => absent(row, keys[at])),
    ];
    const showMore = () => ((count += SCREENFUL), load());
    fill(
      list,
      entries.slice(0, count).map((entry) => entry()),
      entries.length > count &&
        empty(button(`Show more of ${whole(entries.length - count)}`, showMore)),
      !entries.length &&
        empty(
          "Nothing yet. Mark a suggestion, or ",
          html("a", { href: "#import" }, "import a watchlist or a shelf"),
          ".",
        ),
    );
  }

  const load = loader(list, "Reading…", () => call("marks.list", { mark: mark.value }), show);
  mark.addEventListener("change", load);
  return load;
}
