import { type Api, segment } from "../admin/api.js";
import type { Duration } from "../duration.js";
import { checkOptions, duration, fields, filled, flag, integer, listOf, orNull, recordOf, text } from "../fields.js";
import type { Locker } from "../lock/locker.js";
import { type Native, native } from "../naming.js";
import type * as Wire from "../wire.js";
import { type FetchOptions, gatedFetch } from "./fetch.js";
import { type Pass, type PassOptions, takePass } from "./pass.js";

/** A change to how a key's calls take turns. A field that is left out is kept, and null returns it to the default. */
export interface GatePolicyPatch {
  mode?: "serialize" | "throttle" | "off" | null;
  /** The most calls in flight. */
  concurrency?: number | null;
  /** The most starts in any window, such as `60/1m`, or `none`. */
  rate?: string | null;
  /** Limits by name, such as `{ input_tokens: "40000/1m" }`. */
  budgets?: Readonly<Record<string, string>> | null;
  /** The gap between calls, which rises to `maxDelay` as the rate is used up. */
  minDelay?: Duration | null;
  maxDelay?: Duration | null;
  paused?: boolean | null;
  /** A name for people. */
  label?: string | null;
}

/** A gate's default policy. */
export type GateInfo = Omit<Native<Wire.Gate>, "overrides"> & { overrides: GatePolicyPatch };

/** A key of a gate: its policy, the use of its budgets, and what its calls wait for. */
export type GateKeyInfo = Omit<Native<Wire.GateKey>, "overrides"> & { overrides: GatePolicyPatch };

const wirePolicy = orNull(
  fields<Wire.GatePolicyPatch>({
    mode: orNull(text),
    concurrency: orNull(integer(0)),
    rate: orNull(text),
    budgets: orNull(recordOf(text)),
    minDelay: orNull(duration),
    maxDelay: orNull(duration),
    paused: orNull(flag),
    label: orNull(text),
  }),
);

/** Shows which gates there are: `client.gates`. To use or change one, see `client.gate`. */
export class Gates {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Yields the gates, by name. */
  async *list(filter: { prefix?: string } = {}): AsyncGenerator<GateInfo, void> {
    checkOptions(filter, { prefix: text });
    for await (const page of this.#api.pages<Wire.GateList>("/v1/gates", filter)) {
      yield* native(page.gates ?? []) as GateInfo[];
    }
  }
}

/** Makes calls to a rate-limited service wait their turn, key by key and across processes: `client.gate(name)`. */
export class Gate {
  readonly name: string;
  readonly #route: string;
  readonly #api: Api;
  readonly #locker: Locker;

  /** @internal */
  constructor(name: string, api: Api, locker: Locker) {
    this.name = name;
    this.#route = `/v1/gates/${segment(name, "gate")}`;
    this.#api = api;
    this.#locker = locker;
  }

  /** Waits for a key's turn, or for that of whichever key can start soonest. A spent `wait` is a KeyBusyError. */
  async acquire(keys: string | readonly string[], options: PassOptions = {}): Promise<Pass> {
    return takePass(this.#locker, this.#route, keys, options);
  }

  /** Returns a `fetch` whose requests each have a pass, from before they are sent until their response has ended. */
  fetch(options: FetchOptions): typeof fetch {
    return gatedFetch(this, options);
  }

  /** Returns the default policy. */
  async get(): Promise<GateInfo> {
    return native(await this.#api.call<Wire.Gate>("GET", this.#route)) as GateInfo;
  }

  /** Changes the default policy, and makes the gate if there is none. */
  async update(patch: GatePolicyPatch): Promise<GateInfo> {
    const body = { key_policy: wirePolicy(patch, "keyPolicy") };
    return native(await this.#api.call<Wire.Gate>("PATCH", this.#route, { body })) as GateInfo;
  }

  /** Deletes a gate that has no keys, or with `force` whatever it has. */
  async delete(options: { force?: boolean } = {}): Promise<void> {
    checkOptions(options, { force: flag });
    const query = { force: options.force ? "true" : undefined };
    await this.#api.call("DELETE", this.#route, { query, atMostOnce: true });
  }

  /** Returns a key, even if it is idle. */
  async getKey(key: string): Promise<GateKeyInfo> {
    const body = { text: filled(key, "key"), gate: this.name }; // it may be a credential, so it stays out of the URL
    const found = await this.#api.call<Wire.LookupResult>("POST", "/v1/lookup", { body });
    return native(found.gate_keys?.[0]) as GateKeyInfo;
  }

  /** Yields the keys that are in use, held or paced, or have a policy. */
  async *keys(): AsyncGenerator<GateKeyInfo, void> {
    for await (const page of this.#api.pages<Wire.GateKeyPage>(`${this.#route}/keys`)) {
      yield* native(page).keys as GateKeyInfo[];
    }
  }

  /** Changes the policy of up to 10,000 keys. Null removes all their overrides. */
  async updateKeys(keys: string | readonly string[], patch: GatePolicyPatch | null): Promise<void> {
    await this.#patchKeys(keys, { policy: wirePolicy(patch, "policy") });
  }

  /** Ends the hold of each key that has one. */
  async clearHold(keys: string | readonly string[]): Promise<void> {
    await this.#patchKeys(keys, { clear_hold: true });
  }

  async #patchKeys(keys: string | readonly string[], change: object): Promise<void> {
    const body = { keys: listOf(filled)([keys].flat(), "keys"), ...change };
    await this.#api.call("PATCH", `${this.#route}/keys`, { body });
  }
}
