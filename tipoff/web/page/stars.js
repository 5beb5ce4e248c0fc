import { html, svg } from "/shared/dom.js";
import { counted } from "/shared/words.js";

const OUTLINE = "m10 1.8 2.5 5.4 5.9.7-4.4 4 1.2 5.9L10 14.9l-5.2 2.9L6 11.9l-4.4-4 5.9-.7z";
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -5, End: 5 };

/** Five buttons that are one stop for Tab. Arrows move among them, and rate nothing. */
export class Stars {
  #buttons;

  constructor(choose) {
    this.#buttons = [1, 2, 3, 4, 5].map((count) =>
      html(
        "button",
        {
          "aria-label": counted(count, "star"),
          onclick: () => choose(count),
          onkeydown: (event) => this.#move(event, count),
        },
        svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: OUTLINE })),
      ),
    );
    this.node = html(
      "div",
      { class: "stars", role: "toolbar", "aria-label": "Stars" },
      this.#buttons,
    );
  }

  show(count) {
    this.#buttons.forEach((star, at) => {
      star.classList.toggle("lit", at < count);
      star.ariaPressed = at + 1 === count;
      star.tabIndex = at + 1 === (count || 1) ? 0 : -1;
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
