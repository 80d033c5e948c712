import { fields, filled, flag, integer } from "../fields.js";
import { type Native, native } from "../naming.js";
import type * as Wire from "../wire.js";
import type { Api } from "./api.js";

/** A lock's holder, and its first waiters. */
export type LockInfo = Native<Wire.Lock>;

const wireForce = fields<Pick<Wire.LockRelease, "fence" | "now">>({ fence: integer(1), now: flag });

/** Shows who holds locks: `client.locks`. To take one, see `client.lock`. */
export class Locks {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Returns a lock, even if it is free. */
  async get(key: string): Promise<LockInfo> {
    const query = { key: filled(key, "key") };
    return native(await this.#api.call<Wire.LockPage>("GET", "/v1/locks", { query })).locks[0] as LockInfo;
  }

  /** Yields the locks that are held or waited for. */
  async *list(): AsyncGenerator<LockInfo, void> {
    for await (const page of this.#api.pages<Wire.LockPage>("/v1/locks")) yield* native(page).locks;
  }

  /** Refuses the holder's renewals. `now` passes the lock on at once, and `fence` spares any other holder. */
  async forceRelease(key: string, options: { fence?: number; now?: boolean } = {}): Promise<void> {
    const body: Wire.LockRelease = { ...wireForce(options), key: filled(key, "key"), force: true };
    await this.#api.call("POST", "/v1/locks/release", { body, atMostOnce: true });
  }
}
