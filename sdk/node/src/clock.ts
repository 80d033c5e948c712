/** Returns milliseconds on a monotonic clock that all threads share. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

/** The longest delay of a timer. A longer one would fire at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** The part of a lease that its holder may use. The rest is for stopping. */
export const USABLE_LEASE = 0.9;

/** Returns how often a lease is renewed. */
export function renewalPeriod(lease: number): number {
  return Math.min(lease / 6, 1000);
}

/** Returns how long a renewal may be silent. Later ones do not wait for it. */
export function renewalPatience(lease: number): number {
  return Math.min(Math.max(lease / 3, 1000), 15_000);
}
