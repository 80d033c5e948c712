"""One run of a worker: it starts the parts, watches them, and winds them down."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from queue import Empty

from .._errors import UnavailableError, WorkerError, error_from
from .._link import Link
from .board import Board
from .handlers import Handler
from .heartbeat import LAST_PATIENCE
from .process import KeeperProcess
from .runners import Runners
from .scheduler import Scheduler, Trace
from .settings import Settings
from .stopping import Stop
from .work import Work

_log = logging.getLogger("onelane")


class Session:
    def __init__(
        self,
        link: Link,
        settings: Settings,
        handlers: dict[str | None, Handler],
        trace: Trace | None,
        stop: Stop,
        host: asyncio.Task[object] | None,
    ) -> None:
        self._link = link
        self._settings = settings
        self._stop = stop
        self._has_batches = any(handler.batch_size for handler in handlers.values())
        self._board = Board.create()
        self._runners = Runners(host, self._release, self._fail)
        self._scheduler = Scheduler(link, settings, self._board, handlers, trace, self._runners.start)
        self._beat_due = False
        self._drained = False
        self._settled = False
        self._left = threading.Event()  # the registry
        self._error: BaseException | None = None

    def run(self) -> None:
        self._beat()
        keeper = KeeperProcess(self._link.endpoint, self._settings, self._board, has_batches=self._has_batches)
        try:
            self._spawn("onelane-reports", lambda: keeper.send(self._scheduler.reports()))
            self._spawn("onelane-jobs", lambda: self._listen(keeper))
            _log.info("worker %s serves %s", self._settings.name, ", ".join(self._settings.queues))
            try:
                self._tend(self._is_ending)
            finally:  # also if the program's own signal handler has raised
                self._wind_down()
        finally:
            self._scheduler.stop()
            self._scheduler.halt("lease_lost")
            self._scheduler.close()
            keeper.kill()
            self._runners.close()

    def _is_ending(self) -> bool:
        if self._stop.asked or self._drained:
            return True
        if self._link.has_lost_server:
            self._fail(UnavailableError("the embedded server has ended"))
        return bool(self._error)

    def _wind_down(self) -> None:
        def is_over() -> bool:
            return self._settled and not self._scheduler.busy

        self._scheduler.stop()
        if self._stop.asked:
            _log.info("worker %s is stopping; handlers at work: %d", self._settings.name, self._scheduler.busy)
        self._tend(lambda: is_over() or self._stop.at_once or bool(self._error), self._settings.grace)
        self._scheduler.halt("lease_lost" if self._error else "shutdown")
        self._tend(lambda: is_over() or (bool(self._error) and not self._scheduler.busy), self._settings.lease)
        if self._error:
            raise self._error
        if not is_over():
            raise WorkerError("the worker stopped with jobs unsettled, a lease after its grace period; they will lapse")
        self._left.wait(LAST_PATIENCE)

    def _tend(self, until: Callable[[], bool], limit: float = math.inf) -> None:
        deadline = time.monotonic() + limit
        while not until() and time.monotonic() < deadline:
            if not self._beat_due:
                self._beat_due = True
                self._runners.when_free(self._beat)
            wake_at = min(self._scheduler.tick(), deadline)
            try:
                self._stop.alarm.get(timeout=min(max(wake_at - time.monotonic(), 0), self._settings.beat))
            except Empty:
                continue

    def _beat(self) -> None:
        self._board.awake[0] = time.monotonic()
        self._beat_due = False

    def _listen(self, keeper: KeeperProcess) -> None:
        for message in keeper.receive():
            if message[0] == "jobs":
                self._scheduler.deliver(message[1], message[2])
                if not self._has_batches:  # which may now have a time to wake at
                    continue
            elif message[0] == "notice":
                self._scheduler.notice(message[1], message[2])
            elif message[0] == "log":
                _log.log(message[1], "%s", message[2])
            elif message[0] == "drained":
                self._drained = True
            elif message[0] == "left":
                self._left.set()
            elif message[1]:
                raise error_from(message[1])
            else:
                self._settled = True
            self._stop.alarm.put(None)
        if not self._settled:
            raise WorkerError(f"the worker's helper process ended with status {keeper.kill()}; its leases will lapse")

    def _release(self, work: Work) -> None:
        self._scheduler.release(work)
        if self._settled or self._error:
            self._stop.alarm.put(None)

    def _spawn(self, name: str, target: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                target()
            except BaseException as error:
                self._fail(error)

        threading.Thread(target=guarded, name=name, daemon=True).start()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._scheduler.halt("lease_lost")
        self._stop.alarm.put(None)
