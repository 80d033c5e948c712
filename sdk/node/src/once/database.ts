import type { Receipt } from "./receipt.js";
import type { Holders, Steps } from "./steps.js";

export type Key = readonly [scope: string, id: string];
export type Fence = readonly [scope: string, fence: number];

/** A receipt as a database gives it back. */
export interface Stored {
  scope: string;
  id: string;
  amounts: ReadonlyMap<string, number>;
  /** JSON, or empty for none. */
  result: string;
  stamp: string;
  /** Who made it, when and where, which tells apart receipts that have no stamp. */
  made: string;
  /** A write committed it, and then never returned. */
  unfinished?: boolean;
}

/** A receipt to write, with its result as JSON. */
export interface Row {
  receipt: Receipt;
  result: string;
}

/**
 * What effects need of a database. No list is empty. Rows to write come sorted, receipts before fences, and must be
 * locked in that order so that two batches cannot deadlock.
 */
export interface Database<Tx> {
  /** Whether `transact` can undo its writes and do no other harm. If not, every refusal must come before them. */
  readonly canUndo: boolean;
  /** Returns those that exist. After a conflict it must also see what a rival has just committed. */
  findReceipts(keys: Key[], holders: Holders, afterConflict: boolean): Steps<Stored[]>;
  /** Keeps all that `work` does, or nothing. Throws a Conflict if another try may succeed. */
  transact<T>(holders: Holders, work: (tx: Tx) => Steps<T>): Steps<T>;
  /** Waits for rivals, and throws a Conflict if any has written one of the receipts. */
  insertReceipts(tx: Tx, rows: Row[]): Steps<void>;
  /** Also keeps other holders from these scopes until the commit. */
  raiseFences(tx: Tx, fences: Fence[]): Steps<void>;
  readFences(tx: Tx, scopes: string[]): Steps<Map<string, number>>;
  /** Throws if the first row, which was inserted with an empty result, is no longer in the transaction. */
  storeResults(tx: Tx, rows: Row[]): Steps<void>;
}
