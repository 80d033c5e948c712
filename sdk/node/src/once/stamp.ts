// Nobody chose a job's default id, so a receipt under it may be that of a different effect. Two rules tell such an
// effect from a repeat:
//
// - The receipt has a stamp, ORIGIN.NONCE. The origin is a digest of the job's queue, kind, key and request id and the
//   effect's name. A repeat has the same. A receipt without a stamp may have any origin.
// - Within a call of the handler, one effect owns a receipt: the first that writes it or is answered from it. One that
//   fails owns nothing, so it can be repeated.

import { createHash, randomBytes } from "node:crypto";
import type { Stored } from "./database.js";
import type { EffectJob } from "./types.js";

const ownersByJob = new WeakMap<EffectJob, Map<string, Stamp>>();

export function digest(...parts: string[]): Buffer {
  return createHash("sha256").update(parts.join("\0")).digest();
}

/** The stamp of one effect that uses a job's default id, and the receipts that the effect owns. */
export class Stamp {
  readonly text: string;
  readonly #owners: Map<string, Stamp>;
  readonly #owned: string[] = [];

  constructor(
    private readonly job: EffectJob,
    private readonly scope: string,
    id: string,
    readonly name: string,
  ) {
    this.#owners = ownersByJob.get(job) ?? new Map();
    ownersByJob.set(job, this.#owners);
    this.text = `${this.#origin(name)}.${randomBytes(9).toString("base64url")}`;
    // A concurrent effect can read the receipt before this one is answered.
    this.own({ id, stamp: this.text, made: "" });
  }

  /** Whether the receipt is known not to be that of this job's effect with the name. */
  isForeign({ stamp }: Stored, name: string): boolean {
    return stamp !== "" && !stamp.startsWith(`${this.#origin(name)}.`);
  }

  ownerOf(receipt: Stored): Stamp | undefined {
    return this.#owners.get(this.#keyOf(receipt));
  }

  /** Returns false if another effect owns the receipt. */
  own(receipt: Pick<Stored, "id" | "stamp" | "made">): boolean {
    const key = this.#keyOf(receipt);
    if (!this.#owners.has(key)) {
      this.#owners.set(key, this);
      this.#owned.push(key);
    }
    return this.#owners.get(key) === this;
  }

  disown(): void {
    for (const key of this.#owned.splice(0)) this.#owners.delete(key);
  }

  #keyOf({ id, stamp, made }: Pick<Stored, "id" | "stamp" | "made">): string {
    return [this.scope, id, stamp || made].join("\0");
  }

  #origin(name: string): string {
    const { queue, kind, key, requestId } = this.job;
    return digest(queue, kind, key ?? "", requestId ?? "", name).toString("hex", 0, 8);
  }
}
