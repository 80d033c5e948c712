import { type Duration, milliseconds } from "../duration.js";
import { Permanent } from "../endings.js";
import { anything, callable, checkOptions, integer } from "../fields.js";
import { isPlainObject, step } from "../json.js";
import { outputOf, type Schema } from "../kind.js";
import { type Middleware, wrap } from "../middleware.js";
import { invalid } from "../problems.js";
import type { BatchJob, Job } from "./job.js";
import { messageOf } from "./outcome.js";

// These two are typed as methods, so that a handler may name its payload's type: `(job: Job<Scan>) => ...`.

/** Does a job's work, and returns its result. */
export type Handler<Payload = unknown> = { handle(job: Job<Payload>): unknown }["handle"];

/** Does the work of many jobs, all or nothing. If it throws, it is called for each half until a bad job stands alone. */
export type BatchHandler<Payload = unknown> = {
  handle(jobs: BatchJob<Payload>[], signal: AbortSignal): unknown;
}["handle"];

/** How jobs are gathered for a batch handler. */
export interface BatchOptions {
  /** The most jobs in one call: 100 by default, and 10,000 at most. */
  size?: number | undefined;
  /** How long a batch that is not full waits for more: not at all by default, and 1 hour at most. */
  maxWait?: Duration | undefined;
}

/** Handlers by the name of their kind. */
export type Handlers = Readonly<Record<string, Handler | (BatchOptions & { batch: BatchHandler })>>;

/** What a kind's `handle` and `handleBatch` return. */
export interface KindHandler {
  readonly kind: string;
  readonly queue: string | undefined;
  readonly schema: Schema<unknown, unknown> | undefined;
  readonly handler: Handlers[string];
}

/** A handler inside its middleware. */
export interface SingleRoute {
  schema?: Schema | undefined;
  handle(job: Job): unknown;
  handleBatch?: undefined;
}

export interface BatchRoute {
  schema: Schema | undefined;
  handleBatch(jobs: BatchJob[]): Promise<unknown>;
  size: number;
  maxWait: number;
}

export type Route = SingleRoute | BatchRoute;

/** Checks a worker's `handlers`, and returns them as a list. */
export function listHandlers(handlers: Handlers | readonly KindHandler[]): readonly KindHandler[] {
  if (isPlainObject(handlers)) {
    const entries = Object.entries(handlers as Handlers);
    return entries.map(([kind, handler]) => ({ kind, handler, queue: undefined, schema: undefined }));
  }
  if (!Array.isArray(handlers)) throw invalid("handlers", "must be an object or an array");
  const kinds = new Set<string>();
  for (const [i, item] of handlers.entries()) {
    if (typeof item?.kind !== "string")
      throw invalid(`handlers[${i}]`, "must come from a kind's handle or handleBatch");
    if (kinds.has(item.kind)) throw invalid(`handlers[${i}]`, `is a second handler for ${item.kind}`);
    kinds.add(item.kind);
  }
  return handlers;
}

export function routeOf({ kind, handler, schema }: KindHandler, middleware: readonly Middleware[]): Route {
  if (typeof handler === "function") return { ...singleRoute(handler, middleware), schema };
  const field = `handlers${step(kind)}`;
  if (!isPlainObject(handler as unknown)) throw invalid(field, "must be a function, or { batch, size, maxWait }");
  checkOptions(handler, { batch: anything, size: integer(1, 10_000), maxWait: anything }, field);
  const { batch, size = 100 } = handler;
  callable(batch, `${field}.batch`);
  const maxWait = milliseconds(handler.maxWait ?? 0, `${field}.maxWait`, 0, 3_600_000);
  const layers = middleware.map((layer) => layer.handleBatch?.bind(layer));
  const wrapped = wrap(layers, async (jobs: BatchJob[]) => jobs[0] && batch(jobs, jobs[0].signal));
  return { schema, size, maxWait, handleBatch: async (jobs) => wrapped(jobs) };
}

export function singleRoute(handler: Handler, middleware: readonly Middleware[]): SingleRoute {
  const layers = middleware.map((layer) => layer.handle?.bind(layer));
  return { handle: wrap(layers, handler as (job: Job) => Promise<unknown>) };
}

/** Returns a payload as its schema gives it. One that does not fit fails its job for good. */
export async function decode(schema: Schema, payload: unknown): Promise<unknown> {
  const verdict = await schema["~standard"].validate(payload);
  try {
    return outputOf(verdict);
  } catch (cause) {
    throw new Permanent(messageOf(cause), { code: "bad_payload", cause });
  }
}
