import assert from "node:assert/strict";
import { AsyncResource } from "node:async_hooks";
import { test } from "node:test";
import Database from "better-sqlite3";
import { Permanent, SignalTimeoutError, Suspended } from "onelane";
import { sqlite } from "onelane/once";
import { Env } from "onelane/testing";
import { z } from "zod";
import { all, drain, range, serve, skipTime, start, through, until } from "./rig.js";

async function startEnv(t) {
  const env = await Env.start();
  t.after(() => env.close());
  return env;
}

const caught = (promise) => promise.catch((error) => error);

test("a saved step is neither run nor sent again, and every attempt gets the same", async (t) => {
  const direct = await serve(t);
  const [sent, got] = [[], []];
  const client = await through(t, direct, ({ name }, pass) => {
    if (name) sent.push(name);
    return pass();
  });
  const { id } = await client.enqueue("k", null, { backoff: { delay: 0 } });
  let ran = 0;
  const k = async (job) => {
    const first = await job.step("__proto__", () => ({ at: new Date(0), ran: ++ran, gone: undefined }));
    got.push([first, await job.step("constructor", () => {})]);
    await job.step("flaky", () => got.length > 1 || Promise.reject(new Error("not yet")));
    throw new Permanent("stop");
  };
  await drain(client, { handlers: { k } });
  await client.jobs.retry(id);
  await drain(client, { handlers: { k } });
  assert.deepEqual(got, Array(3).fill([{ at: "1970-01-01T00:00:00.000Z", ran: 1 }, null]));
  assert.deepEqual(sent, ["__proto__", "constructor", "flaky"]);
  await client.jobs.retry(id, { afresh: true });
  assert.deepEqual((await client.jobs.steps(id)).steps, []);
});

test("a sleep keeps the lane, and suspends the job whatever its handler does", async (t) => {
  const env = await startEnv(t);
  const thrown = [];
  const k = async (job) => {
    if (job.payload === "behind") return;
    await job.sleep("past", -5);
    thrown.push(await caught(job.sleep("nap", "1h")), await caught(job.step("next", () => "ran")));
    return "returned";
  };
  const { id } = await env.client.enqueue("k", null, { key: "a" });
  const behind = await env.client.enqueue("k", "behind", { key: "a" });
  await env.work({ handlers: { k }, perKey: 5 });
  const { state, awaits, failures } = await env.client.jobs.get(id);
  assert.deepEqual([state, awaits.name, failures, awaits.until instanceof Date], ["retrying", "nap", 0, true]);
  assert.ok(thrown[0] instanceof Suspended && thrown[0] === thrown[1]);
  assert.equal((await env.client.jobs.get(behind.id)).state, "waiting");
  await env.skipDelays();
  await env.work({ handlers: { k } });
  assert.deepEqual(thrown.slice(2), [undefined, "ran"]);
  assert.equal((await env.client.jobs.get(behind.id)).state, "done");
});

test("signals are taken in order, and a timeout stays one", async (t) => {
  const client = await serve(t);
  const { id } = await client.enqueue("k");
  await client.jobs.signal(id, "n", "1", { requestId: "r" });
  assert.deepEqual(await client.jobs.signal(id, "n", "1", { requestId: "r" }), { outcome: "duplicate" });
  const k = async (job) => [
    (await caught(job.awaitSignal("late", { timeout: 0 }))) instanceof SignalTimeoutError,
    await job.awaitSignal("n", { schema: z.coerce.number() }),
    await job.awaitSignal("n"),
  ];
  start(client, { handlers: { k } });
  await until(async () => (await client.jobs.get(id)).awaits?.name === "signal:2:n");
  await client.jobs.signal(id, "late");
  await client.jobs.signal(id, "n", { snake_case: 2 });
  assert.deepEqual(await client.jobs.result(id), [true, 1, { snake_case: 2 }]);
  await assert.rejects(client.jobs.signal(id, "n"), { code: "wrong_state" });
});

test("children are enqueued once, and their outcomes come in order", async (t) => {
  const env = await startEnv(t);
  const parent = async (job) => {
    const outcomes = await job.awaitChildren(
      "all",
      [1, 0].map((payload) => ({ kind: "child", payload })),
    );
    await job.awaitChildren("none", []);
    return outcomes.map(({ state, result, error }) => [state, result ?? error]);
  };
  const { id } = await env.client.enqueue("parent");
  const child = ({ payload }) => payload || Promise.reject(new Permanent("zero"));
  await env.work({ handlers: { parent, child } });
  assert.deepEqual((await env.client.jobs.get(id)).result, [
    ["done", 1],
    ["failed", "zero"],
  ]);
  assert.equal((await env.enqueued("child")).length, 2);
});

test("a step that cannot be kept fails the job for good, even if that is caught", async (t) => {
  const client = await serve(t);
  const cases = [
    ["bad_step", (job) => job.step("a", () => 1).then(() => job.sleep("a", 0))],
    ["bad_step", (job) => job.step("a", () => Number.NaN)],
    ["bad_step", (job) => job.step("signal:1:a", assert.fail)],
    ["bad_step", (job) => job.step("a\n", assert.fail)],
    ["bad_step", (job) => job.step("", assert.fail)],
    ["bad_step", (job) => job.step("a")],
    ["bad_step", (job) => job.sleep("a", "soon")],
    ["bad_step", (job) => job.awaitSignal("a", { timout: 1 })],
    ["bad_step", (job) => job.awaitChildren("a", [{ kind: "k", key: job.key }])],
    ["too_large", (job) => job.step("é".repeat(241), assert.fail)],
    ["too_large", (job) => job.step("a", () => "x".repeat(2 << 20))],
  ];
  const jobs = await client.enqueueMany(cases.map((_, i) => ({ kind: "k", payload: i, key: `k${i}` })));
  await drain(client, { fallback: (job) => caught(cases[job.payload][1](job)).then(() => "fine") });
  for (const [i, [code]] of cases.entries()) {
    const { state, errors } = await client.jobs.get(jobs[i].id);
    assert.deepEqual([i, state, errors.map((error) => error.code)], [i, "failed", [code]]);
  }
});

test("a step with another inside it fails the job, and is not saved", async (t) => {
  const env = await startEnv(t);
  for (const inner of [
    (job) => job.step("inner", () => 1),
    (job) => job.sleep("inner", 0),
    (job) => job.awaitSignal("inner"),
    (job) => job.awaitChildren("inner", []),
  ]) {
    const { id, state, errors } = await env.run("k", null, (job) => job.step("outer", () => inner(job).catch(String)));
    assert.deepEqual([state, errors[0].code, (await env.client.jobs.steps(id)).steps], ["failed", "bad_step", []]);
  }
});

test("a suspension that is awaited late is no unhandled rejection", async (t) => {
  const env = await startEnv(t);
  const { awaits } = await env.run("k", null, async (job) => {
    const nap = job.sleep("nap", "1h");
    await until(async () => (await env.client.jobs.steps(job.id)).steps.length > 0);
    await env.client.info();
    await nap;
  });
  assert.equal(awaits.name, "nap");
});

test("what is left of a batch's first call takes no step beside its second", async (t) => {
  const env = await startEnv(t);
  let first;
  const late = [];
  const batch = async ([job]) => {
    if (first) return void late.push((await caught(first.step(`late ${late.length}`, () => "ran"))).code);
    first = job;
    await job.step("early", () => {});
    throw new Error("halve it");
  };
  await env.client.enqueueMany(range(2).map(() => ({ kind: "k" })));
  await env.work({ handlers: { k: { batch } } });
  assert.deepEqual(late, ["lease_lost", "lease_lost"]);
});

test("a save outlasts the outage window, and the job's signal", async (t) => {
  const direct = await serve(t);
  let lost = 0;
  const client = await through(t, direct, ({ name }, pass) => (name && ++lost < 4 ? undefined : pass()), {
    outageWindow: 0,
  });
  const { id } = await direct.enqueue("k", null, { timeout: "10m", maxAttempts: 1 });
  const k = async (job) => {
    await job.step("slow", () => {
      skipTime(t, 600_000);
      return job.signal.aborted;
    });
    await job.step("late", () => "begun after the timeout");
  };
  const worker = start(client, { lease: "1h", handlers: { k } });
  assert.equal((await direct.jobs.wait(id)).errors[0].code, "timeout");
  await worker.stop();
  const { steps } = await direct.jobs.steps(id);
  assert.deepEqual(
    steps.map((step) => [step.name, step.result]),
    [["slow", true]],
  );
});

test("an attempt waits for the step that a suspension leaves behind", async (t) => {
  const env = await startEnv(t);
  const { id } = await env.run("k", null, (job) => {
    const nap = job.sleep("nap", "1h");
    const slow = job.step("slow", () =>
      caught(nap)
        .then(() => env.client.info())
        .then(() => env.client.info())
        .then(() => 1),
    );
    return Promise.all([nap, slow]);
  });
  const { steps } = await env.client.jobs.steps(id);
  assert.deepEqual(
    steps.map((step) => step.state),
    ["waiting", "done"],
  );
});

for (const style of ["throws", "catches"]) {
  test(`in a batch that ${style}, each job has its own steps, and a run keeps its order`, async (t) => {
    const env = await startEnv(t);
    const ran = [];
    const each = async (job) => {
      (await job.step("once", () => [ran.push(job.payload)])).push("changed");
      if (job.payload % 3 === 1) await job.sleep("nap", "1h");
      job.setResult(job.payload);
    };
    const batch = async (jobs) => {
      for (const job of jobs) await (style === "throws" ? each(job) : caught(each(job)));
    };
    await env.client.enqueueMany(range(6).map((i) => ({ kind: "k", payload: i, key: i < 3 ? "run" : `k${i}` })));
    const work = async () => {
      await env.work({ handlers: { k: { batch } }, perKey: 10 });
      return (await all(env.client.jobs.list())).sort((a, b) => a.payload - b.payload);
    };
    const states = (await work()).map((job) => job.state);
    assert.deepEqual(states, ["done", "retrying", "waiting", "done", "retrying", "done"]);
    await env.skipDelays();
    assert.deepEqual(
      (await work()).map((job) => [job.result, job.failures]),
      range(6).map((i) => [i, 0]),
    );
    assert.deepEqual(ran.sort(), range(6));
  });
}

test("inside a step, once takes an id from the step's name", async (t) => {
  const env = await startEnv(t);
  const db = new Database(":memory:");
  const receipts = sqlite(db);
  receipts.migrate();
  const handler = async (job) => {
    const effect = async () => {
      await env.client.info();
      receipts.do({ job }, () => {});
    };
    await Promise.all([job.step("a", effect), job.step("b", effect)]);
    await effect();
    const withoutContext = AsyncResource.bind(effect);
    return job.step("lost", () => withoutContext().catch(String));
  };
  assert.match((await env.run("k", null, handler, { key: "a", requestId: "r" })).result, /without its context/);
  const ids = db.prepare("SELECT id FROM onelane_receipts ORDER BY id").pluck().all();
  assert.deepEqual(ids, ["r", "r#step:a", "r#step:b"]);
});
