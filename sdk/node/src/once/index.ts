/**
 * Database effects that happen exactly once, however often the code that makes them runs. An effect is committed together
 * with a receipt. A repeat finds that, changes nothing and gets the first result. Go and Python share the receipts.
 *
 * @module
 */

export { IdReusedError, OverMaxError, StaleFenceError } from "./errors.js";
export { mongodb } from "./mongodb.js";
export { mysql } from "./mysql.js";
export { postgres } from "./postgres.js";
export { schemas } from "./schemas.js";
export { sqlite } from "./sqlite.js";
export type {
  Amounts,
  CounterDocument,
  Effect,
  Effects,
  MongoReceipts,
  Receipts,
  Result,
  SyncEffects,
  SyncReceipts,
} from "./types.js";
