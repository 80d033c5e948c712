"""The helper process, and what it does while the worker's own is blocked, stopped or dead."""

import os
import signal
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from support import PATIENCE, eventually, is_alive, keeper_of, program

LEASE = PATIENCE
WORKER = f"""
import ctypes, multiprocessing, os, sys, time, onelane

def hog(job):
    print("hog")
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)  # which keeps the GIL

def sleep(job):
    print("sleep")
    try:
        job.block_for({PATIENCE})
    finally:
        print(job.stop_reason)

def fork(job):
    if not os.fork():
        os.read(0, 1)
        os._exit(0)
    print("forked")

def terminate(job):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[{PATIENCE}])
    child.start()
    while child.is_alive():
        child.terminate()
        child.join(0.1)
    return child.exitcode

def leave(job):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if job.payload != "return":
        raise SystemExit(3) if job.payload == "exit" else ValueError

handlers = dict(hog=hog, sleep=sleep, fork=fork, terminate=terminate, leave=leave, quick=lambda job: job.attempt)
onelane.Client().worker(handlers, lease=LEASE, grace="1h", per_key=5).run()
"""


short_lease = pytest.mark.parametrize("worker", [2], indirect=True)
"""For a test that waits for a lease to lapse, and holds however many do."""


@pytest.fixture
def worker(request, proxied):
    source = f"LEASE = {getattr(request, 'param', LEASE)}{WORKER}"
    with program(source, proxied, start_new_session=True, stderr=subprocess.PIPE) as process:
        yield process


def await_renewal(client, job):
    """Wait for one that comes late enough for the keeper to know that its parent is blocked now."""
    until = datetime.now(UTC) + timedelta(seconds=LEASE + 0.6)
    eventually(lambda: datetime.fromisoformat(client.get_job(job.id)["lease_until"]) > until)


def state_of(client, job):
    return client.get_job(job.id)["state"]


def await_lapse(client, job):
    """Wait for a job to go back, and see that nothing claims it for a while."""
    eventually(lambda: (stored := client.get_job(job.id))["lost_leases"] and stored["state"] == "waiting")
    time.sleep(0.3)
    assert state_of(client, job) == "waiting"


def unblock(worker):
    worker.stdin.write("x")
    worker.stdin.flush()


def test_no_job_loses_its_lease_while_a_handler_holds_the_interpreter(client, proxy, worker):
    behind = {"kind": "quick", "key": "a", "timeout": "100ms"}
    jobs = client.enqueue_many([behind, {"kind": "hog", "key": "a"}, behind])
    assert worker.stdout.readline() == "hog\n"
    jobs += client.enqueue_many({"kind": "quick", "payload": "x" * 200_000, "timeout": "100ms"} for _ in range(5))
    await_renewal(client, jobs[1])
    late = client.enqueue("quick")
    await_renewal(client, jobs[2])
    eventually(lambda: state_of(client, late) == "waiting")
    renewals = [renewal for body in proxy.bodies("/v1/exchange") for renewal in body.get("renew", [])]
    assert max(renewal["waited_ms"] for renewal in renewals if renewal["id"] == jobs[2].id) > 100
    unblock(worker)
    for job in [*jobs, late]:
        stored = client.wait(job.id, timeout=PATIENCE)
        assert (stored["state"], stored["attempt"], stored["lost_leases"]) == ("done", 1, 0)


@short_lease
def test_a_handler_that_never_lets_go_loses_its_lease_after_its_timeout(client, worker):
    jobs = client.enqueue_many({"kind": kind, "key": "a", "timeout": "100ms"} for kind in ("hog", "quick"))
    assert worker.stdout.readline() == "hog\n"
    eventually(lambda: all(state_of(client, job) == "waiting" for job in jobs))
    assert client.get_job(jobs[0].id)["lost_leases"] > 0


def test_a_handler_that_ignores_its_timeout_loses_its_lease_and_keeps_its_slot(client, start):
    begun, release = threading.Event(), threading.Event()
    job = client.enqueue("k", timeout="100ms")
    running = start(client.worker({"k": lambda job: begun.set() or release.wait(2 * PATIENCE)}, concurrency=1, lease=1))
    try:
        assert begun.wait(PATIENCE)
        await_lapse(client, job)
    finally:
        client.cancel(job.id)
        release.set()
    running.worker.stop()
    running.join()


async def test_a_blocked_loop_keeps_its_lease_and_claims_nothing(env, client):
    async def block(job):
        first_lease_ends = time.monotonic() + job.lease_remaining
        await_renewal(client, job)
        late = client.enqueue("late")
        await_renewal(client, job)
        eventually(lambda: state_of(client, late) == "waiting")
        eventually(lambda: time.monotonic() + job.lease_remaining > first_lease_ends + 0.5)
        return job.stopped

    job = client.enqueue("block")
    await env.async_client.worker({"block": block, "late": lambda job: None}, lease=LEASE, drain=True).run()
    assert client.result(job.id) is False


@short_lease
def test_a_frozen_worker_neither_renews_nor_claims(client, worker):
    job = client.enqueue("sleep")
    assert worker.stdout.readline() == "sleep\n"
    worker.send_signal(signal.SIGSTOP)
    await_lapse(client, job)
    client.cancel(job.id)
    worker.send_signal(signal.SIGCONT)
    assert worker.stdout.readline() == "lease_lost\n"
    assert client.result(client.enqueue("quick").id, timeout=PATIENCE) >= 1


def test_the_keeper_ends_with_a_parent_whose_fork_lives_on(client, worker):
    client.enqueue("fork")
    assert worker.stdout.readline() == "forked\n"
    keeper = keeper_of(worker.pid)
    worker.kill()
    eventually(lambda: not is_alive(keeper))


def test_the_death_of_the_keeper_stops_the_handlers_and_the_worker(client, worker):
    client.enqueue("sleep")
    assert worker.stdout.readline() == "sleep\n"
    os.kill(keeper_of(worker.pid), signal.SIGKILL)
    assert worker.stdout.readline() == "lease_lost\n"
    assert worker.wait() == 1
    assert "WorkerError: the worker's helper process ended" in worker.stderr.read()


def test_the_keeper_outlasts_signals_and_a_later_one_ends_the_grace(client, worker):
    first, second = client.enqueue_many([{"kind": "sleep", "key": "a"}] * 2)
    assert worker.stdout.readline() == "sleep\n"
    keeper = keeper_of(worker.pid)
    os.kill(keeper, signal.SIGTERM)
    for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):  # two at once count as one
        os.killpg(worker.pid, number)
    eventually(lambda: state_of(client, second) == "waiting")
    time.sleep(1)
    assert state_of(client, first) == "running"
    os.killpg(worker.pid, signal.SIGTERM)
    assert (worker.stdout.readline(), worker.wait()) == ("shutdown\n", 0)
    stored = client.get_job(first.id)
    assert (stored["state"], stored["failures"], stored["lost_leases"]) == ("waiting", 0, 0)
    assert not is_alive(keeper)


def test_a_process_that_a_handler_forks_can_be_terminated(client, worker):
    assert client.result(client.enqueue("terminate").id, timeout=PATIENCE) == -signal.SIGTERM


def test_an_idle_worker_stops_during_an_outage(proxied, proxy, start):
    running = start(proxied.worker({"k": print}, grace="1h"))
    eventually(lambda: len(proxy.bodies("/v1/exchange")) > 1)
    proxy.rule = lambda *_: 503
    running.worker.stop()
    running.join()
    assert proxy.bodies("/v1/exchange")[-1]["resent"]


def test_a_process_that_a_handler_forks_ends_where_it_leaves_the_handler(client, worker):
    jobs = client.enqueue_many({"kind": "leave", "payload": how} for how in ("exit", "raise", "return"))
    assert [client.result(job.id, timeout=PATIENCE) for job in jobs] == [3, 1, 0]
