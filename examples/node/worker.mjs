// Counts the units of each order. Scans of one order come one at a time, in order, so the count needs no lock.
import { Onelane, Permanent } from "./onelane.mjs";

const CONCURRENCY = 4;

/**
 * Stands for your database.
 * @type {Map<string, number>}
 */
const totals = new Map();

/** @type {import("./onelane.mjs").Handler} */
async function consume(job, signal) {
  const units = job.payload?.units;
  if (!(Number.isInteger(units) && units > 0)) throw new Permanent("units must be a positive whole number");
  const total = (totals.get(job.key) ?? 0) + units;
  await new Promise((resolve) => setTimeout(resolve, 20)); // the work
  signal.throwIfAborted();
  totals.set(job.key, total);
  return { total };
}

const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());
process.once("SIGINT", () => stop.abort());

const onelane = new Onelane();
for (let slot = 0; slot < CONCURRENCY; slot++) onelane.work("scans", consume, stop.signal);
