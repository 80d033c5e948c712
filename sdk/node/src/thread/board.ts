/** How long a job that could start may wait for the event loop, or for a slot, before it goes back for others. */
export const START_PATIENCE = 1000;

const BYTES = 32;
// A job's three times, and then its two integers. Each has one writer at a time, but for PHASE.
const [SAFE_UNTIL, START_BY, BEGUN_AT] = [0, 1, 2];
const [PHASE, CANCELLED] = [6, 7];
const [WAITING, BEGUN, RECALLED] = [0, 1, 2];

/** What both threads know of the jobs of one claim. It is shared memory, so it is current even after a busy loop. */
export class Board {
  readonly #times: Float64Array;
  readonly #integers: Int32Array;

  static allocate(jobs: number): SharedArrayBuffer {
    return new SharedArrayBuffer(jobs * BYTES);
  }

  constructor(memory: SharedArrayBuffer) {
    this.#times = new Float64Array(memory);
    this.#integers = new Int32Array(memory);
  }

  /** Until when the job's lease may be used. Once that has passed, it is never extended. */
  safeUntil(job: number): number {
    return this.#times[job * 4 + SAFE_UNTIL] as number;
  }

  setSafeUntil(job: number, time: number): void {
    this.#times[job * 4 + SAFE_UNTIL] = time;
  }

  /** When the job goes back if it has not begun. */
  startBy(job: number): number {
    return this.#times[job * 4 + START_BY] as number;
  }

  setStartBy(job: number, time: number): void {
    this.#times[job * 4 + START_BY] = time;
  }

  /** When the job's handler was called, or 0 while it waits. */
  begunAt(job: number): number {
    return this.#times[job * 4 + BEGUN_AT] as number;
  }

  isCancelled(job: number): boolean {
    return Atomics.load(this.#integers, job * 8 + CANCELLED) === 1;
  }

  cancel(job: number): void {
    Atomics.store(this.#integers, job * 8 + CANCELLED, 1);
  }

  /** Takes a waiting job for its handler. Of this and `recall`, only one succeeds. */
  begin(job: number, time: number): boolean {
    if (Atomics.compareExchange(this.#integers, job * 8 + PHASE, WAITING, BEGUN) !== WAITING) return false;
    this.#times[job * 4 + BEGUN_AT] = time;
    return true;
  }

  /** Takes a waiting job to give it back. */
  recall(job: number): boolean {
    return Atomics.compareExchange(this.#integers, job * 8 + PHASE, WAITING, RECALLED) === WAITING;
  }

  /** Has a job that was begun wait again, for another call. */
  putBack(job: number, startBy: number): void {
    this.setStartBy(job, startBy);
    this.#times[job * 4 + BEGUN_AT] = 0;
    Atomics.store(this.#integers, job * 8 + PHASE, WAITING);
  }
}
