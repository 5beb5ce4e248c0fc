export const whole = (value) => Math.round(value).toLocaleString("en");

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
