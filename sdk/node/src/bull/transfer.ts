import { inspect } from "node:util";
import type { Client } from "../client.js";
import { LaneFullError, NotFoundError, OnelaneError } from "../errors.js";
import { type Mapping, type Spec, specOf } from "./mapping.js";
import { type ActiveList, type Address, lockOf, type Mark, markOf } from "./marks.js";
import type { ActiveJob, Source } from "./source.js";

/** A bridge's settings and connections. */
export interface Bridge {
  client: Client;
  source: Source;
  active: ActiveList;
  name: string;
  queue: string;
  map: Mapping;
  hold: boolean;
  maxActive: number;
  /** How long after a job's first enqueue Onelane is sure to know a second for a repeat. */
  resendWindow: number;
  onError(error: Error): void;
}

export interface TransferContext extends Bridge {
  turn: string;
  /** Ends the turn with an error. */
  interrupt(error: unknown): void;
}

/** A Bull worker locks a job a moment after it has made it active. */
const UNLOCKED_GRACE_MS = 1000;

/** One active job of the source, on its way to Onelane. */
export class Transfer {
  /** It has left the source's active list. */
  ended = false;
  /** It is in Onelane, and its end is awaited. */
  watched = false;
  readonly id: string;
  #lock: string;
  #mark: Mark | undefined;
  readonly #context: TransferContext;
  readonly #job: ActiveJob;
  /** What it becomes, or why it cannot. */
  readonly #spec: Spec | string;
  readonly #seenAt = performance.now();
  readonly #forgotten = new AbortController();

  static async load(context: TransferContext, id: string, lock: string): Promise<Transfer | undefined> {
    const job = await context.source.load(id);
    if (!job) return undefined;
    if (markOf(lock)?.turn !== context.turn) await job.scheduleNext();
    const spec = job.defect ?? (await specOf(job, context).catch((error) => `the mapping failed: ${messageOf(error)}`));
    return new Transfer(context, job, lock, spec);
  }

  private constructor(context: TransferContext, job: ActiveJob, lock: string, spec: Spec | string) {
    this.id = String(job.job.id);
    this.#context = context;
    this.#job = job;
    this.#lock = lock;
    this.#mark = markOf(lock);
    this.#spec = typeof spec === "string" ? spec : { ...spec, key: undefined, ...addressOf(spec, this.#mark) };
  }

  get lock(): string {
    return this.#lock;
  }

  /** What it shares with the jobs that it must keep its order with, if there are any. */
  get lane(): string | undefined {
    if (typeof this.#spec === "string") return undefined;
    const key = this.#spec.key || this.#spec.dedup?.id;
    return key && `${this.#spec.queue} ${key}`;
  }

  /** Takes it as far as it can go now, and says whether the next of its lane may follow. */
  async advance(): Promise<boolean> {
    if (!this.#mark && !(await this.#adopt())) return false;
    const jobId = this.#mark?.jobId;
    if (jobId) return this.#watch(jobId);
    return typeof this.#spec === "string" ? this.#refuse(this.#spec, this.#mark?.sent) : this.#enqueue(this.#spec);
  }

  forget(): void {
    this.#forgotten.abort();
  }

  /** An ordinary worker has the job, and keeps it for as long as it renews its lock. */
  async #adopt(): Promise<boolean> {
    const abandoned = this.#lock === "" && performance.now() - this.#seenAt > UNLOCKED_GRACE_MS;
    return abandoned && this.#record({});
  }

  async #enqueue({ kind, payload, ...options }: Spec): Promise<boolean> {
    const { client, hold, resendWindow } = this.#context;
    const earlier = this.#mark?.sent;
    const sent = earlier ?? { to: addressOf(options), since: Date.now() };
    if (!(await this.#record({ sent }))) return false;
    // Checked last, and on the wall clock, so that it also stops a bridge that was frozen or suspended just now.
    if (Date.now() - sent.since > resendWindow) return this.#refuse("it is too late for a repeat to be noticed", sent);

    const triedAt = Date.now();
    let jobId: string;
    try {
      jobId = (await client.enqueue(kind, payload, options)).id;
    } catch (error) {
      if (isRefusal(error)) return this.#refuse(error.message, earlier);
      if (!(error instanceof LaneFullError)) throw error;
      // It was not in Onelane just now. Only an earlier try that is still under way could yet put it there.
      await this.#record({ sent: earlier && { ...earlier, since: triedAt } });
      return false;
    }
    if (hold) return (await this.#record({ jobId })) && this.#watch(jobId);
    return this.#end(this.#job.complete(this.#lock, { onelaneJobId: jobId }));
  }

  #watch(jobId: string): true {
    const { signal } = this.#forgotten;
    this.watched = true;
    this.#endAs(jobId, signal).then(
      () => {
        this.watched = false;
      },
      (error) => signal.aborted || this.#context.interrupt(error),
    );
    return true;
  }

  async #endAs(jobId: string, signal: AbortSignal): Promise<boolean> {
    const job = await this.#context.client.jobs.wait(jobId, { signal }).catch((error) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
    if (!job) return this.#refuse(`Onelane no longer keeps its job ${jobId}, so how that ended is unknown`);
    if (job.state === "done") return this.#end(this.#job.complete(this.#lock, job.result));
    const reason = job.state === "failed" ? job.errors.at(-1)?.message : undefined;
    return this.#end(this.#job.fail(this.#lock, reason || `the Onelane job ${jobId} is ${job.state}`, false));
  }

  /** The job is kept despite `removeOnFail`, since the source may have the only copy. */
  async #refuse(cause: string, sent?: Mark["sent"]): Promise<boolean> {
    const reason = sent ? `${cause}. ${inDoubt(sent)}` : cause;
    const failed = await this.#end(this.#job.fail(this.#lock, `onelane bridge: ${reason}`, true));
    if (failed) this.#report(`has failed: ${reason}`);
    return failed;
  }

  /** If the source refuses, the next pass finds out where the job stands. */
  async #end(ending: Promise<unknown>): Promise<boolean> {
    try {
      await ending;
      this.ended = true;
    } catch (error) {
      this.#report(`could not be ended: ${messageOf(error)}`);
    }
    return this.ended;
  }

  /** Says false if another bridge has moved the job on, or it is gone. */
  async #record(progress: Omit<Mark, "turn">): Promise<boolean> {
    const mark = { turn: this.#context.turn, ...progress };
    const lock = lockOf(mark);
    if (!(await this.#context.active.replaceLock(this.id, this.#lock, lock))) return false;
    this.#lock = lock;
    this.#mark = mark;
    return true;
  }

  #report(what: string): void {
    this.#context.onError(new Error(`job ${this.id} of ${this.#context.name} ${what}`));
  }
}

/** Once a job may have been sent, it keeps that address, even if the mapping has changed. */
function addressOf({ queue, key, requestId }: Address, mark?: Mark): Address {
  return mark?.sent?.to ?? { queue, key, requestId };
}

/** Whether Onelane will never take this job. An answer from something else, such as a proxy, blames the URL. */
function isRefusal(error: unknown): error is OnelaneError {
  const codes = ["invalid", "too_large", "key_busy", "request_id_reused"];
  return error instanceof OnelaneError && codes.includes(error.code) && error.field !== "url";
}

function inDoubt({ to, since }: NonNullable<Mark["sent"]>): string {
  return (
    `It may have reached Onelane at ${new Date(since).toISOString()}. ` +
    `Retry it unless the queue ${to.queue} has had a job with the request id ${to.requestId}`
  );
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : inspect(error);
}
