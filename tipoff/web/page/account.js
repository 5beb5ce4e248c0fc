// A hosted member's devices and home. The organiser's page lists its own devices in the same way.

import { byId, fill, html, svg } from "/shared/dom.js";
import { button, tell } from "./feedback.js";
import { call, shut } from "./peer.js";
import { privacyNotice } from "./signin.js";

export const day = (seconds) =>
  new Date(seconds * 1000).toLocaleDateString("en", { dateStyle: "medium" });

export const card = (title, ...children) =>
  html("div", { class: "card stack" }, html("h3", {}, title), children);

/** A line of a list, with its buttons. */
export const item = (name, details, ...controls) =>
  html(
    "li",
    { class: "item", "aria-label": name },
    html("div", {}, html("bdi", {}, name), html("p", { class: "soft small" }, details)),
    html("div", { class: "row" }, controls),
  );

function qrCode(rows) {
  const runs = rows.flatMap((row, y) =>
    [...row.matchAll(/1+/g)].map((run) => `M${run.index} ${y}h${run[0].length}v1H${run.index}z`),
  );
  const box = { viewBox: `0 0 ${rows.length} ${rows.length}`, role: "img", "aria-label": "QR code" };
  return svg("svg", { ...box, class: "qr" }, svg("path", { d: runs.join("") }));
}

/** Shows a link or a command in `node`, with ways to pass it on. */
export function showLink(node, { url, qr }, advice) {
  const copy = () => navigator.clipboard.writeText(url).then(() => tell("Copied."));
  // Closing the share sheet is reported as a failure.
  const send = () => navigator.share({ text: url }).catch(() => {});
  fill(
    node,
    html("p", {}, advice),
    qr.length > 0 && qrCode(qr),
    html("code", { class: "link" }, url),
    html("div", { class: "row" }, button("Copy", copy), navigator.share && button("Send", send)),
  );
  node.scrollIntoView({ block: "nearest" });
}

/** Returns the card, and what brings it up to date. */
export function devicesCard() {
  const [list, link] = [html("ul", { class: "items" }), html("div", { class: "stack shown" })];

  async function signOut({ id }, last) {
    if (last && !confirm("No other device is signed in, so getting back in takes a new link. Sign out?")) return;
    await call("devices.sign_out", { id });
    await load();
  }

  async function load() {
    const devices = await call("devices.list");
    const row = (it) =>
      item(
        it.label,
        it.current ? "This device" : `Last used ${day(it.used)}`,
        button("Sign out", () => signOut(it, devices.length === 1)),
      );
    fill(list, devices.map(row));
    fill(link);
  }

  const advice = "Scan or open this on your other device, within ten minutes. It works once. Whoever has it can sign in as you.";
  const add = async () => showLink(link, await call("devices.add"), advice);
  return [card("Devices", list, html("p", {}, button("Add a device", add)), link), load];
}

export function accountView() {
  const [devices, loadDevices] = devicesCard();
  const command = html("div", { class: "stack shown" });

  async function move() {
    const { url } = await call("home.move");
    const advice = "Install Tipoff on your computer, and run this there within ten minutes:";
    showLink(command, { url: `tipoff restore "${url}"`, qr: [] }, advice);
  }

  async function leave() {
    if (!confirm("Leave the club, and delete all your ratings for good? History can export them first.")) return;
    await call("home.delete");
    shut("You have left the club", "Your ratings are deleted from the host, but not from its earlier backups.", "left");
  }

  fill(
    byId("account-view"),
    html("h2", {}, "Your account"),
    card("Who sees what", privacyNotice()),
    devices,
    card(
      "On your home screen",
      html("p", {}, "In your browser's menu, or under Share on an iPhone, choose Add to Home Screen."),
    ),
    card(
      "Take it home",
      html(
        "p",
        {},
        "Move your key and ratings to your own computer, where the host cannot read them. The copy here is deleted only once they are safely there. Backups that the organiser has made are not.",
      ),
      html("p", {}, button("Move to my computer", move)),
      command,
    ),
    html("p", {}, button("Leave and delete", leave, { class: "danger" })),
  );
  return () => (fill(command), loadDevices());
}
