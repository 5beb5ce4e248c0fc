import { byId, fill, html } from "/shared/dom.js";
import { counted } from "/shared/words.js";
import { attempt, keyHint, listenForKeys } from "./feedback.js";
import { call } from "./peer.js";
import { heading, ProductRow } from "./product.js";

// The peer holds the answers. This tab keeps only which search it is in, to outlast a reload.
const PLACE = "narrowing";

export function narrowView() {
  const stage = byId("narrowing");
  // `earlier` is the place that Start again left, and that Undo goes back to.
  let place = JSON.parse(sessionStorage.getItem(PLACE));
  let question = null;

  function moveTo(next) {
    place = next;
    sessionStorage.setItem(PLACE, JSON.stringify(place));
  }

  /** Every control shares one turn, so a second press cannot answer a pair unseen. */
  function control(label, task, { key, ...attributes } = {}) {
    const onclick = () => task && attempt(stage, task);
    const state = { "aria-keyshortcuts": key, "aria-disabled": !task && "true" };
    return html("button", { ...attributes, ...state, onclick }, label, keyHint(key));
  }

  function present(title, ...children) {
    const lead = html("p", { id: "question", tabindex: -1 }, html("strong", {}, title));
    fill(stage, lead, ...children);
    lead.focus({ preventScroll: true });
  }

  async function step(name, more = {}) {
    const { session, answered } = question;
    question = await call(`narrow.${name}`, { session, answered, ...more });
    ask();
  }

  async function start() {
    const begun = question?.answered || place?.found;
    const earlier = begun ? { session: place.session, found: place.found } : place?.earlier;
    if (place && !begun) await call("narrow.end", { session: place.session });
    question = await call("narrow.start");
    moveTo({ session: question.session, earlier });
    ask();
  }

  async function resume(at) {
    moveTo(null);
    question = at && (await call("narrow.resume", { session: at.session }));
    if (!question) return invite();
    moveTo(at);
    return at.found ? found(at.found) : ask();
  }

  const reply = (label, answer, attributes) =>
    control(label, () => step("answer", { reply: answer }), attributes);

  function option(product, answer, key) {
    return html(
      "div",
      { class: "option card stack", role: "group", "aria-label": product.label },
      html("div", { title: product.label }, heading(product)),
      reply("Closer", answer, { class: "primary", key }),
      control("That's it", () => found(product)),
    );
  }

  function ask() {
    const { pair, answered, guesses } = question;
    const likeliest = (answered > 0 || !pair) && guesses.length > 0;
    const undo = answered ? () => step("undo") : place.earlier && (() => resume(place.earlier));
    moveTo({ ...place, found: null });
    present(
      pair ? `Question ${answered + 1}. Which is closer?` : "There is nothing more to ask.",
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
        control("Undo", undo, { class: "quiet", key: "U" }),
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
          guesses.map((guess) => control(guess.label, () => found(guess), { dir: "auto" })),
        ),
    );
  }

  async function found({ id, title }) {
    const row = new ProductRow(await call("products.resolve", { product: { id, title } }));
    moveTo({ ...place, found: { id, title } });
    present(
      `Found in ${counted(question.answered + 1, "question")}. Rate it, if you know it.`,
      html("ol", { class: "products card" }, row.node),
      html(
        "div",
        { class: "row" },
        control("Find another", start, { class: "primary" }),
        control("Undo", () => row.revert().then(ask), { class: "quiet", key: "U" }),
      ),
    );
  }

  function invite() {
    const text =
      "Think of what you are in the mood for. You will see two at a time, and say which is closer.";
    const begin = control("Start", start, { class: "primary" });
    fill(stage, html("div", { class: "card empty" }, html("p", {}, text), begin));
  }

  listenForKeys(stage);
  if (!place) invite();
  return () => (stage.firstChild ? byId("question")?.focus() : resume(place).catch(invite));
}
