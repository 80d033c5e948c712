import asyncio
import itertools
import math
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from support import PATIENCE, eventually, program, with_short_window

import onelane
from onelane import AsyncClient, Client, InvalidError, PartlyEnqueuedError, TooLargeError, UnavailableError, _server
from onelane._background import run_async


def cyclic():
    value = {"a": []}
    value["a"].append(value)
    return value


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def test_every_option_is_stored(client):
    job = client.enqueue(
        "k",
        {"text": "é😀\0", "big": 2**80, "deep": nested(150)},
        queue="q",
        key="a/b?c",
        run_at=datetime(2033, 1, 1, tzinfo=UTC),
        priority=5,
        request_id="r",
        metadata={"m": "n"},
        dedup={"id": "d", "mode": "throttle", "window": timedelta(minutes=1)},
        max_attempts=3,
        backoff={"type": "fixed", "delay": 1.5},
        timeout="1h30m",
        expires_in="never",
    )
    stored = client.get_job(job.id)
    assert job.outcome == "created"
    assert stored["payload"] == {"text": "é😀\0", "big": 2**80, "deep": nested(150)}
    assert (stored["queue"], stored["key"], stored["priority"], stored["max_attempts"]) == ("q", "a/b?c", 5, 3)
    assert (stored["timeout"], stored["backoff"]["delay"], stored["dedup"]["window"]) == ("1h30m", "1.5s", "1m")
    assert (stored["metadata"], stored["request_id"], stored["due_at"][:10]) == ({"m": "n"}, "r", "2033-01-01")


@pytest.mark.parametrize(
    ("payload", "field"),
    [
        ({"a": [1, math.nan]}, "payload.a[1]"),
        (math.inf, "payload"),
        ({"a b": {1, 2}}, "payload['a b']"),
        ([b"x"], "payload[0]"),
        ({"a": {1: "x"}}, "payload.a"),
        ({None: 1}, "payload"),
        (cyclic(), "payload.a[0]"),
        ({"a": "\ud800"}, "payload.a"),
        ({"\ud800": 1}, "payload"),
        ({"at": datetime.now(UTC)}, "payload.at"),
        ([1 << 20_000], "payload[0]"),
        (nested(5000), ("payload" + "[0]" * 100)[:200]),
    ],
    ids=itertools.count(),
)
def test_what_json_cannot_carry_is_refused_by_its_path(payload, field):
    with pytest.raises(InvalidError) as refusal:
        Client("http://127.0.0.1:1").enqueue("k", payload)
    assert refusal.value.field == field


def test_a_bad_option_is_refused_by_its_name(client):
    for options, field in [
        ({"requestId": "x"}, "requestId"),
        ({"backoff": {"dealy": 1}}, "backoff.dealy"),
        ({"delay": "5"}, "delay"),
        ({"delay": -1}, "delay"),
        ({"delay": True}, "delay"),
        ({"timeout": math.nan}, "timeout"),
        ({"run_at": datetime(2033, 1, 1)}, "run_at"),
        ({"key": ""}, "key"),
        ({"key": 7}, "key"),
        ({"key": "a\nb"}, "key"),
        ({"queue": "a b"}, "queue"),
        ({"queue": ""}, "queue"),
        ({"dedup": {"id": ""}}, "dedup.id"),
        ({"dedup": {"id": None}}, "dedup.id"),
        ({"metadata": {"a": None}}, "metadata.a"),
        ({"priority": 101}, "priority"),
        ({"exclusive": True}, "exclusive"),
    ]:
        with pytest.raises(InvalidError) as refusal:
            client.enqueue("k", **options)
        assert refusal.value.field == field
        assert "jobs[" not in str(refusal.value)
    assert list(client.queues()) == []


def test_a_payload_over_the_limit_is_too_large(client):
    for size in (2 << 20, 40 << 20):
        with pytest.raises(TooLargeError):
            client.enqueue("k", "x" * size)


def test_admission_has_an_error_for_each_refusal(client):
    first = client.enqueue("k", 1, key="a", request_id="r")
    assert client.enqueue("k", 1, key="a", request_id="r") == onelane.Enqueued(first.id, "duplicate")
    with pytest.raises(onelane.RequestIdReusedError):
        client.enqueue("k", 2, key="a", request_id="r")
    with pytest.raises(onelane.KeyBusyError) as busy:
        client.enqueue("k", key="a", exclusive=True)
    copy = pickle.loads(pickle.dumps(busy.value))
    assert (copy.code, copy.active_job_id) == ("key_busy", first.id)
    client.update_keys("a", max_backlog=1)
    with pytest.raises(onelane.LaneFullError):
        client.enqueue("k", key="a")


def test_many_jobs_keep_their_order_across_requests(proxied, proxy, client):
    jobs = ({"kind": "k", "payload": n, "key": "a" if n % 50 == 0 else None} for n in range(10_500))
    assert len({job.id for job in proxied.enqueue_many(jobs)}) == 10_500
    assert len(proxy.bodies("/v1/enqueue")) == 2
    assert [job["payload"] for job in client.jobs(key="a")] == list(range(0, 10_500, 50))
    assert proxied.enqueue_many([]) == []


def test_one_invalid_job_of_many_refuses_all(client):
    for bad, field in [({"priority": 500}, "jobs[1].priority"), ({"payload": {1}}, "jobs[1].payload")]:
        with pytest.raises(InvalidError) as refusal:
            client.enqueue_many([{"kind": "k"}, {"kind": "k", **bad}])
        assert refusal.value.field == field
    assert list(client.queues()) == []


def test_a_partial_enqueue_says_which_jobs_got_in(client, monkeypatch):
    with pytest.raises(PartlyEnqueuedError) as partial:
        client.enqueue_many([{"kind": "k", "key": key, "exclusive": True} for key in "aab"])
    results = pickle.loads(pickle.dumps(partial.value)).results
    assert [type(result).__name__ for result in results] == ["Enqueued", "KeyBusyError", "Enqueued"]

    monkeypatch.setattr("onelane._enqueuer._MAX_JOBS", 2)
    with pytest.raises(PartlyEnqueuedError) as partial:
        client.enqueue_many([{"kind": "k", "queue": "q", "priority": priority} for priority in (0, 0, 0, 500, 0)])
    assert partial.value.field == "jobs[3].priority"
    assert [isinstance(result, onelane.Enqueued) for result in partial.value.results] == [True] * 2 + [False] * 3
    assert client.get_queue("q")["counts"]["waiting"] == 2


def test_no_request_follows_a_job_whose_outcome_is_unknown(client, monkeypatch):
    resend = _server.Server.resend

    async def with_a_failing_store(*arguments):
        answer = await resend(*arguments)
        answer["results"][-1] = {"error": {"code": "unavailable", "detail": "the store is away"}}
        return answer

    with monkeypatch.context() as patch, pytest.raises(PartlyEnqueuedError) as partial:
        patch.setattr("onelane._enqueuer._MAX_JOBS", 2)
        patch.setattr(_server.Server, "resend", with_a_failing_store)
        client.enqueue_many({"kind": "k", "key": "a", "payload": n} for n in range(4))
    assert [type(result) for result in partial.value.results] == [onelane.Enqueued] + [UnavailableError] * 3
    assert [job["payload"] for job in client.jobs(key="a")] == [0, 1]


@pytest.mark.parametrize("fault", ["invalid", "too large for a proxy"])
def test_callers_share_a_request_and_only_the_guilty_one_fails(proxied, proxy, client, fault):
    release = threading.Event()

    def rule(path, body):
        release.wait(PATIENCE)
        return 413 if fault != "invalid" and any(job.get("priority") for job in body["jobs"]) else None

    proxy.rule = rule
    with ThreadPoolExecutor(21) as threads:
        threads.submit(proxied.enqueue, "k")
        eventually(lambda: proxy.requests)
        calls = [threads.submit(proxied.enqueue, "k", n, priority=500 if n == 7 else 0) for n in range(20)]
        eventually(lambda: len(proxied._link._connections.enqueuer._waiting) == 20)
        release.set()
    assert calls.pop(7).exception().field == ("priority" if fault == "invalid" else "body")
    assert [client.get_job(call.result().id)["payload"] for call in calls] == [n for n in range(20) if n != 7]
    assert len(proxy.bodies("/v1/enqueue")[1]["jobs"]) == 20


async def test_tasks_share_requests_in_order(proxy, token, client):
    def until_all_have_called(path, body):
        if len(proxy.requests) == 1:
            eventually(lambda: len(body["jobs"]) + len(shared._link._connections.enqueuer._waiting) == 300)

    proxy.rule = until_all_have_called
    async with AsyncClient(proxy.url, token) as shared:
        await asyncio.gather(*(shared.enqueue("k", n, key="a") for n in range(300)))
    assert [job["payload"] for job in client.jobs(key="a")] == list(range(300))
    assert len(proxy.requests) <= 2


def test_an_enqueue_whose_answer_is_lost_adds_one_job(proxied, proxy, client):
    faults = iter(["drop", 502, "drop", 429])
    proxy.rule = lambda *_: next(faults, None)
    job = proxied.enqueue("k")
    assert len(proxy.requests) == 5
    assert [(stored["id"], job.outcome) for stored in client.jobs()] == [(job.id, "created")]


@pytest.mark.parametrize("status", [401, 404])
async def test_a_proxys_refusal_of_a_resend_is_not_taken_for_nothing_written(proxy, token, client, status):
    faults = iter(["drop", status])
    proxy.rule = lambda *_: next(faults, None)
    async with AsyncClient(proxy.url, token, outage_window=PATIENCE) as shared:

        async def enqueue():  # two callers in one request, which a refusal would split and send anew
            jobs = (shared._link.enqueuer.one(b'{"kind":"k"}') for _ in range(2))
            return await asyncio.gather(*jobs)

        results = await run_async(enqueue())
    assert sorted(job["id"] for job in client.jobs()) == sorted(job.id for job in results)


def test_an_outage_ends_at_the_window_and_the_client_recovers(proxy, token):
    with with_short_window(proxy, token) as client:
        proxy.rule = lambda *_: 503
        with pytest.raises(UnavailableError, match="outcome is unknown"):
            client.enqueue("k")
        proxy.rule = lambda *_: None
        assert client.enqueue("k").outcome == "created"


def test_forks_enqueue_beside_their_parent(client):
    source = """
        import os, sys, threading, onelane
        client = onelane.Client()
        def enqueue(name):
            for n in range(50):
                client.enqueue("k", [name, n])
        enqueue("first")
        busy = threading.Thread(target=enqueue, args=["parent"])
        busy.start()
        for name in "abc":
            if not os.fork():
                enqueue(name)
                sys.exit()
        assert [os.wait()[1] for _ in "abc"] == [0, 0, 0]
        busy.join()
        enqueue("last")
    """
    with program(source, client) as process:
        assert process.wait() == os.EX_OK
    payloads = [tuple(job["payload"]) for job in client.jobs()]
    assert len(payloads) == len(set(payloads)) == 300
