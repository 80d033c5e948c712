import { path, send } from "../api.js";
import { milliseconds } from "../format.js";
import { startedLately } from "../history.js";
import { t } from "../public/i18n.js";
import { recall, remember } from "../public/storage.js";
import { changed } from "./feedback.js";
import { action } from "./widgets.js";

/** @import { Phrase } from "../public/i18n.js" */
/** @import { Queue } from "../types.js" */
/** @import { Tone } from "./widgets.js" */

/** A job that is ready for this long while nothing runs has no worker to take it. */
const stalledAfter = 10_000;

/**
 * @param {Queue} queue
 * @returns {{tone: Tone, title: Phrase, why?: Phrase}}
 */
export function queueStatus({ name, paused, counts, concurrency, oldest_waiting }) {
  if (paused) return { tone: "warn", title: "Paused", why: "This queue takes jobs, but starts none until it is resumed." };
  if (concurrency > 0 && counts.running >= concurrency && counts.waiting > 0) {
    return { tone: "later", title: "At its limit", why: "As many jobs are running as this queue's concurrency allows." };
  }
  // Short jobs come and go between two readings.
  if (counts.running > 0 || startedLately(name)) return { tone: "good", title: "Working" };
  if (counts.waiting > 0 && milliseconds(oldest_waiting) > stalledAfter) {
    return { tone: "bad", title: "Stalled", why: "Jobs are waiting and none is running. Check that a worker serves this queue, and what its keys wait for." };
  }
  return { tone: "plain", title: counts.waiting > 0 ? "Waiting" : "Idle" };
}

/**
 * @param {Queue} queue
 * @param {"" | "compact"} look
 */
export function pauseButton({ name, paused }, look) {
  return action(paused ? "play" : "pause", t(paused ? "Resume" : "Pause"), async () => {
    await send("PATCH", path`queues/${name}`, { paused: !paused });
    changed(t(paused ? "Resumed {name}." : "Paused {name}.", { name }));
  }, look);
}

/**
 * The queue for a page that shows one: the one asked for, or the last one shown, or the busiest that fits.
 * @param {string | undefined} asked
 * @param {Queue[]} queues
 * @param {(queue: Queue) => boolean} [fits]
 */
export function chooseQueue(asked, queues, fits = () => true) {
  /** @param {Queue} queue */
  const work = ({ counts }) => counts.waiting + counts.running + counts.retrying;
  const latest = recall("sessionStorage", "queue"), fitting = queues.filter(fits).sort((a, b) => work(b) - work(a));
  const chosen = asked || (fitting.find(({ name }) => name === latest) ?? fitting[0] ?? queues[0])?.name || "default";
  remember("sessionStorage", "queue", chosen);
  return chosen;
}
