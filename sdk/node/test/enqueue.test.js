import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import { defineKind, KeyBusyError } from "onelane";
import { z } from "zod";
import { all, drain, range, serve, through, token } from "./rig.js";

const lane = async (client, key) => (await all(client.jobs.list({ key }))).map((job) => job.payload);

test("options reach the job, and its payload and metadata keep their spelling", async (t) => {
  const client = await serve(t);
  const [payload, metadata] = [{ run_at: "x", innerName: [{ due_at: null }] }, { trace_id: "1" }];
  const runAt = new Date(Date.now() + 3_600_000);
  const options = { queue: "q.1", key: "ключ/7", requestId: "r", priority: 3, maxAttempts: 2, metadata, runAt };
  const backoff = { type: "fixed", delay: 1500 };
  const { id, outcome } = await client.enqueue("k", payload, { ...options, backoff, timeout: "1h30m" });
  const job = await client.jobs.get(id);
  assert.equal(outcome, "created");
  assert.deepEqual(
    [job.queue, job.key, job.requestId, job.priority, job.maxAttempts, job.metadata, job.dueAt, job.payload],
    [...Object.values(options), payload],
  );
  assert.deepEqual([job.backoff.delay, job.timeout, job.errors], ["1.5s", "1h30m", []]);
  assert.deepEqual(await client.enqueue("k", payload, options), { id, outcome: "duplicate" });
});

test("admission's refusals are typed", async (t) => {
  const client = await serve(t);
  const options = { key: "u", exclusive: true };
  const { id } = await client.enqueue("k", 1, { ...options, requestId: "r" });
  await assert.rejects(client.enqueue("k", 1, options), (e) => e instanceof KeyBusyError && e.activeJobId === id);
  await assert.rejects(client.enqueue("k", 2, { key: "u", requestId: "r" }), { name: "RequestIdReusedError" });
  const [refused, created] = await client.enqueueMany([{ kind: "k", ...options }, { kind: "k" }]);
  assert.deepEqual([refused.error.code, created.outcome], ["key_busy", "created"]);
});

test("bad options are refused by name", async (t) => {
  const client = await serve(t);
  for (const [options, field] of [
    [{ request_id: "r" }, "request_id"],
    [{ backoff: { dealy: 1 } }, "backoff.dealy"],
    [{ key: 7 }, "key"],
    [{ key: "" }, "key"],
    [{ key: "\ud800" }, "key"],
    [{ delay: Number.NaN }, "delay"],
    [{ delay: "soon" }, "delay"],
    [{ runAt: new Date("no") }, "runAt"],
    [{ requestId: "a\nb" }, "requestId"],
    [{ metadata: { a_b: 1 } }, "metadata.a_b"],
    [{ exclusive: true }, "exclusive"],
    [{ queue: "a/b" }, "queue"],
    [null, "options"],
  ]) {
    const message = new RegExp(`^${field}: `);
    await assert.rejects(client.enqueue("k", 1, options), { name: "InvalidError", field, message });
  }
  await assert.rejects(client.enqueue(undefined), { code: "invalid", field: "kind" });
  await assert.rejects(client.enqueueMany([{ payload: 1 }]), { field: "jobs[0].kind" });
});

test("a payload that JSON would change is refused with its path", async (t) => {
  const client = await serve(t);
  const cycle = {};
  cycle.self = cycle;
  const values = [Number.NaN, 1 / 0, 1n, 2 ** 60, undefined, new Map(), new Set(), () => {}, Symbol(), "\udc00"];
  for (const value of [...values, new (class Order {})(), new Date("no"), Buffer.from("a"), new Error("e"), /a/]) {
    await assert.rejects(client.enqueue("k", { "a b": [value] }), { code: "invalid", field: 'payload["a b"][0]' });
  }
  await assert.rejects(client.enqueue("k", cycle), { field: "payload.self" });
  await assert.rejects(
    client.enqueue(
      "k",
      range(1001).reduce((inner) => [inner], 0),
    ),
    /nested more than 1000/,
  );
  assert.deepEqual(await all(client.queues.list()), []);

  const { id } = await client.enqueue("k", {
    gone: undefined,
    at: new Date(0),
    realm: runInNewContext("({a: [1e21]})"),
  });
  assert.deepEqual((await client.jobs.get(id)).payload, { at: "1970-01-01T00:00:00.000Z", realm: { a: [1e21] } });
});

test("another language's large integer arrives exactly", async (t) => {
  const client = await serve(t);
  const payload = String.raw`[9007199254740993,-12345678901234567890,9007199254740991,"\":12345678901234567890\\",0.5]`;
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: `{"kind":"k","payload":${payload}}`,
  };
  const { id } = await (await fetch(`${client.url}/v1/queues/default/jobs`, request)).json();
  const seen = [(await client.jobs.get(id)).payload];
  await drain(client, { handlers: { k: (job) => void seen.push(job.payload) } });
  const exact = [9007199254740993n, -12345678901234567890n, 9007199254740991, '":12345678901234567890\\', 0.5];
  assert.deepEqual(seen, [exact, exact]);
});

test("concurrent callers share requests, and keep their order for a key though replies are slow or lost", async (t) => {
  const server = await serve(t);
  await server.queues.update("default", {});
  let requests = 0;
  const client = await through(t, server, async (_, pass) => {
    const n = ++requests;
    await sleep(n % 2 ? 40 : 0);
    const answer = await pass();
    return n % 3 === 0 ? undefined : answer;
  });
  const calls = [];
  for (const n of range(300)) {
    calls.push(client.enqueue("k", n, { key: `key${n % 3}` }));
    if (n % 50 === 0) await sleep(5);
  }
  const results = await Promise.all(calls);
  assert.ok(results.every((result) => result.outcome === "created"));
  assert.ok(requests < 50, `${requests} requests`);
  for (const k of range(3))
    assert.deepEqual(
      await lane(server, `key${k}`),
      range(300).filter((n) => n % 3 === k),
    );
});

test("a proxy's refusal of a resend is not taken to mean that nothing was written", async (t) => {
  const server = await serve(t);
  let enqueues = 0;
  const client = await through(t, server, async (_, pass) => {
    if (++enqueues === 2) return { status: 404, body: "no upstream" };
    const answer = await pass();
    return enqueues === 1 ? undefined : answer;
  });
  assert.equal((await client.enqueue("k", 1, { key: "a" })).outcome, "created");
  assert.deepEqual(await lane(server, "a"), [1]);
});

test("one caller's bad job fails no other's", async (t) => {
  const client = await serve(t);
  const results = await Promise.allSettled([
    client.enqueue("k", 0, { key: "a" }),
    client.enqueue("bad kind", -1, { key: "a" }),
    client.enqueueMany([
      { kind: "k", payload: -1, key: "a" },
      { kind: "k", exclusive: true },
    ]),
    client.enqueue("k", "x".repeat(2 << 20), { key: "a" }),
    client.enqueue("k", "x".repeat(34 << 20), { key: "a" }),
    client.enqueue("k", 1, { key: "a" }),
  ]);
  assert.deepEqual(
    results.map((result) => result.reason && `${result.reason.code} ${result.reason.field}`),
    [undefined, "invalid kind", "invalid jobs[1].exclusive", "too_large payload", "too_large body", undefined],
  );
  assert.deepEqual(await lane(client, "a"), [0, 1]);
});

test("enqueueMany keeps order across requests, and an invalid job says what was sent", async (t) => {
  const client = await serve(t);
  const jobs = range(14).map((n) => ({ kind: "k", key: "a", payload: [n, "x".repeat(900_000)] }));
  jobs[9].kind = "bad kind";
  const [many, later] = await Promise.allSettled([client.enqueueMany(jobs), client.enqueue("k", [99], { key: "a" })]);
  assert.deepEqual([many.reason.field, many.reason.enqueued.length, later.status], ["jobs[9].kind", 8, "fulfilled"]);
  assert.deepEqual(
    (await lane(client, "a")).map(([n]) => n),
    [...range(8), 99],
  );

  const results = await client.enqueueMany(range(10_001).map(() => ({ kind: "k", queue: "many" })));
  assert.equal(new Set(results.map((result) => result.id)).size, 10_001);
  assert.deepEqual(await client.enqueueMany([]), []);
});

test("an outage past the window is an UnavailableError, and the client recovers", async (t) => {
  let down = false;
  const meddle = (_, pass) => (down ? { status: 502, text: "<html>" } : pass());
  const client = await through(t, await serve(t), meddle, { outageWindow: 200 });
  await client.enqueue("k", 0, { key: "a" });
  down = true;
  await assert.rejects(client.enqueue("k", 1, { key: "a" }), { name: "UnavailableError", message: /502/ });
  down = false;
  await client.enqueue("k", 2, { key: "a" });
  assert.deepEqual(await lane(client, "a"), [0, 2]);
});

test("a kind derives its key, and validates on both sides", async (t) => {
  const client = await serve(t);
  const schema = z.object({ order: z.string(), at: z.coerce.date(), lines: z.array(z.number()).default([]) });
  const scan = defineKind("scan", { schema, queue: "scans", key: (payload) => payload.order, maxAttempts: 3 });
  await assert.rejects(client.enqueue(scan, { order: "a", at: 0, lines: ["x"] }), { field: "payload.lines[0]" });
  await assert.rejects(client.enqueueMany([scan.job({ order: "a", at: 0 }), scan.job({})]), {
    field: "jobs[1].payload.order",
  });
  await assert.rejects(client.enqueue(defineKind("k", { key: (payload) => payload.none }), {}), { field: "key" });

  await client.enqueue(scan, { order: "o7", at: new Date(5) }, { maxAttempts: undefined });
  const unfit = await client.enqueue("scan", { order: 7 }, { queue: "scans" });
  const seen = [];
  await drain(client, { handlers: [scan.handle((job) => void seen.push([job.key, job.maxAttempts, job.payload]))] });
  assert.deepEqual(seen, [["o7", 3, { order: "o7", at: new Date(5), lines: [] }]]);
  const { state, errors } = await client.jobs.get(unfit.id);
  assert.deepEqual([state, errors.map((error) => error.code)], ["failed", ["bad_payload"]]);
});

test("a schema that answers late does not change the order of calls", async (t) => {
  const client = await serve(t);
  const slow = defineKind("k", { schema: z.number().refine((ms) => sleep(ms, ms !== 1)), key: () => "a" });
  const calls = [
    client.enqueue(slow, 60),
    client.enqueue(slow, 1),
    client.enqueue(slow, 2),
    client.enqueue("k", 3, { key: "a" }),
  ];
  assert.equal((await Promise.allSettled(calls))[1].reason.field, "payload");
  assert.deepEqual(await lane(client, "a"), [60, 2, 3]);
});

test("many bad callers do not have each other's jobs sent again and again", async (t) => {
  let sent = 0;
  const client = await through(t, await serve(t), (body, pass) => {
    sent += body.jobs.length;
    return pass();
  });
  const results = await Promise.allSettled(range(200).map(() => client.enqueue("bad kind")));
  assert.ok(results.every((result) => result.reason.field === "kind"));
  assert.ok(sent < 1000, `${sent} jobs were sent`);
});

test("a dedup needs its id, and of two bad jobs the first is named and neither goes unheard", async (t) => {
  const client = await serve(t);
  for (const id of [undefined, ""])
    await assert.rejects(client.enqueue("k", 1, { dedup: { id } }), { field: "dedup.id" });
  await assert.rejects(client.enqueueMany([{ kind: 7 }, null]), { field: "jobs[0].kind" });
});
