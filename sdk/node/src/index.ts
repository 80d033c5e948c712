export type { Group, GroupInfo, Groups } from "./admin/groups.js";
export {
  type AttemptLog,
  type Changed,
  type ChangeOptions,
  type Correction,
  type Flow,
  JobFailedError,
  type JobInfo,
  type JobOutcome,
  type JobState,
  type JobSteps,
  type Jobs,
  type WaitOptions,
} from "./admin/jobs.js";
export type { LockInfo, Locks } from "./admin/locks.js";
export type {
  FoundKeys,
  History,
  HistoryFilter,
  KeyInfo,
  KeySearch,
  KeyStatus,
  Keys,
  PatternInfo,
  Patterns,
  QueueInfo,
  Queues,
} from "./admin/queues.js";
export type { IfVersion, NewSchedule, ScheduleInfo, Schedules } from "./admin/schedules.js";
export type { ErrorGroup, ErrorGroups, JobFilter, SearchOptions } from "./admin/search.js";
export type { PatternPatch, PolicyPatch, QueuePatch } from "./admin/settings.js";
export type { WorkerFilter, WorkerInfo, Workers } from "./admin/workers.js";
export { Client, type ClientOptions, type ServerInfo } from "./client.js";
export type { Duration } from "./duration.js";
export { type FailureOptions, Permanent, RetryIn, Snooze, Suspended } from "./endings.js";
export type { EnqueuedGraph, GraphOptions } from "./enqueue/graph.js";
export type { Enqueued, EnqueueResult, JobOptions, NewJob, PlainJob } from "./enqueue/options.js";
export * from "./errors.js";
export type { FetchOptions } from "./gate/fetch.js";
export type { Gate, GateInfo, GateKeyInfo, GatePolicyPatch, Gates } from "./gate/gate.js";
export type { Meter, MeterName } from "./gate/meters.js";
export type { Amounts, Pass, PassOptions, ReleaseOptions } from "./gate/pass.js";
export { defineKind, type Kind, type KindOptions, type Schema } from "./kind.js";
export type { Lock, LockOptions } from "./lock/lock.js";
export type { Middleware } from "./middleware.js";
export { type OpenTelemetry, tracing } from "./tracing.js";
export type { BatchHandler, BatchOptions, Handler, Handlers, KindHandler } from "./worker/handlers.js";
export type { BatchJob, Job } from "./worker/job.js";
export type { WorkerOptions } from "./worker/options.js";
export type { Saved, SignalOptions, Steps } from "./worker/steps.js";
export type { RunOptions, Worker } from "./worker/worker.js";
