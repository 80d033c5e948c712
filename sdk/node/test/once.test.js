// `once` with a real worker's jobs and locks, and as it is published. test/once in the repository runs it on every database.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import Sqlite from "better-sqlite3";
import { Client } from "onelane";
import { StaleFenceError, sqlite } from "onelane/once";

const { resolve } = createRequire(import.meta.url);
const folderOf = (name) => dirname(resolve(`${name}/package.json`));

async function setUp(t) {
  const dir = mkdtempSync(join(tmpdir(), "onelane-"));
  const client = await Client.embedded(join(dir, "jobs.db"));
  t.after(() => client.close().then(() => rmSync(dir, { recursive: true })));
  const receipts = sqlite(new Sqlite());
  receipts.migrate();
  const drain = (options) => client.worker({ drain: true, onError() {}, ...options }).run({ handleSignals: false });
  return { client, receipts, drain };
}

function node(cwd, ...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

function typeCheck(cwd, ...args) {
  const settings = ["--ignoreConfig", "--noEmit", "--strict", "--module", "nodenext"];
  node(cwd, join(folderOf("typescript"), "bin/tsc"), ...settings, ...args);
}

test("a job that fails after its effect gets the first result", async (t) => {
  const { client, receipts, drain } = await setUp(t);
  const answers = [];
  function count(job) {
    answers.push(receipts.do({ job, fenced: true }, () => job.attempt));
    if (job.attempt === 1) throw new Error("after the write");
  }
  await client.enqueue("count", null, { key: "order:7", requestId: "scan", backoff: { type: "fixed", delay: "1ms" } });
  await drain({ handlers: { count } });
  assert.deepEqual(answers, [
    { value: 1, duplicate: false },
    { value: 1, duplicate: true },
  ]);
  assert.ok(receipts.do({ scope: "order:7", id: "scan" }, () => {}).duplicate);
});

test("a run may write in any order, and its halves are duplicates", async (t) => {
  const { client, receipts, drain } = await setUp(t);
  const [written, sizes] = [[], []];
  function batch(jobs) {
    sizes.push(jobs.length);
    const write = (_, fresh) => void written.push(...fresh.map((job) => job.payload));
    receipts.doBatch(jobs.toReversed(), (job) => ({ job, fenced: true }), write);
    if (jobs.length === 4) throw new Error("after the write");
  }
  const jobs = await client.enqueueMany(
    [0, 1, 2, 3].map((payload) => ({ kind: "count", payload, key: "order:7", maxAttempts: 1 })),
  );
  await drain({ perKey: 4, handlers: { count: { batch, size: 4 } } });
  assert.deepEqual({ written, sizes }, { written: [3, 2, 1, 0], sizes: [4, 2, 2] });
  for (const { id } of jobs) assert.equal((await client.jobs.get(id)).state, "done");
});

test("a lock gives its key and fence only while it is held", async (t) => {
  const { client, receipts } = await setUp(t);
  const lock = await client.lock("stock");
  receipts.do({ lock, id: "a", fenced: true }, () => {});
  await lock.release();
  assert.throws(() => receipts.do({ scope: "stock", id: "b", fence: lock.fence - 1 }, () => {}), StaleFenceError);
  assert.throws(() => receipts.do({ lock, id: "b" }, () => {}), lock.signal.reason);
});

test("it loads, and its types compile, where there is no driver", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "onelane-"));
  t.after(() => rmSync(dir, { recursive: true }));
  for (const part of ["package.json", "dist"]) {
    cpSync(join(folderOf("onelane"), part), join(dir, "node_modules/onelane", part), { recursive: true });
  }
  const source = 'export * from "onelane/once"; export * from "onelane/outbox";';
  for (const file of ["use.mts", "use.cts"]) writeFileSync(join(dir, file), source);
  typeCheck(dir, "--lib", "esnext,dom", "use.mts", "use.cts");
  for (const entry of ["onelane/once", "onelane/outbox"])
    node(dir, "--eval", `require("${entry}"); import("${entry}")`);
});

test("a write's transaction has its driver's type", () => {
  typeCheck(folderOf("onelane"), "--skipLibCheck", "--types", "node", "test/once-types.ts");
});
