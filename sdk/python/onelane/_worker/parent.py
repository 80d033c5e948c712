"""How the keeper sees the process that runs the handlers."""

import os
import subprocess
import sys
import time
from pathlib import Path

from .board import Board


class Parent:
    def __init__(self, pid: int, board: Board, lease: float) -> None:
        self._pid = pid
        self._board = board
        self._patience = min(lease / 2, 0.5)

    @property
    def silence(self) -> float:
        return time.monotonic() - self._board.awake[0]

    @property
    def is_awake(self) -> bool:
        """Whether a job that is claimed now would start."""
        return self.silence < self._patience

    @property
    def is_dead(self) -> bool:
        """The end of the pipe does not tell, since a process that the parent has forked may hold it open."""
        return sys.platform != "win32" and os.getppid() != self._pid

    @property
    def is_frozen(self) -> bool:
        """Whether a signal or a debugger has stopped it. One that is only busy keeps its leases."""
        if sys.platform == "win32" or self.is_dead:
            return self.is_dead
        if sys.platform == "linux":
            stat = Path(f"/proc/{self._pid}/stat").read_bytes()
            return stat.rpartition(b")")[2].split()[0] in (b"T", b"t")
        if self.is_awake:  # which saves starting a process
            return False
        state = subprocess.run(["/bin/ps", "-o", "state=", "-p", str(self._pid)], capture_output=True).stdout
        return state.strip().startswith(b"T")
