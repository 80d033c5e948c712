/**
 * Jobs that commit with your own rows. Each is a row of `onelane_outbox`, which a relay turns into exactly one job if
 * its transaction commits.
 *
 * @module
 */

export { Outbox, type OutboxOptions, SyncOutbox } from "./outbox.js";
export type { RunStatement, Transaction } from "./writers.js";
