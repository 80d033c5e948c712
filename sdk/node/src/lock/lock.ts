import type { Duration } from "../duration.js";

/** How to take a lock. */
export interface LockOptions {
  /** How long to wait in line. With 0 it tries once, and by default it waits for as long as it takes. */
  wait?: Duration | undefined;
  /** How long the lock outlives a holder that has died: 30 s by default, from 100 ms to 24 h. */
  lease?: Duration | undefined;
  /** Ends the wait. It does not release a lock that is held. */
  signal?: AbortSignal | undefined;
}

/** A lock that was taken. It is renewed until it is released, even while the event loop is busy. */
export interface Lock extends AsyncDisposable {
  readonly key: string;
  /** Greater than that of every earlier holder of the key. */
  readonly fence: number;
  /** Aborted on release, or with a LeaseLostError before anyone else can have the lock. */
  readonly signal: AbortSignal;
  /** Whether it is still held, as of this moment. */
  readonly held: boolean;
  /** Hands the lock on. It throws a LeaseLostError if the lock was lost meanwhile. A second call does nothing. */
  release(): Promise<void>;
}
