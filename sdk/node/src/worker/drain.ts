import { setTimeout as sleep } from "node:timers/promises";
import type { QueueInfo, Queues } from "../admin/queues.js";
import { isOutage } from "../connection.js";
import { NotFoundError } from "../errors.js";
import type { Dispatcher } from "./dispatcher.js";

const QUICKEST = 10;
const SLOWEST = 200;

/** Resolves once the worker is idle and its queues have no unfinished job, or it is stopping. */
export async function untilDrained(dispatcher: Dispatcher, queues: Queues): Promise<void> {
  for (let pause = QUICKEST; !dispatcher.stopping; ) {
    const received = dispatcher.received.jobs;
    const isQuiet = () => dispatcher.isIdle && dispatcher.received.jobs === received;
    await sleep(pause, undefined, { ref: false });
    // A job that ran meanwhile may have added to a queue that had been counted.
    if (isQuiet() && (await areEmpty(dispatcher.settings.queues, queues)) && isQuiet()) return;
    pause = isQuiet() ? Math.min(pause * 2, SLOWEST) : QUICKEST;
  }
}

async function areEmpty(names: readonly string[], queues: Queues): Promise<boolean> {
  try {
    for (const name of names) {
      for await (const { counts } of matching(name, queues)) {
        if (counts.scheduled || counts.waiting || counts.running || counts.retrying) return false;
      }
    }
    return true;
  } catch (error) {
    if (isOutage(error)) return false; // which the thread reports
    throw error;
  }
}

async function* matching(name: string, queues: Queues): AsyncGenerator<QueueInfo> {
  try {
    if (name.endsWith("*")) yield* queues.list({ prefix: name.slice(0, -1) });
    else yield await queues.get(name);
  } catch (error) {
    if (!(error instanceof NotFoundError)) throw error;
  }
}
