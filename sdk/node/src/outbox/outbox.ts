import type { Client } from "../client.js";
import type { EnqueueResult, JobOptions, NewJob, PlainJob } from "../enqueue/options.js";
import { Producer } from "../enqueue/producer.js";
import { checkOptions, integer } from "../fields.js";
import { isPlainObject } from "../json.js";
import { applyKind, type Kind } from "../kind.js";
import { type Middleware, wrap } from "../middleware.js";
import type { SqliteDatabase } from "../once/sqlite.js";
import { runAsync, runSync, type Steps } from "../once/steps.js";
import { invalid, renameField } from "../problems.js";
import { blaming, rowsOf } from "./rows.js";
import {
  type MongoDatabase,
  mongoWriter,
  type RunStatement,
  sqlWriters,
  type Transaction,
  type Writer,
} from "./writers.js";

/** The limits of an outbox. */
export interface OutboxOptions {
  /** The relay's limit on a payload, in bytes. 1 MiB by default. */
  maxPayload?: number | undefined;
}

/**
 * Writes jobs in your own transactions. It never calls the server. If a job is invalid, none of its call is written and
 * the transaction can go on. After any other error, roll back.
 */
export class Outbox {
  readonly #settings: Settings;
  readonly #write: Writer;

  /** The client gives its middleware. `database` is a dialect, a `Db` of `mongodb`, or a connection of Mongoose. */
  constructor(client: Client, database: "postgres" | "mysql" | "sqlite" | MongoDatabase, options: OutboxOptions = {}) {
    this.#settings = settingsOf(client, options);
    this.#write = writerOf(database);
  }

  /** Writes a job. Await it before the next call, and before the commit. */
  enqueue<Input>(
    tx: Transaction,
    kind: Kind<Input, unknown>,
    payload: NoInfer<Input>,
    options?: JobOptions,
  ): Promise<void>;
  enqueue(tx: Transaction, kind: string, payload?: unknown, options?: JobOptions): Promise<void>;
  enqueue(tx: Transaction, kind: NewJob["kind"], payload?: unknown, options: JobOptions = {}): Promise<void> {
    refuseSynchronous(tx);
    return this.#enqueue(tx, () => [jobOf(kind, payload, options)]).catch(blameTheOnly);
  }

  /** Writes any number of jobs, in order. */
  enqueueMany(tx: Transaction, jobs: readonly NewJob[]): Promise<void> {
    refuseSynchronous(tx);
    return this.#enqueue(tx, () => checkList(jobs));
  }

  async #enqueue(tx: Transaction, jobs: () => readonly NewJob[]): Promise<void> {
    const { middleware, maxPayload } = this.#settings;
    const add = (plain: PlainJob[]) => runAsync(insert(this.#write, tx, plain, maxPayload));
    const results = await new Producer({ add }, middleware).enqueue(jobs());
    const refused = results.find((result) => result.error);
    if (refused) throw refused.error;
  }
}

/**
 * {@link Outbox} for `better-sqlite3`, whose transactions are synchronous. So must be a kind's schema, and each
 * middleware until it calls `next`.
 */
export class SyncOutbox {
  readonly #settings: Settings;

  constructor(client: Client, options: OutboxOptions = {}) {
    this.#settings = settingsOf(client, options);
  }

  /** Writes a job. */
  enqueue<Input>(tx: SyncTransaction, kind: Kind<Input, unknown>, payload: NoInfer<Input>, options?: JobOptions): void;
  enqueue(tx: SyncTransaction, kind: string, payload?: unknown, options?: JobOptions): void;
  enqueue(tx: SyncTransaction, kind: NewJob["kind"], payload?: unknown, options: JobOptions = {}): void {
    try {
      this.enqueueMany(tx, [jobOf(kind, payload, options)]);
    } catch (error) {
      blameTheOnly(error);
    }
  }

  /** Writes any number of jobs, in order. */
  enqueueMany(tx: SyncTransaction, jobs: readonly NewJob[]): void {
    const { middleware, maxPayload } = this.#settings;
    const plain = Array.from(checkList(jobs), applyKindNow);
    const notPassedOn = () => invalid("middleware", "must pass every job to next before it awaits anything");
    let written = false;
    let returned = false;
    let failure: unknown;
    const layers = middleware.map((layer) => layer.enqueue?.bind(layer));
    const send = wrap(layers, async (passed: PlainJob[]) => {
      try {
        if (returned || passed.length < plain.length) throw notPassedOn();
        const results = runSync(insert(sqlWriters.sqlite, tx, passed, maxPayload), notSynchronous);
        written = true;
        return results;
      } catch (error) {
        failure = error;
        throw error;
      }
    });
    // The middleware hears of the outcome later, and can no longer change it.
    Promise.resolve(send(plain)).catch(() => {});
    returned = true;
    if (!written) throw failure ?? notPassedOn();
  }
}

type SyncTransaction = SqliteDatabase | RunStatement;

interface Settings {
  middleware: readonly Middleware[];
  maxPayload: number;
}

function settingsOf(client: Client, options: OutboxOptions): Settings {
  if (!Array.isArray(client?.middleware)) throw invalid("client", "must be a Client of onelane");
  checkOptions(options, { maxPayload: integer(1, 64 << 20) });
  return { middleware: client.middleware, maxPayload: options.maxPayload ?? 1 << 20 };
}

function writerOf(database: string | MongoDatabase): Writer {
  if (typeof database === "object" && typeof database?.collection === "function") return mongoWriter(database);
  if (database === "postgres" || database === "mysql" || database === "sqlite") return sqlWriters[database];
  throw invalid("database", 'must be "postgres", "mysql", "sqlite", a Db of mongodb or a connection of Mongoose');
}

function* insert(write: Writer, tx: unknown, jobs: PlainJob[], maxPayload: number): Steps<EnqueueResult[]> {
  yield* write(tx, rowsOf(jobs, maxPayload));
  return jobs.map(() => ({ id: "", outcome: "in_outbox" }));
}

/** Throws at once: a synchronous transaction would have committed before anyone heard of a rejection. */
function refuseSynchronous(tx: Transaction): void {
  if (typeof Object(tx).inTransaction === "boolean") {
    throw invalid("transaction", "is synchronous, and needs a SyncOutbox");
  }
}

function notSynchronous(): Error {
  return invalid("transaction", "must not return a promise to a SyncOutbox");
}

function jobOf(kind: NewJob["kind"], payload: unknown, options: JobOptions): NewJob {
  if (!isPlainObject(options)) throw invalid("options", "must be an object");
  if ("kind" in options || "payload" in options) throw invalid("options", "must not have a kind or a payload");
  return { kind, payload, ...options };
}

function checkList(jobs: readonly NewJob[]): readonly NewJob[] {
  if (!Array.isArray(jobs)) throw invalid("jobs", "must be an array");
  return jobs;
}

function applyKindNow(job: NewJob, index: number): PlainJob {
  if (!isPlainObject(job as unknown)) throw invalid(`jobs[${index}]`, "must be an object");
  return blaming(index, () => {
    const plain = applyKind(job);
    if (!(plain instanceof Promise)) return plain;
    plain.catch(() => {});
    throw invalid("kind", "has a schema that answers with a promise");
  });
}

function blameTheOnly(error: unknown): never {
  throw renameField(error, (field) => field.replace(/^jobs\[0\]\./, ""));
}
