// The page's line to its peer, and the gate that comes down when the line is lost.

import { request, Unauthorised, Unreachable } from "/shared/api.js";
import { byId, refresh } from "/shared/dom.js";

// Storage belongs to one port, where a cookie would go to every server on this machine.
const TOKEN = "token";

/** The gate already says what is wrong, so nothing else need report this. */
export class Gated extends Error {}

/** Trades a link's one-time code for the token. A spent link is harmless if a token is held. */
export async function enter(code) {
  try {
    localStorage.setItem(TOKEN, await request("/enter", { token: code, body: {} }));
  } catch (error) {
    if (!(error instanceof Unauthorised || error instanceof Unreachable)) throw error;
  }
}

export async function call(name, body = {}) {
  const token = localStorage.getItem(TOKEN);
  if (!token)
    throw shut("This page is locked", "It opens only from a fresh link, and each link works once.");
  try {
    return await request(`/api/${name}`, { token, body });
  } catch (error) {
    if (error instanceof Unreachable)
      throw shut("Your peer has stopped", "Your ratings are safe on this machine.");
    if (error instanceof Unauthorised)
      throw shut("This page is out of date", "Your peer has restarted since it was opened.");
    throw error;
  }
}

export const isShut = () => !byId("gate").hidden;

export function lift() {
  byId("gate").hidden = true;
  byId("inside").hidden = false;
}

function shut(title, reason) {
  refresh(byId("gate-title"), title);
  refresh(byId("gate-reason"), reason);
  refresh(byId("presence"), "Not connected");
  byId("presence").className = "pill bad";
  byId("gate").hidden = false;
  byId("inside").hidden = true;
  byId("gate-title").focus();
  return new Gated(title);
}
