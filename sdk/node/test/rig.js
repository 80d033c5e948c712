import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client } from "onelane";

export const packageFolder = fileURLToPath(new URL("..", import.meta.url));
export const token = "a-secret-token";

/** Returns an empty folder in which `onelane` can be imported. */
export function folder(t) {
  const path = mkdtempSync(join(tmpdir(), "onelane-test-"));
  mkdirSync(join(path, "node_modules"));
  symlinkSync(packageFolder, join(path, "node_modules/onelane"));
  t.after(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}

/** Starts a server for one test, and returns a client of it. */
export async function serve(t, options) {
  const path = mkdtempSync(join(tmpdir(), "onelane-test-"));
  const args = ["serve", "--embedded", "--store", `sqlite:${join(path, "test.db")}`, "--listen", "127.0.0.1:0"];
  const server = spawn(process.env.ONELANE_BINARY, args, { env: { ...process.env, ONELANE_TOKEN: token } });
  server.stderr.resume();
  const [line] = await once(createInterface(server.stdout), "line");
  const client = new Client({ url: JSON.parse(line).url, token, ...options });
  t.after(async () => {
    await client.close();
    server.kill("SIGKILL");
    await once(server, "exit");
    rmSync(path, { recursive: true });
  });
  return client;
}

/** Listens on a free port until the test ends, and returns the port. */
export async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return server.address().port;
}

/** Returns a request listener that passes requests on. `meddle(body, pass)` returns the answer, or nothing to lose it. */
export function relay(url, meddle = (_, pass) => pass()) {
  return async (request, response) => {
    const body = await text(request);
    const pass = async () => {
      const headers = { authorization: request.headers.authorization };
      const answer = await fetch(url + request.url, { method: request.method, headers, body: body || undefined });
      return { status: answer.status, text: await answer.text() };
    };
    const answer = await Promise.resolve(meddle(JSON.parse(body || "{}"), pass)).catch(() => {});
    if (answer) response.writeHead(answer.status).end(answer.text);
    else response.destroy();
  };
}

/** Returns a client that reaches the same server through a relay. */
export async function through(t, client, meddle, options) {
  const port = await listen(t, http.createServer(relay(client.url, meddle)));
  return new Client({ url: `http://127.0.0.1:${port}`, token, ...options });
}

/** Starts a worker, which stops with its client. */
export function start(client, options) {
  const worker = client.worker({ onError() {}, ...options });
  return { stop: () => worker.stop(), running: worker.run({ handleSignals: false }) };
}

export function drain(client, options) {
  return start(client, { drain: true, ...options }).running;
}

/** Returns the first true value of `condition`. */
export async function until(condition) {
  for (const deadline = Date.now() + 60_000; ; await sleep(10)) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`never came true: ${condition}`);
  }
}

/** Waits for a signal, and throws its reason. */
export async function obey(signal) {
  if (!signal.aborted) await once(signal, "abort");
  throw signal.reason;
}

/** Keeps the event loop from turning. */
export function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Keeps the event loop from turning until `look(client, input)`, in another process, gives something. */
export function blockUntil({ url }, look, input) {
  const program = `import { Client } from "onelane";
    import { all, until } from ${JSON.stringify(import.meta.url)};
    const client = new Client(${JSON.stringify({ url, token })});
    console.log(JSON.stringify(await until(() => (${look})(client, ${JSON.stringify(input)}))))`;
  return JSON.parse(nodeSync(["--input-type=module", "-e", program], { cwd: packageFolder }));
}

/** Sets the package's clock ahead until the test ends, on this thread alone. No timer fires sooner for that. */
export function skipTime(t, ms) {
  const { hrtime } = process;
  t.mock.method(process, "hrtime", () => {
    const [seconds, nanoseconds] = hrtime();
    return [seconds, nanoseconds + ms * 1e6];
  });
}

export const range = (length) => Array.from({ length }, (_, i) => i);

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Runs Node, which must end by itself. */
export function node(args, options) {
  return promisify(execFile)(process.execPath, args, { timeout: 120_000, killSignal: "SIGKILL", ...options });
}

/** Runs Node while this process's event loop stands still, and returns what it printed. */
export function nodeSync(args, options) {
  return execFileSync(process.execPath, args, { timeout: 120_000, killSignal: "SIGKILL", ...options });
}
