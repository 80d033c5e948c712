import { Api } from "./admin/api.js";
import { Groups } from "./admin/groups.js";
import { Jobs } from "./admin/jobs.js";
import { Locks } from "./admin/locks.js";
import { Keys, Patterns, Queues } from "./admin/queues.js";
import { Schedules } from "./admin/schedules.js";
import { Workers } from "./admin/workers.js";
import { type Address, Connection } from "./connection.js";
import { type Duration, milliseconds } from "./duration.js";
import { type EmbeddedServer, startServer } from "./embedded.js";
import { type EnqueuedGraph, enqueueGraph, type GraphOptions } from "./enqueue/graph.js";
import { Merger } from "./enqueue/merger.js";
import type { Enqueued, EnqueueResult, JobOptions, NewJob } from "./enqueue/options.js";
import { Producer } from "./enqueue/producer.js";
import { UnavailableError } from "./errors.js";
import { anything, type Check, callable, checkOptions, filled, listOf, text } from "./fields.js";
import { Gate, Gates } from "./gate/gate.js";
import { isPlainObject } from "./json.js";
import type { Kind } from "./kind.js";
import { type Lock, type LockOptions, takeLock } from "./lock/lock.js";
import { Locker } from "./lock/locker.js";
import type { Middleware } from "./middleware.js";
import { type Native, native } from "./naming.js";
import { invalid, renameField } from "./problems.js";
import type * as Wire from "./wire.js";
import type { WorkerOptions } from "./worker/options.js";
import { Worker } from "./worker/worker.js";

/** How to reach `onelane serve`. */
export interface ClientOptions {
  /** `ONELANE_URL` by default, or else `http://127.0.0.1:7410`. */
  url?: string | undefined;
  /** `ONELANE_TOKEN` by default. */
  token?: string | undefined;
  /** For how long a call that gets no answer is sent again: 15 s by default, and 4 minutes at most. */
  outageWindow?: Duration | undefined;
  middleware?: readonly Middleware[] | undefined;
}

/** A server's version, store and settings. */
export type ServerInfo = Native<Wire.Info>;

const layer: Check = (value, field) => {
  const { enqueue, handle, handleBatch } = Object(value) as Middleware;
  if (!(enqueue ?? handle ?? handleBatch)) throw invalid(field, "must have enqueue, handle or handleBatch");
  for (const [name, hook] of Object.entries({ enqueue, handle, handleBatch })) {
    if (hook !== undefined) callable(hook, `${field}.${name}`);
  }
};
const localChecks = { outageWindow: anything, middleware: listOf(layer) };

/** Talks to `onelane serve`. Share one, since it merges concurrent enqueues. An idle one keeps no process alive. */
export class Client implements AsyncDisposable {
  /** The server's address. */
  readonly url: string;
  readonly jobs: Jobs;
  readonly groups: Groups;
  readonly queues: Queues;
  readonly keys: Keys;
  readonly patterns: Patterns;
  readonly schedules: Schedules;
  readonly locks: Locks;
  readonly gates: Gates;
  readonly workers: Workers;

  readonly #address: Address;
  readonly #middleware: readonly Middleware[];
  readonly #connection: Connection;
  readonly #api: Api;
  readonly #producer: Producer;
  readonly #locker: Locker;
  readonly #running = new Set<Worker>();
  #server: EmbeddedServer | undefined;
  #serverEnded: UnavailableError | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: ClientOptions = {}) {
    checkOptions(options, { url: text, token: text, ...localChecks });
    const outageWindow = milliseconds(options.outageWindow ?? "15s", "outageWindow", 0, 240_000);
    this.url = options.url ?? (process.env.ONELANE_URL || "http://127.0.0.1:7410");
    this.#address = { url: this.url, token: (options.token ?? process.env.ONELANE_TOKEN ?? "").trim() };
    this.#middleware = options.middleware ?? [];
    this.#connection = new Connection(this.#address);
    this.#api = new Api(this.#connection, outageWindow);
    this.#producer = new Producer(new Merger(this.#connection, outageWindow), this.#middleware);
    this.#locker = new Locker(this.#address, outageWindow);
    this.jobs = new Jobs(this.#api);
    this.groups = new Groups(this.#api, this.#producer);
    this.queues = new Queues(this.#api);
    this.keys = new Keys(this.#api);
    this.patterns = new Patterns(this.#api);
    this.schedules = new Schedules(this.#api);
    this.locks = new Locks(this.#api);
    this.gates = new Gates(this.#api);
    this.workers = new Workers(this.#api);
  }

  /** Starts a private server on the SQLite file at `path`, and returns its client. The server ends with this process. */
  static async embedded(path: string, options: Omit<ClientOptions, "url" | "token"> = {}): Promise<Client> {
    checkOptions(options, localChecks);
    const server = await startServer(filled(path, "path"));
    try {
      const client = new Client({ ...options, url: server.url, token: server.token });
      client.#server = server;
      void server.ended.then((error) => client.#loseServer(error));
      return client;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  /** @internal */
  get middleware(): readonly Middleware[] {
    return this.#middleware;
  }

  /** Adds a job. Calls for one key keep their order, even if none is awaited. */
  enqueue<Input>(kind: Kind<Input, unknown>, payload: NoInfer<Input>, options?: JobOptions): Promise<Enqueued>;
  enqueue(kind: string, payload?: unknown, options?: JobOptions): Promise<Enqueued>;
  async enqueue(kind: NewJob["kind"], payload?: unknown, options: JobOptions = {}): Promise<Enqueued> {
    if (!isPlainObject(options)) throw invalid("options", "must be an object");
    if ("kind" in options || "payload" in options) throw invalid("options", "must not have a kind or a payload");
    try {
      const [result] = (await this.#producer.enqueue([{ kind, payload, ...options }])) as [EnqueueResult];
      if (result.error) throw result.error;
      return result;
    } catch (error) {
      throw renameField(error, (field) => field.replace(/^jobs\[0\]\./, ""));
    }
  }

  /**
   * Adds any number of jobs, and returns a result for each. A job that admission refuses does not stop the others.
   * An invalid one throws, and refuses all that have not been sent: jobs go 10,000 or 4 MiB at a time.
   */
  async enqueueMany(jobs: readonly NewJob[]): Promise<EnqueueResult[]> {
    if (!Array.isArray(jobs)) throw invalid("jobs", "must be an array");
    return this.#producer.enqueue(jobs);
  }

  /** Adds up to 10,000 jobs, all or none. Each is under a name, which the others can have in `after`. */
  enqueueGraph<Name extends string>(
    jobs: Readonly<Record<Name, NewJob>>,
    options: GraphOptions = {},
  ): Promise<EnqueuedGraph<Name>> {
    return enqueueGraph(this.#api, this.#producer, jobs, options);
  }

  /** Returns a worker, which starts with `run()`. */
  worker(options: WorkerOptions): Worker {
    const [address, middleware, running] = [this.#address, this.#middleware, this.#running];
    return new Worker(options, {
      address,
      middleware,
      running,
      queues: this.queues,
      link: { api: this.#api, producer: this.#producer },
      checkOpen: () => this.#checkOpen(),
    });
  }

  /** Waits for a lock, and renews it until it is released. It throws a KeyBusyError if `wait` passes first. */
  async lock(key: string, options: LockOptions = {}): Promise<Lock> {
    return takeLock(this.#locker, key, options);
  }

  /** Calls `action` under a lock. If the lock was lost meanwhile it throws a LeaseLostError, unless `action` threw. */
  async withLock<T>(key: string, action: (lock: Lock) => T | Promise<T>, options?: LockOptions): Promise<T> {
    if (typeof action !== "function") throw invalid("action", "must be a function");
    const lock = await this.lock(key, options);
    let result: T;
    try {
      result = await action(lock);
    } catch (error) {
      await lock.release().catch(() => {}); // the action's error says more, and the lock lapses
      throw error;
    }
    await lock.release();
    return result;
  }

  /** Returns a gate, which paces calls to a rate-limited service. Its `update` makes it, if nothing else has. */
  gate(name = "default"): Gate {
    return new Gate(name, this.#api, this.#locker);
  }

  /** Returns the server's version and settings. Call it at the start to check the URL and the token. */
  async info(): Promise<ServerInfo> {
    return native(await this.#api.call<Wire.Info>("GET", "/v1/info", { expects: "request_id_window" }));
  }

  /** Stops the client's workers, finishes its enqueues, releases its locks and passes, and stops its embedded server. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  /** Closes the client at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#running].map((worker) => worker.stop()));
    await this.#producer.idle();
    await this.#locker.close();
    this.#connection.close();
    await this.#server?.stop();
  }

  /** Nothing starts an embedded server again, so its end is no outage for a worker to ride out. */
  #loseServer(error: UnavailableError): void {
    this.#serverEnded = error;
    for (const worker of this.#running) worker.fail?.(error);
  }

  #checkOpen(): void {
    if (this.#closing) throw new UnavailableError("the client is closed");
    if (this.#serverEnded) throw this.#serverEnded;
  }
}
