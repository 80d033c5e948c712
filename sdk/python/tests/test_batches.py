import asyncio
import random
import threading

import pytest
from support import PATIENCE, eventually

from onelane import Kind, Permanent, RetryIn, Snooze

NUMBER = Kind("k", int)


def states(client, jobs):
    return [(stored["state"], stored["failures"]) for stored in (client.get_job(job.id) for job in jobs)]


def batch_worker(client, handler, size=100, max_wait=0, **options):
    worker = client.worker(**options)
    worker.batch_handler(NUMBER, size=size, max_wait=max_wait)(handler)
    return worker


def test_a_batch_takes_one_slot_and_gives_each_job_its_result(client):
    jobs, sizes = client.enqueue_many(NUMBER.job(n) for n in range(1250)), []

    def handler(batch):
        sizes.append(len(batch))
        for job in batch:
            job.set_result(-job.payload)

    batch_worker(client, handler, size=600, concurrency=1, drain=True).run()
    assert (sum(sizes), max(sizes) <= 600, len(sizes) <= 5) == (1250, True, True)
    assert client.result(jobs[777].id) == -777


def test_a_short_batch_waits_for_more(client, start):
    batches = []
    start(batch_worker(client, lambda batch: batches.append([job.payload for job in batch]), size=3, max_wait="1h"))
    for n in range(3):
        client.enqueue(NUMBER, n)
        eventually(lambda: batches or client.get_queue()["counts"]["waiting"] == 0)
    assert eventually(lambda: batches) == [[0, 1, 2]]


@pytest.mark.parametrize("style", ["plain", "async"])
def test_halving_finds_the_job_at_fault(env, client, style):
    jobs, calls = client.enqueue_many(NUMBER.job(n, max_attempts=1) for n in range(64)), []

    def plain(batch):
        calls.append(batch)
        if any(job.payload == 20 for job in batch):
            raise ValueError

    async def awaited(batch):
        plain(batch)

    env.work(batch_worker(client, plain if style == "plain" else awaited, size=64))
    assert states(client, jobs) == [("failed", 1) if n == 20 else ("done", 0) for n in range(64)]
    assert [len(call) for call in calls] == [64, 32, 16, 16, 8, 4, 4, 2, 1, 1, 2, 8, 32]
    assert calls[0][0] is not calls[1][0]


def test_a_snooze_puts_every_job_off(env, client):
    jobs, calls = client.enqueue_many(NUMBER.job(n) for n in range(5)), []

    def handler(batch):
        calls.append(len(batch))
        raise Snooze("1h")

    env.work(batch_worker(client, handler))
    assert (calls, states(client, jobs)) == ([5], [("retrying", 0)] * 5)


def test_one_jobs_error_sends_back_only_the_rest_of_its_run(env, client):
    jobs = client.enqueue_many(NUMBER.job(n, key="ab"[n // 3]) for n in range(6))
    handler = lambda batch: [job.set_error(RetryIn("1h")) for job in batch if job.payload == 1]  # noqa: E731
    env.work(batch_worker(client, handler, per_key=10))
    assert states(client, jobs) == [("done", 0), ("retrying", 1), ("waiting", 0)] + [("done", 0)] * 3
    assert client.get_job(jobs[2].id)["attempt"] == 0


def test_a_bad_payload_in_a_run_fails_in_its_turn(client):
    jobs, seen = client.enqueue_many({"kind": "k", "key": "a", "payload": p} for p in (0, 1, "two", 3)), []
    batch_worker(client, lambda batch: seen.extend(job.payload for job in batch), per_key=10, drain=True).run()
    assert seen == [0, 1, 3]
    assert states(client, jobs) == [("done", 0), ("done", 0), ("failed", 1), ("done", 0)]


@pytest.mark.parametrize("reason", ["cancelled", "timeout"])
def test_stopping_one_job_costs_the_others_nothing(client, start, reason):
    timeout = "200ms" if reason == "timeout" else "1h"
    jobs = client.enqueue_many(NUMBER.job(n, max_attempts=1, timeout=timeout if n == 2 else "1h") for n in range(4))
    begun = threading.Event()

    async def handler(batch):
        await asyncio.sleep(0)  # where a cancellation meant for the last call would land
        if any(job.payload == 2 for job in batch):
            begun.set()
            await asyncio.sleep(PATIENCE)

    running = start(batch_worker(client, handler, size=4, drain=True))
    if reason == "cancelled":
        assert begun.wait(PATIENCE)
        client.cancel(jobs[2].id)
    running.join()
    stopped = ("cancelled", 0) if reason == "cancelled" else ("failed", 1)
    assert states(client, jobs) == [("done", 0), ("done", 0), stopped, ("done", 0)]


@pytest.mark.parametrize("seed", range(3))
def test_lanes_keep_their_order_through_failures_of_every_kind(client, proxied, proxy, seed):
    rng, applied = random.Random(seed), {}
    jobs = [
        {
            "kind": rng.choice("kkkp"),
            "key": f"k{n % 8}",
            "payload": n,
            "max_attempts": 1000,
            "backoff": {"delay": "1ms", "type": "fixed"},
        }
        for n in range(400)
    ]
    poison = set(rng.sample(range(400), 10))
    client.enqueue_many(jobs)
    proxy.rule = lambda path, body: "drop" if len(proxy.requests) > 1 and rng.random() < 0.1 else None

    def plain(job):
        if job.payload in poison:
            raise Permanent
        if rng.random() < 0.05:
            raise rng.choice([ValueError(), Snooze(0)])
        applied.setdefault(job.key, []).append(job.payload)

    def handler(batch):
        if rng.random() < 0.2:
            raise rng.choice([ValueError(), Snooze(0)])
        refused = set()
        for job in batch:
            try:
                if job.key not in refused:
                    plain(job)
            except Exception as error:
                job.set_error(error)
                refused.add(job.key)

    worker = batch_worker(proxied, handler, size=rng.choice([3, 16]), per_key=12, concurrency=3, drain=True)
    worker.handler("p")(plain)
    worker.run()
    assert applied == {f"k{lane}": [n for n in range(lane, 400, 8) if n not in poison] for lane in range(8)}
    assert {job["lost_leases"] for job in client.jobs()} == {0}
