import { html } from "/shared/dom.js";

const TOPS = { stars: 5, ten: 10 };

export function gradeName({ good, grade, scale }) {
  const detail = { stars: `${grade} star${grade === 1 ? "" : "s"}`, ten: `${grade}/10` }[scale];
  return [good ? "Good" : "Bad", detail].filter(Boolean).join(", ");
}

export const gradePill = (rating) =>
  html("span", { class: `pill ${rating.good ? "good" : "bad"}` }, gradeName(rating));

/** To the nearest half. */
export const starsOf = (rating) =>
  TOPS[rating?.scale] ? Math.round((10 * rating.grade) / TOPS[rating.scale]) / 2 : 0;
