// Drains a queue, and prints a line each time that ../sdk_memory.go is to measure it.
import { Client } from "onelane";

const url = process.argv[2];
const [jobs, keys, samples] = process.argv.slice(3).map(Number);
const nextOfKey = Array.from({ length: keys }, (_, key) => key);
let handled = 0;
let printed = 0;

/** @param {{payload: unknown}} job */
async function bench(job) {
  const number = Number(job.payload);
  if (number !== nextOfKey[number % keys]) {
    console.error(`job ${number} ran twice, or out of order`);
    process.exit(1);
  }
  nextOfKey[number % keys] += keys;
  if (++handled * samples >= (printed + 1) * jobs) console.log(++printed);
}

const client = new Client({ url });
await client.worker({ concurrency: 100, handlers: { bench } }).run();
await client.close();
