import { anything, callable, checkOptions } from "../fields.js";
import { type LineOptions, lineTerms } from "../lock/lock.js";
import { invalid } from "../problems.js";
import { BudgetCheck } from "./budgets.js";
import type { Gate } from "./gate.js";
import { type Meter, type MeterName, meterOf } from "./meters.js";
import { type Pass, type ReleaseOptions, unsent } from "./pass.js";
import { parseJson, Reading } from "./reading.js";

type Keys = string | readonly string[];

/** How a `fetch` goes through a gate. A request's own signal ends its wait. */
export interface FetchOptions extends Omit<LineOptions, "signal"> {
  /** A key, a pool of keys, or a function that finds either in a request and its JSON. */
  key: Keys | ((request: Request, body: unknown) => Keys);
  /** Finds in a request and its JSON the key of the pool to take if it can start as soon as any. */
  prefer?: ((request: Request, body: unknown) => string | undefined) | undefined;
  /** Says what a request will cost, and what its response has used. */
  meter?: MeterName | Meter | undefined;
  /** Gives headers to set once the key is known, such as the credential of a pool's account. */
  headers?: ((key: string) => Record<string, string>) | undefined;
  /** Makes the request: the global `fetch` by default. */
  fetch?: typeof fetch | undefined;
}

/** How many bytes are read ahead of the caller, so that a short response ends even if nobody reads it. */
const READ_AHEAD = 64 * 1024;

/** Ends the responses that were dropped unread, whose passes would else be renewed for ever. */
const dropped = new FinalizationRegistry<() => void>((cancel) => cancel());

export function gatedFetch(gate: Gate, options: FetchOptions): typeof fetch {
  const checks = { key: anything, meter: anything, wait: anything, lease: anything };
  checkOptions(options, { ...checks, prefer: callable, headers: callable, fetch: callable });
  lineTerms(options);
  const { key, prefer, wait, lease, headers } = options;
  if (!key) throw invalid("key", "is required");
  const meter = meterOf(options.meter);
  const budgets = new BudgetCheck(gate, options.meter);

  return async (input, init) => {
    const request = new Request(input, init);
    const text = meter || prefer || typeof key === "function" ? await jsonText(request, init) : "";
    const body = parseJson(text);
    const cost = body === undefined ? undefined : meter?.cost(body, request);
    const keys = typeof key === "function" ? key(request, body) : key;
    // A provider also gives the usage of a stored response or a batch, which is not that of the call that fetches it.
    const runsNoModel = typeof options.meter === "string" && cost?.tokens === undefined;
    const terms = { cost, prefer: prefer?.(request, body), wait, lease, signal: request.signal };
    const pass = await gate.acquire(keys, terms);
    let isSent = false;
    try {
      await budgets.check(pass.key);
      for (const [name, value] of Object.entries(headers?.(pass.key) ?? {})) request.headers.set(name, value);
      request.signal.throwIfAborted();
      isSent = true;
      // What only `init` can say, such as a dispatcher, goes along.
      const response = await (options.fetch ?? fetch)(request, { ...init, headers: request.headers, body: null });
      const reading = new Reading(response, runsNoModel ? undefined : meterOf(options.meter, body), cost);
      return watch(response, reading, (ending) => release(pass, ending));
    } catch (error) {
      release(pass, isSent ? {} : unsent(cost)); // the service may have counted one that was sent
      throw error;
    }
  };
}

async function jsonText(request: Request, init: RequestInit | undefined): Promise<string> {
  if (typeof init?.body === "string") return init.body;
  return request.headers.get("content-type")?.includes("json") ? request.clone().text() : "";
}

/** The response is good whatever became of its pass, and does not wait for the gate. */
function release(pass: Pass, ending: ReleaseOptions): void {
  pass.release(ending).catch((error) => process.emitWarning(error));
}

/** Returns the same response, and calls `end` when its body has ended in any way. */
function watch(response: Response, reading: Reading, end: (ending: ReleaseOptions) => void): Response {
  if (!response.body) {
    end(reading.ending());
    return response;
  }
  const { source, cancel } = relay(response.body.getReader(), reading, end);
  const body = new ReadableStream(source, new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD }));
  dropped.register(body, cancel);
  const { url, redirected } = response;
  return Object.defineProperties(new Response(body, response), {
    url: { value: url },
    redirected: { value: redirected },
  });
}

/** It stands apart so that `cancel` keeps no hold on the stream that it is to outlive. */
function relay(
  reader: ReadableStreamDefaultReader<Uint8Array>,
  reading: Reading,
  end: (ending: ReleaseOptions) => void,
) {
  const finish = () => end(reading.ending());
  const cancel = (reason?: unknown) => {
    finish();
    reader.cancel(reason).catch(() => {}); // it had failed already
  };
  reader.closed.catch(finish); // as on an abort, while nobody reads
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
    try {
      const { done, value } = await reader.read();
      if (!done) {
        reading.push(value);
        return controller.enqueue(value);
      }
      reading.flush();
      finish();
      controller.close();
    } catch (error) {
      cancel(error);
      throw error;
    }
  };
  return { source: { pull, cancel }, cancel };
}
