// Handlers that keep the event loop from turning.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { Client, defineKind } from "onelane";
import { z } from "zod";
import { all, block, blockUntil, drain, range, serve, token } from "./rig.js";

test("handlers that compute are given one job at a time, and lanes keep their order", async (t) => {
  const client = await serve(t);
  await client.enqueueMany(range(8).map((payload) => ({ kind: "k", key: `key${payload % 4}`, payload })));
  const lanes = range(4).map(() => []);
  const othersAreBack = async (other) => (await other.queues.get("default")).counts.running === 1;
  let lastEnd = 0;
  const k = (job) => {
    lanes[job.payload % 4].push([job.payload, job.attempt]);
    const previousEnd = lastEnd;
    if (previousEnd === 0) blockUntil(client, othersAreBack);
    else block(150); // which is long enough to count as computing
    lastEnd = Date.now();
    return previousEnd;
  };
  await drain(client, { handlers: { k } });
  assert.deepEqual(
    lanes,
    range(4).map((key) => [key, key + 4].map((payload) => [payload, 1])),
  );
  const claimedAhead = (await all(client.jobs.list())).filter((job) => job.startedAt < job.result);
  assert.ok(claimedAhead.length <= 3, `${claimedAhead.length} were claimed while the one before was at work`);
});

test("a job gets its turn beside a handler that seldom yields", async (t) => {
  const client = await serve(t);
  await client.enqueue("long");
  let ran = false;
  const long = async () => {
    await client.enqueue("short", null, { delay: 300 });
    for (let pauses = 0; !ran && pauses < 30; pauses++) {
      block(1800);
      await turn();
    }
    return ran;
  };
  await drain(client, { handlers: { long, short: () => (ran = true) } });
  const [job] = await all(client.jobs.list({ kind: "long" }));
  assert.equal(job.result, true);
});

test("a schema or a middleware does not let a job begin before the last has ended", async (t) => {
  const { url } = await serve(t);
  const events = [];
  const handle = async (job, next) => {
    await next(job);
    events.push("end");
  };
  const client = new Client({ url, token, middleware: [{ handle }] });
  const kind = defineKind("k", { schema: z.number().refine(() => events.push("begin")) });
  await client.enqueueMany(range(3).map((payload) => ({ kind: "k", payload })));
  await drain(client, { handlers: [kind.handle(() => {})] });
  assert.equal(events.join(" "), "begin end begin end begin end");
});

test("the rest of a run goes back while another key's handler hangs the loop", async (t) => {
  const client = await serve(t);
  const [, follower] = await client.enqueueMany(range(2).map((payload) => ({ kind: "k", key: "a", payload })));
  const isBack = async (other, id) => (await other.jobs.get(id)).state === "waiting";
  let wentBack;
  const k = (job) => {
    if (job.payload > 0) return;
    process.nextTick(() => (wentBack = blockUntil(client, isBack, follower.id)));
    block(50); // so that the loop is owed a turn
  };
  await drain(client, { perKey: 2, handlers: { k } });
  assert.equal(wentBack, true);
});
