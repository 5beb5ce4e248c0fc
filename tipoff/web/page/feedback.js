import { byId, fill, html, whileBusy } from "/shared/dom.js";
import { call, Gated } from "./peer.js";

const GLANCE_MS = 4000;
const TYPING_MS = 120;
const DOWNLOAD_MS = 60_000;

function toast(text, tone) {
  const dismiss = html("button", { "aria-label": "Dismiss", onclick: () => note.remove() }, "✕");
  const note = html("div", { class: `lead ${tone}` }, html("span", {}, text), dismiss);
  fill(byId("toast"), note);
  return note;
}

export function tell(text) {
  const note = toast(text, "");
  setTimeout(() => note.remove(), GLANCE_MS);
}

/** A warning that members may still see an old shelf stays for as long as that is so. */
export function warn(delivery) {
  if (delivery?.warning) toast(delivery.warning, "warning");
  else if (delivery) byId("toast").querySelector(".warning")?.remove();
}

export async function reviewWarning() {
  const shown = byId("toast").querySelector(".warning");
  if (!shown) return;
  const delivery = await call("swarm.deliver");
  if (shown.isConnected && delivery.warning !== shown.firstChild.textContent) warn(delivery);
}

export function complain(error) {
  if (!(error instanceof Gated)) toast(error.message, "failed");
}

export const clearFailure = () => byId("toast").querySelector(".failed")?.remove();

export const attempt = (control, task) =>
  whileBusy(control, () => (clearFailure(), task())).catch(complain);

/** A key presses the first button in `node` that names it, wherever on the page the focus is. */
export function listenForKeys(node) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (!node.offsetParent || event.target.matches("select, input:not([type=file])")) return;
    [...node.querySelectorAll("button")]
      .find((it) => it.ariaKeyShortcuts === event.key.toUpperCase())
      ?.click();
  });
}

export const keyHint = (key) => key && html("kbd", { "aria-hidden": "true" }, key);

export function button(label, task, attributes = {}) {
  const control = html("button", { ...attributes, onclick: () => attempt(control, task) }, label);
  return control;
}

/** Shows the section that the address names, or else the first. */
export async function showView(views) {
  clearFailure();
  const [first] = views.keys();
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : first;
  for (const link of document.querySelectorAll("nav a")) {
    const current = link.hash === `#${name}`;
    link.ariaCurrent = current ? "page" : null;
    byId(`${link.hash.slice(1)}-view`).hidden = !current;
    if (current) document.title = `${link.textContent} · Tipoff`;
  }
  await views.get(name)();
}

/** The second click of a double click would land on whatever the first has put in its place. */
export function ignoreDoubleClicks() {
  const ignore = (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
}

export const empty = (...children) => html("li", { class: "empty" }, ...children);

/** It scrolls, so the keyboard must be able to reach it. */
export const listing = (label, items) =>
  html("ul", { class: "listing small", tabindex: 0, "aria-label": label }, items);

/** Returns a function that loads and shows. A slow answer never replaces a later one. */
export function loader(node, waiting, load, show) {
  let latest = 0;
  return async () => {
    const mine = ++latest;
    if (!node.firstChild) fill(node, empty(waiting));
    node.ariaBusy = "true";
    try {
      const loaded = await load();
      if (mine === latest) show(loaded);
    } catch (error) {
      if (mine === latest) fill(node, empty(error.message));
    } finally {
      if (mine === latest) node.ariaBusy = null;
    }
  };
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

export function onTyping(input, task) {
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(task, TYPING_MS);
  });
}
