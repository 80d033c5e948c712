import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

describe("the Express example", { timeout: 120_000 }, () => {
  let dir;
  let service;
  let url;

  before(async () => {
    dir = await mkdtemp(join(tmpdir(), "onelane-"));
    const main = fileURLToPath(new URL("../../../examples/convert-node/main.mjs", import.meta.url));
    const options = { env: { ...process.env, ONELANE_URL: "" }, stdio: ["ignore", "pipe", "inherit"] };
    service = spawn(process.execPath, [main, "--port", "0", "--dir", dir], options);
    const [line] = await once(createInterface({ input: service.stdout }), "line");
    url = `${line.split(" ").at(-1)}/conversions`;
  });

  after(async () => {
    service.kill();
    const [code] = await once(service, "exit");
    await rm(dir, { recursive: true });
    assert.equal(code, 0);
  });

  async function call(user, method, path, status, body) {
    const response = await fetch(url + path, { method, body, headers: { "X-User": user } });
    const text = await response.text();
    assert.equal(response.status, status, text);
    return text && JSON.parse(text);
  }

  async function latest(user, state) {
    for (; ; await sleep(10)) {
      const [conversion] = await call(user, "GET", "", 200);
      if (conversion?.state === state) return conversion;
    }
  }

  /** Starts an upload, and leaves it unfinished. */
  async function startUpload(user) {
    const upload = request(url, { method: "POST", headers: { "X-User": user }, agent: false });
    upload.write("name\n");
    return { upload, id: (await latest(user, "scheduled")).id };
  }

  test("a user has one conversion at a time, and only they see it", async () => {
    const { upload, id } = await startUpload("a");
    assert.equal((await call("a", "POST", "", 409, "name\n")).id, id);
    await call("b", "POST", "", 202, "name\n");
    await call("a", "GET", `/${id}/result`, 409);

    const [response] = await once(upload.end("bolt\n"), "response");
    assert.equal(response.resume().statusCode, 202);
    await latest("a", "done");
    assert.deepEqual(await call("a", "GET", `/${id}/result`, 200), [{ name: "bolt" }]);
    await call("b", "GET", `/${id}/result`, 404);
    await call("b", "POST", `/${id}/cancel`, 404);
    await call("", "GET", "", 401);
    await call("a", "POST", "", 202, "name\n");
  });

  test("a bad table fails with its reason, and frees the user", async () => {
    await call("c", "POST", "", 202, "name\tunits\nbolt\n");
    assert.match((await latest("c", "failed")).error, /line 2 does not have 2 cells/);
    await call("c", "POST", "", 400, "");
    await call("c", "POST", "", 413, Buffer.alloc(33 << 20));
    await call("c", "POST", "", 202, "name\n");
  });

  test("an upload that breaks off frees the user, and so does a cancel", async () => {
    const broken = await startUpload("d");
    broken.upload.on("error", () => {}).destroy();
    await latest("d", "cancelled");

    const { upload, id } = await startUpload("d");
    await call("d", "POST", `/${id}/cancel`, 204);
    await call("d", "POST", "", 202, "name\n");
    const [response] = await once(upload.end(), "response");
    assert.equal(response.resume().statusCode, 409);
  });
});
