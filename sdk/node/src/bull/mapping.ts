import { createHash } from "node:crypto";
import type { JobOptions } from "../enqueue/options.js";
import { type ActiveJob, LONGEST, type SourceJob } from "./source.js";

/** What a mapping says of a job: any option of `enqueue`, and its kind and payload. The rest is carried over. */
export interface MappedJob extends JobOptions {
  /** By default the job's name, or its queue's if it has none. */
  kind?: string | undefined;
  /** By default the job's data. */
  payload?: unknown;
}

export type Mapping<Data = unknown> = (job: SourceJob<Data>) => MappedJob | Promise<MappedJob>;

/** A job that is ready to be enqueued. */
export type Spec = MappedJob & { kind: string; queue: string; requestId: string };

/** What Onelane takes as a queue or a kind. The source takes more, and a wrong one would fail every job. */
export const NAME = /^[\w.:-]{1,100}$/;
export const NAME_RULE = "1 to 100 of A-Z a-z 0-9 . _ : -";

const MAX_ATTEMPTS = 1_000_000;

/** Returns what a source job becomes. `name` is the bridge's. */
export async function specOf(active: ActiveJob, bridge: { name: string; queue: string; map: Mapping }): Promise<Spec> {
  const { job, options } = active;
  const carried = {
    ...options,
    queue: bridge.queue,
    payload: job.data,
    requestId: requestIdOf(bridge.name, job),
    maxAttempts: Math.min(Math.max(Math.ceil(job.opts.attempts || 1) - job.attemptsMade, 1), MAX_ATTEMPTS),
    backoff: backoffOf(job),
  };
  const mapped = await bridge.map(job);
  if (typeof mapped !== "object" || mapped === null) throw new TypeError("it must return an object, such as { key }");
  return { ...carried, ...Object.fromEntries(Object.entries(mapped).filter(([, value]) => value !== undefined)) };
}

/** Ids start again after `obliterate`, hence the time. The attempts tell a job from its retry by an operator. */
function requestIdOf(name: string, job: SourceJob): string {
  const id = `${name}:${job.id}:${job.timestamp}:${job.attemptsMade}`;
  return /^[ -~]{1,512}$/.test(id) ? id : createHash("sha256").update(id).digest("base64url");
}

function backoffOf({ opts: { backoff = { type: "fixed" } } }: SourceJob): MappedJob["backoff"] {
  // The source retries at once if it has no delay. To Onelane, 0 would mean a second.
  const delay = Math.min(Math.max(backoff.delay ?? 0, 1), LONGEST);
  if (backoff.type === "fixed") return { type: "fixed", delay };
  if (backoff.type === "exponential") return { type: "exponential", delay, max: LONGEST };
  return undefined; // a custom strategy is code in the old workers
}
