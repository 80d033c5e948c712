import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client, JobFailedError, Permanent } from "onelane";
import { readOpenApi, wireFile, wireTypes } from "../scripts/wire.js";
import { all, drain, folder, listen, node, range, relay, serve, through, token } from "./rig.js";

test("the wire types are those of the binary; if not, run `npm run wire`", async () => {
  assert.equal(readFileSync(wireFile, "utf8"), wireTypes(await readOpenApi()));
});

test("a wrong URL or token says so without waiting out the outage window", { timeout: 100_000 }, async (t) => {
  const { url } = await serve(t);
  const website = await listen(
    t,
    http.createServer((_, response) => response.end("<html>")),
  );
  const otherApi = await listen(
    t,
    http.createServer((_, response) => response.end('{"ok":true}')),
  );
  const mute = await listen(
    t,
    net.createServer((socket) => socket.destroy()),
  );
  const closed = net.createServer();
  const gone = await listen(t, closed);
  await once(closed.close(), "close");
  for (const [options, expected] of [
    [{ url, token: "wrong" }, { name: "UnauthorizedError" }],
    [{ url: `http://127.0.0.1:${website}` }, { name: "InvalidError", field: "url" }],
    [{ url: `http://127.0.0.1:${otherApi}` }, { name: "InvalidError", field: "url" }],
    [{ url: `http://127.0.0.1:${gone}` }, { name: "UnavailableError", message: /ECONNREFUSED/ }],
    [{ url: `http://127.0.0.1:${mute}` }, { name: "UnavailableError" }],
    [{ url: url.replace("http", "https") }, { name: "UnavailableError" }],
  ]) {
    const client = new Client({ token, outageWindow: "4m", ...options });
    const worker = client.worker({ fallback() {}, onError() {} });
    const calls = [client.enqueue("k"), client.info(), client.jobs.wait("id"), client.lock("k"), worker.run()];
    await Promise.all(calls.map((call) => assert.rejects(call, expected)));
    await client.close();
  }
});

test("bad settings are refused by name, and secrets stay out of sight", () => {
  for (const [options, field] of [
    [{ url: "redis://:hunter2@127.0.0.1" }, "url"],
    [{ url: "http://me:hunter2@127.0.0.1" }, "url"],
    [{ token: "hunter2\nx" }, "token"],
    [{ tokn: "hunter2" }, "tokn"],
    [{ outageWindow: "1h" }, "outageWindow"],
    [{ middleware: [() => {}] }, "middleware[0]"],
    [{ middleware: [{ handle: "hunter2" }] }, "middleware[0].handle"],
  ]) {
    assert.throws(
      () => new Client(options),
      (error) => error.field === field && !inspect(error).includes("hunter2"),
    );
  }
  assert.doesNotMatch(inspect(new Client({ token: "hunter2" }), { depth: 9, showHidden: true }), /hunter2/);
});

test("https works for the client and its thread, and an unknown certificate is refused", async (t) => {
  const [server, cwd] = [await serve(t), folder(t)];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test";
  execFileSync("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], { cwd, stdio: "pipe" });
  const pair = { key: readFileSync(join(cwd, "key")), cert: readFileSync(join(cwd, "cert")) };
  const url = `https://127.0.0.1:${await listen(t, https.createServer(pair, relay(server.url)))}`;
  await assert.rejects(new Client({ url, token }).info(), /self.signed/);
  const program = `const client = new (require("onelane").Client)();
    client.enqueue("k", "safe").then(() => client.worker({ drain: true, fallback: (job) => console.log(job.payload) }).run())`;
  const env = { ...process.env, ONELANE_URL: url, ONELANE_TOKEN: token, NODE_EXTRA_CA_CERTS: "cert" };
  assert.equal((await node(["-e", program], { cwd, env })).stdout, "safe\n");
});

test("a caller can wait for a result, a failure, a timeout or its own signal", async (t) => {
  const client = await serve(t);
  const [good, bad] = await client.enqueueMany([{ kind: "good" }, { kind: "bad" }]);
  await assert.rejects(client.jobs.result(good.id, { timeout: 30 }), {
    name: "WaitTimeoutError",
    code: "wait_timeout",
  });
  const signal = AbortSignal.timeout(30);
  await assert.rejects(client.jobs.wait(good.id, { signal }), (error) => error === signal.reason);
  const result = client.jobs.result(good.id, { timeout: "100d" });
  await drain(client, {
    handlers: { good: () => ({ snake_case: 1 }), bad: () => Promise.reject(new Permanent("no")) },
  });
  assert.deepEqual(await result, { snake_case: 1 });
  await assert.rejects(
    client.jobs.result(bad.id),
    (e) => e instanceof JobFailedError && e.job.errors[0].message === "no",
  );
});

test("jobs can be listed past a page, and repaired", async (t) => {
  const client = await serve(t);
  const key = "a&state=done #?";
  const [{ id }] = await client.enqueueMany(range(450).map((payload) => ({ kind: "k", key, payload, held: true })));
  assert.equal((await all(client.jobs.list({ key }))).length, 450);
  for (const [action, state] of [
    ["promote", "waiting"],
    ["cancel", "cancelled"],
    ["retry", "waiting"],
  ]) {
    await client.jobs[action](id);
    assert.equal((await client.jobs.get(id)).state, state);
  }
  await assert.rejects(client.jobs.retry(id), { name: "WrongStateError" });
  await client.jobs.delete(id);
  await assert.rejects(client.jobs.get(id), { name: "NotFoundError" });
  for (const odd of ["..", "../info", "a?b"])
    await assert.rejects(client.jobs.get(odd), (error) => error.field !== "url");

  await assert.rejects(client.jobs.change("cancel", {}), { field: "all" });
  const { matched, asOf } = await client.jobs.change("cancel", { key, dryRun: true });
  assert.deepEqual([matched, (await client.jobs.change("cancel", { key, asOf })).changed], [449, 449]);
});

test("an action whose reply is lost is not done twice", async (t) => {
  const server = await serve(t);
  const { id } = await server.enqueue("k");
  await server.jobs.cancel(id);
  let requests = 0;
  const client = await through(t, server, (_, pass) =>
    pass().then((answer) => (++requests === 2 ? undefined : answer)),
  );
  await client.info();
  await assert.rejects(client.jobs.retry(id), { code: "unavailable" });
  assert.equal(requests, 2);
});

test("queues, keys and patterns take patches", async (t) => {
  const client = await serve(t);
  await client.patterns.update("t.*", { concurrency: 5, retention: { doneAge: 3_600_000 }, deleteAfterIdle: "1d" });
  await client.enqueue("k", 1, { queue: "t.a", key: "x" });
  const queue = await client.queues.update("t.a", { concurrency: null, keyPolicy: { maxBacklog: 1 } });
  assert.deepEqual([queue.concurrency, queue.retention.doneAge, queue.counts.waiting], [0, "1h", 1]);
  await assert.rejects(client.enqueue("k", 2, { queue: "t.a", key: "x" }), { name: "LaneFullError" });
  await assert.rejects(client.queues.update("t.a", { keyPolicy: { minDelay: "x" } }), { field: "keyPolicy.minDelay" });

  await client.keys.update("t.a", "x", { rate: "60/1m", paused: true });
  assert.deepEqual((await client.keys.get("t.a", "x")).overrides, { rate: "60/1m", paused: true });
  await client.keys.update("t.a", ["x"], null);
  assert.deepEqual(
    (await all(client.keys.list("t.a"))).map((key) => [key.key, key.overrides]),
    [["x", {}]],
  );

  await assert.rejects(client.queues.delete("t.a"), { name: "NotEmptyError" });
  await client.queues.delete("t.a", { force: true });
  assert.deepEqual(await all(client.queues.list({ prefix: "t." })), []);
  assert.equal((await client.patterns.get("t.*")).concurrency, 5);
  await client.patterns.delete("t.*");
  assert.deepEqual(await all(client.patterns.list()), []);
});

test("a resume skips only the halting job that endHalts names", async (t) => {
  const client = await serve(t);
  await client.keys.update("default", "x", { onFailure: "halt" });
  const { id } = await client.enqueue("k", 1, { key: "x", maxAttempts: 1 });
  const k = () => Promise.reject(new Error("no"));
  const worker = client.worker({ handlers: { k }, onError() {} });
  await Promise.all([worker.run({ handleSignals: false }), client.jobs.wait(id).then(() => worker.stop())]);
  const resume = (endHalts) => client.keys.update("default", "x", { paused: false }, { endHalts });
  await assert.rejects(resume([]), { name: "KeyBusyError" });
  await resume([id]);
  assert.equal((await client.keys.get("default", "x")).status, "idle");
});

test("keys are found and counted by status", async (t) => {
  const client = await serve(t);
  for (const key of ["a", "b", "c"]) await client.enqueue("k", 1, { key });
  await client.keys.update("default", ["b", "c"], { paused: true });

  const first = await client.keys.find("default", { statuses: ["paused", "halted"], limit: 1 });
  const second = await client.keys.find("default", { statuses: ["paused"], cursor: first.nextCursor });
  assert.deepEqual([first.counts, first.partial], [{ paused: 2, halted: 0 }, false]);
  assert.deepEqual([first.keys[0].key, second.keys[0].key, second.nextCursor], ["b", "c", ""]);
  assert.equal((await client.keys.find("default")).counts.no_worker, 1);
  assert.equal((await client.keys.find("default", { look: 1 })).partial, true);
  await assert.rejects(client.keys.find("default", { statuses: ["stuck"] }), { name: "InvalidError" });
});

test("a schedule makes jobs", async (t) => {
  const client = await serve(t);
  await assert.rejects(client.schedules.set("s", { every: "1s", job: { kind: "k", payload: [1n] } }), {
    field: "job.payload[0]",
  });
  const set = await client.schedules.set("s", { every: 1000, job: { kind: "k", queue: "q", payload: { a_b: 1 } } });
  assert.ok(set.nextAt instanceof Date);
  const payload = await new Promise((resolve) => {
    client.worker({ queues: ["q"], fallback: (job) => resolve(job.payload) }).run();
  });
  assert.deepEqual([payload, (await client.schedules.get("s")).job.payload], [{ a_b: 1 }, { a_b: 1 }]);
  await client.schedules.delete("s");
  assert.deepEqual(await all(client.schedules.list()), []);
});

test("a schedule is paused, run and changed by its version", async (t) => {
  const { schedules, jobs } = await serve(t);
  const hourly = { every: "1h", job: { kind: "k" } };
  const { version, upcoming, nextAt } = await schedules.set("s", hourly, { ifVersion: "none" });
  assert.deepEqual([upcoming.length, upcoming[0]], [5, nextAt]);
  await schedules.pause("s");
  assert.equal((await schedules.set("s", { ...hourly, every: "2h" }, { ifVersion: version })).paused, true);
  await assert.rejects(schedules.set("s", hourly, { ifVersion: version }), { name: "ChangedError" });
  await assert.rejects(schedules.delete("s", { ifVersion: version }), { name: "ChangedError" });
  const { id } = await schedules.run("s", { requestId: "r" });
  assert.deepEqual(await schedules.run("s", { requestId: "r" }), { id, outcome: "duplicate" });
  const { requestId } = await jobs.get((await schedules.run("s")).id);
  assert.ok(Date.parse(requestId.replace("schedule:s:", "")) > 0);
  assert.equal((await schedules.resume("s")).paused, false);
});

test("close finishes the enqueues under way, and refuses later calls", async (t) => {
  const server = await serve(t);
  const client = new Client({ url: server.url, token });
  const enqueued = client.enqueue("k");
  await client.close();
  assert.equal((await enqueued).outcome, "created");
  for (const call of [() => client.enqueue("k"), () => client.lock("k"), () => drain(client, { fallback() {} })]) {
    await assert.rejects(call, { code: "unavailable", message: /closed/ });
  }
});

test("history has what a worker did", async (t) => {
  const client = await serve(t);
  await client.enqueueMany([{ kind: "good" }, { kind: "good" }, { kind: "bad" }]);
  await drain(client, { handlers: { good() {}, bad: () => Promise.reject(new Permanent("no")) } });
  const { step, points, total, kinds } = await client.queues.history("*", {
    since: "2d",
    step: 6 * 36e5,
    kind: "good",
  });
  assert.deepEqual([step, total.done, total.failed, kinds[0].kind], ["6h", 2, 0, "bad"]);
  assert.ok(points[0].at instanceof Date);
  await assert.rejects(client.queues.history("default", { since: "31d" }), { name: "InvalidError", field: "since" });
});
