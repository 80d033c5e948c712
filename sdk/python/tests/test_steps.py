import asyncio
import contextlib
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import pytest
from support import PATIENCE, eventually, with_short_window

from onelane import Permanent, SignalTimeoutError, Suspended, once


@dataclass
class Receipt:
    day: date


class Blocking:
    """Gives a job's blocking steps the form of `job.aio`."""

    def __init__(self, job):
        self._job = job

    def __getattr__(self, name):
        async def call(*args, **options):
            return getattr(self._job, name)(*args, **options)

        return call


@pytest.fixture(params=["threads", "asyncio"])
def handler_of(request):
    """Makes a plain or an async handler of a coroutine function that takes a job and its steps."""

    def make(body):
        def plain(job):
            with pytest.raises(StopIteration) as returned:
                body(job, Blocking(job)).send(None)
            return returned.value.value

        async def awaited(job):
            return await body(job, job.aio)

        return plain if request.param == "threads" else awaited

    return make


async def caught(step):
    try:
        return await step
    except BaseException as error:
        return error


def states(client, id):
    return [(step["name"], step["state"]) for step in client.get_steps(id)["steps"]]


def test_a_saved_step_is_neither_run_nor_sent_again(proxied, proxy, handler_of):
    ran, got = [], []

    async def body(job, steps):
        plain = await steps.step("plain", lambda: ran.append(1) or (1, 2))
        got.append((plain, await steps.step("typed", lambda: Receipt(date(2030, 1, 31)), Receipt)))
        await steps.step("flaky", lambda: 1 / (len(got) - 1))
        raise Permanent

    id = proxied.enqueue("k", backoff={"delay": 0}).id
    proxied.worker({"k": handler_of(body)}, drain=True).run()
    proxied.retry(id)
    proxied.worker({"k": handler_of(body)}, drain=True).run()
    assert (ran, got) == ([1], [([1, 2], Receipt(date(2030, 1, 31)))] * 3)
    assert [body["name"] for body in proxy.bodies(f"/v1/jobs/{id}/steps")] == ["plain", "typed", "flaky"]
    proxied.retry(id, afresh=True)
    assert states(proxied, id) == []


def test_a_sleep_keeps_the_lane_and_suspends_the_job_whatever_its_handler_does(env, client, handler_of):
    seen = []

    async def body(job, steps):
        await steps.sleep("past", -5)
        seen.extend([await caught(steps.sleep("nap", "1h")), await caught(steps.step("next", lambda: "ran"))])
        return "returned"

    id, behind = client.enqueue("k", key="a").id, client.enqueue("other", key="a").id
    handlers = {"k": handler_of(body), "other": lambda job: None}
    env.work(client.worker(handlers, per_key=5))
    job = client.get_job(id)
    assert (job["state"], job["awaits"]["name"], job["failures"]) == ("retrying", "nap", 0)
    assert isinstance(seen[0], Suspended) and seen[0] is seen[1]
    assert client.get_job(behind)["state"] == "waiting"
    env.skip_delays()
    env.work(handlers)
    assert (seen[2:], client.get_job(behind)["state"]) == ([None, "ran"], "done")


def test_signals_are_taken_in_order_and_a_timeout_stays_one(client, start, handler_of):
    async def body(job, steps):
        late = await caught(steps.await_signal("late", timeout=0))
        first = await steps.await_signal("n", Receipt)
        return [isinstance(late, SignalTimeoutError), first.day.year, await steps.await_signal("n")]

    id = client.enqueue("k").id
    assert [client.signal(id, "n", {"day": "2030-01-31"}, request_id="r") for _ in "12"] == ["created", "duplicate"]
    start(client.worker({"k": handler_of(body)}))
    eventually(lambda: client.get_job(id).get("awaits", {}).get("name") == "signal:2:n")
    client.signal(id, "late")
    client.signal(id, "n", 2)
    assert client.result(id, timeout=PATIENCE) == [True, 2030, 2]


def test_children_are_enqueued_once_and_their_outcomes_come_in_order(env, client, handler_of):
    async def body(job, steps):
        children = ({"kind": "child", "payload": n, "max_attempts": 1} for n in (1, 0))
        return [(each["state"], each.get("result")) for each in await steps.await_children("all", children)]

    id = client.enqueue("parent").id
    env.work({"parent": handler_of(body), "child": lambda job: 2 // job.payload})
    assert client.get_job(id)["result"] == [["done", 2], ["failed", None]]
    assert sorted(env.enqueued("child")) == [0, 1]


def test_a_step_that_cannot_be_kept_fails_the_job_for_good_even_if_that_is_caught(env, client, handler_of):
    cases = [
        ("bad_step", lambda job, steps: steps.sleep("used", 0)),
        ("bad_step", lambda job, steps: steps.step("a", set)),
        ("bad_step", lambda job, steps: steps.step("a", lambda: 1, Receipt)),
        ("bad_step", lambda job, steps: steps.step("signal:1:a", pytest.fail)),
        ("bad_step", lambda job, steps: steps.step("a\n", pytest.fail)),
        ("bad_step", lambda job, steps: steps.step("a", None)),
        ("bad_step", lambda job, steps: steps.sleep("a", "soon")),
        ("bad_step", lambda job, steps: steps.await_children("a", [{"kind": "k", "key": job.key}])),
        ("too_large", lambda job, steps: steps.step("é" * 241, pytest.fail)),
        ("too_large", lambda job, steps: steps.step("a", lambda: "x" * (2 << 20))),
    ]

    async def body(job, steps):
        await steps.step("used", int)
        await caught(cases[job.payload][1](job, steps))

    jobs = client.enqueue_many({"kind": "k", "payload": n, "key": str(n)} for n in range(len(cases)))
    env.work({"k": handler_of(body)})
    ended = [client.get_job(job.id) for job in jobs]
    assert [(job["state"], job["errors"][0]["code"]) for job in ended] == [("failed", code) for code, _ in cases]


def test_a_step_with_another_inside_it_fails_the_job_and_is_not_saved(env, client):
    def plain(job):
        def outer():
            with contextlib.suppress(BaseException):
                job.await_signal("picked")

        job.step("outer", outer)

    def awaiting(inner):
        async def handler(job):
            async def outer():
                await caught(inner(job))

            await job.aio.step("outer", outer)

        return handler

    for handler in (
        plain,
        awaiting(lambda job: job.aio.step("inner", int)),
        awaiting(lambda job: job.aio.sleep("inner", 0)),
        awaiting(lambda job: job.aio.await_children("inner", [])),
        awaiting(lambda job: Blocking(job).sleep("inner", 0)),
    ):
        job = env.run("k", None, handler)
        assert (job["state"], job["errors"][0]["code"], states(client, job["id"])) == ("failed", "bad_step", [])


def test_the_wrong_form_of_a_step_is_refused(env):
    async def blocks_the_loop(job):
        job.sleep("a", 0)

    for handler in (blocks_the_loop, lambda job: job.step("a", lambda: asyncio.sleep(0))):
        (error,) = env.run("k", None, handler)["errors"]
        assert (error["code"], "job.aio" in error["message"]) == ("bad_step", True)


def test_a_save_outlasts_the_outage_window_and_being_told_to_stop(client, proxy, token, start, handler_of):
    jobs, tries = [], []

    def refuse(path, body):
        if path.endswith("/steps"):
            tries.append(time.monotonic())
            if len(tries) == 1:
                client.cancel(id)
            window_is_over = len(tries) > 1 and tries[-2] > tries[0] + 1
            return None if window_is_over and jobs[0].stopped else 503

    async def body(job, steps):
        jobs.append(job)
        await steps.step("kept", int)
        await steps.step("late", int)

    proxy.rule, id = refuse, client.enqueue("k").id
    start(with_short_window(proxy, token).worker({"k": handler_of(body)}))
    assert client.wait(id, timeout=PATIENCE)["state"] == "cancelled"
    assert states(client, id) == [("kept", "done")]


def test_an_attempt_waits_for_the_step_that_a_suspension_leaves_behind(env, client):
    async def gathers(job):
        async def slow():
            await asyncio.wait([nap])
            await asyncio.sleep(0.2)

        step = asyncio.ensure_future(job.aio.step("slow", slow))
        nap = asyncio.ensure_future(job.aio.sleep("nap", "1h"))
        await asyncio.gather(nap, step)

    def starts_a_thread(job):
        begun = threading.Event()
        threading.Thread(target=job.step, args=["slow", lambda: begun.set() or job.block_for(0.2)]).start()
        begun.wait()
        job.sleep("nap", "1h")

    for handler in (gathers, starts_a_thread):
        assert sorted(states(client, env.run("k", None, handler)["id"])) == [("nap", "waiting"), ("slow", "done")]


@pytest.mark.parametrize("passed", [(), (Suspended,)], ids=["raises", "catches"])
def test_in_a_batch_each_job_has_its_own_steps_and_a_run_keeps_its_order(env, client, passed):
    ran = []

    def batch(jobs):
        for job in jobs:
            with contextlib.suppress(*passed):
                job.step("once", lambda job=job: ran.append(job.payload))
                if job.payload % 3 == 1:
                    job.sleep("nap", "1h")
                job.set_result(job.payload)

    def work():
        worker = client.worker(per_key=10)
        worker.batch_handler("k")(batch)
        env.work(worker)
        return [client.get_job(job.id) for job in jobs]

    jobs = client.enqueue_many({"kind": "k", "payload": n, "key": str(max(n, 2))} for n in range(6))
    assert [job["state"] for job in work()] == ["done", "retrying", "waiting", "done", "retrying", "done"]
    env.skip_delays()
    assert [(job["result"], job["failures"]) for job in work()] == [(n, 0) for n in range(6)]
    assert sorted(ran) == list(range(6))


def test_inside_a_step_once_takes_an_id_from_its_name(env, handler_of):
    db = sqlite3.connect(":memory:", check_same_thread=False)
    receipts = once.SQLite(db)
    receipts.migrate()

    async def body(job, steps):
        def effect():
            receipts.do(once.Effect(job), lambda tx: None)

        await steps.step("a", effect)
        await steps.step("b", effect)
        effect()
        with ThreadPoolExecutor() as pool:
            return await steps.step("lost", lambda: str(pool.submit(effect).exception()))

    assert "without its context" in env.run("k", None, handler_of(body), key="a", request_id="r")["result"]
    assert [id for (id,) in db.execute("SELECT id FROM onelane_receipts ORDER BY id")] == ["r", "r#step:a", "r#step:b"]
    db.close()
