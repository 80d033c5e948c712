import { Worker } from "node:worker_threads";
import type { ThreadSetup } from "./messages.js";
import { source } from "./source.js";

/** Starts the thread that keeps leases while the event loop is busy. It ends with the process. */
export function startThread(setup: ThreadSetup): Worker {
  // The process's own flags could load a compiler into the thread, or have its script taken for a module.
  return new Worker(source, { eval: true, workerData: setup, execArgv: [], env: { ...process.env, NODE_OPTIONS: "" } });
}
