import { isPlainObject } from "../json.js";
import { applyKind } from "../kind.js";
import { type Middleware, wrap } from "../middleware.js";
import { invalid, renameField } from "../problems.js";
import type { Merger } from "./merger.js";
import type { EnqueueResult, NewJob, PlainJob } from "./options.js";

/** Takes jobs through their kinds and the middleware, to the merger. */
export class Producer {
  readonly #send: (jobs: PlainJob[]) => Promise<EnqueueResult[]>;
  /** Set while a call waits for a schema that answers with a promise. Later calls wait behind it. */
  #validating: Promise<unknown> | undefined;
  #calls = 0;
  #onIdle: (() => void)[] = [];

  constructor(merger: Pick<Merger, "add">, middleware: readonly Middleware[]) {
    const layers = middleware.map((layer) => layer.enqueue?.bind(layer));
    this.#send = wrap(layers, (jobs: PlainJob[]) => merger.add(jobs));
  }

  async enqueue(jobs: readonly NewJob[]): Promise<EnqueueResult[]> {
    const plain = [...jobs].map(prepare);
    const ready = !this.#validating && !plain.some(isPromise);
    this.#calls++;
    try {
      return await (ready ? this.#send(plain as PlainJob[]) : this.#sendInTurn(Promise.all(plain)));
    } finally {
      if (--this.#calls === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
    }
  }

  /** Resolves once no call is unanswered. */
  async idle(): Promise<void> {
    if (this.#calls > 0) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }

  async #sendInTurn(jobs: Promise<PlainJob[]>): Promise<EnqueueResult[]> {
    const turn = Promise.allSettled([this.#validating, jobs]).then(() => {});
    this.#validating = turn;
    await turn;
    const valid = await jobs.finally(() => {
      if (this.#validating === turn) this.#validating = undefined;
    });
    return this.#send(valid);
  }
}

function isPromise(value: unknown): boolean {
  return value instanceof Promise;
}

function prepare(job: NewJob, index: number): PlainJob | Promise<PlainJob> {
  // A throw would leave the promises of earlier jobs unheard.
  if (!isPlainObject(job as unknown)) return Promise.reject(invalid(`jobs[${index}]`, "must be an object"));
  if (typeof job.kind === "string") return job as PlainJob;
  const blame = (error: unknown) => Promise.reject(renameField(error, (field) => `jobs[${index}].${field}`));
  try {
    const plain = applyKind(job);
    return plain instanceof Promise ? plain.catch(blame) : plain;
  } catch (error) {
    return blame(error);
  }
}
