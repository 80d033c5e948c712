import { setTimeout as sleep } from "node:timers/promises";
import type { Queues } from "../admin/queues.js";
import { now } from "../clock.js";
import type { Address } from "../connection.js";
import { ShutdownError, WorkerError, WrongStateError } from "../errors.js";
import { abortSignal, checkOptions, flag } from "../fields.js";
import type { Middleware } from "../middleware.js";
import { errorOf, renameField } from "../problems.js";
import type { FromExchange, WorkerSetup } from "../thread/messages.js";
import { startThread } from "../thread/start.js";
import { Dispatcher } from "./dispatcher.js";
import { untilDrained } from "./drain.js";
import type { Link } from "./journal.js";
import { type Settings, settingsOf, type WorkerOptions } from "./options.js";
import { onSignal } from "./signals.js";

/** What stops a worker, beside `stop()`. */
export interface RunOptions {
  /** Whether SIGTERM and SIGINT do. They do by default, and a second one ends the process. */
  handleSignals?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** What a worker needs of its client. */
interface Host {
  address: Address;
  middleware: readonly Middleware[];
  queues: Queues;
  link: Link;
  running: Set<Worker>;
  checkOpen(): void;
}

/** The least time for the last answers, which matters only if the lease is very short. */
const SETTLING = 1000;

/** Runs jobs. A thread of its own keeps their leases, so a handler may keep the event loop busy until its timeout. */
export class Worker implements AsyncDisposable {
  readonly #settings: Settings;
  readonly #host: Host;
  readonly #stop = new AbortController();
  #running: Promise<void> | undefined;
  /** @internal For onelane/testing: it stops once no job can start, though some may be delayed. */
  untilIdle = false;
  /** @internal Ends `run()` with an error. */
  fail: ((error: Error) => void) | undefined;

  /** @internal */
  constructor(options: WorkerOptions, host: Host) {
    this.#settings = settingsOf(options, host.middleware, host.link);
    this.#host = host;
  }

  /**
   * Runs jobs until it is stopped, and resolves once every outcome is stored. It rides out any outage. It rejects
   * for a wrong URL, token or setting, if its embedded server dies, and if a handler or an outcome is still out one
   * lease after the grace period.
   */
  async run(options: RunOptions = {}): Promise<void> {
    checkOptions(options, { handleSignals: flag, signal: abortSignal });
    if (this.#running) throw new WrongStateError("a worker runs only once; make another");
    this.#host.checkOpen();
    const { handleSignals = true, signal } = options;
    if (this.#stop.signal.aborted || signal?.aborted) return;

    const stop = () => this.#stop.abort();
    const leaveSignals = handleSignals ? onSignal(stop) : undefined;
    signal?.addEventListener("abort", stop);
    this.#host.running.add(this);
    this.#running = this.#work().finally(() => {
      leaveSignals?.();
      signal?.removeEventListener("abort", stop);
      this.#host.running.delete(this);
    });
    return this.#running;
  }

  /** Claims nothing more, and resolves when `run()` ends, which has any error. A handler must not await it. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running?.catch(() => {});
  }

  /** Stops the worker at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #work(): Promise<void> {
    const { grace, lease, drain, report } = this.#settings;
    const thread = startThread(this.#threadSetup());
    const exited = new Promise((resolve) => thread.once("exit", resolve));
    const dispatcher = new Dispatcher(this.#settings, (message) => thread.postMessage(message));
    const stopHandlers = () => {
      dispatcher.watch.stopAll ??= new ShutdownError("the worker is stopping");
    };
    let timer: NodeJS.Timeout | undefined;
    let leftBehind = false;
    try {
      await new Promise<void>((resolve, reject) => {
        this.fail = reject;
        thread.on("error", (cause) => reject(new WorkerError("the worker's thread has failed", { cause })));
        thread.on("message", (message: FromExchange) => {
          if (message.type === "jobs") dispatcher.receive(message);
          else if (message.type === "trouble") report(errorOf(message.problem));
          else if (!message.problem) resolve();
          else reject(errorOf(message.problem));
        });
        const giveUp = () => {
          leftBehind = true;
          reject(new WorkerError("the worker has stopped, and left unsettled jobs for their leases to lapse"));
        };
        const endGrace = () => {
          stopHandlers();
          timer = setTimeout(giveUp, Math.max(lease, SETTLING));
        };
        this.#stop.signal.addEventListener("abort", () => {
          dispatcher.stop();
          timer = setTimeout(endGrace, grace);
        });
        if (drain && !this.untilIdle)
          untilDrained(dispatcher, this.#host.queues).then(() => this.#stop.abort(), reject);
      });
      await exited; // after its last heartbeat
    } catch (error) {
      throw renameField(error, optionOf);
    } finally {
      this.#stop.abort();
      clearTimeout(timer);
      stopHandlers();
      await thread.terminate();
      // After a fatal error, handlers have until their leases lapse.
      for (const deadline = now() + lease; !leftBehind && !dispatcher.isIdle && now() < deadline; ) await sleep(5);
    }
  }

  #threadSetup(): WorkerSetup {
    const { name, queues, weights, perKey, lease, concurrency, routes, fallback, drain } = this.#settings;
    const hasBatches = [...routes.values()].some((route) => route.handleBatch);
    // Half the slots in each claim keeps two requests overlapping.
    const claimSize = hasBatches ? Number.POSITIVE_INFINITY : Math.max(Math.ceil(concurrency / 2), 16);
    const { untilIdle } = this;
    const described = { name, kinds: [...routes.keys(), ...(fallback ? ["*"] : [])], concurrency, drain };
    const { address } = this.#host;
    return { role: "worker", address, ...described, queues, weights, perKey, lease, claimSize, untilIdle };
  }
}

/** Returns the worker's option that is behind a field of its requests. */
function optionOf(field: string): string {
  return field
    .replace(/^claim\./, "")
    .replace(/^queue$/, "queues")
    .replace(/^worker$/, "name");
}
