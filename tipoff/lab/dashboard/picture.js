import { byId, refresh } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { layOut } from "./layout.js";
import { drawGuest, drawHonest, drawLiar, drawRipple, drawSector, drawTip } from "./marks.js";

const FLIGHT_MS = 1400;
const ARRIVAL = 0.45; // The share of a flight spent travelling. It fades for the rest.
const FLIGHTS_PER_VIEW = 60; // More would be a blur.
const LABEL_ROOM = 22;
const POINTER_REACH = 14;
const COLOURS = ["card", "line", "edge", "soft", "good", "bad", "guest"];

/** Members and settled tips are painted once for each view. Only tips in flight are animated. */
export class Picture {
  #canvas;
  #caption;
  #interval;
  #still = document.createElement("canvas");
  #scene = null;
  #flights = [];
  #seen = { run: null, number: 0 };
  #frame = 0;

  constructor(canvas, caption, interval, onPick) {
    this.#canvas = canvas;
    this.#caption = caption;
    this.#interval = interval;
    canvas.addEventListener("pointermove", (event) => this.#point(event));
    canvas.addEventListener("pointerleave", () => (caption.hidden = true));
    canvas.addEventListener("click", (event) => {
      const member = this.#nearest(event);
      if (member && "user" in member) onPick(member.user);
    });
  }

  show({ want, tastes }, view) {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const radius = Math.max(40, Math.min(width, height) / 2 - LABEL_ROOM);
    const style = getComputedStyle(this.#canvas);
    const colours = Object.fromEntries(
      COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    const { places, labels } = layOut(view, tastes, radius);
    this.#scene = { view, want, places, colours, width, height };

    const pen = this.#blank(this.#still);
    pen.font = `12px ${style.fontFamily}`;
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    for (const label of labels) drawSector(pen, label, radius, colours);
    this.#paintSettledTips(pen);
    for (const peer of view.honest) drawHonest(pen, places.get(peer.id), peer, want, colours);
    for (const guest of view.guests) drawGuest(pen, places.get(guest.id), guest, colours);
    for (const liar of view.liars) drawLiar(pen, places.get(liar.id), colours);

    this.#canvas.ariaLabel = summary(view, want);
    byId("key-idle").hidden = view.honest.every((peer) => peer.searcher);
    this.#launch(view);
    this.#animate(performance.now());
  }

  #blank(canvas) {
    const { width, height } = this.#scene;
    canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, canvas.width / 2, canvas.height / 2);
    return pen;
  }

  #paintSettledTips(pen) {
    const { view, places, colours } = this.#scene;
    const told = view.honest.filter((peer) => places.has(peer.adviser));
    const liars = new Set(view.liars.map((liar) => liar.id));
    pen.globalAlpha = Math.min(0.55, 4 / Math.sqrt(told.length));
    for (const { adviser, id } of told) {
      const colour = liars.has(adviser) ? colours.bad : colours.good;
      drawTip(pen, places.get(adviser), places.get(id), colour, told.length > 300 ? 0.6 : 1.25);
    }
    pen.globalAlpha = 1;
  }

  /** New probes are spread over the time until the next view, so they flow and do not pulse. */
  #launch({ result, recent, honest }) {
    const number = recent.at(-1)?.number ?? 0;
    const opening = this.#seen.run === null;
    if (result.run !== this.#seen.run || number < this.#seen.number) {
      this.#flights = [];
      this.#seen.number = opening ? number : 0;
    }
    const fresh = recent
      .filter((probe) => probe.number > this.#seen.number)
      .slice(-FLIGHTS_PER_VIEW);
    this.#seen = { run: result.run, number };
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const ids = new Map(honest.map((peer) => [peer.user, peer.id]));
    const now = performance.now();
    fresh.forEach((probe, at) => {
      this.#flights.push({
        ...probe,
        id: ids.get(probe.user),
        start: now + (this.#interval * at) / fresh.length,
      });
    });
  }

  #animate(now) {
    const { places, colours, width, height } = this.#scene;
    const pen = this.#blank(this.#canvas);
    this.#flights = this.#flights.filter((flight) => now < flight.start + FLIGHT_MS);
    for (const { id, adviser, source, good, start } of this.#flights) {
      const age = (now - start) / FLIGHT_MS;
      if (age < 0 || !places.has(id)) continue;
      const colour = source === "liar" ? colours.bad : good ? colours.good : colours.edge;
      pen.globalAlpha = (good ? 1 : 0.55) * Math.min(1, (1 - age) / (1 - ARRIVAL));
      if (places.has(adviser))
        drawTip(
          pen,
          places.get(adviser),
          places.get(id),
          colour,
          good ? 2 : 1.1,
          Math.min(1, age / ARRIVAL),
        );
      else drawRipple(pen, places.get(id), colour, age);
    }
    pen.globalAlpha = 1;
    pen.drawImage(this.#still, -width / 2, -height / 2, width, height);
    cancelAnimationFrame(this.#frame);
    if (this.#flights.length) this.#frame = requestAnimationFrame((then) => this.#animate(then));
  }

  #nearest({ offsetX, offsetY }) {
    if (!this.#scene) return null;
    const { view, places, width, height } = this.#scene;
    let [nearest, reach] = [null, POINTER_REACH];
    for (const member of [...view.honest, ...view.liars, ...view.guests]) {
      const { x, y } = places.get(member.id);
      const distance = Math.hypot(x + width / 2 - offsetX, y + height / 2 - offsetY);
      if (distance < reach) [nearest, reach] = [member, distance];
    }
    return nearest;
  }

  #point(event) {
    const nearest = this.#nearest(event);
    this.#canvas.classList.toggle("pickable", Boolean(nearest && "user" in nearest));
    this.#caption.hidden = !nearest;
    if (nearest) refresh(this.#caption, describe(nearest));
  }
}

function describe(member) {
  if ("attack" in member) return `Liar ${member.number ?? member.id}: ${member.attack}`;
  const offline = member.online ? "" : " (offline)";
  if ("name" in member) return `Joined by hand: ${member.name} ${member.id}${offline}`;
  const work = member.searcher
    ? `${member.found} good in ${counted(member.probes, "probe")}`
    : "only answering";
  return `Peer ${member.user}${offline}: ${work}`;
}

function summary({ honest, liars, guests }, want) {
  const count = (test) => whole(honest.filter(test).length);
  const states = `${count((peer) => peer.found >= want)} satisfied, ${count((peer) => !peer.online)} offline`;
  return `${counted(honest.length, "honest peer")} (${states}), ${counted(liars.length, "liar")} and ${counted(guests.length, "guest")}`;
}
