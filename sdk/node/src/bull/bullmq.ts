import type * as BullMQ from "bullmq";
import {
  type ActiveJob,
  allEnded,
  ifUnreadable,
  LOCK_DURATION,
  type Scripting,
  type Source,
  type SourceJob,
  UNREADABLE,
} from "./source.js";

/** Opens a queue of BullMQ 5 or 6, with a worker that has no processor and so does only what it is told. */
export function openBullMQ(module: unknown, name: string, options: BullMQ.WorkerOptions): Source {
  const { Job, UnrecoverableError, Worker } = module as typeof BullMQ;
  const worker = new Worker(name, null, { ...options, lockDuration: LOCK_DURATION, autorun: false });
  const queue = worker as unknown as BullMQ.MinimalQueue;

  function wrap(job: BullMQ.Job, defect: string | undefined): ActiveJob {
    return {
      job: job as SourceJob,
      defect,
      // Jobs with no priority run before those that have one.
      options: { kind: job.name, priority: job.priority > 0 ? -Math.min(job.priority, 100) : 0 },
      async scheduleNext() {
        const { repeat } = job.opts as { repeat?: BullMQ.RepeatOptions };
        if (!job.repeatJobKey || !repeat) return;
        const scheduler = await worker.jobScheduler;
        // This does nothing unless the job is still its scheduler's latest.
        const unlessDone = { override: false, producerId: job.id };
        await scheduler.upsertJobScheduler(job.repeatJobKey, repeat, job.name, job.data, job.opts, unlessDone);
      },
      complete: (lock, result) => job.moveToCompleted(result, lock, false),
      fail(lock, reason, keep) {
        if (keep) job.opts.removeOnFail = false;
        return job.moveToFailed(new UnrecoverableError(reason), lock, false);
      },
    };
  }

  return {
    keyPrefix: worker.toKey(""),
    events: worker,
    // Version 6 moved the client from the worker to its backend.
    connect: () => ("client" in worker ? (worker.client as Promise<Scripting>) : worker.getBackend().client),
    async fetch(lock, most) {
      const fetchOne = () => worker.getNextJob(lock, { block: false }).then(Boolean, ifUnreadable(true));
      let fetched = 0;
      // Asks for twice as many each time, so that an empty queue costs one call and a full one few round trips.
      for (let length = 1; length > 0; length = Math.min(2 * length, most - fetched)) {
        const found = (await allEnded(Array.from({ length }, fetchOne))).filter(Boolean).length;
        fetched += found;
        if (found < length) break;
      }
      return fetched > 0;
    },
    async load(id) {
      const job = await Job.fromId(queue, id).catch(ifUnreadable(null));
      if (job === null) return wrap(new Job(queue, name, {}, {}, id), UNREADABLE);
      return job && wrap(job, job.timestamp ? job.deferredFailure : UNREADABLE);
    },
    close: () => worker.close(true),
  };
}
