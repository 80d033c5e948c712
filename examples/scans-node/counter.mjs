// A worker that counts the pieces scanned into work orders, in MongoDB, exactly once. Kill it at any moment: a scan that
// it had counted runs again, finds its receipt, and gets the same total. MongoDB may be standalone.
//
//   export DATABASE_URL=mongodb://localhost/factory
//   onelane serve &
//   node examples/scans-node/counter.mjs &
//   node examples/scans-node/scan.mjs 7 scan-91 5   # prints 5
//   node examples/scans-node/scan.mjs 7 scan-91 5   # the same scan, so 5 again
//   onelane audit --database $DATABASE_URL --collection orders --field qty --scope-prefix order:
import { MongoClient } from "mongodb";
import { Client } from "onelane";
import { mongodb } from "onelane/once";

const mongo = new MongoClient(process.env.DATABASE_URL ?? "mongodb://localhost/factory");
const receipts = mongodb(mongo);
await receipts.migrate();

async function count(job) {
  const { order, qty } = job.payload;
  await mongo
    .db()
    .collection("orders")
    .updateOne({ _id: order }, { $setOnInsert: { qty: 0 } }, { upsert: true });
  // The job gives the receipt its scope and id: its key, and the scan's request id.
  const { value: totals } = await receipts.increment({ collection: "orders", id: order }, { job, amounts: { qty } });
  return totals.qty;
}

const client = new Client();
await client.worker({ queues: ["scans"], lease: "5s", handlers: { count } }).run();
await Promise.all([client.close(), mongo.close()]);
