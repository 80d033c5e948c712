"""`once` with a real worker's jobs and locks. The repository's test/once runs it on every database."""

import sqlite3
from contextlib import closing

import pytest

from onelane import Client, LeaseLostError
from onelane.once import Effect, SQLite, StaleFenceError


@pytest.fixture
def embedded(tmp_path):
    with Client.embedded(tmp_path / "jobs.db") as client:
        yield client


@pytest.fixture
def receipts(tmp_path):
    receipts = SQLite(lambda: closing(sqlite3.connect(tmp_path / "shop.db")))
    receipts.migrate()
    return receipts


def test_a_job_that_fails_after_its_effect_gets_the_first_result(embedded, receipts):
    answers = []

    def count(job):
        result = receipts.do(Effect(job, fenced=True), lambda tx: job.attempt)
        answers.append((result.value, result.duplicate))
        if job.attempt == 1:
            raise RuntimeError("after the write")

    embedded.enqueue("count", None, key="order:7", request_id="scan", backoff={"type": "fixed", "delay": "1ms"})
    embedded.worker({"count": count}, drain=True).run()
    assert answers == [(1, False), (1, True)]
    assert receipts.do(Effect(scope="order:7", id="scan"), lambda tx: None).duplicate


def test_a_run_may_write_in_any_order_and_its_halves_are_duplicates(embedded, receipts):
    written, sizes = [], []
    ids = [embedded.enqueue("count", n, key="order:7", max_attempts=1).id for n in range(4)]
    worker = embedded.worker(per_key=4, drain=True)

    @worker.batch_handler("count", size=4)
    def count(jobs):
        sizes.append(len(jobs))
        receipts.do_batch(
            reversed(jobs),
            lambda job: Effect(job, fenced=True),
            lambda tx, fresh: written.extend(job.payload for job in fresh),
        )
        if len(jobs) == 4:
            raise RuntimeError("after the write")

    worker.run()
    assert (written, sizes) == ([3, 2, 1, 0], [4, 2, 2])
    assert [embedded.result(id) for id in ids] == [None] * 4


def test_a_lock_gives_its_key_and_fence_only_while_it_is_held(embedded, receipts):
    with embedded.lock("stock") as lock:
        receipts.do(Effect(lock=lock, id="a", fenced=True), lambda tx: None)
    with pytest.raises(StaleFenceError):
        receipts.do(Effect(scope="stock", id="b", fence=lock.fence - 1), lambda tx: None)
    with pytest.raises(LeaseLostError):
        receipts.do(Effect(lock=lock, id="b"), lambda tx: None)
