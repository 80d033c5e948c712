"""A worker's heartbeats, and the calls that list and quiet workers."""

import socket
import threading

import pytest
from support import PATIENCE, eventually

from onelane import NotFoundError, WaitTimeoutError


def test_a_worker_is_listed_can_be_quieted_and_stops_cleanly(client, start):
    finish = threading.Event()
    ids = [client.enqueue("many", None).id for _ in range(2)]
    worker = client.worker({"one": lambda job: None}, name="web", concurrency=3)
    worker.batch_handler("many", size=2, max_wait="1m")(lambda jobs: finish.wait(PATIENCE) and None)
    running = start(worker)

    (seen,) = eventually(lambda: [w for w in client.workers(queue="default", statuses="active") if w["slots_in_use"]])
    described = [seen[field] for field in ("name", "host", "language", "kinds", "concurrency", "slots_in_use", "jobs")]
    assert described == ["web", socket.gethostname(), "python", ["many", "one"], 3, 1, ids]

    assert client.quiet_worker(seen["id"])["status"] == "quieting"
    later = client.enqueue("one", None).id
    finish.set()
    client.result(ids[0])
    with pytest.raises(WaitTimeoutError):
        client.result(later, timeout=0.3)
    client.resume_worker(seen["id"])
    client.result(later)

    worker.stop()
    running.join()
    eventually(lambda: [w["status"] for w in client.workers()] == ["stopped"])
    with pytest.raises(NotFoundError):
        client.get_worker("nobody")
