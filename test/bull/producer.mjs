// A producer that knows only Bull or BullMQ. It answers each line of JSON, [call, argument], with a line.
import { createInterface } from "node:readline";

const [library, url, name] = process.argv.slice(2);
const { default: Bull, Queue, QueueEvents, Worker } = await import(library);
const isBull = library === "bull";
const connection = { url };
const queue = isBull ? new Bull(name, url) : new Queue(name, { connection });
const events = isBull ? undefined : new QueueEvents(name, { connection });
await events?.waitUntilReady();
const endings = new Map();

const calls = {
  async add(jobs) {
    return (await queue.addBulk(jobs)).map((job) => String(job.id));
  },
  async repeat(every) {
    if (isBull) await queue.add("tick", { key: "clock" }, { repeat: { every } });
    else await queue.upsertJobScheduler("tick", { every }, { name: "tick", data: { key: "clock" } });
  },
  counts: () => queue.getJobCounts(),
  async listen(id) {
    const job = await queue.getJob(id);
    const ending = isBull ? job.finished() : job.waitUntilFinished(events);
    endings.set(
      id,
      ending.then(JSON.stringify, (error) => `failed: ${error.message}`),
    );
  },
  async ending(id) {
    if (!endings.has(id)) await calls.listen(id);
    const ending = endings.get(id);
    endings.delete(id);
    return ending;
  },
  retry: async (id) => (await queue.getJob(id)).retry(),
  obliterate: () => queue.obliterate({ force: true }),
  // Takes a job as an ordinary worker does, and abandons it.
  async take() {
    const worker = isBull ? queue : new Worker(name, null, { connection, lockDuration: 3_600_000 });
    if (isBull) queue.settings.lockDuration = 3_600_000;
    await worker.getNextJob("old worker");
  },
  // Looks for stalled jobs as an ordinary worker does.
  async checkStalled(maxStalledCount) {
    const settings = { stalledInterval: 1, maxStalledCount };
    if (!isBull) return new Worker(name, null, { connection, ...settings }).startStalledCheckTimer();
    Object.assign(queue.settings, settings);
    queue.startMoveUnlockedJobsToWait();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [call, argument] = JSON.parse(line);
  console.log(JSON.stringify((await calls[call](argument)) ?? null));
}
process.exit();
