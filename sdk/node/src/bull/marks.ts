import { randomUUID } from "node:crypto";
import { LOCK_DURATION, type Scripting } from "./source.js";

/** Where a job goes. A request id counts only within its queue and key, so a resend must repeat all three. */
export interface Address {
  queue: string;
  key?: string | undefined;
  requestId: string;
}

/**
 * How far an active job has come. It is the value of the job's lock in the source. As that can lapse, the job's hash
 * has a copy, which counts until the job is fetched again and so gets another `processedOn`.
 */
export interface Mark {
  /** The turn, of any bridge, that fetched the job. */
  turn: string;
  /** Set before an enqueue: it may be in Onelane at this address, but not from before `since`. */
  sent?: { to: Address; since: number } | undefined;
  /** Set once the job is held: its id in Onelane. */
  jobId?: string | undefined;
}

const PREFIX = "onelane:";
const RENEW_AFTER = 10_000;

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
local function renewedLock(job)
  local lock = redis.call("GET", job .. ":lock")
  if not lock then
    local fetchedAt, markedFor, copy = unpack(redis.call("HMGET", job, "processedOn", "onelaneProcessedOn", "onelaneLock"))
    lock = markedFor == (fetchedAt or "") and copy or ""
  end
  if lock:find("^${PREFIX}") and redis.call("PTTL", job .. ":lock") < ${LOCK_DURATION - RENEW_AFTER} then
    redis.call("SET", job .. ":lock", lock, "PX", ${LOCK_DURATION})
  end
  return lock
end
local ids, jobs = redis.call("LRANGE", KEYS[1], 0, -1), {}
for i = #ids, 1, -1 do
  jobs[#jobs + 1] = {ids[i], renewedLock(ARGV[1] .. ids[i])}
end
return jobs`;

// KEYS: the active list, a job's lock, the job. ARGV: its id, the old lock or "", the new. Returns 1 if replaced.
const REPLACE = `
local function isActive()
  for _, id in ipairs(redis.call("LRANGE", KEYS[1], 0, -1)) do
    if id == ARGV[1] then return true end
  end
end
local lock = redis.call("GET", KEYS[2]) or ""
if lock ~= ARGV[2] or (lock == "" and not isActive()) then return 0 end
redis.call("SET", KEYS[2], ARGV[3], "PX", ${LOCK_DURATION})
if redis.call("EXISTS", KEYS[3]) == 1 then
  local fetchedAt = redis.call("HGET", KEYS[3], "processedOn") or ""
  redis.call("HSET", KEYS[3], "onelaneProcessedOn", fetchedAt, "onelaneLock", ARGV[3])
end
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
    redis.defineCommand("onelaneReplaceLock", { numberOfKeys: 3, lua: REPLACE });
    this.#redis = redis as Scripting & Scripts;
    this.#prefix = keyPrefix;
  }

  /** Lists the jobs in the order in which they were fetched, whoever fetched them, and renews bridges' locks. */
  read(): Promise<[id: string, lock: string][]> {
    return this.#redis.onelaneListActive([`${this.#prefix}active`, this.#prefix]);
  }

  /** Replaces a job's lock, unless it has changed since it was read. */
  async replaceLock(id: string, old: string, lock: string): Promise<boolean> {
    const keys = [`${this.#prefix}active`, `${this.#prefix}${id}:lock`, this.#prefix + id];
    return (await this.#redis.onelaneReplaceLock([...keys, id, old, lock])) === 1;
  }
}
