// A web service that turns tab-separated tables into JSON, and lets each user have one conversion at a time.
//
//   node examples/convert-node/main.mjs
//   printf 'name\tunits\nbolt\t3\n' | curl -H 'X-User: ada' --data-binary @- localhost:8080/conversions
//   curl -H 'X-User: ada' localhost:8080/conversions
//   curl -H 'X-User: ada' localhost:8080/conversions/ID/result
//
// With ONELANE_URL it uses that server, and any number of instances can share the folder. Without, it starts its own.
import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Client } from "onelane";
import { converter } from "./convert.mjs";
import { routes } from "./routes.mjs";

const { values: flags } = parseArgs({
  options: { port: { type: "string", default: "8080" }, dir: { type: "string", default: "conversions" } },
});
const dir = resolve(flags.dir);
await mkdir(dir, { recursive: true, mode: 0o700 });

const client = process.env.ONELANE_URL ? new Client() : await Client.embedded(join(dir, "onelane.db"));
const server = routes(client, dir).listen(Number(flags.port), "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
console.log(`serving on http://127.0.0.1:${port}`);

await converter(client, dir).run(); // until SIGTERM or SIGINT
await once(server.close(), "close");
await client.close();
