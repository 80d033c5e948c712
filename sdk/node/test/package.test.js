import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { build } from "esbuild";
import { Client } from "onelane";
import { folder, node, obey, packageFolder, start, until } from "./rig.js";

const [, firstProgram] = readFileSync(join(packageFolder, "README.md"), "utf8").match(/^```js\n(.*?)^```/ms);
const bin = join(packageFolder, "bin/onelane.js");
const require = createRequire(import.meta.url);
const isGone = (url) =>
  fetch(`${url}/healthz`).then(
    () => false,
    () => true,
  );

test("the manual's first program runs, and ends by itself", async (t) => {
  const { stdout, stderr } = await node(["--input-type=module", "-e", firstProgram], { cwd: folder(t) });
  assert.deepEqual([stdout, stderr], ["order:7 1\norder:7 2\norder:7 3\n", ""]);
});

test("CommonJS gets the types too", async (t) => {
  const cwd = folder(t);
  symlinkSync(join(dirname(require.resolve("@types/node/package.json")), ".."), join(cwd, "node_modules/@types"));
  writeFileSync(
    join(cwd, "common.cts"),
    `import { Client, defineKind } from "onelane";
     import { Env } from "onelane/testing";
     const kind = defineKind<{ qty: number }>("k");
     Env.start().then(({ client }) => client satisfies Client);
     // @ts-expect-error: the payload has the wrong type
     new Client().enqueue(kind, { qty: "1" });
     // @ts-expect-error: there is no such field
     kind.handle((job) => job.payload.amount);`,
  );
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "es2022", types: ["node"] };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = join(require.resolve("typescript/package.json"), "../bin/tsc");
  await node([tsc], { cwd }).catch((error) => assert.fail(error.stdout));
});

for (const format of ["esm", "cjs"]) {
  test(`a worker and a lock survive being bundled as ${format}`, async (t) => {
    const cwd = folder(t);
    const contents = `import { Client } from "onelane";
      Client.embedded("a.db").then(async (client) => {
        await client.enqueue("k");
        await client.worker({ drain: true, fallback: () => client.withLock("a", () => console.log("ran")) }).run();
        await client.lock("held at the end");
      });`;
    const outfile = join(cwd, format === "esm" ? "out.mjs" : "out.cjs");
    const options = { bundle: true, minify: true, platform: "node", logLevel: "error" };
    await build({ ...options, stdin: { contents, resolveDir: cwd }, format, outfile });
    assert.equal((await node([outfile], { cwd })).stdout, "ran\n");
  });
}

test("an embedded server is private, keeps its jobs at any path, and stops on close", async (t) => {
  const path = join(folder(t), "a b?c=%41#.db");
  const first = await Client.embedded(path);
  const { id } = await first.enqueue("k", 7);
  await assert.rejects(new Client({ url: first.url, token: "" }).info(), { code: "unauthorized" });
  await first.close();
  assert.ok(existsSync(path) && (await isGone(first.url)));
  const second = await Client.embedded(path);
  assert.equal((await second.jobs.get(id)).payload, 7);
  await second.close();
  await assert.rejects(Client.embedded(join(path, "below-a-file.db")), /did not start a server: .*below-a-file/);
});

test("an embedded server relays no outbox that the environment names for another", async (t) => {
  const program = `require("onelane").Client.embedded("a.db").then((client) => client.info())`;
  await node(["-e", program], { cwd: folder(t), env: { ...process.env, ONELANE_OUTBOX: "sqlite:has-no-table.db" } });
});

test("the death of an embedded server stops its workers", { timeout: 120_000 }, async (t) => {
  const path = join(folder(t), "a.db");
  const client = await Client.embedded(path);
  t.after(() => client.close());
  const processes = execFileSync("ps", ["-Aww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  const server = Number.parseInt(
    processes.find((line) => line.includes(path)),
    10,
  );
  await client.enqueue("k");
  const k = (job) => process.kill(server, "SIGKILL") && obey(job.signal);
  const expected = { name: "UnavailableError", message: "the embedded server has ended (SIGKILL)" };
  await assert.rejects(start(client, { lease: "1h", handlers: { k } }).running, expected);
  await assert.rejects(start(client, { handlers: { k } }).running, expected);
});

test("an embedded server ends with a parent that is killed", async (t) => {
  const program = `require("onelane").Client.embedded("a.db").then((c) => (console.log(c.url), setInterval(() => {}, 1e3)))`;
  const parent = spawn(process.execPath, ["-e", program], { cwd: folder(t) });
  const [url] = await once(createInterface(parent.stdout), "line");
  const wasGone = await isGone(url);
  parent.kill("SIGKILL");
  assert.equal(wasGone, false);
  await until(() => isGone(url));
});

test("the binary comes from the platform's package, or is said to be missing", async (t) => {
  const cwd = folder(t);
  for (const name of ["bin", "dist/esm", "package.json"])
    cpSync(join(packageFolder, name), join(cwd, name), { recursive: true });
  const run = (binary = "") =>
    node(["bin/onelane.js", "--help"], { cwd, env: { ...process.env, ONELANE_BINARY: binary } });
  const name = `@onelane/${process.platform}-${process.arch}`;
  await assert.rejects(run(), { code: 1, stderr: new RegExp(`install ${name}`) });
  await assert.rejects(run(join(cwd, "absent")), { code: 1, stderr: /absent/ });
  mkdirSync(join(cwd, "node_modules", name, "bin"), { recursive: true });
  symlinkSync(process.env.ONELANE_BINARY, join(cwd, "node_modules", name, "bin/onelane"));
  assert.match((await run()).stdout, /serve/);
});

test("the command passes on signals and the exit code", async (t) => {
  const env = { ...process.env, ONELANE_BINARY: process.execPath };
  const program = `process.on("SIGTERM", () => process.exit(42)); console.log("ready"); setTimeout(() => {}, 60e3)`;
  const command = spawn(process.execPath, [bin, "-e", program], { cwd: folder(t), env });
  await once(command.stdout, "data");
  command.kill("SIGTERM");
  assert.deepEqual(await once(command, "exit"), [42, null]);
});
