import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { all, blockUntil, serve, start, until } from "./rig.js";

test("a worker is listed while its handler is busy, can be quieted, and stops cleanly", async (t) => {
  const client = await serve(t);
  const first = await client.enqueue("hog", null);
  let seen;
  const atWork = async (other) =>
    (await all(other.workers.list({ queue: "default", statuses: ["active"] }))).find((listed) => listed.slotsInUse);
  const hog = async () => {
    seen = blockUntil(client, atWork);
    await client.workers.quiet(seen.id);
    return (await client.enqueue("other", null)).id;
  };
  const worker = start(client, { name: "web", concurrency: 1, handlers: { hog }, fallback() {} });
  const second = await client.jobs.result(first.id);
  const { name, host, language, queues, kinds, concurrency, slotsInUse, jobs } = seen;
  assert.deepEqual(
    [name, host, language, queues, kinds, concurrency, slotsInUse, jobs],
    ["web", hostname(), "node", ["default"], ["*", "hog"], 1, 1, [first.id]],
  );
  assert.ok(seen.lastSeenAt > seen.startedAt);
  assert.equal((await client.jobs.wait(second, { timeout: "300ms" }).catch(() => client.jobs.get(second))).attempt, 0);

  assert.equal((await client.workers.get(seen.id)).quiet, true);
  assert.equal((await client.workers.resume(seen.id)).status, "active");
  await client.jobs.result(second);
  await worker.stop();
  await until(async () => (await all(client.workers.list())).map((listed) => listed.status).join() === "stopped");
});
