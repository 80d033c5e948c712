"""The outbox's typed calls, on the database whose relay outbox_test.go runs."""

import asyncio
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.request import urlopen
from uuid import uuid4

import pymysql
import pytest
import sqlalchemy
from databases import KIND, open_asyncio
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from sqlalchemy.orm import Session
from test_once import Failure, fail, invalid, on, on_sql

from onelane import Client, Kind, OnelaneError, TooLargeError
from onelane.once import Effect
from onelane.outbox import AsyncOutbox, Outbox

AWKWARD = "😀 é \0 \\ ' \" ? :name $1 %s {}"


@pytest.fixture
def key():
    return str(uuid4())


@pytest.fixture
def place(db):
    return db.client.get_database() if KIND == "mongodb" else KIND


@pytest.fixture
def outbox(place):
    with Client() as closed:  # so a call to the server would fail
        return Outbox(closed, place)


def relayed(key, queue="default"):
    """Return the jobs of a key in their order, once every row has become a job."""
    deadline = time.monotonic() + 300
    with Client() as client:
        while (stats := json.load(urlopen(f"{client.url}/v1/outbox")))["waiting"]:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert stats["set_aside"] == 0
        return list(client.jobs(queue, key=key))


def payloads(key):
    return [job["payload"] for job in relayed(key)]


def test_a_commit_gives_one_job_and_a_rollback_none(db, outbox, key):
    with suppress(Failure), db.transaction() as tx:
        fail(outbox.enqueue(tx, "ship", "rolled back", key=key, queue="q"))
    with db.transaction() as tx:
        outbox.enqueue(tx, "ship", AWKWARD, key=key, queue="q", priority=3)
    assert [(job["kind"], job["payload"], job["priority"]) for job in relayed(key, "q")] == [("ship", AWKWARD, 3)]


def test_jobs_keep_their_order_through_statements_calls_and_transactions(db, outbox, key):
    every = [str(i).ljust(600_000) if i % 200 == 1 else i for i in range(606)]
    with db.transaction() as tx:
        outbox.enqueue_many(tx, ({"kind": "ship", "key": key, "payload": payload} for payload in every[:604]))
        outbox.enqueue_many(tx, [])
        outbox.enqueue(tx, "ship", 604, key=key)
    with db.transaction() as tx:
        outbox.enqueue(tx, "ship", 605, key=key)
    assert payloads(key) == every


def test_jobs_are_judged_as_go_judges_them_and_a_refusal_leaves_the_transaction_usable(db, outbox, key):
    vectors = json.loads(Path(os.environ["OUTBOX_JOBS"]).read_bytes())
    with db.transaction() as tx:
        for line, vector in enumerate(vectors, 2):
            job, refusal = vector["job"], None
            with suppress(KeyError, ValueError):
                job["run_at"] = datetime.fromisoformat(job["run_at"])
            try:
                outbox.enqueue_many(tx, [{"kind": "k", "key": key, "payload": vector.get("code", "good")}, job])
            except OnelaneError as error:
                refusal = error.code, error.field
            assert refusal == ((vector["code"], f"jobs[1].{vector['field']}") if "code" in vector else None), line
        with invalid("run_at"):
            outbox.enqueue(tx, "k", run_at=datetime(2030, 1, 1, tzinfo=timezone(timedelta(seconds=1))))
    assert payloads(key) == ["good"] * sum("code" not in vector for vector in vectors)


@dataclass
class Order:
    id: str


def test_a_typed_kind_checks_its_payload_and_derives_its_key(db, place, outbox, key):
    ship = Kind("ship", Order, key=lambda order: order.id)
    with db.transaction() as tx:
        with invalid("payload.id"):
            outbox.enqueue(tx, ship, Order(7))
        with pytest.raises(TooLargeError):
            Outbox(Client(), place, max_payload=10).enqueue(tx, ship, Order(key))
        outbox.enqueue(tx, ship, Order(key))
        outbox.enqueue_many(tx, [ship.job(Order(key))])
    assert payloads(key) == [{"id": key}] * 2


def test_a_job_carries_the_trace(db, place, key):
    trace.set_tracer_provider(TracerProvider())
    with trace.get_tracer("shop").start_as_current_span("request") as span, db.transaction() as tx:
        Outbox(Client(tracing=True), place).enqueue(tx, "ship", key=key)
    (job,) = relayed(key)
    assert f"{span.get_span_context().trace_id:032x}" in job["metadata"]["traceparent"]


def test_an_effect_and_the_job_that_follows_it_commit_together(db, outbox, order):
    def attempt(end):
        def write(tx):
            end(db.add(tx, order, 1), outbox.enqueue(tx, "ship", key=order))

        return db.receipts.do(Effect(scope=order, id="paid"), write).duplicate

    with pytest.raises(Failure):
        attempt(fail)
    assert (db.read(order), payloads(order)) == (0, [])
    assert [attempt(lambda *_: None), attempt(fail)] == [False, True]
    assert (db.read(order), payloads(order)) == (1, [None])


def test_what_is_in_no_transaction_is_refused(db, outbox, key):
    for tx in (db.idle(), None, "ship"):
        with invalid("transaction"):
            outbox.enqueue(tx, "ship", key=key)
    assert payloads(key) == []
    for wrong in ("oracle", None, getattr(db, "client", None)):
        with invalid("database"):
            Outbox(Client(), wrong)


@on_sql
def test_a_session_of_sqlalchemy_runs_the_statements(db, outbox, key):
    def connect():
        connection = db.connect()
        match KIND:  # SQLAlchemy reads rows as tuples
            case "mysql":
                connection.cursorclass = pymysql.cursors.Cursor
            case "postgres":
                connection.row_factory = lambda _cursor: tuple
            case "sqlite":
                connection.row_factory = None
        return connection

    scheme = {"postgres": "postgresql+psycopg", "mysql": "mysql+pymysql", "sqlite": "sqlite"}[KIND]
    jobs = [{"kind": "ship", "key": key, "payload": payload} for payload in (AWKWARD, 2)]
    with Session(sqlalchemy.create_engine(f"{scheme}://", creator=connect)) as session:
        for end in (session.rollback, session.commit):
            outbox.enqueue_many(session.connection().exec_driver_sql, jobs)
            end()
    with invalid("transaction"):
        outbox.enqueue_many(lambda _sql: asyncio.sleep(0), jobs)
    assert payloads(key) == [AWKWARD, 2]


@on("postgres", "mongodb")
@pytest.mark.asyncio
async def test_asyncio(key):
    db = await open_asyncio()
    outbox = AsyncOutbox(Client(), db.connection.get_database() if KIND == "mongodb" else KIND)

    async def attempt(end):
        async def write(tx):
            await outbox.enqueue(tx, "ship", 1, key=key)
            await outbox.enqueue_many(getattr(tx, "execute", tx), [{"kind": "ship", "key": key, "payload": 2}])
            end()

        await db.receipts.do(Effect(scope=key, id="paid"), write)

    with pytest.raises(Failure):
        await attempt(fail)
    await attempt(lambda: None)
    await db.connection.close()
    assert await asyncio.to_thread(payloads, key) == [1, 2]
