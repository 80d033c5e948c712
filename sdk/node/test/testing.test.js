import assert from "node:assert/strict";
import { test } from "node:test";
import { defineKind } from "onelane";
import { TestEnv } from "onelane/testing";

test("work runs what can start, and leaves the rest until delays are skipped", async (t) => {
  const env = await TestEnv.start();
  t.after(() => env.close());
  const step = defineKind("step", { queue: "steps" });
  const handle = async ({ payload, attempt }) => {
    if (payload === 1) await env.client.enqueue(step, 2);
    if (payload === 2 && attempt === 1) throw new Error("not yet");
    return payload * 10;
  };
  const summary = async () => (await env.enqueued(step)).map((job) => `${job.payload} ${job.state}`);
  await env.client.enqueue(step, 0, { delay: "1h" });
  const failing = await env.run(step, 2, handle, { backoff: { delay: "1h" } });
  assert.equal(failing.errors[0].message, "not yet");
  assert.deepEqual(await summary(), ["0 scheduled", "2 retrying"]);

  await env.skipDelays();
  await env.work({ handlers: [step.handle(handle)] });
  assert.deepEqual(await summary(), ["0 done", "2 done"]);
  assert.equal((await env.run("named", 3, handle)).result, 30);
});

test("work runs the jobs that handlers enqueue", async (t) => {
  const env = await TestEnv.start();
  t.after(() => env.close());
  await env.run("k", 5, ({ payload }) => payload > 0 && env.client.enqueue("k", payload - 1));
  assert.deepEqual(
    (await env.enqueued("k")).map((job) => job.state),
    Array(6).fill("done"),
  );
});
