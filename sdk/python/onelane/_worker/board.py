"""Memory that the two processes share, so that each can read the other's clocks while that one is blocked."""

import mmap
import os
import secrets
import sys
import tempfile

ROWS = 100_000
"""The most jobs that a worker holds. A page takes no memory until it is used."""
_SIZE = 8 * (2 * ROWS + 1)


class Board:
    """Every value is a reading of `time.monotonic`, which all processes share. A job has one row while it is held."""

    def __init__(self, handle: int) -> None:
        """Open the memory that `create` made."""
        self.handle = handle
        if sys.platform == "win32":
            memory = mmap.mmap(-1, _SIZE, tagname=f"onelane-{handle}")
        else:
            memory = mmap.mmap(handle, _SIZE)
        cells = memoryview(memory).cast("d")
        self.safe_until = cells[:ROWS]
        """Until when the job's lease cannot lapse. The keeper writes it."""
        self.began = cells[ROWS : 2 * ROWS]
        """When the job's handler was called, or 0 if it is not at work."""
        self.awake = cells[2 * ROWS :]
        """One cell: when the handlers' process was last able to start a job."""

    @classmethod
    def create(cls) -> "Board":
        if sys.platform == "win32":
            return cls(secrets.randbits(128))
        if hasattr(os, "memfd_create"):  # which needs no folder to write to
            handle = os.memfd_create("onelane")
        else:
            handle, path = tempfile.mkstemp()
            os.unlink(path)
        os.ftruncate(handle, _SIZE)
        return cls(handle)

    @property
    def descriptors(self) -> list[int]:
        """What the keeper must inherit. The memory outlasts them."""
        return [] if sys.platform == "win32" else [self.handle]
