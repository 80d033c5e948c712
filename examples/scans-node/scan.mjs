// Sends one scan to counter.mjs, and prints its order's total just after it. A scanner names each scan, so it can repeat
// one until it is answered.
import { Client } from "onelane";

const [order, scan, pieces] = process.argv.slice(2);
if (!/^\d{1,9}$/.test(pieces ?? "")) {
  console.error("usage: node scan.mjs ORDER SCAN PIECES");
  process.exit(2);
}

const client = new Client();
const options = { queue: "scans", key: `order:${order}`, requestId: scan };
const job = await client.enqueue("count", { order, qty: Number(pieces) }, options);
console.log(await client.jobs.result(job.id));
await client.close();
