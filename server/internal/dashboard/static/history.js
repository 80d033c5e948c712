// The store keeps only running totals. The plots are made of this tab's readings of them.

import { get } from "./api.js";
import { recall, remember } from "./public/storage.js";

/** @import { Queue } from "./types.js" */

const keptFor = 15 * 60_000;
const leastStep = 1500;

/**
 * What happened in a queue between two readings.
 * @typedef {{started: number, done: number, failed: number, waited: number}} Work
 * @typedef {{from: number, to: number, work: [queue: string, Work][]}} Step
 * @typedef {{at: number, value: number}} Point
 */

/** @type {Step[]} */
let steps = recall("sessionStorage", "history") ?? [];
/** @type {{at: number, totals: Map<string, Queue["totals"]>} | undefined} */
let last;

addEventListener("pagehide", () => remember("sessionStorage", "history", steps));

/** Reads every queue, and adds the reading to the plots. */
export async function readQueues() {
  /** @type {{queues: Queue[]}} */
  const { queues } = await get("queues");
  const at = Date.now();
  steps = steps.filter((step) => step.to > at - keptFor);
  if (last && at - last.at < leastStep) return queues;
  if (last && at - last.at < keptFor) steps.push({ from: last.at, to: at, work: workSince(last.totals, queues) });
  last = { at, totals: new Map(queues.map((queue) => [queue.name, queue.totals])) };
  return queues;
}

/**
 * @param {Map<string, Queue["totals"]>} earlier
 * @param {Queue[]} queues
 * @returns {Step["work"]}
 */
function workSince(earlier, queues) {
  return queues.flatMap(({ name, totals }) => {
    /** @param {keyof Queue["totals"]} total which falls only if the store has lost its data */
    const rise = (total) => Math.max(totals[total] - (earlier.get(name)?.[total] ?? 0), 0);
    const work = { started: rise("started"), done: rise("done"), failed: rise("failed"), waited: rise("waited_seconds") };
    return work.started + work.done + work.failed > 0 ? [[name, work]] : [];
  });
}

/**
 * Jobs done a second, jobs failed a minute, and the mean wait in milliseconds.
 * @param {string} [queue] all of them if missing
 */
export function trends(queue) {
  /** @param {(sum: (field: keyof Work) => number, seconds: number) => number} measure */
  const series = (measure) => steps.map((step) => {
    const work = step.work.filter(([name]) => !queue || name === queue);
    return { at: step.to, value: measure((field) => work.reduce((sum, [, one]) => sum + one[field], 0), (step.to - step.from) / 1000) };
  });
  return {
    done: series((sum, seconds) => sum("done") / seconds),
    failed: series((sum, seconds) => 60 * sum("failed") / seconds),
    wait: series((sum) => 1000 * sum("waited") / Math.max(sum("started"), 1)),
  };
}
