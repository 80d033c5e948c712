// The database that the Go test has started, behind one face. The connections' settings are awkward on purpose.

import Sqlite from "better-sqlite3";
import { MongoClient } from "mongodb";
import mysql from "mysql2/promise";
import * as once from "onelane/once";
import pg from "pg";

export const { DATABASE_KIND: kind, DATABASE_URL: url } = process.env;

const update = (order, qty) => `UPDATE orders SET qty = qty + ${qty} WHERE id = '${order}'`;
const select = (order) => `SELECT qty FROM orders WHERE id = '${order}'`;
const insert = (order) => `INSERT INTO orders VALUES ('${order}', 0)`;

function server(pool, open, { connect, firstRow }) {
  const read = async (order, tx = pool) => Number(firstRow(await tx.query(select(order))).qty);
  return {
    pool,
    open,
    receipts: open(pool),
    connect,
    read,
    create: (order) => pool.query(insert(order)),
    add: (tx, order, qty) => tx.query(update(order, qty)).then(() => read(order, tx)),
    async begin() {
      const tx = await connect();
      await tx.query("BEGIN");
      const end = (statement) => tx.query(statement).finally(() => tx.end());
      return { tx, commit: () => end("COMMIT"), rollBack: () => end("ROLLBACK") };
    },
    close: () => pool.end(),
  };
}

function openPostgres() {
  const pool = new pg.Pool({ connectionString: url });
  return server(pool, once.postgres, {
    connect: () => new pg.Client(url).connect(),
    firstRow: (answer) => answer.rows[0],
  });
}

function openMysql() {
  const settings = { uri: url, charset: "latin1", namedPlaceholders: true };
  const pool = mysql.createPool(settings);
  return server(pool, once.mysql, {
    connect: () => mysql.createConnection(settings),
    firstRow: ([rows]) => rows[0],
  });
}

function openSqlite() {
  const timeout = 1000 * (process.env.BUSY_SECONDS ?? 0.001);
  const connect = () => new Sqlite(url.slice("sqlite:".length), { timeout }).defaultSafeIntegers();
  const db = connect();
  const read = (order, tx = db) => Number(tx.prepare(select(order)).get().qty);
  return {
    open: once.sqlite,
    receipts: once.sqlite(db),
    connect,
    read,
    create: (order) => db.exec(insert(order)),
    add: (tx, order, qty) => read(order, tx.exec(update(order, qty))),
    begin() {
      const tx = connect().exec("BEGIN IMMEDIATE");
      return { tx, commit: () => tx.exec("COMMIT").close(), rollBack: () => tx.exec("ROLLBACK").close() };
    },
    close: () => db.close(),
  };
}

function openMongo() {
  const client = new MongoClient(url, { promoteLongs: false, w: 1 });
  const orders = client.db().collection("orders");
  return {
    client,
    orders,
    receipts: once.mongodb(client),
    read: async (_id, session) => Number((await orders.findOne({ _id }, { session })).qty),
    create: (_id) => orders.insertOne({ _id, qty: 0 }),
    async add(session, _id, qty) {
      const order = await orders.findOneAndUpdate({ _id }, { $inc: { qty } }, { session, returnDocument: "after" });
      return Number(order.qty);
    },
    begin() {
      const tx = client.startSession();
      tx.startTransaction({ writeConcern: { w: "majority" } }); // as the relay reads
      return { tx, commit: () => tx.commitTransaction(), rollBack: () => tx.abortTransaction() };
    },
    close: () => client.close(),
  };
}

const openers = {
  postgres: openPostgres,
  mysql: openMysql,
  sqlite: openSqlite,
  mongodb: openMongo,
  standalone: openMongo,
};

export const db = openers[kind]();

/** Adds each item's quantity in turn, and returns the totals. On SQLite it is synchronous. */
export function addEach(tx, order, quantities) {
  if (kind === "sqlite") return quantities.map((qty) => db.add(tx, order, qty));
  return (async () => {
    const totals = [];
    for (const qty of quantities) totals.push(await db.add(tx, order, qty));
    return totals;
  })();
}
