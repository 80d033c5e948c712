"""The counterpart of localSession in ../session.go, which describes the steps."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

import tally

Setup = dict[str, Any]


class Driver(Protocol):
    def enqueue(self, numbers: range) -> None: ...

    def work(self) -> None:
        """Runs one worker, in a process of its own, until SIGTERM."""


class Session:
    def __init__(self, setup: Setup, opener: Callable[[Setup], Driver]) -> None:
        tally.reset()
        self.jobs, self.batch = setup["load"]["jobs"], setup["load"]["batch"]
        self.driver = opener(setup)
        # A fork keeps the time that imports take out of the window.
        fork = multiprocessing.get_context("fork")
        self.workers = [fork.Process(target=self._work) for _ in range(setup["settings"]["workers"])]

    def _work(self) -> None:
        # Standard output carries the replies.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        self.driver.work()

    def produce(self) -> None:
        for first in range(0, self.jobs, self.batch):
            self.driver.enqueue(range(first, min(first + self.batch, self.jobs)))

    def start(self) -> None:
        for worker in self.workers:
            worker.start()

    def await_handlers(self) -> None:
        while not tally.all_ran(self.jobs):
            if not all(worker.is_alive() for worker in self.workers):
                raise RuntimeError("a worker has ended early")
            time.sleep(0.005)

    def close(self) -> object:
        running = [worker for worker in self.workers if worker.is_alive()]
        for worker in running:
            worker.terminate()
        for worker in running:
            worker.join()
        return tally.trace(self.jobs)
