import { html, refresh } from "/shared/dom.js";
import { complain, warn } from "./feedback.js";
import { gradeName, gradePill, starsOf } from "./grades.js";
import { call } from "./peer.js";
import { Stars } from "./stars.js";

export function heading({ title, details }) {
  return [
    html("h3", { dir: "auto" }, title),
    details && html("p", { class: "details soft small", dir: "auto" }, details),
  ];
}

const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);

/** A product with its verdicts. It stays where it is once rated, so a slip can be put right. */
export class ProductRow {
  #product;
  #rating;
  #private;
  #note;
  #skippable;
  #skipped = false;
  #changed;
  #turn = Promise.resolve();
  #states = html("div", { class: "row states", "aria-live": "polite" });
  #stars = new Stars((count) => this.#queue(() => this.#rate(String(count))));
  #good = this.#button("Good", "good", () => this.#rate("good"));
  #bad = this.#button("Bad", "bad", () => this.#rate("bad"));
  #hide = this.#button("Private", "quiet private", () => this.#togglePrivacy());
  #remove = this.#button("", "quiet", () => this.#skipOrForget());

  constructor(product, { why, note, skippable = false, changed = () => {} } = {}) {
    this.#product = { id: product.id, title: product.title };
    this.#rating = product.rating;
    this.#private = product.rating?.private ?? false;
    this.#note = note;
    this.#skippable = skippable;
    this.#changed = changed;
    this.#hide.title = "A private grade guides your suggestions and never leaves this machine";
    this.node = html(
      "li",
      { class: "product", "aria-label": product.title },
      html("div", { class: "about" }, heading(product), why && html("p", { class: "why" }, why)),
      this.#states,
      html(
        "div",
        { class: "row verdicts", role: "group", "aria-label": "Your verdict" },
        this.#good,
        this.#bad,
        this.#stars.node,
      ),
      html("div", { class: "row aside" }, this.#hide, this.#remove),
    );
    this.#show();
  }

  #button(label, tone, task) {
    return html("button", { class: tone, onclick: () => this.#queue(task) }, label);
  }

  /** In order, and none dropped: "private" and then "good" must never arrive the other way. */
  #queue(task) {
    this.#turn = this.#turn.then(async () => {
      this.node.ariaBusy = "true";
      await task().catch(complain);
      this.node.ariaBusy = null;
      this.#show();
    });
  }

  async #rate(grade) {
    // Only a press of Private makes a grade public, because this row may be older than the log.
    const asked = { product: this.#product, grade, private: this.#private || null };
    this.#take(await call("ratings.rate", asked));
  }

  async #togglePrivacy() {
    const asked = { product: this.#product, private: !this.#private };
    if (this.#rating) this.#take(await call("ratings.set_private", asked));
    else this.#private = asked.private;
  }

  async #skipOrForget() {
    if (this.#rating || this.#skipped) {
      const change = await call("ratings.forget", { product: this.#product });
      this.#take(change);
      if (change.before) this.#note = `Forgotten (was ${gradeName(change.before).toLowerCase()})`;
    } else if (this.#skippable) {
      await call("ratings.skip", { product: this.#product });
      [this.#skipped, this.#note] = [true, "Skipped for now"];
    }
  }

  #take({ product, delivery }) {
    this.#rating = product.rating;
    this.#private = product.rating?.private ?? this.#private;
    [this.#skipped, this.#note] = [false, null];
    warn(delivery);
    this.#changed();
  }

  #show() {
    const rating = this.#rating;
    const verdict = rating?.scale === "verdict";
    this.#good.ariaPressed = verdict && rating.good;
    this.#bad.ariaPressed = verdict && !rating.good;
    this.#hide.ariaPressed = this.#private;
    this.#stars.show(starsOf(rating));
    this.#remove.textContent = this.#skipped
      ? "Undo"
      : rating || !this.#skippable
        ? "Forget"
        : "Skip";
    const idle = !rating && !this.#skippable;
    if (idle && document.activeElement === this.#remove) this.#hide.focus();
    this.#remove.hidden = idle;
    this.node.classList.toggle("skipped", this.#skipped);
    refresh(
      this.#states,
      rating && gradePill(rating),
      rating?.private && pill("Private", "guest"),
      this.#note && pill(this.#note),
    );
  }
}
