import assert from "node:assert/strict";
import http from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { all, folder, listen, node, range, serve, skipTime, through, token, until } from "./rig.js";

const budgets = { input_tokens: "100000/1h", output_tokens: "100000/1h", tokens: "100000/1h" };
const messages = [{ role: "user", content: "x".repeat(400) }];
const [JSON_TYPE, EVENTS] = ["application/json", "text/event-stream"].map((type) => ({ "content-type": type }));
const costless = { cost: () => ({}), used() {} };
const event = (data) => `${data.type ? `event: ${data.type}\r\n` : ""}data: ${JSON.stringify(data)}\r\n\r\n`;

async function gateOf(t, policy) {
  const client = await serve(t);
  const gate = client.gate("llm");
  await gate.update({ concurrency: 2, budgets, ...policy });
  return { client, gate };
}

async function upstream(t, answer) {
  const server = http.createServer(async (request, response) => answer(response, request, await text(request)));
  return `http://127.0.0.1:${await listen(t, server)}`;
}

/** Waits for a key's calls to end, and returns the input, output and all tokens that they were charged. */
async function charged(gate, key = "a") {
  await until(async () => !(await gate.getKey(key)).running);
  return (await gate.getKey(key)).budgets?.map(({ used }) => used);
}

test("passes keep to the concurrency and settle once, though replies are lost", async (t) => {
  const { client, gate } = await gateOf(t);
  let [requests, inFlight, most] = [0, 0, 0];
  const lossy = await through(t, client, (_, pass) => pass().then((answer) => (++requests % 4 ? answer : undefined)));
  const call = async () => {
    const pass = await lossy.gate("llm").acquire("a", { cost: { input_tokens: 50, tokens: 7 } });
    most = Math.max(most, ++inFlight);
    await until(() => most > 1);
    inFlight--;
    await pass.release({ used: { input_tokens: 10 } });
  };
  await Promise.all(range(6).map(call));
  assert.deepEqual([most, await charged(gate)], [2, [60, 0, 42]]);
  assert.deepEqual((await gate.get()).keyPolicy.budgets, budgets);
});

test("a pass is renewed, and a pool goes around a held or paused key", async (t) => {
  const { client, gate } = await gateOf(t);
  await gate.updateKeys("b", { paused: true });
  let renewal;
  const watched = await through(t, client, async ({ fence }, pass) => {
    const answer = await pass();
    if (fence) renewal ??= answer.status;
    return answer;
  });
  const pass = await watched.gate("llm").acquire(["a", "b"]);
  assert.equal(await until(() => renewal), 200);
  await assert.rejects(pass.release({ used: { tokens: -1 } }), { field: "used.tokens" });
  assert.deepEqual([pass.key, pass.held], ["a", true]);
  await pass.release({ hold: "10m" });
  await assert.rejects(gate.acquire(["a", "b"], { wait: 20 }), { name: "KeyBusyError" });
  await assert.rejects(gate.acquire("a", { cost: { input_tokens: 1e6 } }), {
    code: "too_large",
    field: "cost.input_tokens",
  });
  assert.deepEqual((await all(gate.keys())).map(({ waitsFor }) => waitsFor).sort(), ["hold", "paused"]);
  await gate.clearHold("a");
  await gate.update({ mode: "throttle", concurrency: null, budgets: null });
  const free = await gate.acquire("a", { wait: "1m" });
  assert.deepEqual([free.fence, free.held], [0, true]);
  await free.release();
  await gate.delete({ force: true });
  await assert.rejects(gate.get(), { name: "NotFoundError" });
});

test("a pool takes its preferred key until the service says that it is spent", async (t) => {
  const { gate } = await gateOf(t);
  const fetch = async (request) => new Response(request.headers.get("account"));
  const prefer = (_, body) => body.account;
  const gated = gate.fetch({ key: ["a", "b"], meter: costless, prefer, headers: (account) => ({ account }), fetch });
  for (const account of "aaaabbbb") {
    const response = await gated("http://127.0.0.1/", { method: "POST", body: JSON.stringify({ account }) });
    assert.equal(await response.text(), account);
    await charged(gate, account);
  }
  const take = () => gate.acquire(["a", "b"], { prefer: "a", cost: { tokens: 5 } });
  await (await take()).release({ remaining: { tokens: 4 } });
  assert.deepEqual([await charged(gate), (await take()).key], [[0, 0, 99_996], "b"]);
});

test("gates are listed by name", async (t) => {
  const client = await serve(t);
  assert.deepEqual(await all(client.gates.list()), []);
  const made = [];
  for (const name of ["llm.a", "llm.b", "mail"]) made.push(await client.gate(name).update({ budgets }));
  assert.deepEqual(await all(client.gates.list()), made);
  assert.deepEqual(await all(client.gates.list({ prefix: "llm." })), made.slice(0, 2));
});

test("with no meter a budget of tokens refuses requests, and another that goes uncharged is warned of", async (t) => {
  const { gate } = await gateOf(t, { budgets: { images: "9/1h", requests: "9/1h" } });
  const warnings = t.mock.method(process, "emitWarning", () => {}).mock;
  const fetch = t.mock.fn(async () => new Response());
  const gated = gate.fetch({ key: (request) => request.url.at(-1), fetch });
  for (const key of "ab") await gated(`http://127.0.0.1/${key}`);
  assert.deepEqual([warnings.callCount(), /budget images/.test(warnings.calls[0].arguments[0])], [1, true]);

  await gate.updateKeys(["a", "c"], { budgets: { requests: "9/1h", tokens: "9/1h" } });
  const refusal = { name: "InvalidError", field: "meter", message: /budget tokens of gate llm/ };
  for (const _ of range(2)) await assert.rejects(gated("http://127.0.0.1/c"), refusal);
  skipTime(t, 5001);
  await assert.rejects(gated("http://127.0.0.1/a"), refusal);
  assert.deepEqual([fetch.mock.callCount(), await charged(gate, "c")], [2, [0, 0]]);
  await gate.updateKeys("a", { mode: "off" });
  await gated("http://127.0.0.1/a");
});

test("a call that runs no model is not charged the usage that it fetches", async (t) => {
  const { gate } = await gateOf(t);
  const fetch = async () => Response.json({ usage: { input_tokens: 900, output_tokens: 70 } });
  const gated = gate.fetch({ key: "a", meter: "openai", fetch });
  await gated("http://127.0.0.1/v1/batches/1");
  await gated("http://127.0.0.1/v1/responses/1/cancel", { method: "POST", body: "{}" });
  assert.deepEqual(await charged(gate), [0, 0, 0]);
});

test("OpenAI gives back none of a call's max_tokens", async (t) => {
  const { gate } = await gateOf(t);
  const fetch = async () => Response.json({ usage: { prompt_tokens: 9, completion_tokens: 4 } });
  const gated = gate.fetch({ key: "a", meter: "openai", fetch });
  await (await gated("http://127.0.0.1/", { method: "POST", body: '{"max_tokens":500}' })).text();
  assert.deepEqual(await charged(gate), [9, 4, 500]);
});

test("a wait that is given up sends nothing, and is charged nothing", async (t) => {
  const { gate } = await gateOf(t, { concurrency: 1 });
  const [first, controller] = [await gate.acquire("a"), new AbortController()];
  const gated = gate.fetch({ key: "a", meter: "openai", fetch: () => assert.fail("it was sent") });
  const waiting = gated("http://127.0.0.1/", { method: "POST", body: "{}", signal: controller.signal });
  await until(async () => (await gate.getKey("a")).backlog === 1);
  const released = first.release();
  controller.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
  await released;
  await (await gate.acquire("a")).release();
  assert.deepEqual(await charged(gate), [0, 0, 0]);
});

test("Anthropic's SDK keeps its pass until the stream ends, and pays what it used", async (t) => {
  const { gate } = await gateOf(t);
  const usage = { input_tokens: 30, cache_creation_input_tokens: 5, cache_read_input_tokens: 900, output_tokens: 1 };
  let stream;
  const baseURL = await upstream(t, (response) => {
    stream = response.writeHead(200, EVENTS);
    stream.write(event({ type: "message_start", message: { usage } }));
  });
  const anthropic = new Anthropic({ baseURL, apiKey: "k", fetch: gate.fetch({ key: "a", meter: "anthropic" }) });
  const ask = () => anthropic.messages.create({ model: "m", max_tokens: 500, messages, stream: true });
  const events = await ask();
  assert.deepEqual(
    (await gate.getKey("a")).budgets.map(({ reserved }) => reserved),
    [104, 500, 604],
  );
  for (const output_tokens of [5, 12])
    for (const char of event({ type: "message_delta", usage: { output_tokens } })) stream.write(char);
  stream.end();
  assert.equal((await all(events)).length, 3);
  assert.deepEqual(await charged(gate), [35, 12, 47]);

  for await (const _ of await ask()) break;
  assert.deepEqual(await charged(gate), [35 + 35, 12 + 500, 47 + 604]);
});

test("OpenAI's SDK retries a 429 on another account of the pool", async (t) => {
  const { gate } = await gateOf(t);
  const accounts = [];
  const baseURL = await upstream(t, (response, { headers }, body) => {
    const spent = { "x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "0" };
    if (accounts.push(headers.authorization.at(-1)) === 1)
      return response.writeHead(429, { ...JSON_TYPE, ...spent }).end("{}");
    const answer = { id: JSON.parse(body).model, usage: { prompt_tokens: 9, completion_tokens: 4, total_tokens: 13 } };
    response.writeHead(200, { ...JSON_TYPE, "content-encoding": "gzip" }).end(gzipSync(JSON.stringify(answer)));
  });
  const headers = (key) => ({ authorization: `Bearer ${key}` });
  const gated = gate.fetch({ key: (_, body) => body.model.split("+"), meter: "openai", headers });
  const answer = await new OpenAI({ baseURL, apiKey: "k", fetch: gated }).chat.completions.create({
    model: "a+b",
    messages,
  });
  assert.equal(answer.id, "a+b");
  assert.deepEqual(
    [await charged(gate, accounts[0]), await charged(gate, accounts[1])],
    [
      [0, 0, 0],
      [9, 4, 13],
    ],
  );
  assert.equal((await gate.getKey(accounts[0])).status, "held");
});

test("each way of asking for a pause holds the key", async (t) => {
  const { gate } = await gateOf(t, { budgets: null });
  const date = "Tue, 01 Jan 2030 00:00:00 GMT";
  const cases = [
    [429, { "retry-after": "600" }, 10],
    [529, { "retry-after-ms": "300000", "retry-after": "600" }, 5],
    [503, { "retry-after": "Tue, 01 Jan 2030 00:07:00 GMT", date }, 7],
    [429, { "anthropic-ratelimit-input-tokens-reset": "2030-01-01T00:04:00Z", date }, 4],
    [429, { "x-ratelimit-reset-requests": "1h", "x-ratelimit-reset-tokens": "3m" }, 3],
    [429, { "retry-after": "1e99" }, 15],
    [429, JSON_TYPE, 2],
    [500, { "retry-after": "600" }, 0],
  ];
  for (const [i, [status, headers, minutes]] of cases.entries()) {
    const body = JSON.stringify({ error: { details: [{ retryDelay: "120s" }] } });
    const gated = gate.fetch({ key: `k${i}`, fetch: async () => new Response(body, { status, headers }) });
    assert.equal(await (await gated("http://127.0.0.1/")).text(), body);
    await charged(gate, `k${i}`);
    const { until = Date.now() } = await gate.getKey(`k${i}`);
    assert.equal(Math.max(Math.ceil((until - Date.now() - 1000) / 60_000), 0), minutes, `case ${i}`);
  }
});

test("Gemini's chunks, an image and a meter of one's own are counted", async (t) => {
  const { gate } = await gateOf(t);
  const chunk = (candidatesTokenCount, finishReason) => ({
    candidates: [{ finishReason }],
    usageMetadata: { promptTokenCount: 7, candidatesTokenCount, thoughtsTokenCount: 3 },
  });
  const own = { cost: () => ({ tokens: 9 }), used: ({ spent }, { tokens = 0 }) => ({ tokens: tokens + spent }) };
  const body = JSON.stringify({ contents: [{ inlineData: { data: "A".repeat(1e6) } }] });
  for (const [key, meter, type, answer, want] of [
    ["whole", "gemini", "application/json", JSON.stringify([chunk(1), chunk(2, "STOP")]), [7, 5, 12]],
    ["cut", "gemini", "text/event-stream", event(chunk(1)), [7, 1024, 2624]],
    ["own", own, "application/x-ndjson", '{"spent": 1}\n{"spent": 2}', [0, 0, 3]],
  ]) {
    const gated = gate.fetch({
      key,
      meter,
      fetch: async () => new Response(answer, { headers: { "content-type": type } }),
    });
    await gated(new Request("http://127.0.0.1/", { method: "POST", body, headers: JSON_TYPE })); // and nobody reads it
    assert.deepEqual(await charged(gate, key), want, key);
  }
  assert.throws(() => gate.fetch({ key: "a", meter: "claude" }), { field: "meter" });
});

test("a response that fails, is aborted or is dropped gives up its pass", async (t) => {
  const { client, gate } = await gateOf(t, { concurrency: 1, budgets: null });
  const url = await upstream(t, (response, request) => {
    if (request.url === "/reset") response.destroy();
    else response.write(Buffer.alloc(1 << 20));
  });
  const [gated, controller] = [gate.fetch({ key: "a", wait: "1m" }), new AbortController()];
  await assert.rejects(gated(`${url}/reset`), TypeError);
  const aborted = await gated(url, { signal: controller.signal });
  assert.equal(aborted.url, `${url}/`);
  controller.abort();
  await (await gated(url)).body.cancel();
  await assert.rejects(aborted.text(), { name: "AbortError" });

  const program = `const gate = new (require("onelane").Client)().gate("llm");
    setInterval(gc, 50);
    gate.fetch({ key: "a" })("${url}").then(() => gate.acquire("a")).then(() => process.exit());`;
  const env = { ...process.env, ONELANE_URL: client.url, ONELANE_TOKEN: token };
  await node(["--expose-gc", "-e", program], { cwd: folder(t), env });
});
