import { type PlainJob, wireJob } from "../enqueue/options.js";
import { renameField } from "../problems.js";
import { checkJob, checkSize } from "./rules.js";

export type Row = readonly [queue: string, job: string];

const MOST_ROWS = 500;
/** In characters. Even in hex, a statement then fits the packet that MySQL takes by default. */
const MOST_TEXT = 1 << 20;

/** Checks and encodes all the jobs of a call, and returns the rows for each statement. */
export function rowsOf(jobs: PlainJob[], maxPayload: number): Row[][] {
  const statements: Row[][] = [];
  let size = 0;
  for (const [index, job] of jobs.entries()) {
    const row = blaming(index, () => rowOf(job, maxPayload));
    const last = statements.at(-1);
    size += row[1].length;
    if (last && last.length < MOST_ROWS && size <= MOST_TEXT) {
      last.push(row);
    } else {
      statements.push([row]);
      size = row[1].length;
    }
  }
  return statements;
}

/** Has an error's field say which job of a call it is about. */
export function blaming<T>(index: number, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw renameField(error, (field) => `jobs[${index}].${field}`);
  }
}

function rowOf(job: PlainJob, maxPayload: number): Row {
  const wire = wireJob(job);
  checkJob(wire);
  const { queue = "default", ...rest } = wire;
  const text = JSON.stringify(rest);
  if (Buffer.byteLength(text) > maxPayload) checkSize("payload", JSON.stringify(rest.payload) ?? "", maxPayload);
  return [queue, text];
}
