import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { all, blockUntil, obey, range, serve, skipTime, through, until } from "./rig.js";

test("holders take turns with rising fences, though replies are lost", async (t) => {
  let requests = 0;
  const meddle = (_, pass) => pass().then((answer) => (++requests % 4 ? answer : undefined));
  const client = await through(t, await serve(t), meddle);
  const events = [];
  const hold = async ({ fence }) => {
    events.push(fence);
    await sleep(5);
    events.push(fence);
  };
  await Promise.all(range(6).map(() => client.withLock("a", hold)));
  assert.deepEqual([events, new Set(events).size], [events.toSorted((a, b) => a - b), 6]);
  assert.deepEqual(await all(client.locks.list()), []);
});

test("a wait ends with its time or its signal, and leaves the line", async (t) => {
  const client = await serve(t);
  const lock = await client.lock("a");
  for (const wait of [0, 50]) await assert.rejects(client.lock("a", { wait }), { name: "KeyBusyError" });
  await assert.rejects(client.lock("a", { wiat: 0 }), { field: "wiat" });
  const controller = new AbortController();
  const waiting = client.lock("a", { wait: "100d", lease: "1h", signal: controller.signal });
  await until(async () => (await client.locks.get("a")).waiting === 1);
  controller.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);

  await lock[Symbol.asyncDispose]();
  await lock.release();
  assert.deepEqual([lock.held, lock.signal.aborted], [false, true]);
  await assert.rejects(
    client.withLock("a", () => assert.fail("mine"), { wait: "1m", lease: "1h" }),
    /mine/,
  );
  assert.equal(await client.withLock("a", () => 7, { wait: "1m" }), 7);
});

test("a busy event loop keeps its lock", async (t) => {
  const client = await serve(t);
  const lock = await client.lock("a", { lease: "100s" });
  const firstIsUsedUpBy = performance.now() + 90_000;
  // The thread has had the answer to one renewal by the time that it has sent the next.
  const isRenewedAfter = async (other, time) => (await other.locks.get("a")).leaseUntil - 100_000 > time;
  blockUntil(client, isRenewedAfter, Date.now() + 1500);
  skipTime(t, firstIsUsedUpBy - performance.now());
  assert.ok(lock.held);
  t.mock.restoreAll();
  assert.equal((await client.locks.get("a")).fence, lock.fence);
  await lock.release();
});

test("a lock that is taken away, or cannot be renewed, says so", async (t) => {
  const server = await serve(t);
  const robbed = async (lock) => {
    await server.locks.forceRelease("a", { fence: lock.fence });
    await assert.rejects(obey(lock.signal), { code: "lease_lost" });
  };
  await assert.rejects(server.withLock("a", robbed), { name: "LeaseLostError" });

  let cut = false;
  const client = await through(t, server, (_, pass) => (cut ? undefined : pass()));
  const lock = await client.lock("a", { lease: "1s" });
  const { signal } = lock;
  cut = true;
  await server.lock("a");
  assert.equal(lock.held, false);
  assert.equal(signal.reason.code, "lease_lost");
  cut = false;
  await assert.rejects(lock.release(), { code: "lease_lost" });
});

test("holders share a lock's permits by their weights", async (t) => {
  const client = await serve(t);
  const take = (weight, wait = 0) => client.lock("a", { permits: 3, weight, wait });
  const [heavy, light] = [await take(2), await take(1)];
  await assert.rejects(take(1), { name: "KeyBusyError" });
  await assert.rejects(take(4), { field: "weight" });
  const waiting = take(2, "1m");
  await heavy.release();
  const fences = [light.fence, (await waiting).fence];
  assert.deepEqual(
    (await client.locks.get("a")).holders.map(({ fence }) => fence),
    fences,
  );
});
