import { html, svg } from "/shared/dom.js";
import { counted } from "/shared/words.js";

const OUTLINE = "m10 1.8 2.5 5.4 5.9.7-4.4 4 1.2 5.9L10 14.9l-5.2 2.9L6 11.9l-4.4-4 5.9-.7z";
const LEFT_HALF = "M10 1.8v13.1l-5.2 2.9L6 11.9l-4.4-4 5.9-.7z";
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -5, End: 5 };

/** Five buttons that are one stop for Tab, and one for a half. Arrows move, and rate nothing. */
export class Stars {
  #buttons;
  #half;
  #count = 0;

  /** `choose` is given a function, since a half depends on the presses that are still under way. */
  constructor(choose) {
    this.#buttons = [1, 2, 3, 4, 5].map((count) =>
      html(
        "button",
        {
          "aria-label": counted(count, "star"),
          onclick: () => choose(() => count),
          onkeydown: (event) => this.#move(event, count),
        },
        svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, [
          svg("path", { d: OUTLINE }),
          svg("path", { d: LEFT_HALF, class: "left" }),
        ]),
      ),
    );
    const toggled = () =>
      this.#count % 1 ? Math.floor(this.#count) || 1 : Math.min(this.#count + 0.5, 4.5);
    const half = { class: "quiet", "aria-label": "And a half", onclick: () => choose(toggled) };
    this.#half = html("button", half, "½");
    this.node = html(
      "div",
      { class: "row grade" },
      html("div", { class: "stars", role: "toolbar", "aria-label": "Stars" }, this.#buttons),
      this.#half,
    );
  }

  show(count) {
    this.#count = count;
    this.#half.ariaPressed = count % 1 > 0;
    this.#buttons.forEach((star, at) => {
      star.classList.toggle("lit", at + 1 <= count);
      star.classList.toggle("half", at + 0.5 === count);
      star.ariaPressed = at + 1 === Math.floor(count);
      star.tabIndex = at + 1 === (Math.floor(count) || 1) ? 0 : -1;
    });
  }

  #move(event, from) {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const next = this.#buttons[Math.max(1, Math.min(5, from + STEPS[event.key])) - 1];
    for (const star of this.#buttons) star.tabIndex = star === next ? 0 : -1;
    next.focus();
  }
}
