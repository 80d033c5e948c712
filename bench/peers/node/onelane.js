import { Client } from "onelane";
import { fail } from "./session.js";

const kind = "bench";

/** @type {import('./session.js').Opener} */
export async function open({ settings, load, producers, workers }, _connect, handle) {
  const [producer, consumer] = [producers, workers].map((address) => new Client({ url: `http://${address}` }));
  const worker = consumer.worker({
    concurrency: settings.concurrency,
    handlers: { [kind]: async (job) => handle(String(job.payload)) },
    onError: fail,
  });
  return {
    enqueue: (jobs) =>
      load.batch === 1
        ? producer.enqueue(kind, jobs[0].payload, { key: jobs[0].key })
        : producer.enqueueMany(jobs.map(({ payload, key }) => ({ kind, payload, key }))),
    start() {
      worker.run({ handleSignals: false }).catch(fail);
    },
    async close() {
      await worker.stop();
      await Promise.all([producer.close(), consumer.close()]);
    },
  };
}
