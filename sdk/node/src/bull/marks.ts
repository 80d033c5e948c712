import { randomUUID } from "node:crypto";
import type { Scripting } from "./source.js";

/** Where a job goes. A request id counts only within its queue and key, so a resend must repeat all three. */
export interface Address {
  queue: string;
  key?: string | undefined;
  requestId: string;
}

/** How far an active job has come. It is kept as the value of the job's lock in the source, and ends with it. */
export interface Mark {
  /** The turn, of any bridge, that fetched the job. */
  turn: string;
  /** Set before an enqueue: it may be in Onelane at this address, but not from before `since`. */
  sent?: { to: Address; since: number } | undefined;
  /** Set once the job is held: its id in Onelane. */
  jobId?: string | undefined;
}

const PREFIX = "onelane:";

/** Returns a lock that no other has equalled, so that a bridge that wakes from a freeze finds its own out of date. */
export function lockOf(mark: Mark): string {
  return PREFIX + JSON.stringify({ ...mark, nonce: randomUUID() });
}

/** Returns the mark in a lock, or nothing if the lock is not a bridge's. */
export function markOf(lock: string): Mark | undefined {
  return lock.startsWith(PREFIX) ? JSON.parse(lock.slice(PREFIX.length)) : undefined;
}

// KEYS: the active list. ARGV: the queue's key prefix. Returns each id and its lock, or "", in the order fetched.
const LIST = `
local ids, jobs = redis.call("LRANGE", KEYS[1], 0, -1), {}
for i = #ids, 1, -1 do
  jobs[#jobs + 1] = {ids[i], redis.call("GET", ARGV[1] .. ids[i] .. ":lock") or ""}
end
return jobs`;

// KEYS: the active list, a job's lock. ARGV: its id, the old lock or "", the new one. Returns 1 if it was replaced.
const REPLACE = `
local function isActive()
  for _, id in ipairs(redis.call("LRANGE", KEYS[1], 0, -1)) do
    if id == ARGV[1] then return true end
  end
end
local lock = redis.call("GET", KEYS[2]) or ""
if lock ~= ARGV[2] or (lock == "" and not isActive()) then return 0 end
redis.call("SET", KEYS[2], ARGV[3])
return 1`;

interface Scripts {
  onelaneListActive(args: string[]): Promise<[id: string, lock: string][]>;
  onelaneReplaceLock(args: string[]): Promise<number>;
}

/** The source's active jobs and their locks. */
export class ActiveList {
  readonly #redis: Scripts;
  readonly #prefix: string;

  constructor(redis: Scripting, keyPrefix: string) {
    redis.defineCommand("onelaneListActive", { numberOfKeys: 1, lua: LIST });
    redis.defineCommand("onelaneReplaceLock", { numberOfKeys: 2, lua: REPLACE });
    this.#redis = redis as Scripting & Scripts;
    this.#prefix = keyPrefix;
  }

  /** Lists the jobs in the order in which they were fetched, whoever fetched them. */
  read(): Promise<[id: string, lock: string][]> {
    return this.#redis.onelaneListActive([`${this.#prefix}active`, this.#prefix]);
  }

  /** Replaces a job's lock, unless it has changed since it was read. */
  async replaceLock(id: string, old: string, lock: string): Promise<boolean> {
    const keys = [`${this.#prefix}active`, `${this.#prefix}${id}:lock`];
    return (await this.#redis.onelaneReplaceLock([...keys, id, old, lock])) === 1;
  }
}
