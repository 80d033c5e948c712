"""A worker that counts the pieces scanned into work orders, in PostgreSQL, exactly once.

Kill it at any moment: a scan that it had counted runs again, finds its receipt, and gets the same total.

    export DATABASE_URL=postgres://localhost/factory
    onelane serve &
    python examples/scans-python/counter.py &
    python examples/scans-python/scan.py 7 scan-91 5   # prints 5
    python examples/scans-python/scan.py 7 scan-91 5   # the same scan, so 5 again
    onelane audit --database $DATABASE_URL --table orders --field qty --scope-prefix order:
"""

import os

import psycopg
from psycopg.rows import TupleRow
from scan import COUNT, Scan

from onelane import Client, Job
from onelane.once import Effect, Postgres

CREATE = "CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, qty bigint NOT NULL)"
ADD = "INSERT INTO orders VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET qty = orders.qty + excluded.qty RETURNING qty"


def connect() -> psycopg.Connection[TupleRow]:
    return psycopg.connect(os.environ.get("DATABASE_URL", "postgres://localhost/factory"))


receipts = Postgres(connect)  # under load, give it the method `connection` of a pool


def count(job: Job[Scan]) -> int:
    scan = job.payload

    def add(tx: psycopg.Connection[TupleRow]) -> int:
        [(total,)] = tx.execute(ADD, [scan.order, scan.qty])
        return int(total)

    # The job gives the receipt its scope and id: its key, and the scan's request id.
    return receipts.do(Effect(job, amounts={"qty": scan.qty}), add).value


if __name__ == "__main__":
    with connect() as connection:
        connection.execute(CREATE)
    receipts.migrate()
    with Client() as client:
        client.worker({COUNT: count}, lease="5s").run()
