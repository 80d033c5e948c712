// Enqueues the scans of two orders, and prints what became of each once a worker has run it.
// Running it twice adds nothing.
import { Onelane } from "./onelane.mjs";

const scans = [
  { id: "scan-1", order: "order:7", units: 3 },
  { id: "scan-2", order: "order:8", units: 5 },
  { id: "scan-3", order: "order:7", units: -1 },
  { id: "scan-4", order: "order:7", units: 4 },
];

async function main() {
  const onelane = new Onelane();
  const enqueued = [];
  for (const { id, order, units } of scans) {
    const job = { kind: "consume", key: order, payload: { units }, request_id: id };
    enqueued.push(await onelane.enqueue("scans", job));
  }
  for (const { id, outcome } of enqueued) {
    const job = await onelane.wait(id);
    console.log(job.key, outcome, job.state, JSON.stringify(job.result));
  }
}

main();
