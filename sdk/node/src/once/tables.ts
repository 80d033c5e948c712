import type { Answer, Driver, Transact } from "./connections.js";
import type { Database, Fence, Key, Row, Stored } from "./database.js";
import type { Dialect, Sql } from "./dialects.js";
import { Conflict, transactionEnded } from "./errors.js";
import type { Receipt } from "./receipt.js";
import { type Holders, retry, type Steps, wait } from "./steps.js";

const INSERT_RECEIPTS = "INSERT INTO onelane_receipts (scope, id, amounts, result, fence, made_by, made_at, reason)";
const RECEIPT_COLUMNS = ["scope", "id", "amounts", "result", "made_by", "made_at"];
const CREATE_STATEMENT = /CREATE \w+ IF NOT EXISTS (\w+)[^;]*/g;
const MAX_MADE_BY = 512; // the column's size in MySQL, in characters
const UNFINISHED = "unfinished"; // a receipt's result until its write returns, as in Go

/** The receipts in a SQL database. */
export class Tables<Connection> implements Database<Connection> {
  readonly canUndo = true;
  readonly #dialect: Dialect;

  constructor(
    private readonly driver: Driver<Connection>,
    readonly transact: Transact<Connection>,
  ) {
    this.#dialect = driver.dialect;
  }

  migrate(): Steps<void> {
    return retry([], () => this.transact([], (tx) => this.#createMissing(tx)));
  }

  *findReceipts(keys: Key[], holders: Holders, afterConflict: boolean): Steps<Stored[]> {
    const rows = yield* this.transact(holders, (tx) => this.#lookUpCommitted(tx, keys, afterConflict));
    return rows.map(([scope = "", id = "", amounts = "", result = "", madeBy = "", madeAt]) => {
      const [by, stamp = ""] = madeBy.split("\t");
      return {
        scope,
        id,
        amounts: new Map(Object.entries(JSON.parse(amounts))),
        result,
        stamp,
        made: `${by} ${madeAt}`,
        unfinished: result === UNFINISHED || result === "",
      };
    });
  }

  *insertReceipts(tx: Connection, rows: Row[]): Steps<void> {
    const { json, number, now, ifAbsent } = this.#dialect;
    const cells = rows.map(({ receipt, result }) => {
      const amounts = JSON.stringify(Object.fromEntries(receipt.amounts));
      return [receipt.scope, receipt.id, amounts, result || UNFINISHED, receipt.fence, madeBy(receipt), receipt.reason];
    });
    const [given, values] = this.#dialect.values(`?, ?, ${json}, ?, ${number}, ?, ${now}, ?`, cells);
    try {
      const { changed } = yield* this.#run(tx, [`${INSERT_RECEIPTS} ${given}${ifAbsent}`, values]);
      if (changed === rows.length) return;
    } catch (error) {
      if (!this.driver.isDuplicate?.(error)) throw error;
    }
    throw new Conflict("the receipt exists");
  }

  *raiseFences(tx: Connection, fences: Fence[]): Steps<void> {
    const [given, values] = this.#dialect.values(`?, ${this.#dialect.number}`, fences);
    yield* this.#run(tx, [`INSERT INTO onelane_fences (scope, fence) ${given}${this.#dialect.raiseFence}`, values]);
  }

  *readFences(tx: Connection, scopes: string[]): Steps<Map<string, number>> {
    const keys = scopes.map((scope) => [scope]);
    const rows = yield* this.#lookUp(tx, ["scope", "fence"], "onelane_fences", keys, true);
    return new Map(rows.map(([scope = "", fence]) => [scope, Number(fence)]));
  }

  *storeResults(tx: Connection, rows: Row[]): Steps<void> {
    const [first, ...rest] = rows.map(({ receipt, result }) => [result, receipt.scope, receipt.id]);
    const update = `UPDATE onelane_receipts SET result = ? WHERE scope = ? AND id = ? AND result = '${UNFINISHED}'`;
    const { changed } = yield* this.#run(tx, [update, first]);
    if (changed !== 1) throw transactionEnded();
    if (rest.length === 0) return;
    // This INSERT only updates: it is the one way to change many rows that every dialect has.
    const insert = "INSERT INTO onelane_receipts (result, scope, id, amounts, fence, made_by, made_at, reason)";
    const [given, values] = this.#dialect.values(`?, ?, ?, '{}', 0, '', ${this.#dialect.now}, ''`, rest);
    yield* this.#run(tx, [`${insert} ${given}${this.#dialect.setResult}`, values]);
  }

  /** Looks first, since IF NOT EXISTS checks rights and takes locks even where there is nothing to do. */
  *#createMissing(tx: Connection): Steps<void> {
    const { schema, findNamed, lockSchema } = this.#dialect;
    for (const [statement, name = ""] of schema.matchAll(CREATE_STATEMENT)) {
      const { rows } = yield* this.#run(tx, [findNamed, [name]]);
      if (rows.length > 0) continue;
      if (lockSchema) yield* this.#run(tx, [lockSchema]);
      yield* this.#run(tx, [statement]);
    }
  }

  /** Under READ UNCOMMITTED, MySQL's plain read also finds receipts that may yet be rolled back. */
  *#lookUpCommitted(tx: Connection, keys: Key[], latest: boolean): Steps<string[][]> {
    const rows = yield* this.#lookUp(tx, RECEIPT_COLUMNS, "onelane_receipts", keys, latest);
    if (latest || !this.#dialect.latest || rows.length === 0) return rows;
    const found = rows.map((row) => row.slice(0, 2));
    return yield* this.#lookUp(tx, RECEIPT_COLUMNS, "onelane_receipts", found, true);
  }

  /** The table's key must be the first of the columns. */
  *#lookUp(tx: Connection, columns: string[], table: string, keys: (readonly string[])[], latest: boolean) {
    const dialect = this.#dialect;
    const key = columns.slice(0, keys[0]?.length);
    const [query, values] = dialect.lookUp(columns.map(dialect.asText).join(", "), table, key, keys);
    const { rows } = yield* this.#run(tx, [latest ? query + dialect.latest : query, values]);
    return rows.map((row) => row.map((cell) => dialect.decode(cell)));
  }

  #run(tx: Connection, sql: Sql): Steps<Answer> {
    return wait(this.driver.run(tx, this.#dialect.bind(sql)));
  }
}

/** A stamp follows `by`, which has no control characters, after a tab. */
function madeBy({ by, stamp }: Receipt): string {
  if (stamp === "") return by;
  return `${[...by].slice(0, MAX_MADE_BY - stamp.length - 1).join("")}\t${stamp}`;
}
