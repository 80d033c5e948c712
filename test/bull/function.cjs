// A bridge as a function, from CommonJS. A line of input stops it, and the program ends when its input does.
const { Client } = require("onelane");
const { bridge } = require("onelane/bull");

const [from, url] = process.argv.slice(2);
const stop = new AbortController();
const client = new Client();
process.stdin.on("data", () => stop.abort()).on("end", () => client.close());
bridge({
  client,
  from,
  queue: "scans",
  queueOptions: from === "bull" ? { redis: url } : { connection: { url } },
  map: (job) => ({ queue: "moved", key: `order:${job.data.key}`, payload: [job.data.n] }),
  signal: stop.signal,
}).then(() => console.log("stopped"));
