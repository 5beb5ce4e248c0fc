import { fill, html, refresh } from "/shared/dom.js";
import { clearFailure, complain, warn } from "./feedback.js";
import { gradeName, gradePill, starsOf } from "./grades.js";
import { call, hosted } from "./peer.js";
import { Stars } from "./stars.js";

export function heading({ label, details }) {
  return [
    html("h3", { dir: "auto" }, label),
    details && html("p", { class: "details soft small", dir: "auto" }, details),
  ];
}

/** An imported row, which has no product to take its name from. */
export const rowName = (row) =>
  [row.title || row.id || row.imdb || row.isbn || row.goodreads, row.author, row.year]
    .filter(Boolean)
    .join(" · ");

/** What members have written, each under its author's name. */
export const quotes = (notes = []) =>
  notes.map(({ name, text }) =>
    html("p", { class: "quote small" }, html("bdi", { class: "soft" }, name), " ", html("bdi", {}, text)),
  );

const NOTE_CHARS = 200;
const PRIVACY = hosted
  ? ". Members never see it, but the host can"
  : " and never leaves this machine";

const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);

/** A product with its verdicts. It stays where it is once rated, so a slip can be put right. */
export class ProductRow {
  #product;
  #rating;
  #mark;
  #private;
  #note;
  #text; // This member's note on the rating.
  #forgottenText;
  #skippable;
  #skipped;
  #forgotten = null; // The rating that Undo brings back.
  #original; // The rating from before this row's first change, once there has been one.
  #changed;
  #turn = Promise.resolve();
  #states = html("div", { class: "row states", "aria-live": "polite" });
  #stars = new Stars((count) => this.#queue(() => this.#rate(String(count()))));
  #good = this.#button("Good", "good", () => this.#rate("good"));
  #bad = this.#button("Bad", "bad", () => this.#rate("bad"));
  #want = this.#button("To try", "quiet mark", () => this.#toggleMark("wanted"));
  #seen = this.#button("Seen", "quiet mark swap", () => this.#toggleMark("seen"));
  #own = html("div");
  #write = this.#button("Note", "quiet swap", async () => this.#edit());
  #hide = this.#button("Private", "quiet private", () => this.#togglePrivacy());
  #remove = this.#button("", "quiet", () => this.#removeOrUndo());

  constructor(product, { why, note, notes, skippable = false, changed = () => {} } = {}) {
    this.#product = { id: product.id, title: product.title };
    this.#rating = product.rating;
    this.#mark = product.mark;
    this.#skipped = product.skipped ?? false;
    this.#private = product.rating?.private ?? false;
    this.#note = note;
    this.#text = product.note ?? "";
    this.#skippable = skippable;
    this.#changed = changed;
    this.#hide.title = `A private grade guides your suggestions${PRIVACY}`;
    this.#want.title = "Put it on your want-to-try list";
    this.#seen.title = "You know it and give no grade, so it is never suggested";
    this.node = html(
      "li",
      { class: "product", "aria-label": product.label },
      html(
        "div",
        { class: "about" },
        heading(product),
        why && html("p", { class: "why" }, why),
        quotes(notes),
        this.#own,
      ),
      this.#states,
      html(
        "div",
        { class: "row verdicts", role: "group", "aria-label": "Your verdict" },
        this.#good,
        this.#bad,
        this.#stars.node,
      ),
      html("div", { class: "row aside" }, this.#want, this.#seen, this.#write, this.#hide, this.#remove),
    );
    this.#show();
  }

  /** Puts the rating back as it was before this row changed it. */
  async revert() {
    await this.#turn;
    if (this.#original !== undefined) await this.#restore(this.#original);
  }

  #button(label, tone, task) {
    return html("button", { class: tone, onclick: () => this.#queue(task) }, label);
  }

  /** In order, and none dropped: "private" and then "good" must never arrive the other way. */
  #queue(task) {
    this.#turn = this.#turn.then(async () => {
      this.node.ariaBusy = "true";
      clearFailure();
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

  #edit() {
    if (this.#own.querySelector("form")) return fill(this.#own);
    const input = html("input", { type: "text", maxlength: NOTE_CHARS, "aria-label": "Your note" });
    const onsubmit = (event) => {
      event.preventDefault();
      this.#queue(async () => {
        this.#take(await call("ratings.note", { product: this.#product, note: input.value }));
        fill(this.#own);
        this.#write.focus();
      });
    };
    const readers = "Members read it if the rating is public and you show a name.";
    fill(
      this.#own,
      html("form", { class: "row noting", onsubmit }, input, html("button", {}, "Save")),
      html("p", { class: "soft small" }, readers),
    );
    input.value = this.#text;
    input.focus();
  }

  async #togglePrivacy() {
    const asked = { product: this.#product, private: !this.#private };
    if (this.#rating) return this.#take(await call("ratings.set_private", asked));
    if (this.#mark) await call("marks.set", { ...asked, mark: this.#mark });
    this.#private = asked.private;
  }

  async #toggleMark(mark) {
    const asked = { product: this.#product, mark: this.#mark === mark ? null : mark, private: this.#private };
    this.#mark = (await call("marks.set", asked)).mark;
  }

  async #removeOrUndo() {
    if (this.#forgotten) {
      await this.#restore(this.#forgotten, this.#forgottenText);
    } else if (this.#rating || this.#skipped) {
      this.#forgottenText = this.#text;
      const change = await call("ratings.forget", { product: this.#product });
      this.#take(change);
      this.#forgotten = change.before;
      if (change.before) this.#note = `Forgotten (was ${gradeName(change.before).toLowerCase()})`;
    } else if (this.#skippable) {
      await call("ratings.skip", { product: this.#product });
      this.#skipped = true;
    }
  }

  async #restore(rating, note = null) {
    this.#take(await call("ratings.restore", { product: this.#product, rating, note }));
  }

  #take({ product, before, delivery }) {
    if (this.#original === undefined) this.#original = before;
    this.#rating = product.rating;
    this.#text = product.note;
    this.#private = product.rating?.private ?? this.#private;
    [this.#skipped, this.#note, this.#forgotten] = [false, null, null];
    warn(delivery);
    this.#changed();
  }

  #show() {
    const rating = this.#rating;
    const verdict = rating?.scale === "verdict";
    const undoes = this.#skipped || this.#forgotten;
    this.#good.ariaPressed = verdict && rating.good;
    this.#bad.ariaPressed = verdict && !rating.good;
    this.#want.ariaPressed = this.#mark === "wanted";
    this.#seen.ariaPressed = this.#mark === "seen";
    this.#hide.ariaPressed = this.#private;
    this.#stars.show(starsOf(rating));
    this.#remove.textContent = undoes ? "Undo" : rating || !this.#skippable ? "Forget" : "Skip";
    const idle = !(rating || undoes || this.#skippable);
    if (idle && document.activeElement === this.#remove) this.#hide.focus();
    // These keep their room, so that no button moves under the pointer.
    this.#remove.classList.toggle("idle", idle);
    this.#want.classList.toggle("idle", Boolean(rating));
    [this.#seen.hidden, this.#write.hidden] = [Boolean(rating), !rating];
    if (!(rating && this.#own.querySelector("form")))
      fill(this.#own, rating && this.#text && quotes([{ name: "You", text: this.#text }]));
    this.node.classList.toggle("skipped", this.#skipped);
    refresh(
      this.#states,
      rating && gradePill(rating),
      hosted && this.#private && pill("Hidden from members, not from the host", "guest"),
      !hosted && rating?.private && pill("Private", "guest"),
      this.#skipped && pill("Skipped for now"),
      this.#note && pill(this.#note),
    );
  }
}
