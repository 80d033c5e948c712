import asyncio
import contextvars
import gc
import json
import math
import pickle
import sys
import threading
import urllib.request
import weakref

import pytest
from support import PATIENCE, eventually

from onelane import InvalidError, Permanent, RetryIn, Snooze, Stopped, TooLargeError, WorkerError


def raising(error):
    def handler(job):
        raise error

    return handler


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def test_each_way_to_end_a_job(env, client):
    async def later(value):
        await asyncio.sleep(0)
        return value

    from_a_pool = pickle.loads(pickle.dumps(RetryIn("1h", "busy", code="quota")))
    cases = {  # a handler, and the job's state, failures, and last error's code and message
        "raises": (raising(ValueError("boom\ud800")), "retrying", 1, None, "ValueError: boom\\ud800"),
        "unprintable": (raising(Unprintable()), "retrying", 1, None, "Unprintable"),
        "exits": (lambda job: sys.exit(3), "retrying", 1, None, "SystemExit: 3"),
        "permanent": (raising(Permanent("no: way", code="stock")), "failed", 1, "stock", "no: way"),
        "retries": (raising(from_a_pool), "retrying", 1, "quota", "busy"),
        "nan": (lambda job: {"a": math.nan}, "failed", 1, "bad_result", "result.a"),
        "large": (lambda job: "x" * (2 << 20), "failed", 1, "bad_result", "result"),
        "huge": (lambda job: "x" * (40 << 20), "failed", 1, "bad_result", "result"),
        "snoozes": (raising(Snooze("1h")), "retrying", 0, None, ""),
        "awaitable": (lambda job: later(1), "done", 0, None, ""),
    }
    ids = {kind: client.enqueue(kind, backoff={"type": "fixed", "delay": "1h"}).id for kind in cases}
    env.work({kind: case[0] for kind, case in cases.items()})
    for kind, (_, state, failures, code, message) in cases.items():
        job = client.get_job(ids[kind])
        error = (job["errors"] or [{"message": ""}])[-1]
        assert (kind, job["state"], job["failures"], error.get("code")) == (kind, state, failures, code)
        assert message in error["message"]
    assert client.result(ids["awaitable"]) == 1


@pytest.mark.parametrize("per_key", [1, 7])
def test_lanes_keep_their_order_across_plain_and_async_handlers(client, per_key):
    client.enqueue_many({"kind": "ab"[n % 3 == 0], "key": f"k{n % 20}", "payload": n} for n in range(1000))
    seen, fences = {}, set()

    def plain(job):
        seen.setdefault(job.key, []).append(job.payload)
        fences.add(job.run_fence)

    async def awaited(job):
        await asyncio.sleep(0)
        plain(job)

    client.worker({"a": plain, "b": awaited}, per_key=per_key, drain=True).run()
    assert seen == {f"k{n}": list(range(n, 1000, 20)) for n in range(20)}
    assert (len(fences) == 1000) == (per_key == 1)


def test_it_claims_only_what_it_can_start(client, start):
    client.enqueue_many({"kind": "k"} for _ in range(30))
    together = threading.Barrier(3, timeout=PATIENCE)

    def handler(job):
        together.wait()
        eventually(lambda: client.get_queue()["counts"]["running"] == 3)  # once the last three are settled
        together.wait()

    start(client.worker({"k": handler}, concurrency=3, drain=True)).join()
    assert [(job["state"], job["attempt"]) for job in client.jobs()] == [("done", 1)] * 30


def test_a_failure_sends_the_rest_of_its_run_back_untried(client):
    client.enqueue_many({"kind": "k", "key": "a", "payload": n} for n in range(4))
    seen = []

    def handler(job):
        seen.append((job.payload, job.attempt))
        if seen[-1] == (1, 1):
            raise RetryIn(0)

    client.worker({"k": handler}, per_key=10, drain=True).run()
    assert seen == [(0, 1), (1, 1), (1, 2), (2, 1), (3, 1)]


@pytest.mark.parametrize("action", ["pause", "cancel", "stop"])
def test_jobs_that_wait_in_a_run_go_back_while_the_first_works(client, start, action):
    ids = [job.id for job in client.enqueue_many({"kind": "k", "key": "a"} for _ in range(3))]
    begun, release = threading.Event(), threading.Event()
    worker = client.worker({"k": lambda job: begun.set() or release.wait(PATIENCE)}, per_key=3)
    start(worker)
    assert begun.wait(PATIENCE)
    actions = {"pause": lambda: client.update_keys("a", paused=True), "cancel": lambda: client.cancel(ids[1])}
    actions.get(action, worker.stop)()
    eventually(lambda: client.get_job(ids[2])["state"] == "waiting")
    assert client.get_job(ids[2])["attempt"] == 0
    assert client.get_job(ids[1])["state"] == ("cancelled" if action == "cancel" else "waiting")
    release.set()
    assert client.result(ids[0], timeout=PATIENCE) is True


@pytest.mark.parametrize("style", ["plain", "async"])
@pytest.mark.parametrize(
    ("reason", "state", "failures"),
    [
        ("timeout", "failed", 1),
        ("cancelled", "cancelled", 0),
        ("shutdown", "waiting", 0),
        ("lease_lost", "cancelled", 0),
    ],
)
def test_a_handler_is_told_to_stop(client, start, style, reason, state, failures):
    begun, told = threading.Event(), []

    def plain(job):
        begun.set()
        with pytest.raises(Stopped) as stopped:
            job.block_for(PATIENCE)
        told.append(stopped.value.reason)
        job.raise_if_stopped()

    async def awaited(job):
        begun.set()
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            told.append(job.stop_reason)

    job = client.enqueue("k", max_attempts=1, timeout="100ms" if reason == "timeout" else "1h")
    running = start(client.worker({"k": plain if style == "plain" else awaited}, grace=0))
    assert begun.wait(PATIENCE)
    if reason == "shutdown":
        running.worker.stop()
    elif reason != "timeout":
        client.cancel(job.id, force=reason == "lease_lost")
    assert eventually(lambda: told) == [reason]
    running.worker.stop()
    running.join()
    stored = client.get_job(job.id)
    assert (stored["state"], stored["failures"]) == (state, failures)


def test_a_handler_that_will_not_stop_is_left_behind_with_an_error(client):
    release = threading.Event()
    client.enqueue("k")
    worker = client.worker({"k": lambda job: worker.stop() or release.wait(PATIENCE)}, grace=0, lease=1)
    with pytest.raises(WorkerError, match="unsettled"):
        worker.run()
    release.set()


def test_progress_is_published_while_the_job_runs_and_with_its_end(client, start):
    release = threading.Event()

    def handler(job):
        with pytest.raises(TooLargeError):
            job.set_progress("é" * 9000)
        job.set_progress({"page": 1})
        release.wait(PATIENCE)
        job.set_progress({"page": job.progress["page"] + 1})

    job = client.enqueue("k")
    start(client.worker({"k": handler}))
    eventually(lambda: client.get_job(job.id)["progress"] == {"page": 1})
    release.set()
    assert client.wait(job.id, timeout=PATIENCE)["progress"] == {"page": 2}


def test_an_unknown_kind_is_offered_again_or_goes_to_the_fallback(env, client):
    job = client.enqueue("new")
    env.work({"old": print})
    assert client.get_job(job.id)["failures"] == 0
    env.skip_delays()
    worker = client.worker()
    worker.fallback(lambda job: job.kind)
    env.work(worker)
    assert client.result(job.id, timeout=0) == "new"


def test_patterns_and_weights_share_the_slots(client):
    for queue in ("t.gold", "t.free", "other"):
        client.enqueue_many({"kind": "k", "queue": queue} for _ in range(60))
    seen = []
    options = {"queues": ["t.*"], "weights": {"t.gold": 4}, "concurrency": 1, "drain": True, "name": "box"}
    client.worker({"k": lambda job: seen.append(job.queue)}, **options).run()
    assert (len(seen), "other" in seen) == (120, False)
    assert seen[:50].count("t.gold") >= 35
    assert next(client.jobs("t.gold"))["worker"] == "box"


def test_a_payload_that_python_finds_hard_does_not_stop_the_worker(client, token):
    for payload in ("[" * 990 + "]" * 990, "9" * 5000, json.dumps("\ud800")):
        body, headers = f'{{"kind": "k", "payload": {payload}}}'.encode(), {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"{client.url}/v1/queues/default/jobs", body, headers)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    seen = set()
    client.worker({"k": lambda job: seen.add(type(job.payload))}, drain=True).run()
    assert seen == {list, int, str}


def test_a_running_worker_keeps_nothing_of_a_finished_job(client, start):
    jobs = []
    client.enqueue_many({"kind": "k", "key": f"k{n % 5}"} for n in range(200))
    start(client.worker({"k": lambda job: jobs.append(weakref.ref(job))}, per_key=3))
    eventually(lambda: client.get_queue()["counts"]["done"] == 200)

    def nothing_is_kept():
        gc.collect()
        claims = (thing for thing in gc.get_objects() if type(thing).__name__ == "Claim")
        return [job() for job in jobs] == [None] * 200 and not any(claim.wire["key"][:1] == "k" for claim in claims)

    eventually(nothing_is_kept)


async def test_an_async_worker_uses_the_callers_loop_and_context(env):
    client, tenant, begun = env.async_client, contextvars.ContextVar("tenant"), asyncio.Event()
    tenant.set("ada")

    async def waits(job):
        begun.set()
        await asyncio.Event().wait()

    plain, waiting = await client.enqueue_many([{"kind": "plain"}, {"kind": "waits"}])
    running = asyncio.create_task(client.worker({"plain": lambda job: tenant.get(), "waits": waits}).run())
    await begun.wait()
    assert await client.result(plain.id, timeout=PATIENCE) == "ada"
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    stored = await client.get_job(waiting.id)
    assert (stored["state"], stored["failures"]) == ("waiting", 0)


def test_bad_options_and_handlers_are_refused(client):
    def generator(job):
        yield

    for handlers, options, field in [
        (None, {"concurency": 1}, "concurency"),
        (None, {"concurrency": 0}, "concurrency"),
        (None, {"per_key": 501}, "per_key"),
        (None, {"queues": "default"}, "queues"),
        (None, {"queues": ["a*b"]}, "queues"),
        (None, {"weights": {"a": 0}}, "weights['a']"),
        (None, {"lease": "10ms"}, "lease"),
        (None, {"drain": "yes"}, "drain"),
        (None, {"name": "a\nb"}, "name"),
        (None, {"name": "é" * 300}, "name"),
        (None, {}, "handlers"),
        ({"a b": print}, {}, "kind"),
        ({"k": None}, {}, "handlers['k']"),
        ({"k": generator}, {}, "handlers['k']"),
    ]:
        with pytest.raises(InvalidError) as refusal:
            client.worker(handlers, **options).run()
        assert refusal.value.field == field
    with pytest.raises(InvalidError, match="already"):
        client.worker({"k": print}).handler("k")(print)
    with pytest.raises(InvalidError, match="kind"):
        client.worker().handler(print)


def test_an_exit_in_a_handlers_own_task_fails_only_its_job(env, client):
    async def leave():
        sys.exit(3)

    async def handler(job):
        if job.payload:
            await asyncio.gather(leave())

    jobs = client.enqueue_many({"kind": "k", "key": "a", "payload": bad, "max_attempts": 1} for bad in (True, False))
    env.work({"k": handler})
    assert [client.get_job(job.id)["state"] for job in jobs] == ["failed", "done"]


async def test_a_task_that_is_cancelled_before_it_begins_frees_its_slot(env, client):
    def cancel_the_first(loop, coroutine, **options):  # as asyncio.run does to all, when it ends at such a moment
        task = asyncio.Task(coroutine, loop=loop, **options)
        loop.set_task_factory(None)
        task.cancel()
        return task

    async def handler(job):
        return job.attempt

    job = client.enqueue("k")
    async with asyncio.timeout(PATIENCE):
        asyncio.get_running_loop().set_task_factory(cancel_the_first)
        await env.async_client.worker({"k": handler}, concurrency=1, drain=True).run()
    assert client.result(job.id) == 1


async def test_a_worker_that_runs_after_its_task_was_cancelled_counts_failures(env, client):
    async def handler(job):
        if job.attempt == 1:
            raise Permanent

    async def flush_at_the_end():
        try:
            await asyncio.Event().wait()
        finally:
            await env.async_client.worker({"k": handler}, drain=True).run()

    job = client.enqueue("k")
    task = asyncio.create_task(flush_at_the_end())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert client.get_job(job.id)["state"] == "failed"
