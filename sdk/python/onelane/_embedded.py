"""A private server on SQLite, as a child process."""

import json
import logging
import os
import secrets
import subprocess
import sys
import threading
import weakref
from collections import deque
from typing import IO

from ._binary import find_binary
from ._errors import InvalidError, UnavailableError

_log = logging.getLogger("onelane.server")
_START_TIMEOUT, _STOP_TIMEOUT = 60, 10
_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _drop_lifelines() -> None:
    """A fork that kept a server's stdin open would keep it from stopping."""
    for stdin in _lifelines:
        stdin.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_lifelines)


class EmbeddedServer:
    """It ends when its stdin closes or this process does, so it cannot be left behind."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(name, str) or not name or "\0" in name:
            raise InvalidError.of("path", "must be the path of a SQLite file")
        self.token = secrets.token_hex(32)
        self._owner = os.getpid()
        # With ONELANE_OUTBOX it would take the jobs that are meant for another store.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ONELANE_")}
        self._process = subprocess.Popen(
            [find_binary(), "serve", "--embedded", f"--store=sqlite:{os.path.abspath(name)}", "--listen=127.0.0.1:0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,  # a buffer has a lock, which a fork could copy while it is held
            env=inherited | {"ONELANE_TOKEN": self.token},
            start_new_session=True,  # after Ctrl-C, a worker still has jobs to settle
        )
        assert self._process.stdin
        _lifelines.add(self._process.stdin)
        self._last_lines: deque[str] = deque(maxlen=3)
        self._logger = threading.Thread(target=self._log, args=[self._process.stderr], name="onelane-log", daemon=True)
        self._logger.start()
        try:
            self.url = self._read_url()
        except BaseException:
            self.stop()
            raise

    @property
    def has_ended(self) -> bool:
        if os.getpid() == self._owner:
            return self._process.poll() is not None
        try:
            os.kill(self._process.pid, 0)  # a fork cannot wait for its parent's child
        except OSError:
            return True
        return False

    def stop(self) -> None:
        if os.getpid() != self._owner:  # a fork shares its parent's server
            return
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(_STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read_url(self) -> str:
        assert self._process.stdout
        limit = threading.Timer(_START_TIMEOUT, self._process.kill)
        limit.start()
        try:
            with self._process.stdout as stdout:
                line = stdout.readline()
        finally:
            limit.cancel()
        if not line:
            self._logger.join(_STOP_TIMEOUT)
            raise UnavailableError(f"the embedded server did not start: {' '.join(self._last_lines)}", field="path")
        return str(json.loads(line)["url"])

    def _log(self, stderr: IO[bytes]) -> None:
        with stderr:
            for raw in stderr:
                line = raw.decode(errors="replace").strip()
                self._last_lines.append(line)
                _log.warning("%s", line)
        self._process.wait()  # or a fork would take what is left of it for a server
