import { type Duration, milliseconds } from "../duration.js";
import { checkOptions, fields, filled, integer, listOf, recordOf } from "../fields.js";
import { type LineOptions, lineChecks, lineTerms } from "../lock/lock.js";
import type { Locker } from "../lock/locker.js";
import type { Settlement } from "../thread/messages.js";

/** So much of each budget, by its name. A name that the key has no budget for counts for nothing. */
export type Amounts = Readonly<Record<string, number>>;

/** How to wait at a gate. */
export interface PassOptions extends LineOptions {
  /** What the call is expected to use. It is reserved until the pass is released. */
  cost?: Amounts | undefined;
  /** The one of the keys to take if it can start as soon as any, such as the account that has a prompt in its cache. */
  prefer?: string | undefined;
}

/** How a call has ended. */
export interface ReleaseOptions {
  /** What it really used. The rest of the cost comes back, and a budget that is left out is charged its cost. */
  used?: Amounts | undefined;
  /** What the service said is left of each budget. It may lower a balance, and never raises one. */
  remaining?: Amounts | undefined;
  /** Lets no call start on the key for this long, or 15 minutes if that is less. */
  hold?: Duration | undefined;
}

/** One call's turn at a gate. It is renewed until it is released, even while the event loop is busy. */
export interface Pass extends AsyncDisposable {
  /** Which of the keys it is for. */
  readonly key: string;
  readonly fence: number;
  /** Aborted on release, or with a LeaseLostError before another call can have its place. */
  readonly signal: AbortSignal;
  /** Whether it is still held, as of this moment. */
  readonly held: boolean;
  /** Ends the call. It throws a LeaseLostError if the pass was lost meanwhile. A second call does nothing. */
  release(options?: ReleaseOptions): Promise<void>;
}

export const amounts = recordOf(integer(0, 1e12));

/** A hold is checked here, since a release that the server refused would leave its place taken. */
const wireSettlement = fields<Settlement>({
  used: amounts,
  remaining: amounts,
  hold: (value, field) => `${Math.ceil(milliseconds(value, field))}ms`,
});

/** Returns what a call has used if it was never served. */
export function nothingOf(cost: Amounts = {}): Amounts {
  return Object.fromEntries(Object.keys(cost).map((name) => [name, 0]));
}

/** Returns how a call ends that was never sent. */
export function unsent(cost: Amounts | undefined): { used: Amounts } {
  return { used: { ...nothingOf(cost), requests: 0 } };
}

export async function takePass(locker: Locker, route: string, keys: unknown, options: PassOptions): Promise<Pass> {
  checkOptions(options, { ...lineChecks, cost: amounts, prefer: filled });
  const cost = amounts(options.cost ?? {}, "cost");
  const among = Array.isArray(keys) ? { keys: listOf(filled)(keys, "keys") } : { key: filled(keys, "key") };
  const request = { ...among, cost, ...(options.prefer && { prefer: options.prefer }) };
  const pass = await locker.acquire({ route, request, name: "the pass", unused: unsent(cost), ...lineTerms(options) });
  const { release } = pass;
  return Object.assign(pass, { release: async (options: ReleaseOptions = {}) => release(wireSettlement(options)) });
}
