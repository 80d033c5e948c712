import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { hostname } from "node:os";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Permanent, RetryIn, Snooze } from "onelane";
import {
  all,
  block,
  blockUntil,
  drain,
  folder,
  node,
  obey,
  range,
  serve,
  start,
  through,
  token,
  until,
} from "./rig.js";

const throwing = (thrown) => () => Promise.reject(thrown);

test("each ending does what it says", async (t) => {
  const client = await serve(t);
  const commonJs = createRequire(import.meta.url)("onelane");
  assert.notEqual(commonJs.Permanent, Permanent);
  const cases = {
    returns: [() => ({ a: "é\n" }), "done", 1, []],
    throws: [throwing(Object.assign(new Error("x"), { code: "quota" })), "failed", 2, ["quota", "quota"]],
    throwsNothing: [throwing(undefined), "failed", 2, [undefined, undefined]],
    throwsOddText: [throwing("\ud800\0".repeat(5000)), "failed", 2, [undefined, undefined]],
    throwsUnreadable: [throwing(new Proxy({}, { get: () => assert.fail() })), "failed", 2, [undefined, undefined]],
    permanent: [throwing(new Permanent("x", { code: "gone" })), "failed", 1, ["gone"]],
    otherCopy: [throwing(new commonJs.Permanent("x")), "failed", 1, [undefined]],
    snoozes: [(job) => (job.attempt < 4 ? throwing(new commonJs.Snooze(1))() : 1), "done", 4, []],
    noJson: [() => new Map(), "failed", 1, ["bad_result"]],
    large: [() => "x".repeat(2 << 20), "failed", 1, ["bad_result"]],
    tooLargeToSend: [() => "x".repeat(34 << 20), "failed", 1, ["bad_result"]],
  };
  const jobs = Object.keys(cases).map((kind) => ({ kind, maxAttempts: 2, backoff: { type: "fixed", delay: 1 } }));
  await client.enqueueMany(jobs);
  await drain(client, {
    handlers: Object.fromEntries(Object.entries(cases).map(([kind, [handler]]) => [kind, handler])),
  });
  for (const [kind, [, ...expected]] of Object.entries(cases)) {
    const [job] = await all(client.jobs.list({ kind }));
    assert.deepEqual([job.state, job.attempt, job.errors.map((error) => error.code)], expected, kind);
    if (kind === "returns") assert.deepEqual([job.result, job.worker], [{ a: "é\n" }, `${hostname()}:${process.pid}`]);
  }
});

test("RetryIn replaces the backoff, and onError hears of it even if it throws", async (t) => {
  const client = await serve(t);
  const logged = t.mock.method(console, "error", () => {});
  const { id } = await client.enqueue("k", 1, { backoff: { type: "fixed", delay: "1h" } });
  const heard = [];
  const onError = (error, job) => {
    heard.push([error.message, job.id]);
    throw error;
  };
  await drain(client, { onError, handlers: { k: (job) => job.failures || throwing(new RetryIn("5ms", "later"))() } });
  assert.deepEqual([heard, await client.jobs.result(id), logged.mock.callCount()], [[["later", id]], 1, 1]);
  assert.throws(() => new Snooze("soon"), { field: "delay" });
});

test("bad settings are refused by name", async (t) => {
  const client = await serve(t);
  for (const [options, field] of [
    [{ concurency: 1 }, "concurency"],
    [{ concurrency: 0 }, "concurrency"],
    [{ lease: 30 }, "lease"],
    [{ grace: "30d" }, "grace"],
    [{ queues: "default" }, "queues"],
    [{ handlers: {} }, "handlers"],
    [{ handlers: { k: 1 } }, "handlers.k"],
    [{ handlers: { k: { batch() {}, size: 0 } } }, "handlers.k.size"],
  ]) {
    assert.throws(() => client.worker({ handlers: { k() {} }, ...options }), { code: "invalid", field });
  }
  for (const drain of [false, true]) {
    const { running } = start(client, { queues: ["a*b"], drain, fallback() {} });
    await assert.rejects(running, { code: "invalid", field: /^queues/ });
  }
});

for (const perKey of [1, 7]) {
  test(`lanes keep their order and slots their number, with perKey ${perKey} and lost replies`, async (t) => {
    const server = await serve(t);
    const padding = "x".repeat(2000); // so that the outbox turns its pages
    await server.enqueueMany(range(600).map((n) => ({ kind: "k", key: `key${n % 60}`, payload: n })));
    let requests = 0;
    const client = await through(t, server, async (_, pass) => {
      const n = ++requests;
      await sleep(n % 3 ? 0 : 20);
      return pass().then((answer) => (n % 7 ? answer : undefined));
    });
    const [seen, heard] = [range(60).map(() => []), []];
    let [running, most] = [0, 0];
    const k = async ({ payload }) => {
      most = Math.max(most, ++running);
      await sleep(payload % 3);
      seen[payload % 60].push(payload);
      running--;
      return [payload, padding];
    };
    await drain(client, { concurrency: 40, perKey, handlers: { k }, onError: (error) => heard.push(error.code) });
    assert.deepEqual(
      seen,
      range(60).map((key) => range(10).map((n) => key + 60 * n)),
    );
    assert.ok(most > 1 && most <= 40, `${most} at once`);
    assert.deepEqual(new Set(heard), new Set(["unavailable"]));
    const done = await all(server.jobs.list({ state: "done" }));
    assert.equal(done.filter((job) => job.result[0] === job.payload && job.attempt === 1).length, 600);
  });
}

test("a worker claims no more than it can start", async (t) => {
  const server = await serve(t);
  await server.enqueueMany(range(9).map(() => ({ kind: "k" })));
  let [begun, renewals] = [0, 0];
  const client = await through(t, server, (body, pass) => {
    if (body.renew && begun === 2) renewals++;
    return pass();
  });
  const k = (job) => {
    begun++;
    return obey(job.signal);
  };
  const worker = start(client, { concurrency: 2, grace: 0, handlers: { k } });
  await until(() => renewals > 0);
  const { counts } = await server.queues.get("default");
  await worker.stop();
  assert.deepEqual([counts.running, counts.waiting], [2, 7]);
});

test("a failure sends the rest of its run back untried", async (t) => {
  const client = await serve(t);
  await client.enqueueMany(range(4).map((payload) => ({ kind: "k", key: "a", payload })));
  const seen = [];
  const k = (job) => {
    seen.push([job.payload, job.attempt, job.fence === job.runFence]);
    if (job.payload === 1 && job.attempt === 1) throw new RetryIn(0);
  };
  await drain(client, { perKey: 10, handlers: { k } });
  assert.deepEqual(seen, [
    [0, 1, true],
    [1, 1, false],
    [1, 2, true],
    [2, 1, false],
    [3, 1, false],
  ]);
});

test("patterns, weights and a fallback serve queues and kinds that the worker does not name", async (t) => {
  const client = await serve(t);
  await client.enqueueMany(range(80).map((n) => ({ kind: "constructor", queue: n % 2 ? "t.gold" : "t.plain" })));
  const seen = [];
  const options = { queues: ["t.*"], weights: { "t.gold": 4 }, concurrency: 1, handlers: { other() {} } };
  await drain(client, { ...options, fallback: (job) => void seen.push(job.queue) });
  assert.equal(seen.length, 80);
  assert.ok(seen.slice(0, 40).filter((queue) => queue === "t.gold").length >= 27, seen.join());
});

test("the signal says why, and a timeout beyond a timer's range does not fire", async (t) => {
  const client = await serve(t);
  const reasons = {};
  const k = async (job) => {
    job.setProgress({ step: 1 });
    await obey(job.signal).finally(() => (reasons[job.payload] = job.signal.reason.name));
  };
  const jobs = [{ timeout: 50, maxAttempts: 1 }, { timeout: "100d" }, { timeout: "100d" }];
  const ids = (await client.enqueueMany(jobs.map((job, payload) => ({ kind: "k", payload, ...job })))).map(
    ({ id }) => id,
  );
  const worker = start(client, { handlers: { k }, grace: 0 });
  for (const id of ids.slice(1)) await until(async () => (await client.jobs.get(id)).progress?.step === 1);
  await client.jobs.cancel(ids[1]);
  const [timedOut, cancelled] = [await client.jobs.wait(ids[0]), await client.jobs.wait(ids[1])];
  await worker.stop();
  await worker.running;
  const handedBack = await client.jobs.get(ids[2]);
  assert.deepEqual(reasons, { 0: "JobTimeoutError", 1: "JobCancelledError", 2: "ShutdownError" });
  assert.deepEqual(
    [timedOut.errors[0].code, cancelled.errors, handedBack.state, handedBack.failures],
    ["timeout", [], "waiting", 0],
  );
});

test("progress that cannot be stored throws in the handler", async (t) => {
  const client = await serve(t);
  const { id } = await client.enqueue("k", 1, { maxAttempts: 1 });
  await drain(client, { handlers: { k: (job) => job.setProgress("é".repeat(9000)) } });
  assert.equal((await client.jobs.get(id)).errors[0].code, "too_large");
});

test("a busy event loop loses no lease: not its job's, a finished one's, nor of one that waits", async (t) => {
  const client = await serve(t);
  const short = { kind: "short", timeout: 100 };
  const [finished, busy, waiting] = await client.enqueueMany([short, { kind: "busy" }, short]);
  const isIn = async (other, [id, state]) => (await other.jobs.get(id)).state === state;
  const calls = [];
  const handlers = {
    short: async (job) => void calls.push(job.id),
    busy(job) {
      const safeUntil = () => performance.now() + job.leaseRemaining;
      const atFirst = safeUntil();
      blockUntil(client, isIn, [finished.id, "done"]);
      blockUntil(client, isIn, [waiting.id, "waiting"]);
      blockUntil(client, (other, late) => other.enqueueMany([late]), short);
      while (safeUntil() < atFirst + 500 && !job.signal.aborted) block(10);
      return job.signal.aborted;
    },
  };
  await drain(client, { handlers });
  assert.deepEqual(
    (await all(client.jobs.list())).map((job) => [job.state, job.attempt, job.lostLeases]),
    range(4).fill(["done", 1, 0]),
  );
  assert.deepEqual([await client.jobs.result(busy.id), calls.length], [false, 3]);
});

test("a job that a busy loop cannot begin goes to another worker", async (t) => {
  const client = await serve(t);
  const [, other] = await client.enqueueMany([{ kind: "busy" }, { kind: "k" }]);
  const program = `const client = new (require("onelane").Client)(${JSON.stringify({ url: client.url, token })});
    const worker = client.worker({ handlers: { k: () => (worker.stop(), "elsewhere") } }); worker.run()`;
  const busy = () => void execFileSync(process.execPath, ["-e", program], { cwd: folder(t), timeout: 60_000 });
  await drain(client, { handlers: { busy, k: () => "here" } });
  const job = await client.jobs.get(other.id);
  assert.deepEqual([job.result, job.attempt], ["elsewhere", 1]);
});

test("a handler is told when renewals stop coming through, and its failure is not recorded", async (t) => {
  const server = await serve(t);
  let cut = false;
  const client = await through(t, server, (body, pass) => (cut && body.renew ? undefined : pass()));
  const { id } = await server.enqueue("k");
  let reason;
  const remaining = [];
  const k = async (job) => {
    cut = reason === undefined;
    remaining.push(job.leaseRemaining);
    if (!cut) return;
    await obey(job.signal).finally(() => {
      reason = job.signal.reason.code;
      remaining.push(job.leaseRemaining);
    });
  };
  await drain(client, { lease: "2s", handlers: { k } });
  const job = await server.jobs.get(id);
  assert.deepEqual([reason, job.state, job.failures, job.lostLeases > 0], ["lease_lost", "done", 0, true]);
  assert.ok(remaining[0] > 0 && remaining[0] < 2000 && remaining[1] <= 0, remaining.join());
});

test("onError hears of a handler that goes on without its lease", async (t) => {
  const client = await serve(t);
  const { id } = await client.enqueue("k");
  const heard = [];
  const k = () => client.jobs.cancel(id, { force: true }).then(() => until(() => heard.length > 0));
  await drain(client, { handlers: { k }, onError: (error) => heard.push(error) });
  assert.match(String(heard[0]), new RegExp(`^LeaseLostError: .*${id}.* keeps a slot`));
});

test("one signal stops any number of workers, even one that is stopping already", async (t) => {
  const program = `const { Client } = require("onelane");
    Client.embedded("a.db").then(async (client) => {
      await client.enqueue("k", 1, { queue: "own" });
      const others = Array.from({ length: 11 }, () => client.worker({ fallback() {} }).run());
      await Promise.all([...others, client.worker({ queues: ["own"], fallback: () => process.kill(process.pid) }).run()]);
      await client.enqueue("k");
      const k = () => {
        last.stop();
        process.kill(process.pid);
        return new Promise((resolve) => setTimeout(resolve, 100));
      };
      const last = client.worker({ handlers: { k } });
      await last.run();
      console.log(process.listenerCount("SIGTERM"));
    })`;
  assert.deepEqual({ ...(await node(["-e", program], { cwd: folder(t) })) }, { stdout: "0\n", stderr: "" });
});

test("stop lets a handler finish, and gives the rest of its run back", async (t) => {
  const client = await serve(t);
  await client.enqueueMany(range(3).map(() => ({ kind: "k", key: "a" })));
  const k = () => {
    worker.stop();
    return sleep(100);
  };
  const worker = client.worker({ perKey: 3, handlers: { k } });
  const listeners = process.listenerCount("SIGTERM");
  await worker.run();
  const jobs = await all(client.jobs.list());
  assert.deepEqual(jobs.map((job) => `${job.state} ${job.attempt}`).sort(), ["done 1", "waiting 0", "waiting 0"]);
  assert.equal(process.listenerCount("SIGTERM"), listeners);
  await assert.rejects(worker.run(), { code: "wrong_state" });
});

test("a handler that ignores the shutdown is left behind, with an error", async (t) => {
  const client = await serve(t);
  await client.enqueue("k");
  const k = () => new Promise(() => void worker.stop());
  const worker = start(client, { lease: "1s", grace: 0, handlers: { k } });
  await assert.rejects(worker.running, { name: "WorkerError" });
});

test("an idle worker stops though its server is away", async (t) => {
  let [claims, heard] = [0, 0];
  const client = await through(t, await serve(t), ({ claim }, pass) => (claim && ++claims > 1 ? undefined : pass()));
  const worker = start(client, { grace: "1h", fallback() {}, onError: () => heard++ });
  await until(() => claims > 4);
  await worker.stop();
  await worker.running;
  assert.equal(heard, 1);
});

test("a refusal in mid-run stops the handlers, and then the worker", async (t) => {
  const server = await serve(t);
  await server.enqueue("k");
  const client = await through(t, server, (body, pass) => (body.renew ? { status: 401, text: "" } : pass()));
  let stopped = false;
  const k = (job) => obey(job.signal).finally(() => (stopped = true));
  await assert.rejects(drain(client, { concurrency: 1, handlers: { k } }), { name: "UnauthorizedError" });
  assert.ok(stopped);
});
