import { byId, fill, html } from "/shared/dom.js";
import { counted } from "/shared/words.js";
import { attempt } from "./feedback.js";
import { call } from "./peer.js";
import { heading, ProductRow } from "./product.js";

export function narrowView() {
  const stage = byId("narrowing");
  let question = null;

  /** Every control shares one turn, so a double click cannot answer a pair unseen. */
  function control(label, task, { key, ...attributes } = {}) {
    const hint = key && html("kbd", { "aria-hidden": "true" }, key);
    return html(
      "button",
      { ...attributes, "aria-keyshortcuts": key, onclick: () => attempt(stage, task) },
      label,
      hint,
    );
  }

  function present(title, ...children) {
    const lead = html("p", { id: "question", tabindex: -1 }, html("strong", {}, title));
    fill(stage, lead, ...children);
    lead.focus();
  }

  async function step(name, more = {}) {
    question = await call(`narrow.${name}`, {
      search: question.search,
      answered: question.answered,
      ...more,
    });
    ask();
  }

  async function start() {
    if (question) await call("narrow.end", { search: question.search });
    question = await call("narrow.start");
    ask();
  }

  const reply = (label, answer, attributes) =>
    control(label, () => step("answer", { reply: answer }), attributes);

  function option(product, answer, key) {
    return html(
      "div",
      { class: "option card stack", role: "group", "aria-label": product.title },
      html("div", {}, heading(product)),
      reply("Closer", answer, { class: "primary", key }),
      control("That's it", () => found(product)),
    );
  }

  function ask() {
    const { pair, answered, guesses } = question;
    const likeliest = (answered > 0 || !pair) && guesses.length > 0;
    present(
      pair
        ? `Question ${answered + 1}. Which is closer to what you want?`
        : "There is nothing more to ask.",
      pair &&
        html(
          "div",
          { class: "options" },
          option(pair[0], "first", "1"),
          option(pair[1], "second", "2"),
        ),
      html(
        "div",
        { class: "row centred" },
        pair && [
          reply("Neither", "neither", { key: "N" }),
          reply("Don't know these", "unknown", { key: "D" }),
        ],
        answered > 0 && control("Undo", () => step("undo"), { class: "quiet", key: "U" }),
        control("Start again", start, { class: "quiet" }),
      ),
      likeliest &&
        html(
          "p",
          { class: "soft small" },
          "The likeliest so far. Pick one if it is what you had in mind.",
        ),
      likeliest &&
        html(
          "div",
          { class: "row guesses" },
          guesses.map((guess) => control(guess.title, () => found(guess), { dir: "auto" })),
        ),
    );
  }

  async function found({ id, title }) {
    const product = await call("products.resolve", { product: { id, title } });
    present(
      `Found in ${counted(question.answered + 1, "question")}. Rate it, if you know it.`,
      html("ol", { class: "products card" }, new ProductRow(product).node),
      html(
        "div",
        { class: "row" },
        control("Find another", start, { class: "primary" }),
        control("Undo", ask, { class: "quiet", key: "U" }),
      ),
    );
  }

  stage.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    [...stage.querySelectorAll("button")]
      .find((it) => it.ariaKeyShortcuts === event.key.toUpperCase())
      ?.click();
  });
  const invitation =
    "Think of what you are in the mood for. You will see two at a time, and say which is closer.";
  fill(
    stage,
    html(
      "div",
      { class: "card empty" },
      html("p", {}, invitation),
      control("Start", start, { class: "primary" }),
    ),
  );
  return () => byId("question")?.focus();
}
