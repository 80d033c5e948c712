import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { JobInfo } from "./admin/jobs.js";
import { Client, type ClientOptions } from "./client.js";
import type { JobOptions } from "./enqueue/options.js";
import type { Kind } from "./kind.js";
import type { Handler } from "./worker/handlers.js";
import type { WorkerOptions } from "./worker/options.js";

/** A real client on a temporary SQLite file, so that every rule holds in a test as it does in production. */
export class Env implements AsyncDisposable {
  /** Give it to the code under test. */
  readonly client: Client;
  readonly #folder: string;

  private constructor(client: Client, folder: string) {
    this.client = client;
    this.#folder = folder;
  }

  /** Starts a server with an empty store. */
  static async start(options?: Omit<ClientOptions, "url" | "token">): Promise<Env> {
    const folder = await mkdtemp(join(tmpdir(), "onelane-"));
    try {
      return new Env(await Client.embedded(join(folder, "onelane.db"), options), folder);
    } catch (error) {
      await rm(folder, { recursive: true });
      throw error;
    }
  }

  /** Runs jobs until none is running and none can start. Those that are delayed, paced, in backoff or asleep stay. */
  async work(options: Omit<WorkerOptions, "drain">): Promise<void> {
    const worker = this.client.worker({ onError() {}, ...options, drain: true });
    worker.untilIdle = true;
    await worker.run({ handleSignals: false });
  }

  /** Enqueues one job, calls `work` with `handler`, and returns the job as that left it. */
  async run<Input, Output = Input>(
    kind: Kind<Input, Output> | string,
    payload: Input,
    handler: Handler<Output>,
    options?: JobOptions,
  ): Promise<JobInfo> {
    const [enqueued] = await this.client.enqueueMany([{ ...options, kind, payload }]);
    if (!enqueued?.id) throw enqueued?.error;
    const { queue } = await this.client.jobs.get(enqueued.id);
    const handlers = typeof kind === "string" ? { [kind]: handler as Handler } : [kind.handle(handler)];
    await this.work({ queues: [queue], handlers });
    return this.client.jobs.get(enqueued.id);
  }

  /** Returns the payloads of a kind's jobs, finished or not, in the order that they were enqueued. */
  async enqueued<Input = unknown>(
    kind: Kind<Input, unknown> | string,
    options: { queue?: string } = {},
  ): Promise<Input[]> {
    const payloads = new Map<string, Input>();
    const filter = { queue: options.queue ?? "*", kind: typeof kind === "string" ? kind : kind.name };
    for await (const job of this.client.jobs.list(filter)) payloads.set(job.id, job.payload as Input);
    return [...payloads].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, payload]) => payload);
  }

  /** Makes every job that is delayed, held, in backoff or asleep due now. */
  async skipDelays(): Promise<void> {
    for await (const queue of this.client.queues.list()) {
      await this.client.jobs.change("promote", { queue: queue.name, all: true });
    }
  }

  /** Stops the server, and removes its store. */
  async close(): Promise<void> {
    await this.client.close();
    await rm(this.#folder, { recursive: true, force: true });
  }

  /** Closes it at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
