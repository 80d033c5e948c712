import type Bull from "bull";
import {
  type ActiveJob,
  allEnded,
  ifUnreadable,
  LOCK_DURATION,
  LONGEST,
  type Source,
  type SourceJob,
  UNREADABLE,
} from "./source.js";

/** What Bull 4 has beyond its published types. Its `getNextJob` would block, and take a job before its lock. */
interface Queue extends Bull.Queue {
  moveToActive(): Promise<Bull.Job | null>;
  updateDelayTimer(): Promise<void>;
}
type Library = typeof Bull & { Job: { fromJSON(queue: Queue, fields: object, id: string): Bull.Job } };

/** Opens a queue of Bull 4. */
export function openBull(module: unknown, name: string, options: Bull.QueueOptions): Source {
  const library = (module as { default: Library }).default;
  const settings = { ...options.settings, lockDuration: LOCK_DURATION, guardInterval: 250 };
  const queue = new library(name, { ...options, settings }) as Queue;

  // Bull takes the value of every lock from its queue's token.
  const withLock = (token: string): Queue => Object.create(queue, { token: { value: token } });

  function wrap(job: Bull.Job): ActiveJob {
    const { priority, timeout = 0, repeat } = job.opts;
    return {
      job: job as SourceJob,
      defect: Number.isNaN(job.timestamp) ? UNREADABLE : undefined,
      options: {
        kind: job.name === "__default__" ? name : job.name,
        // Jobs with a priority run before those with none.
        priority: priority ? Math.min(Math.max(101 - Math.round(priority), 1), 100) : 0,
        timeout: timeout > 0 ? Math.min(timeout, LONGEST) : undefined,
      },
      scheduleNext: async () => repeat && queue.nextRepeatableJob(job.name, job.data, job.opts),
      complete(lock, result) {
        job.queue = withLock(lock);
        return job.moveToCompleted(result as string, false, true);
      },
      async fail(lock, reason, keep) {
        job.queue = withLock(lock);
        if (keep) job.opts.removeOnFail = false;
        await job.discard();
        return job.moveToFailed({ message: reason });
      },
    };
  }

  return {
    keyPrefix: queue.toKey(""),
    events: queue,
    async connect() {
      await queue.isReady();
      await queue.updateDelayTimer(); // from now on, it makes delayed jobs due
      return queue.client;
    },
    async fetch(lock, most) {
      const length = Math.min(most, await queue.client.llen(queue.toKey("wait")));
      const fetcher = withLock(lock);
      const jobs = await allEnded(
        Array.from({ length }, () => fetcher.moveToActive().then(Boolean, ifUnreadable(true))),
      );
      return jobs.includes(true);
    },
    async load(id) {
      const job = await queue.getJob(id).catch(ifUnreadable(library.Job.fromJSON(queue, {}, id)));
      return job ? wrap(job) : undefined;
    },
    close: () => queue.close(true),
  };
}
