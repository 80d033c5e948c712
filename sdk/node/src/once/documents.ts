// The stored form of receipts in MongoDB. A bigint is written as the 64-bit integer that Go writes.

import type { Binary, Db, DbOptions, MongoClient } from "mongodb";
import type { Stored } from "./database.js";
import type { Receipt } from "./receipt.js";

/** MongoDB compares an `_id` field by field, so their order is part of the stored format. */
export interface ReceiptKey {
  scope: string;
  id: string;
  /** These two only in the collection of increments. */
  collection?: string;
  document?: unknown;
}

/** Named numbers form a list, because names may hold dots. */
export type Entries = { name: string; value: bigint }[];

export interface ReceiptDocument {
  _id: ReceiptKey;
  amounts: Entries;
  result?: string;
  /** These two only of an increment. */
  totals?: Entries;
  digest?: Binary | Buffer;
  stamp?: string;
  fence: bigint;
  made_by: string;
  made_at: Date;
  reason: string;
}

export const DUPLICATE_KEY = 11000;

/** Whatever the client's own settings, a failover must lose no answered effect, and numbers must stay exact. */
const SETTINGS = {
  readPreference: "primary",
  readConcern: { level: "majority" },
  writeConcern: { w: "majority" },
  useBigInt64: true,
  promoteLongs: true,
  promoteValues: true,
  raw: false,
} as DbOptions;

export function openDatabase(client: MongoClient, name: string | undefined): Db {
  return client.db(name, SETTINGS);
}

export function toDocument({ scope, id, amounts, stamp, fence, by, reason }: Receipt): ReceiptDocument {
  return {
    _id: { scope, id },
    amounts: [...amounts].map(([name, value]) => ({ name, value: BigInt(value) })),
    ...(stamp && { stamp }),
    fence: BigInt(fence),
    made_by: by,
    made_at: new Date(),
    reason,
  };
}

/** Describes a receipt that was found in a place: a database, or a document. */
export function toStored(found: ReceiptDocument, place: string): Stored {
  const { _id, amounts, result = "", stamp = "", made_by, made_at } = found;
  const made = `${made_by} ${made_at.getTime()} ${place}`;
  return { scope: _id.scope, id: _id.id, amounts: byName(amounts), result, stamp, made };
}

export function byName(entries: Entries): Map<string, number> {
  return new Map(entries.map(({ name, value }) => [name, Number(value)]));
}

export function hasCode(error: unknown, code: number): boolean {
  return error instanceof Error && "code" in error && error.code === code;
}
