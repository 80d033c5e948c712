// A bridge as a function, from CommonJS. It stops when its input ends.
const { Client } = require("onelane");
const { bridge } = require("onelane/bull");

const [from, url] = process.argv.slice(2);
const stop = new AbortController();
process.stdin.on("end", () => stop.abort()).resume();
const client = new Client();
bridge({
  client,
  from,
  queue: "scans",
  queueOptions: from === "bull" ? { redis: url } : { connection: { url } },
  map: (job) => ({ queue: "moved", key: `order:${job.data.key}`, payload: [job.data.n] }),
  signal: stop.signal,
}).finally(() => client.close());
