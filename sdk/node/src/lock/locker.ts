import { hostname } from "node:os";
import type { Worker } from "node:worker_threads";
import { now } from "../clock.js";
import type { Address } from "../connection.js";
import { milliseconds } from "../duration.js";
import { LeaseLostError, type OnelaneError, UnavailableError } from "../errors.js";
import { abortSignal, anything, checkOptions, filled } from "../fields.js";
import { errorOf } from "../problems.js";
import type { FromLocks, ToLocks } from "../thread/messages.js";
import { startThread } from "../thread/start.js";
import type { Lock, LockOptions } from "./lock.js";

/** One call of `acquire`, until the thread has ended it. */
class Claim {
  readonly safeUntil = new Float64Array(new SharedArrayBuffer(8));
  readonly controller = new AbortController();
  answer!: (fenceOrError: number | OnelaneError | undefined) => void;
  end!: (error: OnelaneError | undefined) => void;
  readonly answered = new Promise<number | OnelaneError | undefined>((resolve) => (this.answer = resolve));
  readonly ended = new Promise<OnelaneError | undefined>((resolve) => (this.end = resolve));

  constructor(readonly key: string) {}

  /** Returns the lock's signal, brought up to date. */
  signal(): AbortSignal {
    const { signal } = this.controller;
    if (!signal.aborted && now() >= (this.safeUntil[0] as number)) this.lose();
    return signal;
  }

  lose(): void {
    this.controller.abort(new LeaseLostError(`the lock ${JSON.stringify(this.key)} was lost`));
  }
}

/** The main thread's side of a client's locks. Its thread starts with the first. */
export class Locker {
  readonly #address: Address;
  readonly #outageWindow: number;
  readonly #claims = new Map<number, Claim>();
  #thread: Worker | undefined;
  #ids = 0;
  #awaited = 0;
  #closed = false;

  constructor(address: Address, outageWindow: number) {
    this.#address = address;
    this.#outageWindow = outageWindow;
  }

  async acquire(key: string, options: LockOptions): Promise<Lock> {
    checkOptions(options, { wait: anything, lease: anything, signal: abortSignal });
    const wait = options.wait === undefined ? Number.POSITIVE_INFINITY : milliseconds(options.wait, "wait");
    const lease = milliseconds(options.lease ?? "30s", "lease", 100, 86_400_000);
    const [id, claim, { signal }] = [this.#ids++, new Claim(filled(key, "key")), options];
    signal?.throwIfAborted();
    this.#checkOpen();

    this.#claims.set(id, claim);
    this.#post({ type: "acquire", id, key, wait, lease, safeUntil: claim.safeUntil });
    const giveUp = () => claim.answer(undefined);
    signal?.addEventListener("abort", giveUp);
    const answer = await this.#await(claim.answered);
    signal?.removeEventListener("abort", giveUp);
    if (signal?.aborted) {
      this.#post({ type: "release", id });
      throw signal.reason;
    }
    this.#checkOpen();
    if (typeof answer !== "number") throw answer;
    return this.#lockOf(id, claim, answer);
  }

  /** Ends every wait, and releases every lock, whose holder is told that it is lost. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const [id, claim] of this.#claims) {
      claim.lose();
      this.#post({ type: "release", id });
    }
    await this.#await(Promise.all([...this.#claims.values()].map((claim) => claim.ended)));
    await this.#thread?.terminate();
  }

  #lockOf(id: number, claim: Claim, fence: number): Lock {
    let released = false;
    const release = async () => {
      if (released) return;
      released = true;
      const lost: unknown = claim.signal().reason;
      claim.controller.abort();
      if (this.#claims.has(id)) this.#post({ type: "release", id });
      const failure = await this.#await(claim.ended);
      if (lost ?? failure) throw lost ?? failure;
    };
    return {
      key: claim.key,
      fence,
      get signal() {
        return claim.signal();
      },
      get held() {
        return !claim.signal().aborted;
      },
      release,
      [Symbol.asyncDispose]: release,
    };
  }

  /** The thread keeps the process alive only while a caller awaits its answer. */
  async #await<T>(answer: Promise<T>): Promise<T> {
    if (this.#awaited++ === 0) this.#thread?.ref();
    const result = await answer;
    if (--this.#awaited === 0) this.#thread?.unref();
    return result;
  }

  #post(message: ToLocks): void {
    this.#thread ??= this.#start();
    this.#thread.postMessage(message);
  }

  #start(): Worker {
    const holder = `${hostname()}:${process.pid}`;
    const thread = startThread({ role: "locks", address: this.#address, holder, outageWindow: this.#outageWindow });
    thread.on("message", (message: FromLocks) => {
      const claim = this.#claims.get(message.id);
      if (message.type === "granted") claim?.answer(message.fence);
      else if (message.type === "lost") claim?.lose();
      else this.#end(message.id, message.problem && errorOf(message.problem));
    });
    return thread.on("error", (cause) => {
      this.#thread = undefined;
      for (const [id, claim] of this.#claims) {
        claim.lose();
        this.#end(id, new UnavailableError("the thread that renews locks has failed", { cause }));
      }
    });
  }

  #end(id: number, error: OnelaneError | undefined): void {
    this.#claims.get(id)?.answer(error);
    this.#claims.get(id)?.end(error);
    this.#claims.delete(id);
  }

  #checkOpen(): void {
    if (this.#closed) throw new UnavailableError("the client is closed");
  }
}
