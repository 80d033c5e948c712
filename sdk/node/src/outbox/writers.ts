// How rows get into the user's transaction.

import type { ClientSession, Db } from "mongodb";
import type { Driver } from "../once/connections.js";
import * as mysql from "../once/mysql.js";
import * as postgres from "../once/postgres.js";
import * as sqlite from "../once/sqlite.js";
import { type Steps, wait } from "../once/steps.js";
import { invalid } from "../problems.js";
import type { Row } from "./rows.js";

/**
 * Runs one statement in your transaction, and returns what your ORM's call returns. The statement is complete and has
 * no parameters: the jobs are in it as hex digits.
 */
export type RunStatement = (sql: string) => unknown;

/** A client of `pg`, a connection of `mysql2/promise` or a session of MongoDB that is in a transaction, or a function. */
export type Transaction = postgres.PgClient | mysql.MysqlConnection | { inTransaction(): boolean } | RunStatement;

/** A `Db` of `mongodb`, or a connection of Mongoose. */
export interface MongoDatabase {
  collection(name: string): unknown;
}

/** Writes the rows of each statement in turn. */
export type Writer = (transaction: unknown, statements: Row[][]) => Steps<void>;

const INSERT = "INSERT INTO onelane_outbox (queue, job)";

export const sqlWriters = {
  postgres: sqlWriter(postgres.driver, postgres.checkClient, (hex) => `convert_from(decode('${hex}', 'hex'), 'UTF8')`),
  mysql: sqlWriter(mysql.driver, mysql.checkConnection, (hex) => `X'${hex}'`),
  sqlite: sqlWriter(sqlite.driver, sqlite.checkDatabase, (hex) => `CAST(X'${hex}' AS TEXT)`),
};

function sqlWriter<Connection>(
  driver: Driver<Connection>,
  check: (field: string, connection: Connection) => Connection,
  textOf: (hex: string) => string,
): Writer {
  function* throughDriver(connection: Connection, statements: Row[][]): Steps<void> {
    if (!(yield* wait(driver.inTransaction(connection)))) throw invalid("transaction", "has not begun");
    for (const rows of statements) {
      const [given, values] = driver.dialect.values("?, ?", rows);
      yield driver.run(connection, driver.dialect.bind([`${INSERT} ${given}`, values]));
    }
  }

  // ORMs differ in how they mark a parameter, and none finds a mark among hex digits.
  function* throughFunction(run: RunStatement, statements: Row[][]): Steps<void> {
    const literal = (text: string) => textOf(Buffer.from(text).toString("hex"));
    for (const rows of statements) {
      const answer = run(`${INSERT} VALUES ${rows.map((row) => `(${row.map(literal).join(", ")})`).join(", ")}`);
      // Many ORMs run a statement only once it is awaited.
      if (answer === undefined) throw invalid("transaction", "must return what the call that runs the statement does");
      yield answer;
    }
  }

  return (transaction, statements) => {
    // The transaction of Knex is a function too, which would take the statement for a table's name.
    if (typeof transaction === "function" && !("raw" in transaction)) {
      return throughFunction(transaction as RunStatement, statements);
    }
    if (typeof transaction === "function") throw invalid("transaction", "must be wrapped: (sql) => trx.raw(sql)");
    return throughDriver(check("transaction", transaction as Connection), statements);
  };
}

export function mongoWriter(database: MongoDatabase): Writer {
  const outbox = (database as Db).collection("onelane_outbox");
  return function* (transaction, statements) {
    const session = transaction as ClientSession | undefined;
    if (typeof session?.inTransaction !== "function") throw invalid("transaction", "must be a session of mongodb");
    for (const rows of statements) {
      if (!session.inTransaction()) throw invalid("transaction", "has not begun");
      yield outbox.bulkWrite(rows.map(insertion), { session });
    }
  };
}

/** An upsert that matches nothing. An insert would need the class Timestamp from the user's own copy of the driver. */
function insertion([queue, job]: Row) {
  const update = { $set: { queue, job }, $currentDate: { written_at: { $type: "timestamp" as const } } };
  return { updateOne: { filter: { _id: { $in: [] } }, update, upsert: true } };
}
