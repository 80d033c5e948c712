"""Runs the queues that are written for Python, one session at a time.

The Go program sends a step on each line, times it, and checks the trace.
"""

import json
import sys

from celery_driver import CeleryDriver
from onelane_driver import OnelaneDriver
from rq_driver import RQDriver
from session import Session

LIBRARIES = {"celery": CeleryDriver, "onelane": OnelaneDriver, "rq": RQDriver}


def main() -> None:
    for line in sys.stdin:
        reply = None
        match json.loads(line):
            case {"step": "open", "setup": setup}:
                session = Session(setup, LIBRARIES[setup["settings"]["library"]])
            case {"step": "produce"}:
                session.produce()
            case {"step": "start"}:
                session.start()
            case {"step": "awaitHandlers"}:
                session.await_handlers()
            case {"step": "counts"}:
                reply = session.driver.counts()
            case {"step": "close"}:
                reply = session.close()
            case request:
                raise ValueError(f"an unknown request: {request}")
        print(json.dumps(reply or {}), flush=True)


if __name__ == "__main__":
    main()
