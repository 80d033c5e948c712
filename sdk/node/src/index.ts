export type { Duration } from "./duration.js";
export { type FailureOptions, Permanent, RetryIn, Snooze } from "./endings.js";
export * from "./errors.js";
