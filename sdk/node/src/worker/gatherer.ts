import { now } from "../clock.js";
import { START_PATIENCE } from "../thread/board.js";
import { Batch, type Context } from "./batch.js";
import type { BatchRoute } from "./handlers.js";
import type { Held } from "./run.js";

/** How long a batch waits for the next claim, after one that was full. */
const LINGER = 50;
/** For how long past its `maxWait` a batch goes on taking the jobs that are ready. */
const OVERTIME = 1000;

/** Fills the batches of one kind. */
export class Gatherer {
  readonly #route: BatchRoute;
  readonly #context: Context;
  readonly #submit: (batch: Batch) => void;
  readonly #maxWait: number;
  #latest: Batch | undefined;
  #openedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(route: BatchRoute, context: Context, submit: (batch: Batch) => void) {
    this.#route = route;
    this.#context = context;
    this.#submit = submit;
    this.#maxWait = context.settings.drain ? 0 : route.maxWait;
  }

  /** How many more jobs the batch that is being gathered takes. */
  get room(): number {
    return this.#latest && !this.#latest.due ? this.#route.size - this.#latest.jobs.length : 0;
  }

  /** Takes `head`, and as many of those behind it in its run as fit. A suspect gets a batch to itself. */
  add(head: Held): void {
    const { run, job } = head;
    const batch = job.suspect ? new Batch(this.#route, this.#context) : this.#open();
    const places = job.suspect ? 1 : this.#route.size - batch.jobs.length;
    const startBy = now() + this.#maxWait + OVERTIME + START_PATIENCE;
    batch.runs.push(run);
    for (const held of run.jobs.slice(head.place, head.place + places)) {
      if (held !== head && (held.job.kind !== job.kind || held.job.suspect)) break;
      held.startBy(startBy);
      batch.jobs.push(held);
    }
    if (job.suspect) this.#submit(batch);
    else if (batch.jobs.length === this.#route.size) this.close();
  }

  /** Decides when the open batch is due. `short` says that the last claim found no more jobs. */
  review(short: boolean): void {
    if (this.room === 0) return;
    const waitLeft = this.#openedAt + this.#maxWait - now();
    const delay = short || waitLeft < -OVERTIME ? waitLeft : Math.max(waitLeft, LINGER);
    clearTimeout(this.#timer);
    if (delay > 0) this.#timer = setTimeout(() => this.close(), delay);
    else this.close();
  }

  /** Puts the open batch in line for a slot. */
  close(): void {
    clearTimeout(this.#timer);
    if (!this.#latest || this.#latest.due) return;
    this.#latest.due = true;
    this.#submit(this.#latest);
  }

  #open(): Batch {
    if (!this.#latest || this.#latest.started || this.#latest.jobs.length === this.#route.size) {
      this.#latest = new Batch(this.#route, this.#context);
      this.#openedAt = now();
    }
    return this.#latest;
  }
}
