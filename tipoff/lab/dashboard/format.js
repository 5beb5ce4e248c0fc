// The same sums as in tipoff/text.py, so that page and terminal agree to the last digit.

export const tenths = (value) =>
  (Math.floor(value * 10 + 0.5) / 10).toLocaleString("en", { minimumFractionDigits: 1 });

// Rounded down, so that 100% means everyone.
export const percent = (share) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export const size = (bytes) =>
  bytes < 1e6 ? `${tenths(bytes / 1e3)} kB` : `${tenths(bytes / 1e6)} MB`;

const STATUSES = { budget: "budget spent", starting: "starting peers" };

export const status = (run) =>
  (STATUSES[run.status] ?? run.status) + (run.absent ? `, ${run.absent} absent` : "");

/** Whether the run's figures understate what a search costs. */
export const isPartial = (run) => ["budget", "cut short", "failed"].includes(run.status);
