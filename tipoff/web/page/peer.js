// The page's line to its peer, and the gate that comes down when the line is lost.

import { request, Unauthorised, Unreachable } from "/shared/api.js";
import { byId, refresh } from "/shared/dom.js";

// Storage belongs to one port, where a cookie would go to every server on this machine.
const TOKEN = "token";

/** Set if the club's host serves this page, and runs the peer. A cookie then signs each call. */
export const hosted = document.querySelector("meta[name=hosted]");

/** Where the member's log is. */
export const HERE = hosted ? "on the host" : "on this machine";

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

export async function call(name, body = {}, options = {}) {
  if (hosted) return callHost(name, { body, ...options });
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

async function callHost(name, options) {
  try {
    return await request(hosted.content + name, options);
  } catch (error) {
    if (error instanceof Unreachable)
      throw shut("The club cannot be reached", "Nothing is lost. This page keeps trying.", "away");
    if (!(error instanceof Unauthorised)) throw error;
    // A call may have been under way when the member left.
    if (byId("gate").dataset.state === "left") throw new Gated(error.message);
    throw shut("You are not signed in", "", "signed-out");
  }
}

export const isShut = () => !byId("gate").hidden;

export function lift() {
  byId("gate").hidden = true;
  byId("inside").hidden = false;
}

export function shut(title, reason, state = "") {
  const news = !isShut() || byId("gate-title").textContent !== title;
  byId("gate").dataset.state = state;
  refresh(byId("gate-title"), title);
  refresh(byId("gate-reason"), reason);
  refresh(byId("presence"), "Not connected");
  byId("presence").className = "pill bad";
  byId("gate").hidden = false;
  byId("inside").hidden = true;
  if (news) {
    byId("toast").replaceChildren(); // It was about what the gate now hides.
    byId("gate-title").focus();
  }
  return new Gated(title);
}
