import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { Client } from "../client.js";
import { milliseconds } from "../duration.js";
import { filled, integer } from "../fields.js";
import { invalid } from "../problems.js";
import { type BridgeOptions, LEASE_RANGE, MOST_ACTIVE, runBridge } from "./bridge.js";
import { type Mapping, NAME, NAME_RULE } from "./mapping.js";

const USAGE = `Usage: onelane bridge --from bull|bullmq --queue NAME --redis URL [flags]

Turns each job of a Bull or BullMQ queue into one Onelane job, in order for each key.
Run it in a folder where that package is installed. It reads ONELANE_TOKEN.

  --from PACKAGE     bull or bullmq
  --queue NAME       the source queue
  --redis URL        the source's Redis (default $REDIS_URL)
  --prefix PREFIX    the source's key prefix (default bull)
  --url URL          the Onelane server (default $ONELANE_URL)
  --to QUEUE         the Onelane queue (default: the source's name)
  --kind KIND        the kind (default: each job's name)
  --key-field PATH   the field of a job's data that is its key, such as order.id
  --map FILE         a module whose default export maps a job; it overrides the three above
  --hold             keep each job active until it ends, and give it the result
  --max-active N     the most source jobs that are active at once (default 1000)
  --lease DURATION   how long after a bridge dies another takes over (default 10s)
  --name NAME        names the source in the lock and in request ids (default PREFIX:QUEUE)`;

const text = { type: "string" } as const;
const FLAGS = {
  from: text,
  queue: text,
  redis: text,
  prefix: { type: "string", default: "bull" },
  url: text,
  to: text,
  kind: text,
  "key-field": text,
  map: text,
  hold: { type: "boolean" },
  "max-active": { type: "string", default: "1000" },
  lease: text,
  name: text,
  help: { type: "boolean", short: "h" },
} as const;

/** Runs `onelane bridge` until SIGTERM or SIGINT. */
export async function main(args: string[]): Promise<number> {
  const { values: flags, positionals } = parseArgs({ args, options: FLAGS, allowPositionals: true });
  // parseArgs would repeat the argument, which may be a URL with a password.
  if (positionals.length > 0) throw invalid("bridge", "takes only flags: see --help");
  if (flags.help) {
    console.log(USAGE);
    return 0;
  }
  const { from, queue, hold, lease, name, prefix } = flags;
  if (from !== "bull" && from !== "bullmq") throw invalid("--from", "must be bull or bullmq");
  filled(queue, "--queue");
  if (lease !== undefined) milliseconds(lease, "--lease", ...LEASE_RANGE);
  const queueOptions = { prefix, ...connectionOptions(from, flags.redis ?? process.env.REDIS_URL) };
  const maxActive = Number(flags["max-active"]);
  integer(1, MOST_ACTIVE)(maxActive, "--max-active");
  const map = await mappingOf(flags);

  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  const client = new Client({ url: flags.url });
  try {
    const options = { client, from, queue, queueOptions, map, hold, maxActive, lease, name, signal: stop.signal };
    await runBridge(options as BridgeOptions, importInstalled);
  } finally {
    await client.close();
  }
  return 0;
}

/** Under npx this file may be in a cache, far from the user's packages. */
async function importInstalled(name: string): Promise<unknown> {
  let path: string;
  try {
    path = createRequire(resolve("package.json")).resolve(name);
  } catch {
    throw invalid("--from", `${name} is not installed in ${process.cwd()}`);
  }
  return import(pathToFileURL(path).href);
}

function connectionOptions(from: string, url = ""): object {
  // The URL may hold a password, so no message repeats it.
  if (!/^rediss?:\/\/[^/]/.test(url) || !URL.canParse(url))
    throw invalid("--redis", "must be a redis:// or rediss:// URL");
  const { protocol, hostname, port, username, password, pathname, searchParams } = new URL(url);
  if (!/^\/?\d*$/.test(pathname)) throw invalid("--redis", "its path must be the number of a database");
  if (/%(?![\da-f]{2})/i.test(url)) throw invalid("--redis", "a % in it must be written as %25");
  if (from !== "bull") return { connection: { url } };
  // Bull's own reading of a URL drops the TLS of rediss.
  const redis = {
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port || 6379),
    username: decodeURIComponent(username),
    password: decodeURIComponent(password),
    db: Number(pathname.slice(1)),
    tls: protocol === "rediss:" ? {} : undefined,
  };
  return { redis: { ...redis, ...Object.fromEntries(searchParams) } };
}

async function mappingOf(
  flags: Partial<Record<"queue" | "to" | "kind" | "key-field" | "map", string>>,
): Promise<Mapping> {
  const { to: queue, kind, "key-field": keyField } = flags;
  const names = { "--to": queue ?? (flags.map ? undefined : flags.queue), "--kind": kind };
  for (const [flag, name] of Object.entries(names)) {
    if (name !== undefined && !NAME.test(name)) throw invalid(flag, `must give a name of ${NAME_RULE}`);
  }
  if (keyField === "") throw invalid("--key-field", "must name a field");
  const map: Mapping = flags.map ? (await import(pathToFileURL(flags.map).href)).default : () => ({});
  if (typeof map !== "function") throw invalid("--map", "the module's default export must be a function");
  return async (job) => {
    const mapped = await map(job);
    if (typeof mapped !== "object" || mapped === null) return mapped; // which the bridge refuses
    const key = mapped.key ?? (keyField && keyAt(job.data, keyField));
    return { ...mapped, queue: mapped.queue ?? queue, kind: mapped.kind ?? kind, key };
  };
}

function keyAt(data: unknown, path: string): string {
  const value = path.split(".").reduce((within, field) => (within as Record<string, unknown> | null)?.[field], data);
  if ((typeof value === "string" && value !== "") || typeof value === "number") return String(value);
  throw new Error(`data.${path} must be text or a number`);
}
