import assert from "node:assert/strict";
import { test } from "node:test";
import { defineKind, Permanent, Snooze } from "onelane";
import { z } from "zod";
import { all, drain, obey, range, serve, start, through, until } from "./rig.js";

const payloads = (jobs) => jobs.map((job) => job.payload);
const add = (client, count, options) =>
  client.enqueueMany(range(count).map((payload) => ({ kind: "k", payload, maxAttempts: 1, ...options })));

/** Returns "state attempt" of each job, in the order of their ids. */
async function states(client, results) {
  const jobs = await Promise.all(results.map(({ id }) => client.jobs.get(id)));
  return jobs.map((job) => `${job.state} ${job.attempt}`);
}

test("a batch takes one slot and the jobs that are ready, and each gets its result", async (t) => {
  const client = await serve(t);
  await add(client, 120);
  const sizes = [];
  const batch = (jobs) => {
    sizes.push(jobs.length);
    for (const job of jobs) job.setResult(-job.payload - 1);
  };
  await drain(client, { concurrency: 1, handlers: { k: { batch, size: 50 } } });
  assert.deepEqual(sizes, [50, 50, 20]);
  assert.equal((await all(client.jobs.list())).filter((job) => job.result === -job.payload - 1).length, 120);
});

test("maxWait gathers jobs that come apart, beside a kind that is handled singly, and stop gives them back", async (t) => {
  const client = await serve(t);
  const calls = [];
  const k = { batch: (jobs) => calls.push(payloads(jobs)), size: 3, maxWait: "1h" };
  const worker = start(client, { concurrency: 1, handlers: { k, single: () => "ran" } });
  let last;
  for (const n of range(4)) {
    last = await client.enqueue("k", n);
    await until(async () => (await client.jobs.get(last.id)).state !== "waiting");
    if (n === 1) assert.equal(await client.jobs.result((await client.enqueue("single")).id), "ran");
  }
  await worker.stop();
  await worker.running;
  assert.deepEqual([calls, await states(client, [last])], [[[0, 1, 2]], ["waiting 0"]]);
});

test("a batch that is not full starts after maxWait", async (t) => {
  const client = await serve(t);
  const [{ id }] = await add(client, 1);
  start(client, { handlers: { k: { batch() {}, maxWait: 100 } } });
  assert.equal((await client.jobs.wait(id)).state, "done");
});

test("a failing call is halved until the bad job stands alone, each time with fresh jobs", async (t) => {
  const client = await serve(t);
  const results = await client.enqueueMany(range(8).map((n) => ({ kind: "k", payload: { n }, maxAttempts: 1 })));
  const [calls, objects] = [[], new Set()];
  const batch = (jobs) => {
    calls.push(jobs.map((job) => job.payload.n).join(""));
    for (const job of jobs) {
      objects.add(job);
      job.payload.n = "?";
    }
    if (calls.at(-1).includes("2")) throw new Error("bad row");
  };
  await drain(client, { handlers: { k: { batch } } });
  assert.deepEqual(calls, ["01234567", "0123", "01", "23", "2", "3", "4567"]);
  assert.equal(objects.size, calls.join("").length);
  assert.deepEqual(
    await states(client, results),
    range(8).map((n) => (n === 2 ? "failed 1" : "done 1")),
  );
});

test("only a prefix of a run succeeds, whether a job is halved out, given an error or unfit", async (t) => {
  const client = await serve(t);
  const kind = defineKind("k", { schema: z.number().refine((n) => n !== 6) });
  const results = await add(client, 8, { key: "a" });
  const applied = [];
  const batch = (jobs) => {
    if (payloads(jobs).includes(1)) throw new Error("bad row");
    for (const job of jobs) {
      if (job.payload === 4) return job.setError(new Permanent("no"));
      applied.push(job.payload);
    }
  };
  await drain(client, { perKey: 8, handlers: [kind.handleBatch(batch)] });
  assert.deepEqual(applied, [0, 2, 3, 5, 7]);
  assert.deepEqual(
    await states(client, results),
    range(8).map((n) => (applied.includes(n) ? "done 1" : "failed 1")),
  );
});

test("a run keeps its order across kinds and batches", async (t) => {
  const client = await serve(t);
  await client.enqueueMany([..."bbbsbssb"].map((kind, payload) => ({ kind, payload, key: "a" })));
  const calls = [];
  const handlers = { b: { batch: (jobs) => calls.push(payloads(jobs)), size: 2 }, s: (job) => calls.push(job.payload) };
  await drain(client, { perKey: 8, handlers });
  assert.deepEqual(calls, [[0, 1], [2], 3, [4], 5, 6, [7]]);
});

test("Snooze puts the whole batch off, and counts nothing", async (t) => {
  const client = await serve(t);
  const results = await add(client, 4);
  let snoozes = 0;
  const batch = ([job]) => {
    if (job.attempt > 1) return;
    snoozes++;
    throw new Snooze(1);
  };
  await drain(client, { handlers: { k: { batch } } });
  assert.deepEqual([snoozes, await states(client, results)], [1, range(4).fill("done 2")]);
});

test("a cancel or a timeout of one job costs the others nothing", async (t) => {
  const client = await serve(t);
  const results = [
    ...(await add(client, 3)),
    await client.enqueue("slow", 0),
    await client.enqueue("slow", 1, { timeout: 50, maxAttempts: 1 }),
  ];
  const k = async (jobs, signal) => {
    if (jobs.length === 3) await client.jobs.cancel(jobs[1].id).then(() => obey(signal));
  };
  const slow = (jobs, signal) => payloads(jobs).includes(1) && obey(signal);
  await drain(client, { handlers: { k: { batch: k }, slow: { batch: slow } } });
  const found = (await states(client, results)).map((state) => state.replace(/cancelled.*/, "cancelled"));
  assert.deepEqual(found, ["done 1", "cancelled", "done 1", "done 1", "failed 1"]);
  assert.equal((await client.jobs.get(results[4].id)).errors[0].code, "timeout");
});

test("the wait for a batch does not count toward a job's timeout", async (t) => {
  const client = await serve(t);
  const [{ id }] = await add(client, 1, { timeout: 100 });
  let waited = 0;
  const watched = await through(t, client, ({ renew }, pass) => {
    waited = renew?.[0].waited_ms ?? waited;
    return pass();
  });
  const worker = start(watched, { handlers: { k: { batch() {}, size: 2, maxWait: "1h" } } });
  await until(() => waited > 100);
  await add(client, 1);
  await client.jobs.wait(id);
  await worker.stop();
  assert.deepEqual(await states(client, [{ id }]), ["done 1"]);
});
