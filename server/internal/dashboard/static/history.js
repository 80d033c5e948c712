// The store keeps only running totals. The plots are made of this tab's readings of them.

import { get } from "./api.js";
import { recall, remember } from "./public/storage.js";

/** @import { Queue } from "./types.js" */

const keptFor = 15 * 60_000;
const leastStep = 1500;
const averagedOver = 11_000;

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
    /** @param {keyof Queue["totals"]} field which falls only if the store has lost its data */
    const rise = (field) => Math.max(totals[field] - (earlier.get(name)?.[field] ?? 0), 0);
    const work = { started: rise("started"), done: rise("done"), failed: rise("failed"), waited: rise("waited_seconds") };
    return work.started + work.done + work.failed > 0 ? [[name, work]] : [];
  });
}

/** @param {string} queue */
export function startedLately(queue) {
  return steps.some(({ from, work }) => from > Date.now() - averagedOver && work.some(([name, { started }]) => name === queue && started > 0));
}

/**
 * Jobs done a second, jobs failed a minute, and the mean wait in milliseconds.
 * @param {string} [queue] all of them if missing
 */
export function trends(queue) {
  const sums = steps.map(({ from, to, work }) => ({ from, to, ...total(work.flatMap(([name, one]) => (!queue || name === queue ? [one] : []))) }));
  let first = 0;
  const windows = sums.map(({ to }, index) => {
    while (first < index && sums[first].from < to - averagedOver) first++;
    return { at: to, seconds: (to - sums[first].from) / 1000, ...total(sums.slice(first, index + 1)) };
  });
  return {
    done: windows.map(({ at, done, seconds }) => ({ at, value: done / seconds })),
    failed: windows.map(({ at, failed, seconds }) => ({ at, value: 60 * failed / seconds })),
    wait: windows.map(({ at, waited, started }) => ({ at, value: 1000 * waited / Math.max(started, 1) })),
  };
}

/** @param {Work[]} parts */
function total(parts) {
  /** @param {keyof Work} field */
  const sum = (field) => parts.reduce((so, part) => so + part[field], 0);
  return { started: sum("started"), done: sum("done"), failed: sum("failed"), waited: sum("waited") };
}
