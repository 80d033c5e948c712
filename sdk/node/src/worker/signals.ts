const SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** All workers share one listener, since Node warns of a leak from the eleventh on. */
const stops = new Set<() => void>();

/** Calls `stop` on the next SIGTERM or SIGINT, after which another ends the process. It returns what undoes that. */
export function onSignal(stop: () => void): () => void {
  if (stops.size === 0) for (const name of SIGNALS) process.on(name, stopAll);
  stops.add(stop);
  return () => forget(stop);
}

function stopAll(): void {
  for (const stop of [...stops]) {
    forget(stop);
    stop();
  }
}

function forget(stop: () => void): void {
  stops.delete(stop);
  if (stops.size === 0) for (const name of SIGNALS) process.off(name, stopAll);
}
