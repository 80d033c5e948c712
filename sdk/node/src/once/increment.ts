// A document that an increment changes keeps its recent receipts in a ledger, `_once`. Older ones move to an archive.
// Two rules make sure that a repeat finds its receipt in one place or the other:
//
// - A receipt is in the archive before it leaves the ledger, and readers look in the ledger first.
// - Each move counts up the ledger's epoch, and an increment is written only at the epoch at which it looked.

import { inspect } from "node:util";
import type { Collection, Db, Document } from "mongodb";
import { InvalidError, NotFoundError } from "../errors.js";
import { Counters, type Ledgered } from "./counters.js";
import type { Stored } from "./database.js";
import { byName, DUPLICATE_KEY, hasCode, type ReceiptDocument, toDocument, toStored } from "./documents.js";
import { Conflict, OverMaxError } from "./errors.js";
import { Receipt } from "./receipt.js";
import { digest } from "./stamp.js";
import { retry, runAsync, throwIfStopped, wait } from "./steps.js";
import type { Amounts, CounterDocument, Effect, Result } from "./types.js";

const ARCHIVE_AT = 16;
const MAX_RECENT = 64; // concurrent increments can overshoot ARCHIVE_AT

export async function increment(db: Db, target: CounterDocument, effect: Effect): Promise<Result<Amounts>> {
  const receipt = new Receipt(effect);
  try {
    return await new Increment(db, new Counters(target, receipt.amounts), receipt).run();
  } catch (error) {
    receipt.disown();
    throw error;
  }
}

class Increment {
  readonly #collection: Collection<Document & { _id: never }>;
  readonly #archive: Collection<ReceiptDocument>;

  constructor(
    db: Db,
    private readonly counters: Counters,
    private readonly receipt: Receipt,
  ) {
    this.#collection = db.collection(counters.collection);
    this.#archive = db.collection("onelane_increments");
  }

  /**
   * A refusal because of what the document holds is not final at first: a majority read lacks what was just written with
   * a weaker concern. Reading the latest data instead could archive a receipt that a failover undoes.
   */
  async run(): Promise<Result<Amounts>> {
    const attempts = () => runAsync(retry(this.receipt.holders, () => wait(this.#attempt())));
    try {
      return await attempts();
    } catch (error) {
      if (![NotFoundError, OverMaxError, InvalidError].some((Refusal) => error instanceof Refusal)) throw error;
    }
    throwIfStopped(this.receipt.holders);
    // An update that matches nothing still waits until a majority has every earlier write.
    const nothing: Document = { $and: [this.counters.filter, { _id: { $exists: false } }] };
    await this.#collection.updateMany(nothing, { $max: { "_once.fence": 0 } });
    return attempts();
  }

  /** Decides on what it reads, and then writes on the condition that the decision still stands. */
  async #attempt(): Promise<Result<Amounts>> {
    const { filter, projection } = this.counters;
    const doc = await this.#collection.findOne<Ledgered>(filter, { projection });
    if (!doc) {
      throw new NotFoundError(`document.id: ${this.counters.collection} has no such document`, {
        field: "document.id",
      });
    }
    const known = await this.#findReceipts(doc);
    const first = this.receipt.findFirst((id) => known.find((stored) => stored.id === id));
    const fence = doc._once?.fence ?? 0n;
    if (first) {
      // A standalone server shows a write before it is on disk. An update that changes nothing still waits for that.
      await this.#collection.updateOne(byId(doc), { $max: { "_once.fence": fence } });
      return { value: JSON.parse(first.result), duplicate: true };
    }
    this.receipt.checkFence(Number(fence));
    this.counters.checkBounds(doc);
    if (recentOf(doc).length >= ARCHIVE_AT) {
      await this.#archiveRecent(doc);
      throw new Conflict("receipts have moved to the archive");
    }
    throwIfStopped(this.receipt.holders);
    const updated = await this.#collection.findOneAndUpdate(this.#condition(doc), this.#update(), {
      returnDocument: "after",
      projection: { "_once.recent": { $slice: -1 }, "_once.fence": 1 },
    });
    if (!updated) throw new Conflict("the document has changed");
    return { value: totalsOf(updated._once.recent[0]), duplicate: false };
  }

  /** Finds the receipts that the effect may repeat. Their results are their totals. */
  async #findReceipts(doc: Ledgered): Promise<Stored[]> {
    const place = `${this.#collection.namespace} ${inspect(doc._id)}`;
    const known: Stored[] = [];
    for (const id of this.receipt.ids) {
      const found =
        this.#recent(doc, id) ?? (await this.#archive.findOne({ _id: this.#archiveKey(doc, this.receipt.scope, id) }));
      if (found) known.push({ ...toStored(found, place), result: JSON.stringify(totalsOf(found)) });
    }
    return known;
  }

  #recent(doc: Ledgered, id: string): ReceiptDocument | undefined {
    return recentOf(doc).find(({ _id }) => _id.scope === this.receipt.scope && _id.id === id);
  }

  #archiveKey(doc: Ledgered, scope: string, id: string) {
    return { scope, id, collection: this.counters.collection, document: doc._id };
  }

  /** Any number of processes may do this at once, and any of them may die on the way. */
  async #archiveRecent(doc: Ledgered): Promise<void> {
    const copies = recentOf(doc).map((recent) => {
      const _id = this.#archiveKey(doc, recent._id.scope, recent._id.id);
      return { replaceOne: { filter: { _id }, replacement: { ...recent, _id }, upsert: true } };
    });
    try {
      await this.#archive.bulkWrite(copies);
    } catch (error) {
      throw hasCode(error, DUPLICATE_KEY) ? new Conflict("another process is archiving") : error;
    }
    const remove: Document = {
      $pull: { "_once.recent": { digest: { $in: recentOf(doc).map((recent) => recent.digest) } } },
      $inc: { "_once.epoch": 1n },
    };
    await this.#collection.updateOne(atEpoch(doc), remove);
  }

  /** Repeats the checks of an attempt. Digests stand for ids, which the collection's collation may take for equal. */
  #condition(doc: Ledgered): Document {
    const { scope, ids, fence } = this.receipt;
    const absent = ids.filter((id) => !this.#recent(doc, id)).map((id) => digest(scope, id));
    return {
      ...atEpoch(doc),
      ...this.counters.withinBounds,
      "_once.recent.digest": { $nin: absent },
      [`_once.recent.${MAX_RECENT - 1}`]: { $exists: false },
      ...(fence !== 0 && { "_once.fence": { $not: { $gt: BigInt(fence) } } }),
    };
  }

  /** A pipeline, so that the receipt can hold the totals that it makes. */
  #update(): Document[] {
    const { scope, id, raiseTo } = this.receipt;
    const stored = { ...toDocument(this.receipt), digest: digest(scope, id) };
    const sums = stored.amounts.flatMap(({ name, value }) =>
      [name, `_once.sums.${name}`].map((path) => [path, { $add: [{ $ifNull: [`$${path}`, 0] }, value] }]),
    );
    const totals = stored.amounts.map(({ name }) => ({ name, value: { $toLong: `$${name}` } }));
    // Without $literal, an id that starts with "$" would be taken for a field.
    const withTotals = { $mergeObjects: [{ $literal: stored }, { totals }] };
    return [
      { $set: { ...Object.fromEntries(sums), "_once.fence": { $max: ["$_once.fence", BigInt(raiseTo)] } } },
      { $set: { "_once.recent": { $concatArrays: [{ $ifNull: ["$_once.recent", []] }, [withTotals]] } } },
    ];
  }
}

function recentOf(doc: Ledgered): ReceiptDocument[] {
  return doc._once?.recent ?? [];
}

function totalsOf({ totals = [] }: ReceiptDocument): Amounts {
  return Object.fromEntries(byName(totals));
}

function byId(doc: Ledgered): Document {
  return { _id: { $eq: doc._id } };
}

/** Matches the document until receipts next leave it. A negated comparison also holds for an absent field. */
function atEpoch(doc: Ledgered): Document {
  return { ...byId(doc), "_once.epoch": { $not: { $gt: doc._once?.epoch ?? 0n } } };
}
