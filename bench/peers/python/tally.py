"""Notes the jobs that ran, in memory that every forked worker shares."""

import mmap
import time

DIGITS = 10
# With its quotes, a payload is 100 bytes of JSON.
PADDING = " " * (100 - DIGITS - 2)
MOST_JOBS = 1_000_000

_runs = mmap.mmap(-1, MOST_JOBS)
_started_at = memoryview(mmap.mmap(-1, 8 * MOST_JOBS)).cast("d")


def payload(number: int) -> str:
    return f"{number:0{DIGITS}}{PADDING}"


def note(payload: str) -> None:
    """The handler of every system."""
    if payload[DIGITS:] != PADDING:
        raise ValueError(f"a damaged payload: {payload!r}")
    number = int(payload[:DIGITS])
    _runs[number] += 1
    _started_at[number] = time.monotonic()


def reset() -> None:
    _runs[:] = bytes(MOST_JOBS)


def all_ran(jobs: int) -> bool:
    return _runs.find(b"\0", 0, jobs) < 0


def trace(jobs: int) -> dict[str, list[int] | list[float]]:
    """The trace of ../workload.go, in which a job that ran twice is there twice."""
    in_order = sorted(range(jobs), key=_started_at.__getitem__)
    started = [number for number in in_order for _ in range(_runs[number])]
    return {"started": started, "startedAt": [_started_at[number] * 1000 for number in started]}
