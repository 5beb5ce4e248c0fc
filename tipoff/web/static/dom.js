// Strings only ever become text nodes and attribute values here, so no title can be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Leaves the node alone if nothing differs, so a selection survives. Not for controls. */
export function refresh(node, ...children) {
  const next = build(node.cloneNode(false), {}, children);
  if (!next.isEqualNode(node)) node.replaceChildren(...next.childNodes);
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

/** Runs one task at a time for a control. `disabled` would throw the keyboard's focus away. */
export async function whileBusy(control, task) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await task();
  } finally {
    control.ariaBusy = null;
  }
}
