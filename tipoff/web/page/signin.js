// A hosted page's gate: following a link, and what to do without one.

import { request, Unreachable } from "/shared/api.js";
import { byId, fill, html } from "/shared/dom.js";
import { attempt, button } from "./feedback.js";
import { hosted, isShut, shut } from "./peer.js";

const LINK = "#link=";
const ATTEMPT = "attempt";
const organiser = location.pathname !== "/";
const offer = html("div", { class: "stack offer" });
const problem = html("p", { class: "notice" });

export const isAway = () => isShut() && byId("gate").dataset.state === "away";

/** What the host can see. A member reads it before joining, and can again under Account. */
export const privacyNotice = () =>
  html(
    "ul",
    { class: "stack points" },
    [
      [
        "The host can read your log.",
        "Your ratings, lists and imports go to the organiser's computer. Whoever runs it can read all of them, and could rate as you.",
      ],
      [
        "Members see your shelf:",
        "the titles that you liked best, and those you lately disliked. If you choose to show a name, they see all your ratings, notes and what you mark as seen, unless private.",
      ],
      ["Private hides a rating from members,", "but not from the host."],
      ["You can take it all with you", "to a computer of your own. The copy here is then deleted."],
    ].map(([point, rest]) => html("li", {}, html("strong", {}, point), " ", rest)),
  );

/** It outlasts a reload, so that a link whose answer was lost still works in this browser. */
function attemptId() {
  if (!localStorage.getItem(ATTEMPT)) localStorage.setItem(ATTEMPT, crypto.randomUUID());
  return localStorage.getItem(ATTEMPT);
}

const useLink = (action, code) => request(`/link/${action}`, { body: { code, attempt: attemptId() } });

function present(title, ...children) {
  shut(title, "", "offer");
  byId("presence").hidden = true;
  fill(offer, children);
}

/** Only a press uses the link up, because a chat app's preview may run this script too. */
function invite(code, { purpose, page, replaces }) {
  async function enter() {
    await useLink("enter", code);
    history.replaceState(null, "", page);
    location.reload();
  }
  const go = (label) => [
    replaces &&
      html("p", { class: "notice" }, "This browser is signed in already. Going on signs it out of that account."),
    button(label, enter, { class: "primary" }),
    replaces && html("a", { href: page }, "Stay as I am"),
  ];
  if (purpose === "join") {
    present(
      "You are invited",
      html("p", {}, "See what your friends loved, and pick something together. First, who sees what:"),
      privacyNotice(),
      go("Join the club"),
      html("p", { class: "soft small" }, "The link works once, so join in the browser that you mean to keep using."),
    );
  } else if (purpose === "device") {
    const whose = page === "/" ? "your page" : "the organiser's page";
    present("Sign in here", html("p", {}, `This link opens ${whose} on this device.`), go("Sign in"));
  } else {
    present(
      "Run this on your computer",
      html("p", {}, "With Tipoff installed, this command brings your home there:"),
      html("code", { class: "link" }, `tipoff restore "${location.href}"`),
    );
  }
}

/** Says whether the page can go on. A spent link is harmless on a device that is signed in. */
export async function followLink() {
  byId("presence").hidden = false;
  if (!location.hash.startsWith(LINK)) return true;
  const code = location.hash.slice(LINK.length);
  try {
    invite(code, await useLink("open", code));
    return false;
  } catch (error) {
    if (error instanceof Unreachable)
      throw shut("The club cannot be reached", "Your link is unused. This page keeps trying.", "away");
    problem.textContent = error.message;
    history.replaceState(null, "", location.pathname);
    return true;
  }
}

/** A page on the home screen has no address bar, and may not share the browser's cookies. */
function signedOut() {
  const input = html("input", { type: "text", inputmode: "url", autocomplete: "off", required: true });
  function open() {
    const code = input.value.match(/#link=(\w+)/)?.[1];
    if (!code) throw new Error("That is not a whole link. Copy all of it.");
    location.hash = LINK + code;
  }
  const onsubmit = (event) => (event.preventDefault(), attempt(event.target, open));
  const how = organiser
    ? ["Choose Add a device where you are signed in, or run ", html("code", {}, "tipoff invite --organiser"), " on the host."]
    : "On a device that is signed in, choose Account and then Add a device. If you have none, ask the organiser for a new link. If you have moved to your own computer, your page is there now.";
  return html(
    "form",
    { class: "stack signed-out", onsubmit },
    problem,
    html("p", {}, how),
    html("label", { class: "field" }, html("span", {}, "Paste a link"), input),
    html("button", {}, "Open the link"),
  );
}

if (hosted) byId("gate").append(offer, signedOut());
