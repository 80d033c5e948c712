import type { Address } from "../connection.js";
import type * as Wire from "../wire.js";

export type ThreadSetup = WorkerSetup | LocksSetup;

export interface WorkerSetup {
  role: "worker";
  address: Address;
  name: string;
  queues: string[];
  weights: Record<string, number> | undefined;
  perKey: number;
  lease: number;
  /** The most runs in one claim. */
  claimSize: number;
  /** Whether to end once no job can start. */
  untilIdle: boolean;
}

/** A number of runs, and of the jobs in them. */
export interface Amount {
  runs: number;
  jobs: number;
}

export type ToExchange =
  /** `allowed` counts from the worker's start, so it stays true while deliveries are on their way. */
  { type: "room"; allowed: Amount } | { type: "page"; memory: SharedArrayBuffer } | { type: "stop" };

export interface Delivery {
  type: "jobs";
  /** The server's answer. Parsing it again costs less than cloning it. */
  text: string;
  /** The memory of the jobs' Board. */
  memory: SharedArrayBuffer;
  /** Jobs are numbered as they come, since one id may be held under two fences. */
  firstTicket: number;
  /** Whether the claim got less than it asked for. */
  short: boolean;
}

export type FromExchange =
  Delivery | { type: "trouble"; problem: Wire.Error } | { type: "ended"; problem?: Wire.Error };

export interface LocksSetup {
  role: "locks";
  address: Address;
  holder: string;
  outageWindow: number;
}

export interface LockWanted {
  type: "acquire";
  id: number;
  key: string;
  wait: number;
  lease: number;
  /** Shared: until when the lock may be used. */
  safeUntil: Float64Array;
}

/** A release also ends a wait. */
export type ToLocks = LockWanted | { type: "release"; id: number };

export type FromLocks =
  | { type: "granted"; id: number; fence: number }
  | { type: "lost"; id: number }
  | { type: "ended"; id: number; problem?: Wire.Error };
