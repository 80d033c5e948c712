// Runs the queues that are written for Node, one session at a time. The Go
// program sends a step on each line, times it, and checks the trace.
import { createInterface } from "node:readline";
import { Session } from "./session.js";

/** @typedef {{step: 'open', setup: import('./session.js').Setup} | {step: 'produce' | 'start' | 'awaitHandlers' | 'counts' | 'close'}} Request */

/** @type {Session | undefined} */
let session;

/** @param {Request} request */
async function take(request) {
  if (request.step === "open") {
    // Only a measure that has Onelane's package needs it built.
    const { open } = await import(`./${request.setup.settings.library}.js`);
    session = await Session.open(request.setup, open);
    return undefined;
  }
  if (!session) throw new Error(`${request.step} came before open`);
  return session[request.step]();
}

const lines = createInterface({ input: process.stdin });
lines.on("close", () => process.exit());
for await (const line of lines) {
  process.stdout.write(`${JSON.stringify((await take(JSON.parse(line))) ?? {})}\n`);
}
