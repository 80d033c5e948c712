import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { LeaseLostError } from "../errors.js";
import type { Lock } from "../lock/lock.js";
import { lockOf } from "./marks.js";
import { allEnded } from "./source.js";
import { type Bridge, Transfer, type TransferContext } from "./transfer.js";

const BATCH = 500;
const POLL_MS = 50;
const REREAD_MS = 250;

/**
 * One bridge's time with the lock. Its order comes from the source's active list, and never from what its own fetches
 * return. So what a killed bridge left there comes first, and a frozen one that wakes and fetches only lengthens it.
 */
export class Turn {
  readonly #context: TransferContext;
  readonly #lock: Lock;
  readonly #interrupted = new AbortController();
  #transfers = new Map<string, Transfer>();
  #reportedLane: string | undefined;

  constructor(bridge: Bridge, lock: Lock) {
    this.#context = { ...bridge, turn: randomUUID(), interrupt: (error) => this.#interrupted.abort(error) };
    this.#lock = lock;
  }

  /** Moves jobs until `stop`. It throws when the lock is lost or either side fails: the next turn starts afresh. */
  async run(stop: AbortSignal): Promise<void> {
    try {
      await this.#pass();
      while (!stop.aborted) {
        await this.#fetch(stop);
        await this.#pass();
      }
    } finally {
      for (const transfer of this.#transfers.values()) transfer.forget();
    }
  }

  /** Returns once it has fetched jobs, or it is time to look again at those that wait for something. */
  async #fetch(stop: AbortSignal): Promise<void> {
    const { source, maxActive, turn } = this.#context;
    for (let waited = 0; waited < REREAD_MS && !stop.aborted; waited += POLL_MS) {
      this.#checkStillOurs();
      const room = maxActive - this.#unended().length;
      if (room > 0 && (await source.fetch(lockOf({ turn }), Math.min(room, BATCH)))) return;
      await sleep(POLL_MS);
    }
  }

  /** Takes each active job as far as it can go. The lanes go side by side, and so share requests. */
  async #pass(): Promise<void> {
    await this.#read();
    const lanes = new Map<string | Transfer, Transfer[]>();
    for (const transfer of this.#transfers.values()) {
      if (transfer.ended || transfer.watched) continue;
      const name = transfer.lane ?? transfer;
      const lane = lanes.get(name) ?? [];
      lane.push(transfer);
      lanes.set(name, lane);
    }
    await allEnded([...lanes.values()].map((lane) => this.#advance(lane)));
    this.#reportCrowding();
  }

  /** The source hands out jobs only in its own order, so a lane that takes up the room holds up every other. */
  #reportCrowding(): void {
    const { maxActive, name, onError } = this.#context;
    const active = this.#unended();
    if (active.length < maxActive) return;
    const counts = new Map<string, number>();
    for (const { lane } of active) if (lane) counts.set(lane, (counts.get(lane) ?? 0) + 1);
    const [lane, count] = [...counts].find(([, count]) => count > Math.max(active.length / 2, 1)) ?? [];
    if (!lane || lane === this.#reportedLane) return;
    this.#reportedLane = lane;
    onError(new Error(`${name} has its limit of ${maxActive} active jobs, and ${count} are of the lane ${lane}`));
  }

  #unended(): Transfer[] {
    return [...this.#transfers.values()].filter((transfer) => !transfer.ended);
  }

  /** One job at a time: in a shared request a job could be refused, as by a full lane, and the next be let in. */
  async #advance(lane: Transfer[]): Promise<void> {
    for (const transfer of lane) {
      this.#checkStillOurs();
      if (!(await transfer.advance())) return;
    }
  }

  async #read(): Promise<void> {
    const known = this.#transfers;
    const active = await this.#context.active.read();
    const transfers = await allEnded(
      active.map(async ([id, lock]) => {
        const transfer = known.get(id);
        return transfer?.lock === lock ? transfer : Transfer.load(this.#context, id, lock);
      }),
    );
    this.#transfers = new Map(transfers.filter((transfer) => transfer !== undefined).map((one) => [one.id, one]));
    for (const [id, transfer] of known) if (this.#transfers.get(id) !== transfer) transfer.forget();
  }

  #checkStillOurs(): void {
    this.#interrupted.signal.throwIfAborted();
    if (!this.#lock.held) throw new LeaseLostError("the bridge has lost its lock");
  }
}
