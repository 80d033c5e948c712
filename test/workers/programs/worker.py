"""The Python workers of the fault suite. docs/worker-tests.md says what they must do."""

import asyncio
import ctypes
import os
import sys
import time
from pathlib import Path

from onelane import AsyncClient, Client

SETTINGS = {
    "concurrency": int(os.environ["WORKER_CONCURRENCY"]),
    "per_key": int(os.environ["WORKER_PER_KEY"]),
    "lease": os.environ["WORKER_LEASE"],
    "grace": os.environ["WORKER_GRACE"],
}


def report(event, job):
    os.write(1, f"{event} {job.id} {job.fence}\n".encode())


def pauses(job):
    """Do all that comes before the result, and yield whenever the handler is to sleep."""
    report("began", job)
    if job.payload["block"]:
        ctypes.PyDLL(None).getchar()  # unlike CDLL, it keeps the GIL
    heard = False
    while job.payload["until"] and not Path(job.payload["until"], str(job.fence)).exists():
        if job.stopped and not heard:
            heard = True
            report("told", job)
        if heard and not job.payload["stubborn"]:
            job.raise_if_stopped()
        yield 0.02


def result(job):
    if job.attempt <= job.payload["failures"]:
        raise RuntimeError("a planned failure")
    report("returned", job)
    return f"result of {job.fence}" + " " * job.payload["padding"]


def obey(job):
    for seconds in pauses(job):
        time.sleep(seconds)
    return result(job)


async def obey_async(job):
    cancelled = False
    for seconds in pauses(job):
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            if cancelled:  # the first comes from the worker, and a second from asyncio.run as it ends
                raise
            cancelled = True
    return result(job)


async def main():
    async with AsyncClient() as client:
        await client.worker({"obey": obey_async}, **SETTINGS).run()


if sys.argv[1] == "asyncio":
    asyncio.run(main())
else:
    Client().worker({"obey": obey}, **SETTINGS).run()
