// The Node worker of the fault suite. docs/worker-tests.md says what it must do.

import { existsSync, readSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "onelane";

async function obey(job) {
  const { block, until, stubborn, failures, padding } = job.payload;
  const report = (event) => writeSync(1, `${event} ${job.id} ${job.fence}\n`);
  report("began");
  if (block) readSync(0, Buffer.alloc(1));
  let heard = false;
  while (until && !existsSync(`${until}/${job.fence}`)) {
    if (job.signal.aborted && !heard) {
      heard = true;
      report("told");
    }
    if (heard && !stubborn) throw job.signal.reason;
    await sleep(20);
  }
  if (job.attempt <= failures) throw new Error("a planned failure");
  report("returned");
  return `result of ${job.fence}${" ".repeat(padding)}`;
}

const worker = new Client().worker({
  handlers: { obey },
  concurrency: Number(process.env.WORKER_CONCURRENCY),
  perKey: Number(process.env.WORKER_PER_KEY),
  lease: process.env.WORKER_LEASE,
  grace: process.env.WORKER_GRACE,
});
await worker.run();
