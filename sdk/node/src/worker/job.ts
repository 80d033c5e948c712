import { stringify } from "../json.js";
import type { Call } from "./call.js";
import type { Held } from "./run.js";

/** A job, as one call of its handler sees it. */
export interface Job<Payload = unknown> {
  readonly id: string;
  readonly queue: string;
  readonly kind: string;
  /** Its lane, or "" if it has none. */
  readonly key: string;
  readonly payload: Payload;
  readonly metadata: Readonly<Record<string, string>>;
  /** The request id that it was enqueued with, or "". */
  readonly requestId: string;
  /** Greater than every earlier fence of its key, so a database can refuse a stale writer. */
  readonly fence: number;
  /** The fence of the first job of its run, which is its own if it follows none. */
  readonly runFence: number;
  /** How many times it has been started, this time included. */
  readonly attempt: number;
  /** How many earlier attempts failed. It fails for good when they reach `maxAttempts`. */
  readonly failures: number;
  readonly maxAttempts: number;
  /** The last progress that an earlier attempt reported. */
  readonly progress: unknown;
  /** Aborted with a TimeoutError, CancelledError, ShutdownError or LeaseLostError. Reading it brings it up to date. */
  readonly signal: AbortSignal;
  /** For at least how many more milliseconds no other worker can have the job. It is 0 or less once it is lost. */
  readonly leaseRemaining: number;
  /** Publishes any JSON value of up to 16 KiB, without waiting for the server. */
  setProgress(progress: unknown): void;
}

/** A job in a call of a batch handler. */
export interface BatchJob<Payload = unknown> extends Job<Payload> {
  /** Gives the job a result. */
  setResult(result: unknown): void;
  /** Ends this job as if its handler had thrown `error`. Those behind it in its run go back untried, so skip them. */
  setError(error: unknown): void;
}

const MOST_PROGRESS = 16 << 10;
const NO_METADATA = Object.freeze({});

export class RunningJob implements Job {
  readonly id: string;
  readonly queue: string;
  readonly kind: string;
  readonly key: string;
  readonly payload: unknown;
  readonly metadata: Readonly<Record<string, string>>;
  readonly requestId: string;
  readonly fence: number;
  readonly runFence: number;
  readonly attempt: number;
  readonly failures: number;
  readonly maxAttempts: number;
  readonly progress: unknown;
  readonly #held: Held;
  readonly #call: Call;

  constructor(held: Held, call: Call, payload: unknown) {
    const { job } = held;
    this.id = job.id;
    this.queue = job.queue;
    this.kind = job.kind;
    this.key = job.key;
    this.payload = payload;
    this.metadata = job.metadata ?? NO_METADATA;
    this.requestId = job.request_id ?? "";
    this.fence = job.fence;
    this.runFence = held.run.fence;
    this.attempt = job.attempt;
    this.failures = job.failures ?? 0;
    this.maxAttempts = job.max_attempts;
    this.progress = job.progress;
    this.#held = held;
    this.#call = call;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get leaseRemaining(): number {
    return this.#held.leaseRemaining;
  }

  setProgress(progress: unknown): void {
    this.#held.setProgress(stringify(progress, "progress", MOST_PROGRESS));
  }
}

export class RunningBatchJob extends RunningJob implements BatchJob {
  #result: unknown;
  #failure: { thrown: unknown } | undefined;

  /** Returns what the handler said of a job. */
  static verdictOf(job: RunningBatchJob): { result: unknown; failure: { thrown: unknown } | undefined } {
    return { result: job.#result, failure: job.#failure };
  }

  setResult(result: unknown): void {
    this.#result = result;
  }

  setError(thrown: unknown): void {
    this.#failure = { thrown };
  }
}
