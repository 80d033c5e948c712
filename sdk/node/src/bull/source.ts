/** A job of Bull or BullMQ, as a mapping sees it. It is the library's own `Job`. */
export interface SourceJob<Data = unknown> {
  readonly id: string | number;
  readonly name: string;
  readonly data: Data;
  readonly timestamp: number;
  readonly attemptsMade: number;
  readonly opts: {
    readonly jobId?: string | number;
    readonly attempts?: number;
    readonly backoff?: { readonly type: string; readonly delay?: number };
    readonly timeout?: number;
  };
}

/** A job that is active in the source. `lock` is the present value of its lock there, without which it cannot end. */
export interface ActiveJob {
  readonly job: SourceJob;
  /** Why it has to fail without reaching Onelane, if it does. */
  readonly defect: string | undefined;
  /** The options whose meaning differs between the libraries, in Onelane's terms. */
  readonly options: { kind: string; priority: number; timeout?: number | undefined };
  /** Adds the next run of a repeatable job, as a fetch does in a second step that a kill can cut off. */
  scheduleNext(): Promise<unknown>;
  complete(lock: string, result: unknown): Promise<unknown>;
  /** Fails it with no further attempt. `keep` overrides `removeOnFail`. */
  fail(lock: string, reason: string, keep: boolean): Promise<unknown>;
}

/** The part of a Redis client that runs scripts, each as a method under the name that it was given. */
export interface Scripting {
  defineCommand(name: string, script: { numberOfKeys: number; lua: string }): void;
}

/** A queue of Bull or BullMQ. It never checks for stalled jobs. */
export interface Source {
  /** The start of its keys in Redis, such as `bull:scans:`. */
  readonly keyPrefix: string;
  readonly events: NodeJS.EventEmitter;
  connect(): Promise<Scripting>;
  /** Makes up to `most` jobs active under this lock, without waiting for any. Says whether there were some. */
  fetch(lock: string, most: number): Promise<boolean>;
  load(id: string): Promise<ActiveJob | undefined>;
  close(): Promise<void>;
}

/** How long after the last bridge has gone an ordinary worker may take its jobs, as stalled ones. */
export const LOCK_DURATION = 5 * 60 * 1000;

/** The longest duration that Onelane takes. */
export const LONGEST = 3650 * 24 * 3600 * 1000;

export const UNREADABLE = "its data is missing, or is not JSON";

/** Both libraries parse a job's data when they read it, which in a fetch is after it has become active. */
export function ifUnreadable<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof SyntaxError) return value;
    throw error;
  };
}

/** Like Promise.all, but leaves nothing running when it rejects. */
export async function allEnded<T>(tasks: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
