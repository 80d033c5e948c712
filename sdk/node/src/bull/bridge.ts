import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client.js";
import { type Duration, milliseconds } from "../duration.js";
import { OnelaneError } from "../errors.js";
import { abortSignal, anything, callable, checkOptions, filled, flag, integer } from "../fields.js";
import { isPlainObject } from "../json.js";
import { invalid } from "../problems.js";
import { openBull } from "./bull.js";
import { openBullMQ } from "./bullmq.js";
import { type MappedJob, NAME, NAME_RULE } from "./mapping.js";
import { ActiveList } from "./marks.js";
import type { Source, SourceJob } from "./source.js";
import type { Bridge } from "./transfer.js";
import { Turn } from "./turn.js";

/** The settings of {@link bridge}. `Data` is the type of the source jobs' data. */
export interface BridgeOptions<Data = unknown> {
  /** Where the jobs go. */
  client: Client;
  /** The package that the producers use. It must be installed. */
  from: "bull" | "bullmq";
  /** The name of the source queue, and by default of the Onelane queue. */
  queue: string;
  /** What the old workers were given: `{ redis, prefix }` for Bull, `{ connection, prefix }` for BullMQ. */
  queueOptions: object;
  /** Gives a job its key, and whatever else is to differ. It may be called again for a job, and must say the same. */
  map?: ((job: SourceJob<Data>) => MappedJob | Promise<MappedJob>) | undefined;
  /** Keeps each source job active until its Onelane job ends, and gives it that result or error. */
  hold?: boolean | undefined;
  /** The most source jobs that are active at once, held ones included: 1,000 by default, and 10,000 at most. */
  maxActive?: number | undefined;
  /** How long after a bridge dies another takes over: 10 s by default. */
  lease?: Duration | undefined;
  /** Names the source in the lock and in request ids: `prefix:queue` by default. Two Redis servers need two names. */
  name?: string | undefined;
  /** Stops the bridge, which gives the jobs in flight 5 s. Held jobs stay active for the next one. */
  signal?: AbortSignal | undefined;
  /** Hears of outages, each job that the bridge fails, and a key that fills `maxActive`. Standard error by default. */
  onError?: ((error: Error) => void) | undefined;
}

export const MOST_ACTIVE = 10_000;
export const LEASE_RANGE = [100, 24 * 3600 * 1000] as const;

const STOP_MS = 5000;
const RETRY_MS = 1000;
const LONGEST_RENEWAL_MS = 10_000;

/** The codes that mean a wrong URL, token or setting. */
const FATAL = ["invalid", "too_large", "unauthorized", "forbidden", "not_found", "unsupported"];

/**
 * Turns each job of a Bull or BullMQ queue into exactly one Onelane job, in order for each key, until `signal`.
 * Any number may run, and one works at a time. It rejects if a setting is wrong or either side is out of reach at
 * the start, and rides out any later outage.
 */
export function bridge<Data = unknown>(options: BridgeOptions<Data>): Promise<void> {
  return runBridge(options as BridgeOptions, (from) => (from === "bull" ? import("bull") : import("bullmq")));
}

export async function runBridge(options: BridgeOptions, load: (from: string) => Promise<unknown>): Promise<void> {
  check(options);
  const { client, from, queue, map = () => ({}), hold = false, maxActive = 1000 } = options;
  const onError = (error: Error) => (options.onError ?? print)(withoutSecrets(error));
  const lease = milliseconds(options.lease ?? "10s", "lease", ...LEASE_RANGE);
  const stop = options.signal ?? new AbortController().signal;
  const library = await load(from);
  // A tenth is left for clocks that differ, and for a request that is slow to arrive.
  const resendWindow = 0.9 * milliseconds((await client.info()).requestIdWindow, "requestIdWindow");

  const source = (from === "bull" ? openBull : openBullMQ)(library, queue, options.queueOptions as never);
  const closed = new AbortController();
  try {
    const active = await connect(source);
    const report = (error: Error) => closed.signal.aborted || onError(error);
    source.events.on("error", report);
    // A turn renews the jobs' locks as it goes, but there is none while Onelane is down.
    const renewals = setInterval(() => active.read().catch(report), Math.min(lease, LONGEST_RENEWAL_MS));
    closed.signal.addEventListener("abort", () => clearInterval(renewals));
    const name = options.name ?? source.keyPrefix.slice(0, -1);
    const parts = { client, source, active, name, queue, map, hold, maxActive, resendWindow, onError };
    await Promise.race([takeTurns(parts, lease, stop, closed.signal), stoppedForLong(stop, closed.signal)]);
  } catch (error) {
    throw withoutSecrets(error as Error);
  } finally {
    closed.abort();
    await source.close();
  }
}

/** The libraries would try for ever to reach a wrong address. */
async function connect(source: Source): Promise<ActiveList> {
  const refused = new Promise<never>((_, reject) => source.events.on("error", reject));
  const active = new ActiveList(await Promise.race([source.connect(), refused]), source.keyPrefix);
  await Promise.race([active.read(), refused]);
  return active;
}

async function takeTurns(bridge: Bridge, lease: number, stop: AbortSignal, closed: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    try {
      const lock = await bridge.client.lock(`bridge:${bridge.name}`, { lease, signal: stop });
      const release = () => lock.release().catch(() => {}); // if that fails, it lapses
      closed.addEventListener("abort", release); // a turn that waits for Redis may never return
      try {
        await new Turn(bridge, lock).run(stop);
      } finally {
        closed.removeEventListener("abort", release);
        await release();
      }
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof OnelaneError && FATAL.includes(error.code)) throw error;
      bridge.onError(error as Error);
      await sleep(RETRY_MS);
    }
  }
}

/** A bridge may be killed at any point, so it need not wait out an outage to stop. */
async function stoppedForLong(stop: AbortSignal, signal: AbortSignal): Promise<void> {
  if (!stop.aborted) await once(stop, "abort", { signal });
  await sleep(STOP_MS, undefined, { signal });
}

function check(options: BridgeOptions): void {
  checkOptions(options, {
    client: anything,
    from: anything,
    queue: anything,
    queueOptions: anything,
    map: callable,
    hold: flag,
    maxActive: integer(1, MOST_ACTIVE),
    lease: anything,
    name: filled,
    signal: abortSignal,
    onError: callable,
  });
  const { client, from, queue, queueOptions } = options;
  if (typeof client?.enqueue !== "function") throw invalid("client", "must be a Client");
  if (from !== "bull" && from !== "bullmq") throw invalid("from", 'must be "bull" or "bullmq"');
  filled(queue, "queue");
  if (!options.map && !NAME.test(queue))
    throw invalid("map", `must name a queue of ${NAME_RULE}, as the source's is not`);
  if (!isPlainObject(queueOptions)) throw invalid("queueOptions", "must be an object that says where Redis is");
}

/** An error of ioredis carries its command, which may be AUTH. One for a host of several addresses has no message. */
function withoutSecrets(error: NodeJS.ErrnoException): Error {
  return error instanceof OnelaneError ? error : new Error(error.message || error.code || String(error));
}

/** As JSON, so that a job's text cannot drive the terminal. */
function print(error: Error): void {
  console.error("onelane bridge:", JSON.stringify(error.message));
}
