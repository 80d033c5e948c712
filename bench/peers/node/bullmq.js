import { Queue, Worker } from "bullmq";
import { fail } from "./session.js";

const name = "bench";

/** @type {import('./session.js').Opener} */
export async function open({ settings, load, producers, workers: workersAddress, retainedJobs }, connect, handle) {
  const queue = new Queue(name, { connection: await connect(producers) });
  await queue.waitUntilReady();
  /** @type {Worker<string>[]} */
  const workers = [];
  while (workers.length < settings.workers) {
    const worker = new Worker(name, async (job) => handle(job.data), {
      connection: await connect(workersAddress),
      concurrency: settings.concurrency,
      removeOnComplete: { count: load.retain ? retainedJobs : 0 },
      autorun: false,
    });
    await worker.on("error", fail).waitUntilReady();
    workers.push(worker);
  }

  /** @param {import('./session.js').Job} job */
  const options = (job) => ({ jobId: job.requestId, delay: job.delay });
  return {
    enqueue: (jobs) =>
      load.batch === 1
        ? queue.add(name, jobs[0].payload, options(jobs[0]))
        : queue.addBulk(jobs.map((job) => ({ name, data: job.payload, opts: options(job) }))),
    start() {
      for (const worker of workers) worker.run().catch(fail);
    },
    async counts() {
      const { waiting, active, delayed, completed } = await queue.getJobCounts(
        "waiting",
        "active",
        "delayed",
        "completed",
      );
      return { unfinished: waiting + active + delayed, retained: completed };
    },
    close: () => Promise.all([queue, ...workers].map((each) => each.close())),
  };
}
