// Compiled by once.test.js, and never run.

import type Sqlite from "better-sqlite3";
import type { ClientSession, MongoClient } from "mongodb";
import type { Connection, Pool, PoolConnection } from "mysql2/promise";
import type { Client, Job, Kind, Lock } from "onelane";
import { mongodb, mysql, postgres, type Result, sqlite } from "onelane/once";
import { Outbox, SyncOutbox } from "onelane/outbox";
import type pg from "pg";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Want>(): <Got>(value: Got, ...mismatch: Same<Got, Want> extends true ? [] : [never]) => void;

declare const job: Job<{ qty: number }>;
declare const lock: Lock;
declare const drivers: {
  pgPool: pg.Pool;
  pgClient: pg.Client;
  mysqlPool: Pool;
  mysqlConnection: Connection;
  sqlite: Sqlite.Database;
  mongo: MongoClient;
};

const receipts = postgres(drivers.pgPool);
receipts.do({ job, lock }, (tx) => is<pg.PoolClient>()(tx));
receipts.within(drivers.pgClient).do({ job }, (tx) => is<pg.Client>()(tx));
postgres(drivers.pgClient).do({ job }, (tx) => is<pg.Client>()(tx));
mysql(drivers.mysqlPool).do({ job }, (tx) => is<PoolConnection>()(tx));
mysql(drivers.mysqlConnection).do({ job }, (tx) => is<Connection>()(tx));
mongodb(drivers.mongo).do({ job }, (tx) => is<ClientSession>()(tx));
sqlite(drivers.sqlite).do({ job }, (tx) => is<Sqlite.Database>()(tx));

const effectOf = (item: typeof job) => ({ job: item });
is<Result<number>>()(sqlite(drivers.sqlite).do({ job }, () => job.payload.qty));
is<Result<number>>()(await receipts.do({ job }, async () => job.payload.qty));
is<Result<number>[]>()(await receipts.doBatch([job], effectOf, async (_, fresh) => fresh.map((j) => j.payload.qty)));
is<Result<undefined>[]>()(await receipts.doBatch([job], effectOf, async () => {}));

declare const client: Client;
declare const ship: Kind<{ order: string }>;
receipts.do({ job }, (tx) => new Outbox(client, "postgres").enqueue(tx, ship, { order: "7" }));
mysql(drivers.mysqlPool).do({ job }, (tx) => new Outbox(client, "mysql").enqueueMany(tx, [{ kind: "ship" }]));
mongodb(drivers.mongo).do({ job }, (tx) => new Outbox(client, drivers.mongo.db()).enqueue(tx, "ship"));
sqlite(drivers.sqlite).do({ job }, (tx) => new SyncOutbox(client).enqueue(tx, "ship"));
// @ts-expect-error: the payload has the wrong type
new Outbox(client, "postgres").enqueue(drivers.pgClient, ship, { order: 7 });
// @ts-expect-error: its transactions are synchronous
new Outbox(client, "sqlite").enqueue(drivers.sqlite, "ship");
