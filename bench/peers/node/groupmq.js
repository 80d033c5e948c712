import { Queue, Worker } from "groupmq";
import { fail } from "./session.js";

/** @type {import('./session.js').Opener} */
export async function open({ settings, load, producers, workers: workersAddress, retainedJobs }, connect, handle) {
  // Delayed jobs are found by polling, under a lock that is left to expire.
  const pollMs = load.delaysMs ? 1 : undefined;
  const shared = { namespace: "bench", keepCompleted: load.retain ? retainedJobs : 0, schedulerLockTtlMs: pollMs };
  // Its bulk enqueue is a buffer that single calls fill.
  const size = load.batch > 1 ? load.batch : Math.ceil(load.callers / 2);
  const queue = new Queue({
    ...shared,
    redis: await connect(producers),
    autoBatch: size > 1 && { size, maxWaitMs: 1 },
  });
  /** @type {Queue<string>[]} */
  const sources = [];
  while (sources.length < settings.workers)
    sources.push(new Queue({ ...shared, redis: await connect(workersAddress) }));

  /** @type {Worker<string>[]} */
  let workers = [];
  /** @param {import('./session.js').Job} job */
  const add = (job) =>
    queue.add({ groupId: job.key ?? String(job.number), data: job.payload, jobId: job.requestId, delay: job.delay });
  return {
    enqueue: (jobs) => (load.batch === 1 ? add(jobs[0]) : Promise.all(jobs.map(add))),
    start() {
      workers = sources.map(
        (source) =>
          new Worker({
            queue: source,
            concurrency: settings.concurrency,
            schedulerIntervalMs: pollMs,
            handler: async (job) => handle(job.data),
            onError: fail,
          }),
      );
    },
    async counts() {
      const { waiting, active, delayed, completed } = await queue.getJobCounts();
      return { unfinished: waiting + active + delayed, retained: completed };
    },
    close: () => Promise.all(workers.map((worker) => worker.close())),
  };
}
