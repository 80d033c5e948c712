"""Requests to stop a worker, and the signals that make them."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from types import FrameType

_ECHO = 1  # a launcher may pass on a signal that its whole group has already had


class Stop:
    """What has been asked of a worker. It takes no lock, so a signal handler can use it."""

    def __init__(self) -> None:
        self.asked = False
        self.at_once = False
        self.first_signal = 0.0
        self.alarm: SimpleQueue[None] = SimpleQueue()

    def ask(self, *, at_once: bool = False) -> None:
        self.asked = True
        self.at_once = self.at_once or at_once
        self.alarm.put(None)


_stops: list[Stop] = []  # with asyncio, several workers may run on the main thread
_previous: dict[int, Callable[[int, FrameType | None], object] | int | None] = {}


@contextlib.contextmanager
def stopped_by_signals(stop: Stop) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other may handle signals
        yield
        return
    _stops.append(stop)
    if not _previous:
        _previous.update({number: signal.signal(number, _heard) for number in (signal.SIGINT, signal.SIGTERM)})
    try:
        yield
    finally:
        _stops.remove(stop)
        if not _stops:
            _restore()


def _heard(number: int, frame: FrameType | None) -> None:
    now = time.monotonic()
    for stop in _stops:
        stop.first_signal = stop.first_signal or now
        stop.ask(at_once=now - stop.first_signal >= _ECHO)


def _restore() -> None:
    while _previous:
        number, handler = _previous.popitem()
        signal.signal(number, handler or signal.SIG_DFL)


def _leave_fork_alone() -> None:
    """A process that a handler forks, as for a pool, must still end on SIGTERM."""
    _stops.clear()
    _restore()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_fork_alone)
