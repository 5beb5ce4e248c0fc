export const whole = (value) => Math.round(value).toLocaleString("en");

export const tenths = (value) => (value < 100 ? value.toFixed(1) : whole(value));

// Rounded down, so that 100% means everyone.
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
