// Runs the peers that are written for Node, one session at a time. The Go
// program sends a step on each line, times it, and checks the trace.
import { createInterface } from 'node:readline';
import { openBullMQ } from './bullmq.js';
import { openGroupMQ } from './groupmq.js';
import { Session } from './session.js';

/** @typedef {{step: 'open', setup: import('./session.js').Setup} | {step: 'produce' | 'start' | 'awaitHandlers' | 'counts' | 'close'}} Request */

const libraries = { bullmq: openBullMQ, groupmq: openGroupMQ };

/** @type {Session | undefined} */
let session;

/** @param {Request} request */
async function take(request) {
  if (request.step === 'open') {
    session = await Session.open(request.setup, libraries[request.setup.settings.library]);
    return undefined;
  }
  if (!session) throw new Error(`${request.step} came before open`);
  return session[request.step]();
}

const lines = createInterface({ input: process.stdin });
lines.on('close', () => process.exit());
for await (const line of lines) {
  process.stdout.write(`${JSON.stringify((await take(JSON.parse(line))) ?? {})}\n`);
}
